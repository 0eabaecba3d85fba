"""Converting keys to the type of a model, or of a log's other files, without merging any two."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .numbers import FALSE, TRUE
from .source import Array, cast, decoded, is_text, refuse_any
from .sql import select
from .times import NAIVE, ZONED

# The types of keys, as the core names them.
INTEGER, BOOL, TEXT, BYTES = "integer", "bool", "string", "bytes"
DATE, INSTANT = "date", "zoned datetime"

# Among text these are keys like any other, since NA is also a country.
_NULL_WORDS = ("", "null", "none", "na", "n/a", "nan", "nat", "<na>", "\\n")
# 7.0 is how a frame with missing values writes 7, but past 15 digits it has rounded the id.
_INTEGER = r"^(?:0|-?[1-9]\d*|(?:0|-?[1-9]\d{0,14})[.,]0+)$"
_TRUE_SPELLINGS = ("true", "True", "TRUE", "t", "1")
_FALSE_SPELLINGS = ("false", "False", "FALSE", "f", "0")


def kind_of(stored: Any) -> str | None:
    """The type of the keys in an Arrow type; `None` if it has only missing ones."""
    types = pa.types
    if types.is_dictionary(stored):
        return kind_of(stored.value_type)
    if isinstance(stored, pa.UuidType):
        return TEXT
    if isinstance(stored, pa.BaseExtensionType):
        return kind_of(stored.storage_type)
    if types.is_null(stored):
        return None
    if types.is_boolean(stored):
        return BOOL
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored):
        return INTEGER
    if types.is_timestamp(stored) or types.is_date(stored):
        return INSTANT if getattr(stored, "tz", None) else DATE
    if stored in (pa.string(), pa.large_string(), pa.string_view()):
        return TEXT
    return BYTES if "binary" in str(stored).partition("<")[0] else str(stored)


def convert_keys(keys: Array, kind: str | None, parse_times: Callable[[Array], Array]) -> Array:
    if isinstance(keys.type, pa.UuidType):
        keys = keys.storage if kind == BYTES else select("text::VARCHAR", keys)
    found = kind_of(keys.type)
    if kind is None or found in (None, kind) or {found, kind} == {BOOL, INTEGER}:
        return keys.storage if isinstance(keys.type, pa.BaseExtensionType) else keys
    keys = decoded(keys)
    if kind == TEXT:
        return spellings(keys)[0]
    if not is_text(keys):
        return _refuse(keys, f"the keys must be of type {kind}, and not {found}")
    if kind == BYTES:
        return keys.cast(pa.binary())
    lowered = pc.ascii_lower(keys)
    keys = pc.if_else(pc.is_in(lowered, pa.array(_NULL_WORDS)), None, keys)
    if kind in (DATE, INSTANT):
        times = parse_times(keys)
        if times.type != (NAIVE if kind == DATE else ZONED):
            having = "without" if kind == DATE else "with"
            return _refuse(times, f"the keys must be dates or times {having} a zone")
        return times
    for words, number in ((TRUE, "1"), (FALSE, "0")) if kind == BOOL else ():
        keys = pc.if_else(pc.is_in(lowered, pa.array(words)), number, keys)
    return _integers(keys, kind)


def _refuse(keys: Array, rule: str) -> Array:
    """A column of missing keys has any type."""
    refuse_any(keys.is_valid(), rule)
    return pa.nulls(len(keys))


def _integers(texts: Array, kind: str) -> Array:
    rule = f"the keys must be of type {kind}, written plainly: 007 or 1e3 may be another id"
    refuse_any(pc.invert(pc.match_substring_regex(texts, _INTEGER)), rule)
    with_fraction = pc.match_substring_regex(texts, "[.,]")
    if with_fraction.true_count:
        texts = pc.replace_substring_regex(texts, "[.,]0+$", "")
    is_signed = pc.starts_with(texts, "-").true_count
    return cast(texts, pa.int64() if is_signed else pa.uint64(), "integer keys have 64 bits")


def spellings(keys: Array) -> list[Array]:
    """The ways in which a text file may have written these keys, the likeliest first."""
    kind = kind_of(keys.type)
    if kind == BOOL:
        pairs = zip(_TRUE_SPELLINGS, _FALSE_SPELLINGS, strict=True)
        return [pc.if_else(keys, true, false) for true, false in pairs]
    if pa.types.is_floating(keys.type):
        limit = 2.0 ** {16: 11, 32: 24, 64: 53}[keys.type.bit_width]
        keys = keys.cast(pa.float64())
        keys = pc.if_else(pc.is_nan(keys), None, keys)
        refuse_any(pc.greater_equal(pc.abs(keys), limit), "a float this large has rounded its id")
        keys = cast(keys, pa.int64(), "a float key must be whole")
    if kind == INTEGER:
        texts = keys.cast(pa.string())
        return [texts, pc.binary_join_element_wise(texts, ".0", "")]
    if kind in (None, TEXT, BYTES) or pa.types.is_date(keys.type):
        return [cast(keys, pa.string(), "the keys must be text, and this is not UTF-8")]
    return [_refuse(keys, f"the keys must be text, which has no one way to spell a {keys.type}")]
