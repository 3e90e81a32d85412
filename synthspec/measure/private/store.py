"""Where releases are kept, so that a rerun spends nothing, and a second release can say what the two spend.

The folder is the owner's: its file names and its ledger come from digests of the source, which are not private.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_data_path

from synthspec.core.errors import SpecError
from synthspec.core.files import checksum, replacing
from synthspec.core.messages import note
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
    settings += [
        [(one.name, one.description.kind, one.options.model_dump(exclude_defaults=True)) for one in records.columns]
    ]
    path = folder / f"{hashlib.sha256(json.dumps([records.digest, settings]).encode()).hexdigest()[:32]}.json"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not path.exists():
                _make(spec, records, path)
            else:
                note(f"The stored release {path} is used again, so no privacy budget is spent.")
            return Release.model_validate_json(path.read_bytes())
    except OSError as error:
        raise SpecError(f"Cannot keep the release in {folder}: {error.strerror}. Set privacy.store.") from None
    except ValueError as error:
        if isinstance(error, SpecError) or not path.exists():
            raise
        raise SpecError(f"{path} is damaged. Restore it, or remove it to spend the budget again.") from None


def _make(spec: Spec, records: PrivateRecords, path: Path) -> None:
    source, ledger = spec.source.path, path.with_name(LEDGER)
    # A source is the same one if it has the same records, path or bytes.
    marks = [
        records.digest,
        *([str(source)] if source else []),
        *([checksum(source)] if source and source.is_file() else []),
    ]
    earlier = [entry for entry in _entries(ledger) if set(entry["source"]) & set(marks)]
    release = make_release(spec, records)
    entry = {"release": path.name, "source": marks, "rho": sum(release.rho.values())}
    entry |= {"delta": release.delta, "threshold_delta": release.threshold_delta}
    with ledger.open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")
    with replacing(path) as stored:
        stored.write(release.model_dump_json(exclude_defaults=True).encode())
    note(f"A new release spends ε = {release.epsilon:g}, δ = {release.delta:g}. It is kept as {path}.")
    if earlier:
        rho, delta, thresholds = (
            sum(one[key] for one in [*earlier, entry]) for key in ("rho", "delta", "threshold_delta")
        )
        together = f"ε = {epsilon_of(rho, delta - thresholds) + 0.005:.2f}, δ = {delta:g}"
        note(f"This source now has {len(earlier) + 1} releases. Together they spend {together}.")


def _entries(ledger: Path) -> list[dict[str, Any]]:
    try:
        return list(map(json.loads, ledger.read_text("utf-8").splitlines())) if ledger.exists() else []
    except ValueError:
        raise SpecError(
            f"{ledger} is damaged, so what earlier releases spent is not known. Mend or remove it."
        ) from None
