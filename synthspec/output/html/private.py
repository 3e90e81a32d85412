"""report.html of a differentially private run. It is given nothing that was computed from the source."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from synthspec.core.messages import counted
from synthspec.output.html import render
from synthspec.spec.release import Release
from synthspec.validation.report import PrivateFacts


def private_page(facts: PrivateFacts, rows: int, date: str, checksums: dict[str, str]) -> str:
    release = facts.release
    spent = sum(release.rho.values())
    return render(
        Path(__file__).with_name("private.html"),
        title=f"Synthetic table of {counted(rows, 'row')}"
        if release.table
        else f"Synthetic data of {counted(rows, 'transaction')}",
        release=release,
        factor=f"{math.exp(min(release.epsilon, 700)):.3g}",
        spent=f"{spent:.4g}",
        budget=[(part.capitalize(), f"{rho:.3g}", f"{rho / (spent or 1):.0%}") for part, rho in release.rho.items()],
        noise=list(_noise(release)),
        promises=facts.promises,
        date=date,
        checksums=checksums,
    )


def _noise(release: Release) -> Iterator[tuple[str, str, str, str]]:
    """For each kind of count: how many there are, and their noise in rows and as a share of the noisy row count."""
    counts: dict[tuple[str, float], int] = defaultdict(int)
    for one in release.measurements:
        counts[one.of, one.noise] += len(one.counts)
    kinds = {"lengths": "Rows of each length", "items": "Items or values", "pairs": "Pairs of items or values"}
    for (kind, noise), size in counts.items():
        yield kinds[kind], f"{size:,}", f"± {noise:,.1f}", f"± {noise / release.rows:.2%}"
