import io
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from unittest import mock

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import pcacompress
from pcacompress import ArchiveError, FileError, OptionError, decode, encode
from pcacompress.api import lazy_array
from tests.measurements import cube, frame, small_chunks
from tests.pictures import ROOT, assert_same, noise, photo, saved


def with_gaps(array):
    array = array.astype(np.float32)
    array[..., :9, :11], array[..., 20, 21] = np.nan, -9999
    return array


SOURCES = {
    "exact": (lambda: cube(45, (30, 34)), {}),
    "bounded": (lambda: cube(45, (30, 34)), {"max_error": 20}),
    "gaps": (lambda: with_gaps(cube(7, (50, 60))), {"max_error": "1%"}),
    "bands last": (lambda: cube(45, (30, 34)).transpose(1, 2, 0), {"band_axis": 2}),
    "bands between": (lambda: cube(45, (30, 34)).transpose(1, 0, 2), {"band_axis": 1}),
    "colour film": (lambda: noise((5, 40, 50, 3)), {}),
    "many bands": (lambda: noise((3, 200, 6, 7), np.int16), {}),
    "frame": (lambda: frame((170, 150)), {"relative_error": "1%"}),
    "deep colour": (lambda: noise((70, 90, 3), np.uint16), {}),
    "complex": (lambda: frame((90, 80)) + 1j * frame((90, 80), seed=1), {}),
    "boolean": (lambda: cube(9, (50, 40)) > 3000, {}),
    "masked": (lambda: np.ma.masked_less(cube(6, (20, 24)), 2900), {"max_error": 5}),
    "band PCA": (lambda: with_gaps(cube(12, (30, 34))), {"k": 3}),
    "rows": (photo, {"k": 5}),
    "patch": (lambda: np.dstack([photo(), noise((48, 64))]), {"quality": 60}),
    "stored": (lambda: saved(photo(), "JPEG"), {"lossless": True}),
}


@cache
def archive_of(name):
    make, options = SOURCES[name]
    with small_chunks():
        archive = encode(make(), **options)
    return archive, decode(archive)


def assert_same_masked(found, expected):
    assert_same(np.ma.getdata(found), np.ma.getdata(expected))
    assert_same(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))


@pytest.mark.parametrize("name", SOURCES)
@settings(max_examples=30)
@given(data=st.data())
def test_any_slice_is_that_of_the_whole_decode(name, data):
    archive, whole = archive_of(name)
    opened = pcacompress.open(archive)
    assert (opened.shape, opened.dtype, opened.ndim) == (whole.shape, whole.dtype, whole.ndim)
    key = data.draw(arrays.basic_indices(whole.shape, allow_newaxis=True))
    if whole[key] is not np.ma.masked:
        assert_same_masked(opened[key], whole[key])


@pytest.mark.parametrize("name", list(SOURCES)[:11])
def test_these_are_in_several_chunks_and_keep_their_guarantee(name):
    (archive, whole), (make, options) = archive_of(name), SOURCES[name]
    opened = pcacompress.open(archive)
    assert np.prod(opened.chunks) < opened.size / 2
    assert opened.guarantee.lossless == (options.keys() <= {"band_axis"})
    if opened.guarantee.lossless:
        assert_same(whole, make())
    else:
        assert 0 < np.nanmax(np.abs(whole - make().astype(float))) <= opened.guarantee.bound
        assert_same(np.isnan(whole), np.isnan(make()))


@pytest.mark.parametrize(
    "key",
    [
        np.s_[[4, -1, 4], 3],
        np.s_[:, [1, 29, 7], [33, 0, 2]],
        np.s_[[1, 2], ..., [3, 4]],
        np.s_[np.arange(45) % 4 == 0, 5:],
        np.s_[::-7, noise((30, 34)) > 240],
        np.s_[[], :, 0],
        np.s_[np.int64(3), [[1], [25]], ::9],
    ],
)
def test_lists_and_masks_index_as_in_numpy(key):
    archive, whole = archive_of("bounded")
    assert_same(pcacompress.open(archive)[key], whole[key])


@pytest.mark.parametrize("key", [45, (0, 0, 0, 0), 1.5, "a", [-46], (..., ...), np.ones(3, bool)])
def test_a_bad_index(key):
    with pytest.raises(IndexError):
        pcacompress.open(archive_of("bounded")[0])[key]


class Counting(io.BytesIO):
    count = 0

    def read(self, size=-1):
        data = super().read(size)
        self.count += len(data)
        return data


def test_a_slice_reads_only_its_chunks_and_the_cache_is_bounded(monkeypatch):
    with small_chunks():
        archive = encode(cube(45, (90, 100)))
    monkeypatch.setattr(lazy_array, "CACHE_BYTES", 20_000)
    opened = pcacompress.open(stream := Counting(archive))
    assert stream.count < 0.03 * len(archive)
    opened[:, 40, 50]
    assert (first := stream.count) < 0.05 * len(archive)
    opened[:, 40, 50][:] = 0  # a copy, which the cache does not see
    assert stream.count == first
    assert opened[:, 40, 50].any()
    opened[...]
    everything = stream.count
    opened[:, 0, 0]
    assert stream.count > everything


