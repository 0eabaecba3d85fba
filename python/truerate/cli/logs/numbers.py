"""Numbers from text, as programs and spreadsheets write them."""

import pyarrow as pa
import pyarrow.compute as pc

from .source import Array, cast, refuse_any, try_cast

TRUE, FALSE = ("true", "t", "yes", "y"), ("false", "f", "no", "n")

_SPACES = " \u00a0\u202f'"
# A thousand and more, or one and a fraction.
_AMBIGUOUS = r"^[1-9]\d{{0,2}}[{mark}]\d{{3}}$"
_GROUPED = r"^[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{decimal}]\d+)?$"


def parse_rates(texts: Array) -> Array:
    """Numbers that have no thousands, so that a comma in one is a decimal comma."""
    if (numbers := try_cast(texts, pa.float64())) is not None:
        return numbers
    return _parse(pc.replace_substring(pc.utf8_trim_whitespace(texts), ",", "."))


def parse_amounts(texts: Array, decimal: str, *, is_stated: bool) -> Array:
    """Numbers of any size, in a file whose `decimal` mark was stated, or is that of its scores."""
    other = "." if decimal == "," else ","
    if decimal == "." and (numbers := try_cast(texts, pa.float64())) is not None:
        return numbers
    texts = pc.utf8_trim_whitespace(texts)
    if not is_stated:
        is_ambiguous = pc.match_substring_regex(texts, _AMBIGUOUS.format(mark=other))
        refuse_any(is_ambiguous, "it is ambiguous; name the decimal mark with --decimal")
    for thousands, mark in ((other + _SPACES, decimal), (_SPACES, other)):
        is_grouped = pc.match_substring_regex(
            texts, _GROUPED.format(thousands=thousands, decimal=mark)
        )
        if is_grouped.true_count:
            bare = pc.replace_substring_regex(texts, f"[{thousands}]", "")
            texts = pc.if_else(is_grouped, bare, texts)
    return parse_rates(texts)


def _parse(texts: Array) -> Array:
    if (numbers := try_cast(texts, pa.float64())) is not None:
        return numbers
    texts = pc.ascii_lower(texts)
    for words, number in ((TRUE, "1"), (FALSE, "0")):
        texts = pc.if_else(pc.is_in(texts, pa.array(words)), number, texts)
    if pc.ends_with(texts, "%").true_count:
        texts = pc.replace_substring_regex(texts, r"\pZ?%$", "e-2")
    return cast(texts, pa.float64(), "it must be a number")
