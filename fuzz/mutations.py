"""Changes to a saved file that keep its container whole and its checksum true."""

import random
import sys
from contextlib import suppress

import atheris
import numpy as np

from support.arrays import NAMES, arrays_of, content_of, json_array, json_of

TINY, HUGE = sys.float_info.min, sys.float_info.max
FLOATS = (
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    1 - 2**-53,
    5e-324,
    TINY,
    1e-300,
    1e-150,
    1e-20,
    1e9,
    2.0**32,
)
FLOATS += (2.0**53, 2.0**64, 1e150, 1e300, -1e300, HUGE, -HUGE, np.inf, -np.inf, np.nan)
INTEGERS = (0, 1, 2, 3, 33, 255, 10**6, 10**9, 2**30, 2**31, 2**32 - 1, 2**53, 2**63, 2**64 - 1)
WORDS = (
    "text bytes integer bool date instant streaming presorted bayes_sir auto rate logistic line "
)
WORDS += "logit_line beta odds_factor clip nan raise exponential nonparametric em media format 1ns "
WORDS += "Isotonic SegmentCalibrator StreamingIsotonic BayesSIR PriorCorrection PerSegment Platt"
VALUES = (None, True, False, -1, [], {}, "", {"secs": 1, "nanos": 0}, {"pooled": "auto"})


def mutate(content: bytes, donor: bytes, rng: random.Random) -> bytes:
    """`content` with a few changes, some of which take arrays from `donor`."""
    if rng.random() > 0.03:
        with suppress(Exception):
            arrays, others = arrays_of(content), arrays_of(donor)
            for _ in range(rng.choice((1, 1, 1, 2, 3))):
                _change_file(arrays, others, rng)
            return content_of(arrays)
    # Packed blocks are in no container, and the container's own header needs fuzzing too.
    content = _change_bytes(content, rng)
    with suppress(Exception):
        return content_of(arrays_of(content)) if rng.random() < 0.5 else content
    return content


def _change_bytes(content: bytes, rng: random.Random) -> bytes:
    if rng.random() < 0.3:
        at = rng.randrange(len(content) // 8 + 1) * 8
        return content[:at] + np.float64(rng.choice(FLOATS)).tobytes() + content[at + 8 :]
    return bytes(atheris.Mutate(content, len(content) + 64))


def _change_file(
    arrays: dict[str, np.ndarray], donor: dict[str, np.ndarray], rng: random.Random
) -> None:
    name, choice = rng.choice(list(arrays)), rng.random()
    array, stem = arrays[name], name.rpartition(".")[0] or name
    if choice < 0.03:
        for own in [own for own in arrays if own.startswith(rng.choice((name, stem)))]:
            del arrays[own]
    elif choice < 0.1:
        prefix = rng.choice(list(donor)).rsplit(".", rng.randrange(3))[0]
        arrays.update({own: values for own, values in donor.items() if own.startswith(prefix)})
    elif choice < 0.11:
        dtype = rng.choice(list(NAMES))
        arrays[name] = np.frombuffer(bytearray(array), dtype, array.nbytes // dtype.itemsize)
    elif array.dtype == np.uint8 and array[:1].tobytes() in (b"{", b"[", b'"'):
        arrays[name] = json_array(_change_json(json_of(array), rng))
    elif choice < 0.3 or not array.size:
        # Arrays that go together must often change length together.
        rows, alone = _choose_rows(len(array), rng), rng.random() < 0.3
        for own, values in arrays.items():
            if own == name or (not alone and own.startswith(stem) and len(values) == len(array)):
                blank = np.ones((1, *values.shape[1:]), values.dtype)
                arrays[own] = values[rows] if len(values) else blank
    else:
        # Structures that mix counts and doubles are stored as words.
        as_doubles = array.dtype == np.uint64 and array.ndim > 1 and rng.random() < 0.7
        _change_numbers(array.view(float) if as_doubles else array, rng)


def _choose_rows(count: int, rng: random.Random) -> list[int]:
    rows, at = list(range(count)), rng.randrange(count + 1)
    return rng.choice(([], rows[:1], rows[:at], rows[at:], rows[::-1], rows[: at + 1] + rows[at:]))


def _change_numbers(array: np.ndarray, rng: random.Random) -> None:
    flat, at = array.reshape(-1), rng.randrange(array.size)
    width = array.size // len(array)
    whole_row = slice(at - at % width, at - at % width + width)
    one, column = slice(at, at + 1), slice(at % width, None, width)
    chosen = flat[rng.choice((one, one, one, column, whole_row, slice(None), slice(-width, None)))]
    choice = rng.random()
    with np.errstate(all="ignore"):
        if choice < 0.1:
            chosen[:] = flat[rng.randrange(array.size)]
        elif choice < 0.2:
            chosen.view(f"u{array.itemsize}")[:] ^= 1 << rng.randrange(8 * array.itemsize)
        elif array.dtype.kind == "u":
            value = np.array(rng.choice(INTEGERS), np.uint64).astype(array.dtype)
            chosen[:] = rng.choice((value, chosen + 1, chosen - 1, chosen + value))
        else:
            value = rng.choice(FLOATS)
            chosen[:] = rng.choice((value, value, chosen * value, chosen + value))


def _change_json(value: object, rng: random.Random) -> object:
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.9:
            value[key] = _change_json(value[key], rng)
        elif isinstance(value, list) and rng.random() < 0.5:
            value.append(value[key])
        else:
            del value[key]
        return value
    alike = {bool: (True, False), int: INTEGERS, float: FLOATS, str: WORDS.split()}
    return rng.choice(alike.get(type(value), VALUES) if rng.random() < 0.8 else VALUES + INTEGERS)
