import io
import tracemalloc
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from PIL import Image

from pcacompress import ImageError, LimitError, OptionError, decode, encode
from pcacompress.batch.jobs import list_jobs
from pcacompress.batch.names import name_archives
from pcacompress.formats import array_io
from pcacompress.formats.folders import is_picture
from pcacompress.formats.write import (
    PictureInfo,
    default_suffix,
    loss_notes,
    named_format,
    new_files,
)
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.samples.layout import DTYPES
from pcacompress.settings.formats import load
from pcacompress.system.files import write_outputs
from tests.formats.stacks import facts, npy, saved_as, stored, tiff
from tests.pictures import assert_same, noise, photo, saved

CUBES = [
    ((6, 9, 8), None, "QYX"),
    ((7, 7, 7), None, "QYX"),
    ((7, 7, 20), None, "YXQ"),
    ((11, 12, 5), None, "YXQ"),
    ((1, 6, 7), None, "QYX"),
    ((2, 3, 6, 7), None, "QQYX"),
    ((2, 6, 7, 3), None, "QYXS"),
    ((2, 6, 7, 1), None, "QYXS"),
    ((5, 6, 2, 3), None, "QQYX"),
    ((6, 7, 3), -1, "YXQ"),
    ((6, 7, 1), 2, "YXQ"),
    ((6, 7, 3), 0, "QYX"),
    ((6, 3, 7), 1, "YQX"),
    ((2, 6, 7, 5), 3, "QYXQ"),
    ((2, 6, 5, 7), -2, "QYQX"),
]


@pytest.mark.parametrize(("shape", "band_axis", "axes"), CUBES)
@pytest.mark.parametrize("wrap", [np.asarray, npy, np.ndarray.tolist, da.from_array])
def test_the_axes_of_a_cube(shape, band_axis, axes, wrap):
    cube = noise(shape, np.int64)
    picture = stored(wrap(cube), band_axis=band_axis)
    assert picture.layout.cube.axes == axes
    assert_same(picture.to_array(), cube)
    guessed = band_axis is None and len(shape) == 3
    assert any("--band-axis" in note for note in picture.notes) == guessed
    assert default_suffix(PictureInfo(*facts(picture))) == ".npy"
    frame = stored(wrap(cube), band_axis=band_axis, frame=0)
    key = tuple(slice(None) if axis in "YXS" else 0 for axis in axes)
    assert_same(np.atleast_3d(frame.to_array()), np.atleast_3d(cube[key]))


@pytest.mark.parametrize(("shape", "band_axis", "axes"), CUBES)
@pytest.mark.parametrize("suffix", [".tif", ".fits", ".npy"])
def test_every_cube_comes_back_from_every_format(monkeypatch, shape, band_axis, axes, suffix):
    # Import the format first, or it could copy the patched constant and keep it for later tests.
    load(named_format(suffix).reader)
    load(named_format(suffix).writer.function)
    monkeypatch.setattr(array_io, "BLOCK_SAMPLES", 20)
    cube = noise(shape, np.uint16)
    data = saved_as(stored(cube, band_axis=band_axis), suffix)
    settings = {"band_axis": band_axis} if suffix == ".npy" else {}
    back = stored(data, **settings)
    assert_same(back.to_array(), cube)
    assert back.layout.cube.axes == axes
    if "S" not in axes:
        last = back.layout.channels - 1
        assert_same(stored(data, frame=last, **settings).to_array(), back.colour[..., last])


@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 1), (6, 7, 3)])
def test_a_picture_stays_a_picture(shape):
    picture = stored(npy(noise(shape)))
    assert picture.layout.cube is None
    assert_same(np.load(io.BytesIO(saved_as(picture, ".npy"))), noise(shape).squeeze())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("order", "CF")
def test_npy_in_either_order(tmp_path, dtype, order):
    cube = noise((2, 3, 6, 7), dtype)
    np.save(tmp_path / "cube.npy", cube.astype(dtype.newbyteorder(">"), order=order))
    assert_same(stored(tmp_path / "cube.npy").to_array(), cube)
    assert_same(stored(tmp_path / "cube.npy", frame=4).to_array(), cube[1, 1])


def test_bad_npy():
    data = npy(noise((6, 7, 8)))
    with pytest.raises(ImageError, match="cut short"):
        stored(data[:-1])
    with pytest.raises(LimitError, match="samples"):
        stored(data.replace(b"(6, 7, 8), }" + b" " * 12, b"(60000, 70000, 80000), }"))
    with pytest.raises(ImageError, match="not object"):
        stored(npy(np.full((2, 2), None)))
    assert "after its first array" in stored(data + data).notes[-1]


