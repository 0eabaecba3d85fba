"""Keys are compared by value, whatever their type and whatever holds them."""

import datetime as dt
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import truerate as tr
from support.compare import assert_close, assert_identical
from support.containers import FRAMES
from support.logs import Log, small_log
from support.more_subjects import CONTRACTED
from support.optional import pl
from support.subjects import AUC_BY_GROUP, EVALUATE, GAUC, SEGMENT, each, reading

LOG = small_log(2000)


def numpy_as(dtype):
    return lambda keys: np.array(keys, dtype)


def arrow_as(kind):
    return partial(pa.array, type=kind)


def reordered_categories(keys):
    present = {key for key in keys if key is not None}
    return pd.Series(pd.Categorical(keys, categories=sorted(present, reverse=True)))


def dictionary_per_chunk(keys):
    """The same code means different keys in different chunks."""
    chunks = [pa.array(keys[start : start + 250]) for start in range(0, len(keys), 250)]
    return pa.chunked_array([chunk.dictionary_encode() for chunk in chunks])


# Each holder takes a list. These hold keys of any type, and missing ones.
GENERAL = {
    "list": list,
    "objects": numpy_as(object),
    "arrow": pa.array,
    "polars": pl.Series,
    "pandas_category": reordered_categories,
    "arrow_dictionary": dictionary_per_chunk,
}
NUMBERS = GENERAL | {"numpy": np.array, "pandas": pd.Series, "pandas_nullable": pd.array}
TEXT = NUMBERS | {
    "numpy_variable_width": lambda keys: np.array(keys, np.dtypes.StringDType()),
    "numpy_byteswapped": numpy_as(">U40"),
    "arrow_large": arrow_as(pa.large_string()),
    "arrow_view": arrow_as(pa.string_view()),
    "pandas_python": partial(pd.Series, dtype="string[python]"),
    "polars_categorical": partial(pl.Series, dtype=pl.Categorical),
    "polars_enum": lambda keys: pl.Series(keys, dtype=pl.Enum(["unused", *sorted(set(keys))])),
}
TIMES = GENERAL | {
    "pandas": lambda keys: pd.Series(pd.to_datetime(keys)),
    **{f"numpy_{unit}": numpy_as(f"datetime64[{unit}]") for unit in ("m", "s", "ns")},
}
UNSIGNED = {
    "list": list,
    "numpy": numpy_as(np.uint64),
    "arrow": arrow_as(pa.uint64()),
    "polars": partial(pl.Series, dtype=pl.UInt64),
}
LONG = "longer than twelve bytes: "

# For each type: keys in rising order that a careless reader would confuse, and their holders.
KEY_TYPES = {
    "integer": ([-1, 0, 7, 255], NUMBERS | {"float32": numpy_as("f4"), "int16": numpy_as("i2")}),
    "same_as_double": ([-(2**63), 2**53, 2**53 + 1, 2**63 - 1], NUMBERS),
    "same_low_bits": ([7 - 2**32, 7, 7 + 2**32, 7 + 2**48], NUMBERS | {"float": numpy_as("f8")}),
    "unsigned": ([0, 2**63, 2**64 - 2, 2**64 - 1], UNSIGNED),
    "bool": ([False, True], NUMBERS | {"integers": numpy_as(int)}),
    "short_text": (["", "None", "nan", "é新闻🙂"], TEXT),
    "long_text": ([LONG, LONG + " ", LONG + "A", LONG + "a"], TEXT),
    "bytes": ([b"", b"\x00a", b"a", b"\xff\xfe"], GENERAL | {"numpy": np.array}),
    "date": (
        [dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date(2024, 2, 29), dt.date(2024, 3, 1)],
        TIMES | {"numpy_D": numpy_as("datetime64[D]"), "arrow_date64": arrow_as(pa.date64())},
    ),
    "datetime": ([dt.datetime(2024, 2, 29, 0, minute) for minute in range(4)], TIMES),
}

each_key_column = pytest.mark.parametrize(
    ("values", "hold"),
    [
        pytest.param(values, hold, id=f"{kind}-{holder}")
        for kind, (values, holders) in KEY_TYPES.items()
        for holder, hold in holders.items()
    ],
)


def with_keys(values, hold=list):
    return LOG.replace(key=hold([values[code % len(values)] for code in LOG.key]))


def with_codes(values):
    return with_keys(range(len(values)), np.array)


def fitted_rates(fit_on, predict_on=None):
    return SEGMENT.predict(SEGMENT.fit(fit_on), fit_on if predict_on is None else predict_on)


@each_key_column
def test_groups(values, hold):
    log, coded = with_keys(values, hold), with_codes(values)
    assert_close(GAUC(log), GAUC(coded))
    assert_close(AUC_BY_GROUP(log), AUC_BY_GROUP(coded), ignore={"group"})


@each_key_column
def test_reported_segments(values, hold):
    actual, expected = EVALUATE(with_keys(values, hold)), EVALUATE(with_codes(values))
    assert_close(actual.segments, expected.segments, ignore={"segment"})


