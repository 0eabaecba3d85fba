"""Saving, pickling and copying lose nothing, and a damaged file is never believed."""

import copy
import pickle
from contextlib import suppress

import pytest
from hypothesis import given

import truerate as tr
from support.compare import assert_identical
from support.logs import small_log
from support.strategies import logs
from support.subjects import CALIBRATORS, ISOTONIC, PRESORTED, RECOMMENDED, SMOOTH, each

EARLY, LATE = small_log(400).cut([200])


def through_file(thing, path, **options):
    thing.save(path, **options)
    return tr.load(path)


COPIES = {
    "pickle": lambda thing, path: pickle.loads(pickle.dumps(thing)),
    "deepcopy": lambda thing, path: copy.deepcopy(thing),
    "file": lambda thing, path: through_file(thing, path, state=True),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "model"


@each(CALIBRATORS, lambda subject: subject is not PRESORTED)
@given(log=logs())
def test_save_then_load(subject, path, log):
    calibrator = subject.fit(log)
    model = through_file(calibrator, path)
    assert isinstance(model, tr.Model)
    assert_identical(subject.predict(model), subject.predict(calibrator))


@each(CALIBRATORS)
def test_a_model_saves_pickles_and_copies(subject, path):
    model = subject.fit(EARLY).model_
    for twin in (
        through_file(model, str(path)),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    ):
        assert twin.fields == model.fields
        assert_identical(subject.predict(twin), subject.predict(model))


@each(CALIBRATORS)
@pytest.mark.parametrize("how", COPIES)
def test_a_fitted_copy_carries_on_by_itself(subject, how, path):
    calibrator = subject.fit(EARLY)
    twin = COPIES[how](calibrator, path)
    assert type(twin) is type(calibrator)
    assert (repr(twin.get_params()), twin.rows_seen) == (repr(calibrator.get_params()), len(EARLY))
    assert_identical(subject.predict(twin), subject(EARLY))
    if subject.streams:
        subject.update(LATE, into=twin)
        subject.assert_agree(subject.predict(twin), subject.predict(subject.update(EARLY, LATE)))
        assert calibrator.rows_seen == len(EARLY)
        assert_identical(subject.predict(calibrator), subject(EARLY))


@each(CALIBRATORS)
@pytest.mark.parametrize("how", ["pickle", "deepcopy"])
def test_unfitted_and_empty_copies_can_be_fitted(subject, how, path):
    blanks = [subject.new(), subject.update(EARLY[:0])] if subject.streams else [subject.new()]
    for blank in blanks:
        twin = COPIES[how](blank, path)
        assert (repr(twin.get_params()), twin.rows_seen) == (repr(blank.get_params()), 0)
        with pytest.raises(tr.NotFittedError):
            subject.predict(twin)
        (subject.update if subject.streams else subject.fit)(EARLY, into=twin)
        subject.assert_agree(subject.predict(twin), subject(EARLY))


@pytest.mark.parametrize("how", COPIES)
def test_settings_are_kept(how, path):
    calibrator = tr.Isotonic(increasing=False, y_min=0.1, y_max=0.9, out_of_bounds="nan")
    twin = COPIES[how](ISOTONIC.fit(EARLY, into=calibrator), path)
    assert twin.get_params() == calibrator.get_params()
    assert_identical(ISOTONIC.predict(twin), ISOTONIC.predict(calibrator))


@each(RECOMMENDED)
def test_the_source_is_kept(subject, path):
    calibrator = subject.fit(EARLY, source="ctr-v7")
    assert through_file(calibrator, path).source == "ctr-v7"
    with pytest.raises(ValueError, match="source"):
        subject.update(LATE, into=through_file(calibrator, path, state=True), source="ctr-v8")


def damaged(content):
    for length in range(len(content)):
        yield content[:length]
    for bit in range(8 * len(content)):
        flipped = bytearray(content)
        flipped[bit // 8] ^= 1 << bit % 8
        yield flipped


@each(CALIBRATORS)
@pytest.mark.parametrize("state", [False, True])
def test_damage_is_refused_or_harmless(subject, state, path):
    calibrator = subject.fit(small_log(6))
    expected = subject.predict(calibrator)
    calibrator.save(path, state=state)
    content = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for variant in damaged(content):
            file.seek(0)
            file.write(variant)
            file.truncate()
            with suppress(tr.ModelFileError):
                assert_identical(subject.predict(tr.load(path)), expected)


@pytest.mark.parametrize(
    "content",
    [b"", b"click,pctr\n0,0.01\n", bytes(4096), pickle.dumps({"knots": [0.1, 0.2]})],
    ids=["empty", "text", "zeros", "pickle"],
)
def test_another_kind_of_file_is_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(tr.ModelFileError):
        tr.load(path)


def test_a_missing_path_is_the_systems_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        tr.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError):
        SMOOTH.fit(EARLY).save(tmp_path / "absent" / "model")


def test_saving_replaces_the_file_by_rename(tmp_path):
    path, link = tmp_path / "model", tmp_path / "link"
    SMOOTH.fit(EARLY).save(path)
    link.hardlink_to(path)
    SMOOTH.fit(LATE).save(path)
    assert_identical(SMOOTH.predict(tr.load(link)), SMOOTH(EARLY))
    assert_identical(SMOOTH.predict(tr.load(path)), SMOOTH(LATE))
    assert set(tmp_path.iterdir()) == {path, link}
