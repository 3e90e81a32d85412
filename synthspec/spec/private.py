"""What a differentially private spec must declare, and what it cannot have. None of this needs the data."""

from synthspec.core.errors import SpecError
from synthspec.spec.dump import inline
from synthspec.spec.schema import Spec
from synthspec.spec.source import ColumnOptions, SourceOptions

# Any other key is refused, so that a new one cannot look at the data unnoticed.
_SOURCE_KEYS = {
    "path",
    "layout",
    "id",
    "item",
    "person",
    "time",
    "ignore",
    "columns",
    "separator",
    "header",
    "encoding",
    "sheet",
    "multiline",
    "blank_person",
}
_COLUMN_KEYS = {"values", "range", "split", "bins", "decimal", "date_format", "type", "at_least"}
_INIT = "`synthspec init DATA privacy.epsilon=1` writes such lines for you to check."


def undeclared(section: str, lines: list[str]) -> str:
    listed = "".join(f"\n  {line}" for line in lines)
    return f"with privacy.epsilon nothing may be guessed from the data. Under {section}, add:{listed}\n{_INIT}"


def check_private(spec: Spec, has_source: bool) -> None:
    privacy, source, constraints = spec.privacy, spec.source, spec.constraints
    _refuse(
        (not spec.is_exact or spec.ifm.start != "auto", "backend and ifm.start", "the model is fitted to noisy counts"),
        (spec.model.load or spec.model.save, "model.load and model.save", "`extract` gives the release to keep"),
        (constraints.duplicates_within is not None, "constraints.duplicates_within", "it asks for source rows"),
        (
            any(isinstance(one, str) for one in constraints.suppress),
            "ids in constraints.suppress",
            "they name source rows",
        ),
        (spec.lengths is not None, "lengths", "they are measured"),
    )
    written = source.model_dump(exclude_defaults=True)
    if release := privacy.release:
        if has_source or written or spec.catalog is not None:
            raise SpecError("privacy.release stands in for `source` and `catalog`. Remove them, or it.")
        if privacy.epsilon not in (None, release.epsilon):
            raise SpecError(f"privacy.release was made at ε = {release.epsilon:g}. Another ε needs the source.")
        return
    if not has_source:
        raise SpecError("privacy.epsilon needs a source to protect. Set `source.path`.")
    if source.join:
        raise SpecError("privacy.epsilon does not take source.join. Join the files into one, with the person in it.")
    has_lines = source.layout in ("long", "orders")
    _refuse(
        *(
            (True, f"source.{key}", "it cannot be done under the guarantee")
            for key in written
            if key not in _SOURCE_KEYS
        )
    )
    lacking = {
        "layout: baskets  # or long, orders, onehot, table": source.layout == "auto",
        "person: NAME  # the column that says who a record is about, or false to protect each row": source.person
        is None,
        "id: NAME  # the column or columns that make a basket": has_lines and not source.keys,
        "item: NAME  # the column that holds the items": has_lines and not source.item,
    }
    if any(lacking.values()):
        raise SpecError(undeclared("source", [line for line, lacks in lacking.items() if lacks]))
    _refuse(
        (isinstance(spec.catalog, dict), "frequencies in `catalog`", "they are measured; list the names alone"),
        (spec.catalog is not None and source.layout == "table", "`catalog` for a table", "give each column `values`"),
        (privacy.rows_per_person and not source.person, "privacy.rows_per_person", "source.person is false"),
        (source.time and source.layout != "orders", "source.time", "it is for source.layout: orders"),
    )
    if source.layout == "orders":
        _check_orders(source)
    for name, how in source.columns.items():
        keys = how.model_dump(exclude_defaults=True).keys() if isinstance(how, ColumnOptions) else set()
        keys -= {"level"} if source.layout == "orders" else set()
        _refuse(
            (how == "personal", f"source.columns.{name}: personal", "stand-ins copy the data's forms; use id or drop"),
            ("range" in keys and keys & {"values", "split"}, f"source.columns.{name}.range", "it has values too"),
            *((True, f"source.columns.{name}.{key}", "it is applied to source rows") for key in keys - _COLUMN_KEYS),
        )


def _check_orders(source: SourceOptions) -> None:
    """Only what has one value for an order is kept, and the spec has to say that a column does."""
    if source.time and not getattr(source.columns.get(source.time), "range", None):
        raise SpecError(undeclared("source.columns", [f"{inline(source.time)}: {{range: [2020-01-01, 2024-12-31]}}"]))
    for name, how in source.columns.items():
        level = getattr(how, "level", None)
        if how in ("drop", "id", "personal") or name == source.item:
            continue
        if level in ("item", "line"):
            raise SpecError(
                f"Differential privacy rules out source.columns.{name}: its budget cannot pay for the values of each "
                f"{level}, such as prices and quantities. Remove it, and the column is left out."
            )
        if not level and name not in (source.time, *source.keys):
            line = "level: order  # if it has one value for an order; no other column can be kept"
            raise SpecError(undeclared(f"source.columns.{name}", [line]))


def _refuse(*cases: tuple[object, str, str]) -> None:
    for applies, what, reason in cases:
        if applies:
            raise SpecError(f"Differential privacy rules out {what}: {reason}.")
