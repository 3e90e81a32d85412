"""Arrow types by name, as a spec writes them."""

import re

import pyarrow as pa

from synthspec.core.errors import SpecError
from synthspec.source.arrays import is_list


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
