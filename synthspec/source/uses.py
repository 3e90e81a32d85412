"""What is done to each column of the source, for the report and for `init`."""

from typing import Literal, NamedTuple

Use = Literal["items", "kept", "binned", "stand-ins", "renumbered", "key", "count", "left out"]


class ColumnUse(NamedTuple):
    name: str
    use: Use
    reason: str = ""
    """A few shareable words, such as "holds email addresses"."""
