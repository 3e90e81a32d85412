"""Which columns of a table are personal."""

from typing import NamedTuple

import pyarrow as pa

from synthspec.spec.source import SourceOptions


class Finding(NamedTuple):
    kind: str
    reason: str
    """A few shareable words, such as "holds email addresses"."""
    certain: bool = True


def personal_columns(table: pa.Table, options: SourceOptions, person: str | None) -> dict[str, Finding]:
    """The columns that point at people, in the table's order."""
    found = {name: Finding("code", "the spec says so") for name, how in options.columns.items() if how == "personal"}
    if person is not None and options.columns.get(person) != "text":
        found[person] = Finding("code", "says who a record is about")
    return {name: found[name] for name in table.column_names if name in found}
