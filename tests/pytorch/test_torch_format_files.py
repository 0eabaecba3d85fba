"""Networks' files of format version 1 always open and predict the same."""

import pytest

from support.arrays import arrays_of, content_of, json_array, json_of
from support.format_files import NETWORK_FOLDER, assert_as_recorded, network_files, opened
from truerate import ModelFileError, load
from truerate.torch.calibrators import _Network

FILES = network_files()


@pytest.mark.parametrize("name", FILES)
def test_a_kept_network_predicts_the_same(name):
    network = opened(NETWORK_FOLDER / name)
    assert_as_recorded(network, NETWORK_FOLDER / name)
    assert network.get_params() == FILES[name].new().get_params()


def test_every_network_has_a_file():
    public = {own for own in _Network._kinds.values() if issubclass(own, _Network)}
    assert public == {type(kind.new()) for kind in FILES.values()}


@pytest.mark.parametrize("name", ["embedding_size", "hidden", "bins"])
@pytest.mark.parametrize("size", [0, 10**7, 2**40, 2**64])
def test_sizes_that_the_weights_do_not_have_are_refused(name, size, tmp_path):
    arrays = arrays_of((NETWORK_FOLDER / "adacalib.truerate").read_bytes())
    settings = json_of(arrays["network"])
    settings["parameters"][name] = size if name == "embedding_size" else [size]
    (tmp_path / "network").write_bytes(content_of(arrays | {"network": json_array(settings)}))
    with pytest.raises(ModelFileError):
        load(tmp_path / "network")
