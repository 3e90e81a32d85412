"""A printed list on each line, such as `['milk', 'bread']` or arules' `{milk,bread}`."""

import pyarrow as pa

from synthspec.source import printed
from synthspec.source.arrays import text_lists
from synthspec.source.formats.frame import Frame
from synthspec.spec.source import SourceOptions


def read(data: bytes, options: SourceOptions) -> Frame | None:
    lines = [line.strip() for line in data.decode().split("\n") if line.strip()]
    if options.separator or not printed.are_lists(lines):
        return None
    return Frame.of(pa.table([text_lists(list(map(printed.entries, lines)))], ["items"]))