@each_key_column
def test_segments_match_across_containers(values, hold):
    held, listed = with_keys(values, hold), with_keys(values)
    expected = fitted_rates(with_codes(values))
    SEGMENT.assert_agree(fitted_rates(held, listed), expected)
    SEGMENT.assert_agree(fitted_rates(listed, held), expected)


@pytest.mark.parametrize("kind", KEY_TYPES)
def test_keys_survive_a_file_and_reach_predict_one(kind, tmp_path):
    values, _ = KEY_TYPES[kind]
    calibrator = SEGMENT.fit(with_keys(values))
    rates = calibrator.predict([0.5] * len(values), values)
    assert (np.diff(rates) > 0.05).all(), "each key has its own bias"
    calibrator.save(tmp_path / "model")
    model = tr.load(tmp_path / "model")
    assert_close([model.predict_one(0.5, key) for key in values], rates)


@pytest.mark.parametrize("kind", KEY_TYPES)
def test_tables_give_the_keys_back(kind):
    values, _ = KEY_TYPES[kind]
    keys = AUC_BY_GROUP(with_keys(values))["group"]
    if keys.dtype.kind == "M":
        values = np.array(values, "datetime64")
    assert list(keys) == list(values)


MISSING = {
    **{f"text-{name}": (["a", None, "c", "d"], hold) for name, hold in GENERAL.items()},
    **{f"integer-{name}": ([0, None, 2, 3], hold) for name, hold in GENERAL.items()},
    "text-pandas": (["a", None, "c", "d"], pd.Series),
    "text-nan": (["a", np.nan, "c", "d"], numpy_as(object)),
    "text-NA": (["a", pd.NA, "c", "d"], numpy_as(object)),
    "integer-nan": ([0, np.nan, 2, 3], np.array),
    "integer-masked": ([0, 1, 2, 3], lambda keys: np.ma.masked_equal(keys, 1)),
    "integer-pandas": ([0, None, 2, 3], pd.array),
    "date-NaT": (["2024-01-01", "NaT", "2024-01-03", "2024-01-04"], numpy_as("datetime64[D]")),
}


@pytest.mark.parametrize("name", MISSING)
def test_a_missing_group_is_left_out(name):
    log, present = with_keys(*MISSING[name]), LOG[LOG.key != 1]
    for subject in (GAUC, AUC_BY_GROUP):
        with pytest.warns(tr.MissingGroupWarning):
            assert_close(subject(log), subject(present), ignore={"group"})
    overall = EVALUATE(log).overall
    assert_close(overall["gauc"], GAUC(present))
    assert_close(overall["gauc_coverage"], present.weight.sum() / LOG.weight.sum())


@pytest.mark.parametrize("name", MISSING)
def test_a_missing_segment_is_a_value_of_its_own(name):
    log = with_keys(*MISSING[name])
    SEGMENT.assert_agree(fitted_rates(log), fitted_rates(LOG))
    assert_close(EVALUATE(log).segments["pcoc"], EVALUATE(LOG).segments["pcoc"])


@pytest.mark.parametrize("values", [["a", None], [1, None], [dt.date(2024, 1, 1), None]])
@pytest.mark.parametrize("nothing", [[None], np.array([np.nan]), pa.nulls(1)], ids=type)
def test_an_all_missing_column_fits_any_type(values, nothing):
    fitted = SEGMENT.fit(with_keys(values))
    assert_close(fitted.predict([0.5], nothing), fitted.predict([0.5, 0.5], values)[1:])


@each(CONTRACTED, reading("key"))
@pytest.mark.parametrize(("dtype", "value"), [("f8", 1.5), ("f8", 2**53), ("f4", 2**24)])
def test_a_float_that_is_no_exact_integer_is_refused(subject, dtype, value):
    keys = LOG.spoil("key", [11, 12], value).key.astype(dtype)
    with pytest.raises(ValueError, match=f"{subject.arguments['key']}.*row 11 is"):
        subject(subject.complete(LOG.replace(key=keys)))


@each(CONTRACTED, reading("key"))
@pytest.mark.parametrize("values", [[1, "1"], ["a", b"a"], [1, dt.date(2024, 1, 1)], [1, {}]])
def test_mixed_types_in_one_column_are_refused(subject, values):
    with pytest.raises(TypeError, match=subject.arguments["key"]):
        subject(subject.complete(with_keys(values)))


@pytest.mark.parametrize(
    ("fitted", "offered"), [(1, "1"), ("1", 1), ("a", b"a"), (1, dt.date(1970, 1, 2))]
)
def test_another_key_type_is_an_error_and_not_an_unseen_segment(fitted, offered):
    calibrator, other = SEGMENT.fit(with_keys([fitted])), with_keys([offered])
    for attempt in [
        lambda: SEGMENT.predict(calibrator, other),
        lambda: calibrator.model_.predict_one(0.5, offered),
        lambda: SEGMENT.update(other, into=calibrator),
    ]:
        with pytest.raises(TypeError, match="segment"):
            attempt()


def test_minus_one_is_not_the_largest_unsigned_integer():
    fitted = SEGMENT.fit(with_keys([-1, 0, 1, 2], np.array))
    unseen = fitted.predict([0.5], [9999])
    assert_identical(fitted.predict([0.5], np.array([2**64 - 1], np.uint64)), unseen)
    assert fitted.predict([0.5], [-1]) < unseen - 0.05