def test_a_damaged_chunk_fails_only_the_slices_that_touch_it():
    archive, whole = archive_of("exact")
    member = zipfile.ZipFile(io.BytesIO(archive)).getinfo("h-0.npy")
    damaged = bytearray(archive)
    damaged[member.header_offset + member.file_size // 2] ^= 1
    opened = pcacompress.open(damaged)
    for key in np.s_[:, 0, 0], np.s_[7], np.s_[...]:
        with pytest.raises(ArchiveError, match="checksum"):
            opened[key]
    assert_same(opened[:, opened.chunks[1] :], whole[:, opened.chunks[1] :])


def test_threads_pickles_and_dask(tmp_path):
    (archive, whole), path = archive_of("bounded"), tmp_path / "cube.npz"
    path.write_bytes(archive)
    with pcacompress.open(path) as opened, ThreadPoolExecutor(4) as pool:
        assert_same(np.stack(list(pool.map(opened.__getitem__, range(45)))), whole)
        assert len(pickle.dumps(opened)) < 1000
        for one in opened, pcacompress.open(io.BytesIO(archive)):
            assert_same(np.asarray(pickle.loads(pickle.dumps(one))), whole)
        assert_same(da.from_array(opened).mean(0).compute(), whole.mean(0))
        assert da.from_array(opened).name == da.from_array(pcacompress.open(path)).name
        path.with_name("other.npz").write_bytes(archive_of("exact")[0])
        assert (
            da.from_array(opened).name
            != da.from_array(pcacompress.open(tmp_path / "other.npz")).name
        )
    with pytest.raises(FileError, match="closed"):
        opened[0]


def test_a_callers_file_stays_open_and_a_pipe_is_refused():
    stream = io.BytesIO(archive_of("rows")[0])
    pcacompress.open(stream).close()
    assert not stream.closed
    with pytest.raises(OptionError, match="seek"):
        pcacompress.open(mock.Mock(seekable=lambda: False))
    with pytest.raises(FileError, match=r"absent\.npz"):
        pcacompress.open("absent.npz")


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/*/frozen/*.npz")), ids=lambda path: path.stem
)
def test_every_frozen_archive_opens(path):
    if "h.npy" not in zipfile.ZipFile(io.BytesIO(path.read_bytes())).namelist():
        return  # the pixels that an archive must give
    names = [array.name for array in pcacompress.archive_info(path).arrays] or [None]
    for name in names:
        with pcacompress.open(path, array=name) as opened:
            whole = decode(path, array=name)
            assert (opened.shape, opened.dtype) == (whole.shape, whole.dtype)
            assert_same_masked(opened[::-2], whole[::-2])


def principal(array, count):
    samples = array.reshape(len(array), -1).T.astype(float)
    vectors = np.linalg.svd(samples - samples.mean(0), full_matrices=False)[2][:count]
    return samples.mean(0), vectors, ((samples - samples.mean(0)) @ vectors.T).T


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("options", [{}, {"max_error": 20}, {"k": 6}])
def test_components_are_those_of_the_cube(options, chunked):
    source = cube(120, (64, 70))
    with small_chunks(150_000) if chunked else mock.MagicMock():
        archive = encode(source, **options)
    found, (mean, vectors, scores) = pcacompress.open(archive).components(2), principal(source, 2)
    signs = np.sign(np.vecdot(found.spectra, vectors))[:, None]
    np.testing.assert_allclose(found.mean, mean, atol=3)
    np.testing.assert_allclose(found.spectra * signs, vectors, atol=0.01)
    assert np.std(found.scores.reshape(2, -1) * signs - scores) < 0.02 * scores[1].std()
    np.testing.assert_allclose(found.variances, scores.var(1), rtol=0.02)
    best = (mean[:, None] + vectors.T @ scores).reshape(source.shape)
    assert np.std(decode(archive, k=2) - source.astype(float)) < 1.05 * np.std(best - source)
    assert_same(decode(archive, k=2, frame=7), decode(archive, k=2)[7])


def test_stored_components_need_no_decode():
    with small_chunks(150_000):
        opened = pcacompress.open(encode(cube(120, (64, 70)), max_error="1%"))
    with mock.patch("pcacompress.bounded.method.decode_block") as decode_block:
        assert opened.components(2).scores.shape == (2, 64, 70)
    decode_block.assert_not_called()


def test_a_low_rank_keeps_no_data_and_a_picture_has_no_such_components():
    archive, whole = archive_of("gaps")
    assert_same(np.isnan(decode(archive, k=1)), np.isnan(whole))
    with pytest.raises(OptionError, match="cubes"):
        pcacompress.open(archive_of("rows")[0]).components(1)


@pytest.mark.parametrize("command", ["components", "spectrum"])
def test_the_figures_take_an_archive(run, command):
    np.save("cube.npy", cube(12, (30, 34)))
    run("encode", "cube.npy", "-o", "packed.npz")
    for name in "cube.npy", "packed.npz":
        run(command, name, "--csv")
    assert Path(f"packed.{command}.csv").read_text() == Path(f"cube.{command}.csv").read_text()
