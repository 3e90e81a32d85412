"""What `mine` and `profile` share: both look into the source for its owner, and write at most one file."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from synthspec import source
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Catalog
from synthspec.measure.threshold import choose_threshold
from synthspec.mining.limits import size_limit
from synthspec.spec.schema import Spec

OWNER_ONLY = "For the data's owner only: this may name rare items and single out rows."


def load_source(spec: Spec) -> source.Source:
    if spec.source.path is None:
        raise SpecError("the spec has no source.path, so there is no data to look into.")
    return source.load(spec)


def real_catalog(loaded: source.Source) -> Catalog:
    """The source's catalog with the rare items under their own names."""
    real = {number: name for name, number in loaded.vocabulary.secret.items()}
    catalog = loaded.rows.catalog
    return replace(catalog, names=tuple(real.get(number, name) for number, name in enumerate(catalog.names)))


def threshold_of(spec: Spec, loaded: source.Source, max_size: int | None) -> int:
    """The spec's threshold in source rows. The owner may set it as low as they like, since nothing is generated."""
    changes: dict[str, object] = {"max_itemset_size": size_limit(max_size)}
    if spec.support != "auto":
        changes["privacy"] = spec.privacy.model_copy(update={"rare_items": 0})
    share, _ = choose_threshold(spec.model_copy(update=changes), loaded, len(loaded.rows))
    return math.ceil(share * len(loaded.rows))


def refuse_to_replace(path: Path, spec: Spec, is_earlier_output: Callable[[Path], bool]) -> None:
    """Only this command's own earlier output may be overwritten, and nothing may go into a folder of source data."""
    target = Path(os.path.realpath(path))
    for read in (spec.source.path, spec.source.holdout):
        if isinstance(read, Path) and target.is_relative_to(os.path.realpath(read)):
            raise SpecError(f"{path} is part of the data that this spec reads. Give --out another name.")
    if os.path.lexists(path) and not (path.is_file() and is_earlier_output(path)):
        raise SpecError(
            f"{path} exists, and is not an earlier output of this command, unchanged. "
            "Move it away, or give --out another name."
        )