def test_fields_are_not_joined_as_text():
    fields = {"left": with_keys(["a_b", "a"]).key, "right": with_keys(["c", "b_c"]).key}
    fitted = SEGMENT.fit(LOG.replace(key=fields))
    low, high = fitted.predict([0.5, 0.5], {"left": ["a_b", "a"], "right": ["c", "b_c"]})
    assert high > low + 0.05


FIELDS = {"media": np.array(["news", "games"])[LOG.key // 2], "format": LOG.key % 2}


@pytest.fixture(scope="module")
def two_fields():
    return SEGMENT.fit(LOG.replace(key=FIELDS))


@pytest.mark.parametrize("frame", ["dict", "pandas", "polars", "arrow"])
def test_fields_match_by_name_in_any_frame(two_fields, frame):
    expected = two_fields.predict(LOG.score, FIELDS)
    fitted = SEGMENT.fit(LOG.replace(key=FRAMES[frame](FIELDS)))
    assert fitted.model_.fields == ("media", "format")
    reordered = {"price": LOG.score, "format": FIELDS["format"], "media": FIELDS["media"]}
    SEGMENT.assert_agree(fitted.predict(LOG.score, FRAMES[frame](reordered)), expected)


@pytest.mark.parametrize(
    "scalars",
    [{"media": "news"}, {"media": None}, {"format": np.int8(1)}, {"media": "new", "format": 0}],
    ids=str,
)
def test_a_scalar_stands_for_every_row(two_fields, scalars):
    columns = {name: [value] * len(LOG) for name, value in scalars.items()}
    assert_close(
        two_fields.predict(LOG.score, FIELDS | scalars),
        two_fields.predict(LOG.score, FIELDS | columns),
    )


def test_an_omitted_field_is_an_error(two_fields):
    with pytest.raises(ValueError, match="format"):
        two_fields.predict([0.5], {"media": ["news"]})
    with pytest.raises(ValueError, match="format"):
        SEGMENT.update(Log([1], [0.5], key={"media": ["news"]}), into=two_fields)


def test_a_model_of_one_field_takes_a_bare_column():
    fitted = SEGMENT.fit(LOG.replace(key={"media": LOG.key}))
    assert_identical(fitted.predict(LOG.score, pd.Series(LOG.key)), fitted_rates(LOG))


def test_names_in_place_of_columns_are_refused_with_the_fix():
    with pytest.raises(ValueError, match=r"pass the columns themselves, such as log\[\['media'"):
        SEGMENT.fit(LOG.replace(key=["media", "format"]))


def test_times_with_a_zone_match_by_instant_and_never_match_naive_ones():
    noon = pd.Timestamp("2024-02-29 12:00", tz="Asia/Shanghai")
    instants = [noon + pd.Timedelta(hours=hours) for hours in range(4)]
    fitted = SEGMENT.fit(with_keys(instants, pd.Series))
    in_utc = [instant.tz_convert("UTC").to_pydatetime() for instant in instants]
    for hold in (list, pa.array, pl.Series):
        rates = SEGMENT.predict(fitted, with_keys(in_utc, hold))
        SEGMENT.assert_agree(rates, fitted_rates(LOG))
    with pytest.raises(TypeError, match="zoned"):
        fitted.predict([0.5], [noon.tz_localize(None)])


def test_a_time_finer_than_a_microsecond_is_refused():
    with pytest.raises(ValueError, match="groups: row 1 is 1001 ns"):
        tr.gauc([0, 1], [0.1, 0.2], np.array([1000, 1001], "datetime64[ns]"))


def test_a_bare_column_is_the_field_called_segment():
    fitted = SEGMENT.fit(LOG)
    assert fitted.model_.fields == ("segment",)
    assert_identical(fitted.predict(LOG.score, {"segment": LOG.key}), fitted_rates(LOG))


@pytest.mark.parametrize(
    "hold",
    [
        lambda keys: pl.Series([str(1000 + key) for key in keys], dtype=pl.Object).to_frame(),
        lambda keys: pl.Series([2**53 + key for key in keys]).cast(pl.Decimal(38, 0)),
        lambda keys: pl.Series([2**53 + key for key in keys], dtype=pl.Int128),
        numpy_as("f2"),
    ],
    ids=["polars_objects", "decimal", "int128", "float16"],
)
def test_less_common_holders_of_keys(hold):
    assert_close(GAUC(with_keys(range(4), hold)), GAUC(LOG))


def test_half_floats_that_have_merged_ids_are_refused():
    with pytest.raises(ValueError, match="groups: row 0 is 2048"):
        tr.gauc([0, 1], [0.1, 0.2], np.array([2048, 2049], "f2"))


def test_an_arrow_scalar_is_its_value(two_fields):
    scalars = {"media": pa.scalar("news"), "format": pa.scalar(1)}
    expected = two_fields.predict([0.5], {"media": "news", "format": 1})
    assert_identical(two_fields.predict([0.5], scalars), expected)