@pytest.mark.parametrize(
    "source", [[], [1, 2], [[1, 2], [3]], np.ones((0, 5, 6)), np.ones([1] * 9)]
)
def test_arrays_that_are_neither_pictures_nor_cubes(source):
    with pytest.raises(ImageError):
        stored(source)


@pytest.mark.parametrize("source", [None, 3, {}, object()])
def test_a_source_that_is_not_an_array_is_refused(source):
    with pytest.raises(OptionError):
        stored(source)


def test_a_band_axis_needs_an_array_that_has_it():
    cube = noise((5, 6, 7))
    for source, axis in (cube, 3), (cube[0], 0), (tiff(cube), 0), (saved(photo(), "PNG"), 2):
        with pytest.raises(OptionError, match=r"ax[ei]s"):
            stored(source, band_axis=axis)
    with pytest.raises(OptionError, match="names its own"):
        stored(Image.fromarray(photo()), band_axis=2)


def test_a_lazy_array_is_measured_before_it_is_loaded():
    endless = da.zeros((10**5, 100, 10**4), np.uint8, chunks=(1000, 100, 100))
    with pytest.raises(LimitError):
        stored(endless)
    assert stored(endless[:, :, :300], frame=5).colour.shape == (100, 300, 1)


@pytest.mark.parametrize("wrap", [np.asanyarray, da.from_array])
def test_a_mask_is_kept_and_its_loss_is_noted(wrap):
    cube = np.ma.masked_less(noise((5, 8, 7)), 50)
    picture = stored(wrap(cube))
    assert_same(picture.layout.cube.array(picture.masked.mask), cube.mask)
    assert "mask" in loss_notes(named_format(".npy"), picture)[0]


def test_only_some_formats_hold_a_cube():
    with pytest.raises(ImageError, match=r"PNG cannot hold a cube of 5 bands"):
        saved_as(stored(noise((5, 8, 7))), ".png")
    single = noise((1, 8, 7))
    assert_same(stored(saved_as(stored(single), ".png")).to_array(), single[0])


@pytest.mark.parametrize("suffix", [".npy", ".tif", ".fits"])
@pytest.mark.parametrize("shape", [(64, 512, 512), (512, 512, 64), (64, 256, 256, 4)])
def test_a_cube_is_never_held_twice(tmp_path, suffix, shape):
    picture, path = stored(np.ones(shape, np.uint16)), tmp_path / f"cube{suffix}"
    stored(saved_as(stored(noise((5, 6, 7))), suffix))  # so that imports are not measured
    contents = new_files(named_format(suffix), picture)[MAIN_FILE]
    tracemalloc.start()
    try:
        write_outputs({path: contents}, "source", force=False)
        assert tracemalloc.get_traced_memory()[1] < 0.4 * picture.colour.nbytes
        assert stored(path).layout.cube == picture.layout.cube
        assert tracemalloc.get_traced_memory()[1] < 1.7 * picture.colour.nbytes
    finally:
        tracemalloc.stop()


def test_cubes_are_found_in_a_folder(tmp_path):
    cube = stored(noise((5, 6, 7)))
    (tmp_path / "a.npy").write_bytes(saved_as(cube))
    (tmp_path / "a.decoded.npy").write_bytes(saved_as(cube))
    (tmp_path / "b.data").write_bytes(saved_as(cube, ".fits"))
    jobs = list_jobs([tmp_path], None, is_picture).jobs
    assert [job.source for job in jobs] == [str(tmp_path / "a.npy"), str(tmp_path / "b.data")]
    (tmp_path / "a.fits").write_bytes(saved_as(cube, ".fits"))
    name_archives(job_list := list_jobs([tmp_path], None, is_picture))
    assert [Path(job.output).name for job in job_list.jobs] == ["a.fits.npz", "a.npy.npz", "b.npz"]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("fill_value", [1.5 - 0.1j, 7, complex(2, np.inf), None])
def test_a_masked_complex_array_keeps_its_fill_value(dtype, fill_value):
    values = (noise((6, 9, 8)) * (1 + 2j)).astype(dtype)
    source = np.ma.MaskedArray(values, values.real > 200, fill_value=fill_value)
    archive = encode(source, lossless=True)
    assert_same(decode(archive).filled(), source.filled())
    assert_same(decode(archive, frame=2).filled(), source[2].filled())
