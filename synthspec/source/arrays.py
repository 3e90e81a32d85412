"""Between numpy and Arrow, through buffers: pyarrow's own converters import pandas, which takes a quarter second."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Items, Mask, starts_of

# What surrounds a value without being part of it: white space, NUL padding, zero-width spaces, byte-order marks.
PADDING = " \t\r\n\v\f\0\u00a0\u2009\u200b\u202f\u3000\ufeff"
# One array of Arrow's `string` type holds 2 GB of text. Half of that leaves room for the quotes of a copy in CSV.
MAX_TEXT_BYTES = 2**30
Column: TypeAlias = pa.Array | pa.ChunkedArray


def whole(column: Column) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks < 2:
        return column.chunk(0) if column.num_chunks else pa.nulls(0, column.type)
    return column.combine_chunks()


def to_numpy(column: Column, dtype: type = np.int64) -> NDArray:
    """Numbers or booleans as `dtype`; a null gives an arbitrary value."""
    array = whole(column).cast(pa.from_numpy_dtype(np.uint8 if dtype is bool else dtype), safe=False)
    if not len(array):
        return np.zeros(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * np.dtype(dtype).itemsize)


def valid(column: Column) -> Mask:
    return to_numpy(column.is_valid(), bool) if column.null_count else np.ones(len(column), bool)


def to_arrow(values: NDArray, present: Mask | None = None) -> pa.Array:
    """Numbers or booleans, null where `present` is false."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    bitmap = None if present is None or present.all() else pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [bitmap, pa.py_buffer(data)])


def texts(words: Iterable[str]) -> pa.Array:
    encoded = [word.encode(errors="replace") for word in words]
    buffers = [None, pa.py_buffer(starts_of(list(map(len, encoded)))), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers).cast(pa.string())


