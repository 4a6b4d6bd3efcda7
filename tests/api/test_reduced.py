import numpy as np
import pytest
from PIL import Image

from pcacompress import OptionError, decode, encode
from pcacompress.patch import decoder
from tests.pictures import SAMPLES, assert_same, photo, sample

METHODS = [{"quality": 75}, {"k": 20}, {"lossless": True}, {"max_error": 2}]


@pytest.mark.parametrize("options", METHODS, ids=str)
@pytest.mark.parametrize("size", [(80, 53), (300, 200), (1, 1)], ids=str)
def test_every_method_gives_the_picture_resized(options, size):
    archive = encode(SAMPLES / "rocket.jpg", **options)
    expected = np.asarray(Image.fromarray(decode(archive)).resize(size, Image.Resampling.HAMMING))
    found = decode(archive, max_side=size[0])
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert np.abs(found - expected.astype(int)).mean() < 3


def test_the_patch_method_does_not_make_the_full_size(monkeypatch):
    archive = encode(sample("chelsea.png"))
    monkeypatch.delattr(decoder, "rebuild")
    assert decode(archive, max_side=56).shape == (37, 56, 3)


def test_a_picture_never_grows():
    archive = encode(photo())
    assert_same(decode(archive, max_side=1000), decode(archive))


def test_alpha_is_reduced_with_the_colour():
    pixels = np.zeros((160, 320, 4), np.uint8)
    pixels[:, :160] = np.dstack([photo(160, 160), np.full((160, 160), 255, np.uint8)])
    found = decode(encode(pixels, quality=75), max_side=40)
    assert found.shape == (20, 40, 4)
    assert (found[:, :19, 3].min(), found[:, 21:, 3].max()) == (255, 0)
    assert found[:, 19, :3].mean() == pytest.approx(pixels[:, 152:160, :3].mean(), abs=8)


def test_labels_are_not_mixed():
    labels = np.tile(np.array([0, 10, 40], np.uint8), (90, 30))
    assert set(np.unique(decode(encode(labels), max_side=22))) == {0, 10, 40}


def test_gaps_do_not_spread():
    values = photo(160, 160)[..., 0].astype(np.float32)
    values[:80] = np.nan
    found = decode(encode(values, quality=75), max_side=20)
    assert np.isnan(found).sum(1).tolist() == [20] * 10 + [0] * 10


def test_a_side_of_zero_is_refused():
    with pytest.raises(OptionError, match="max_side"):
        decode(encode(photo()), max_side=0)
