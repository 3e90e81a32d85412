"""Where releases are kept, so that a rerun spends nothing, and a second release can say what the two spend.

The folder is the owner's: its file names and its ledger come from digests of the source, which are not private.
"""

import hashlib
import json
import os
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_data_path

from synthspec.core.errors import SpecError
from synthspec.core.files import checksum, replacing
from synthspec.core.messages import note, rounded_up
from synthspec.measure.private.accountant import epsilon_of
from synthspec.measure.private.mechanism import make_release
from synthspec.source.private import PrivateRecords
from synthspec.spec.release import Release
from synthspec.spec.schema import Spec

LEDGER = "ledger.jsonl"


def stored_release(spec: Spec, records: PrivateRecords) -> Release:
    """The release of these records under these settings. It is made only if there is none."""
    privacy = spec.privacy
    folder = privacy.store or user_data_path("synthspec") / "releases"
    settings: list[Any] = [privacy.epsilon, privacy.delta, privacy.rows_per_person, spec.source.person, spec.catalog]
    # A rule bears only on the rows that are made, so another one needs no new release.
    settings += [
        [
            (one.name, one.description.kind, one.options.model_dump(exclude_defaults=True, exclude={"at_least"}))
            for one in records.columns
        ]
    ]
    path = folder / f"{hashlib.sha256(json.dumps([records.digest, settings]).encode()).hexdigest()[:32]}.json"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not path.exists():
                _make(spec, records, path)
            else:
                note(f"The stored release {path} is used again, so no privacy budget is spent.")
            release = Release.model_validate_json(path.read_bytes())
    except OSError as error:
        raise SpecError(f"Cannot keep the release in {folder}: {error.strerror}. Set privacy.store.") from None
    except ValueError as error:
        if isinstance(error, SpecError) or not path.exists():
            raise
        raise SpecError(f"{path} is damaged. Restore it, or remove it to spend the budget again.") from None
    records.note_lost_values(release.catalog)
    return _with_rules(release, records)


def _with_rules(release: Release, records: PrivateRecords) -> Release:
    rules = {one.name: one.options.at_least for one in records.columns}
    table = tuple(column.model_copy(update={"at_least": rules.get(column.name, ())}) for column in release.table)
    return release.model_copy(update={"table": table})


def _make(spec: Spec, records: PrivateRecords, path: Path) -> None:
    release = make_release(spec, records, partial(_enter, spec, records, path))
    release = release.model_copy(update={"orders": spec.source.layout == "orders"})
    with replacing(path) as stored:
        stored.write(release.model_dump_json(exclude_defaults=True).encode())
    note(f"The release is kept as {path}.")


def _enter(spec: Spec, records: PrivateRecords, path: Path, rho: float, threshold_delta: float) -> None:
    """Write a release's whole budget into the ledger, before any of it is spent.

    A release that fails has spent it too. And what a release leaves over depends on its noisy answers, so only the
    filter's cap bounds its cost.
    """
    source, ledger, privacy = spec.source.path, path.with_name(LEDGER), spec.privacy
    # A source is the same one if it has the same records, path or bytes.
    marks = [
        records.digest,
        *([str(source)] if source else []),
        *([checksum(source)] if source and source.is_file() else []),
    ]
    entry = {"release": path.name, "source": marks, "rho": rho, "delta": privacy.delta}
    entry |= {"threshold_delta": threshold_delta}
    related = _of_one_source([*_entries(ledger), entry], set(marks))
    with ledger.open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")
        file.flush()
        os.fsync(file.fileno())
    note(f"A new release spends ε = {rounded_up(privacy.epsilon or 0)}, δ = {rounded_up(privacy.delta)}.")
    if len(related) > 1:
        total, delta, thresholds = (
            sum(Decimal(str(one[key])) for one in related) for key in ("rho", "delta", "threshold_delta")
        )
        together = f"ε = {rounded_up(epsilon_of(float(total), float(delta - thresholds)), 3)}, δ = {rounded_up(delta)}"
        failed = sum(not path.with_name(one["release"]).exists() for one in related[:-1])
        among = f", counting {failed} that failed or {'was' if failed == 1 else 'were'} removed" * bool(failed)
        note(f"This source now has {len(related)} releases{among}. Together they spend {together}.")


def _of_one_source(entries: list[dict[str, Any]], marks: set[str]) -> list[dict[str, Any]]:
    """Those that share a mark, also by way of others: a file may be moved, and then grow."""
    while True:
        related = [entry for entry in entries if marks.intersection(entry["source"])]
        if (wider := marks.union(*(entry["source"] for entry in related))) == marks:
            return related
        marks = wider


def _entries(ledger: Path) -> list[dict[str, Any]]:
    try:
        return list(map(json.loads, ledger.read_text("utf-8").splitlines())) if ledger.exists() else []
    except ValueError:
        raise SpecError(
            f"{ledger} is damaged, so what earlier releases spent is not known. Mend or remove it."
        ) from None