def lists(starts: Counts, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(to_arrow(starts.astype(np.int32)), values)


def named_lists(starts: Counts, names: pa.Array, items: Items) -> pa.ChunkedArray:
    """Each row's `names[items]`, in as many chunks as their text needs."""
    sizes, cuts = to_numpy(pc.binary_length(names)), [0]
    if len(items) * int(sizes.max(initial=0)) > MAX_TEXT_BYTES:
        before = starts_of(sizes[items])[starts]
        while before[-1] - before[cuts[-1]] > MAX_TEXT_BYTES and cuts[-1] < len(starts) - 2:
            cuts.append(max(cuts[-1] + 1, int(np.searchsorted(before, before[cuts[-1]] + MAX_TEXT_BYTES, "right")) - 1))
    bounds = (starts[first : last + 1] for first, last in pairwise([*cuts, len(starts) - 1]))
    return pa.chunked_array([lists(own - own[0], names.take(to_arrow(items[own[0] : own[-1]]))) for own in bounds])


def text_lists(rows: Sequence[Sequence[str]]) -> pa.Array:
    """Rows of any lengths as a list column. Only the distinct words pass through Python's encoder."""
    words = list(chain.from_iterable(rows))
    numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
    codes = np.fromiter(map(numbers.__getitem__, words), np.int32, len(words))
    return lists(starts_of(list(map(len, rows))), texts(numbers).take(to_arrow(codes)))


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def list_cells(column: Column) -> tuple[Counts, pa.Array]:
    """The length of each list, a null one being empty, and all their entries."""
    array = whole(column)
    return np.where(valid(array), to_numpy(pc.list_value_length(array)), 0), array.flatten()


def plain(column: Column) -> Column:
    """Without dictionary encoding."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def as_text(column: Column) -> Column:
    """Any single values as text. NaN is how data frames spell a missing cell, so it becomes null."""
    column = plain(column)
    if pa.types.is_floating(column.type):
        numbers = to_numpy(column, np.float64)
        present = valid(column) & ~np.isnan(numbers)
        # Ids turn into floats in any data frame column with a gap, and must not come out as 1.2e+11.
        if (np.abs(numbers[present]) < 2**63).all() and (numbers[present] % 1 == 0).all():
            column = to_arrow(np.where(present, numbers, 0).astype(np.int64), present)
        else:
            column = column.take(to_arrow(np.arange(len(column)), present))
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise SpecError(
            f"values of type {column.type} are neither text, numbers nor dates. "
            "Leave their column out, with source.columns: {NAME: drop}."
        ) from None


def clean(word: str) -> str:
    """The one spelling of a name that may be typed with stray spaces or with its accents as separate characters."""
    word = word.strip(PADDING)
    return word if word.isascii() else unicodedata.normalize("NFC", word).replace("\u00a0", " ")


def factorize(column: Column) -> tuple[Items, pa.Array]:
    """The distinct cleaned values as text, and each cell's number among them; a null or empty cell has -1."""
    encoded = whole(pc.dictionary_encode(plain(column) if not pa.types.is_floating(column.type) else as_text(column)))
    codes, written = to_numpy(encoded.indices, np.int32), as_text(encoded.dictionary)
    codes = np.where(valid(encoded), codes, -1) if encoded.null_count else codes
    words = pc.utf8_trim(written, PADDING)
    foreign = pc.invert(pc.string_is_ascii(words))
    if foreign.true_count:
        words = pc.replace_with_mask(words, foreign, texts(map(clean, words.filter(foreign).to_pylist())))
    filled = valid(words) & (to_numpy(pc.binary_length(words)) > 0)
    numbers = np.full(len(words) + 1, -1, np.int32)
    if words.equals(written):
        numbers[:-1][filled] = np.arange(filled.sum())
        return numbers[codes], words.filter(to_arrow(filled))
    merged = pc.dictionary_encode(words.filter(to_arrow(filled)))
    numbers[:-1][filled] = to_numpy(merged.indices, np.int32)
    return numbers[codes], merged.dictionary


def spread(words: pa.Array, codes: NDArray) -> pa.Array:
    """`words[codes]`, null where the code is -1."""
    return words.take(to_arrow(codes, codes >= 0))


def null_unless(values: pa.Array, kept: Mask) -> pa.Array:
    return values if kept.all() else values.take(to_arrow(np.arange(len(values)), kept))


def refactorized(codes: Items, words: pa.Array) -> tuple[Items, pa.Array]:
    """What `factorize` gave, after its words were edited: equal ones merge, and null or empty ones become -1."""
    merged, distinct = factorize(words)
    return np.append(merged, np.int32(-1))[codes], distinct


def matching(words: pa.Array, pattern: str) -> Mask:
    return to_numpy(pc.match_substring_regex(words, pattern), bool) & valid(words)


def type_name(kind: pa.DataType) -> str:
    if is_list(kind):
        return f"{'large_' * isinstance(kind, pa.LargeListType)}list<{type_name(kind.value_type)}>"
    if pa.types.is_dictionary(kind):
        return f"dictionary<{type_name(kind.value_type)}>"
    return str(kind)


def named_type(name: str) -> pa.DataType:
    try:
        if nested := re.fullmatch(r"(list|large_list|dictionary)<([^<>]*)>", name):
            inner = named_type(nested[2])
            if nested[1] == "dictionary":
                return pa.dictionary(pa.int32(), inner)
            return pa.list_(inner) if nested[1] == "list" else pa.large_list(inner)
        if zoned := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", name):
            return pa.timestamp(zoned[1], zoned[2])
        if decimal := re.fullmatch(r"(decimal(?:32|64|128|256))\((\d{1,2}), (\d{1,2})\)", name):
            return getattr(pa, decimal[1])(int(decimal[2]), int(decimal[3]))
        return pa.type_for_alias(name)
    except ValueError:
        raise SpecError(f"{name!r} is not a column type. Write one such as string, int64, double or date32.") from None


def cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(kind):
        return cast(values, kind.value_type).dictionary_encode()
    if pa.types.is_null(kind):
        return pa.nulls(len(values))
    try:
        return values.cast(kind)
    except pa.ArrowException as failure:
        raise SpecError(f"the generated values do not fit a column of type {kind}: {failure}") from None
