import io
import zipfile
import zlib

import numpy as np
import pytest

from pcacompress import ArchiveError, LimitError, decode, encode
from pcacompress.archive import Header, read_archive, write_archive
from pcacompress.archive.alpha import pack_alpha, unpack_alpha
from pcacompress.archive.carried import pack_carried
from pcacompress.archive.header import pack_header, unpack_header
from pcacompress.picture.carried import ArrayInfo, Carried
from pcacompress.picture.metadata import MAX_METADATA_BYTES, Metadata
from pcacompress.samples.layout import DTYPES, Layout
from tests.pictures import assert_same, noise, photo, saved

LAYOUT = Layout(512, 768, 3, np.dtype(np.uint8))


def members(archive):
    with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
        return dict(arrays)


def npz(arrays):
    stream = io.BytesIO()
    np.savez_compressed(stream, **arrays)
    return stream.getvalue()


def test_a_payload_costs_under_190_bytes_and_numpy_reads_it():
    payload, header = noise(5000).tobytes(), Header("patch", LAYOUT, quality=72.5)
    data = write_archive(header, payload=payload)
    assert len(data) - len(payload) < 190
    assert members(data)["h"].tobytes().endswith(payload)
    archive = read_archive(io.BytesIO(data), max_pixels=10**6)
    assert (archive.header, archive.payload, archive.size) == (header, payload, len(data))


def test_every_header_field_survives():
    colour = {"gAMA": b"\0\0\xb1\x8f", "cICP": b"\x0c\x0d\0\1"}
    metadata = Metadata(b"profile", b"exif", b"xmp", (300.0, 72.0), colour)
    header = Header("rows", Layout(1, 70000, 1, np.dtype("i2"), -5, 9), metadata, b"alpha", 1)
    assert unpack_header(pack_header(header) + b"rest") == (header, b"rest")


def test_a_row_archive_has_the_named_arrays_and_survives_numpy():
    archive = encode(photo(), k=5)
    arrays = members(archive)
    shapes = [arrays[name].shape for name in ("U_k", "coefficients", "mean")]
    assert shapes == [(3, 5, 48), (3, 5, 64), (3, 48)]
    assert arrays["U_k"].dtype == np.int8
    assert_same(decode(npz(arrays)), decode(archive))


def test_unknown_fields_are_skipped_if_odd_and_refused_if_even():
    header = Header("rows", LAYOUT)
    start = pack_header(header)[:-1]
    assert unpack_header(start + b"\x65\x02ab\0") == (header, b"")
    with pytest.raises(ArchiveError, match="newer release"):
        unpack_header(start + b"\x64\x02ab\0")


@pytest.mark.parametrize(("place", "feature"), [(0, "format version 9"), (1, "method 9")])
def test_a_newer_archive_says_so(place, feature):
    arrays = members(encode(photo(), k=2))
    arrays["h"][place] = 9
    with pytest.raises(ArchiveError, match=f"{feature}.*upgrade"):
        decode(npz(arrays))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"some text", "not a pcacompress archive"),
        (saved(photo(), "JPEG"), "did you mean `encode`"),
        (npz({"weights": np.zeros(3)}), "not written by pcacompress"),
        (npz({"h": np.array([print], object)}), "not an array of numbers"),
        (encode(photo(), k=2)[:-40], "cut short"),
    ],
    ids=["empty", "text", "picture", "foreign", "pickle", "truncated"],
)
def test_other_files_are_named_for_what_they_are(data, cause):
    with pytest.raises(ArchiveError, match=cause):
        decode(data)


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("U_k", np.zeros((3, 2, 47), np.int8), "has shape"),
        ("U_k", np.zeros(10**6, np.int8), "too large"),
        ("U_k_scale", np.full((3, 2, 1), np.nan), "impossible"),
        ("coefficients_scale", np.full((3, 2, 1), 1e300), "impossible"),
        ("U_k_scale", np.ones((3, 60, 1)), "number of components"),
    ],
)
def test_arrays_are_held_to_the_header(name, values, cause):
    with pytest.raises(ArchiveError, match=cause):
        decode(npz(members(encode(photo(), k=2)) | {name: values}))


def test_only_stored_and_deflated_members_are_read():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("h.npy", bytes(1000))
    with pytest.raises(ArchiveError, match="neither stored nor deflated"):
        decode(stream.getvalue())


def test_metadata_cannot_inflate_without_bound():
    bomb = zlib.compress(bytes(MAX_METADATA_BYTES + 9), wbits=-15)
    length = bytes([len(bomb) & 127 | 128, len(bomb) >> 7 & 127 | 128, len(bomb) >> 14])
    with pytest.raises(ArchiveError, match="too large"):
        unpack_header(pack_header(Header("rows", LAYOUT))[:-1] + b"\x05" + length + bomb + b"\0")


def test_the_pixel_limit_is_checked_from_the_header():
    with pytest.raises(LimitError, match="--max-pixels"):
        decode(write_archive(Header("rows", Layout(10**6, 10**6, 3, np.dtype("u1")))))
    with pytest.raises(LimitError):
        decode(encode(photo(), k=1), max_pixels=48 * 64 - 1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_alpha_is_exact(dtype):
    fade = np.add.outer(np.arange(60), np.arange(50)).astype(dtype)
    for alpha in noise((60, 50), dtype), fade, np.tile(noise(50, dtype), (60, 1)):
        assert_same(unpack_alpha(pack_alpha(alpha), Layout(60, 50, 1, dtype)), alpha)


def test_alpha_takes_the_predictor_that_suits_it():
    fade = np.add.outer(np.arange(600) ** 2 // 7, np.arange(800) ** 2 // 5).astype(np.uint8)
    specks = (noise(fade.shape) > 200) * np.uint8(255)
    assert [pack_alpha(plane)[0] for plane in (specks, fade)] == [0, 2]


def test_a_list_of_arrays_too_long_to_read_back_is_not_written():
    carried = Carried(arrays=(ArrayInfo("a" * MAX_METADATA_BYTES, (2, 2)),))
    with pytest.raises(LimitError):
        pack_carried(carried)
