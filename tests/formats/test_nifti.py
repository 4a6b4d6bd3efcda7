"""NIfTI files come back with their headers, and a part of one keeps its place in space."""

import gzip
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from nibabel.nifti1 import Nifti1Extension

from pcacompress import ImageError, LimitError, decode, decode_file, decode_picture, encode
from pcacompress.formats.frames import Crop
from pcacompress.formats.metadata.scientific_headers import one_window
from pcacompress.formats.nifti.header import header_for
from pcacompress.formats.read import read_picture
from pcacompress.system import scratch
from tests.formats.restoring import (
    everything_in,
    ramp,
    refusals_of_damaged_skeletons,
    refusals_of_damaged_sources,
    round_trip,
)
from tests.pictures import assert_same, noise

pytestmark = pytest.mark.usefixtures("folder")

AFFINE = np.array([[0, -2, 0, 90], [1.5, 0, 0, -20], [0, 0, 3, 7], [0, 0, 0, 1]])
SHAPE = (40, 30, 5, 3)
RGB = np.dtype([(name, "u1") for name in "RGB"])


def nifti(array, kind=nibabel.Nifti1Image, order="<", extensions=(), **fields):
    image = kind(array, AFFINE, kind.header_class(endianness=order), dtype=array.dtype)
    image.set_qform(AFFINE, 1)
    image.header.extensions.extend(Nifti1Extension(*extension) for extension in extensions)
    data = image.to_bytes()
    header = kind.header_class(data[: kind.header_class.sizeof_hdr], check=False)
    for name, value in fields.items():  # nibabel would set the scaling itself
        header[name] = value
    return header.binaryblock + data[header.sizeof_hdr :]


def loaded(data):
    return nibabel.Nifti1Image.from_bytes(data)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u8", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize(
    ("kind", "order"), [(nibabel.Nifti1Image, ">"), (nibabel.Nifti2Image, "<")]
)
def test_every_type_comes_back_byte_for_byte(dtype, kind, order):
    array = ramp(SHAPE, dtype) * (1 + 2j if "c" in dtype else 1)
    data = nifti(array, kind, order, [("comment", b"first scan")]) + b"tail"
    report, back = round_trip("a.nii", data)
    assert (report.method, str(report.guarantee), back) == ("bounded", "lossless", data)
    assert_same(decode("a.npz"), array)


@pytest.mark.parametrize(
    "shape", [(90, 70), (50, 40, 3), (1, 60, 70), (900, 1, 1, 9), (1, 1, 1, 1, 30, 200), (20,) * 3]
)
def test_shapes_are_nibabels(shape):
    data = nifti(ramp(shape, "f4"))
    report, back = round_trip("a.nii", data)
    assert (report.method, back) == ("bounded", data)
    assert_same(decode("a.npz"), ramp(shape, "f4"))


@pytest.mark.parametrize("shape", [(70, 60, 3), (40, 30, 4, 3)])
def test_colours_become_a_last_axis(shape):
    array = ramp(shape, "u1")
    data = nifti(array.view(RGB)[..., 0], scl_slope=2)
    report, back = round_trip("a.nii", data)
    assert (report.method, back) == ("bounded", data)
    assert_same(decode("a.npz"), array)
    assert_same(decode(encode(data, frame=0)), decode("a.npz", frame=0))


def test_gzip_comes_back(run):
    data = nifti(noise(SHAPE, np.int16) // 500)
    Path("a.nii.gz").write_bytes(gzip.compress(data, 0))
    run("encode", "a.nii.gz", "-o", "a.npz")
    run("decode", "a.npz")
    assert gzip.decompress(Path("a.decoded.nii.gz").read_bytes()) == data


@pytest.mark.parametrize("dtype", ["i2", "f4", "c8"])
def test_scaled_values_and_bounds_are_physical(dtype):
    array = ramp(SHAPE, dtype, 3000) + noise(SHAPE) // 4
    data = nifti(array, scl_slope=-12.5, scl_inter=0 if dtype == "c8" else 3)
    physical = np.asarray(loaded(data).dataobj)
    assert round_trip("a.nii", data)[1] == data
    assert np.array_equal(decode("a.npz"), physical)
    back = loaded(round_trip("a.nii", data, max_error=100)[1])
    assert 0 < np.abs(np.asarray(back.dataobj) - physical).max() <= 100
    assert back.get_data_dtype() == array.dtype


def test_a_bound_without_a_name_leaves_labels_alone():
    data = nifti(ramp(SHAPE, "i2", 3000), intent_code=1002)
    assert round_trip("a.nii", data, max_error=50)[1] == data


@pytest.mark.parametrize("when", ["encode", "decode"])
def test_a_frame_keeps_its_place_and_its_time(when):
    array = ramp(SHAPE, "i2")
    data = nifti(array, dim_info=3 << 4, slice_code=1, slice_end=4, descrip=b"rest", scl_slope=2)
    Path("a.npz").write_bytes(encode(data, frame=11 if when == "encode" else None))
    frame = 11 if when == "decode" else None
    assert np.array_equal(decode("a.npz", frame=frame), 2 * array[:, :, 3, 2])
    image, expected = nibabel.load(decode_file("a.npz", frame=frame).output), loaded(data)
    assert np.array_equal(image.get_fdata(), expected.get_fdata()[:, :, 3:4, 2])
    for affine in image.get_sform(), image.get_qform():
        assert np.allclose(affine, expected.slicer[:, :, 3:4].affine, atol=1e-4)
    header = image.header
    assert (header["toffset"], header["slice_code"], header["descrip"]) == (2, 0, b"rest")


def test_a_window_keeps_its_place():
    data = nifti(ramp(SHAPE, "i2"))
    metadata = one_window(read_picture(data).metadata, Crop(left=4, top=9, width=10, height=20))
    header = header_for(metadata.science["nifti"], (20, 10, 5, 3))
    expected = loaded(data).slicer[9:29, 4:14]
    assert header.get_data_shape() == expected.shape
    for affine in header.get_sform(), header.get_qform():
        assert np.allclose(affine, expected.affine, atol=1e-4)


def test_other_formats_say_what_they_lack():
    round_trip("a.nii", nifti(ramp(SHAPE, "i2"), extensions=[("comment", b"first scan")]))
    notes = " ".join(decode_file("a.npz", "a.npy").notes)
    assert "affine" in notes
    assert "extensions" in notes


@pytest.mark.parametrize("array", [ramp((6, 20, 30), "f4"), ramp((2, 40_000), "i2")])
def test_any_array_can_be_written(array):
    Path("a.npz").write_bytes(encode(array))
    assert_same(np.asarray(nibabel.load(decode_file("a.npz", "a.nii.gz").output).dataobj), array)


@pytest.mark.parametrize("policy", ["safe", "none"])
def test_a_policy_removes_the_free_text(policy):
    array, text = ramp(SHAPE, "i2"), dict.fromkeys(["descrip", "aux_file", "db_name"], b"a\0Smith")
    data = nifti(array, extensions=[("comment", b"Smith")], **text) + b"Smith"
    report, back = round_trip("a.nii", data, policy)
    held = everything_in("a.npz") + back
    assert b"Smith" not in held
    assert b"Smith".hex().encode() not in held
    assert str(report.guarantee) != "lossless"
    assert policy == "none" or "aux_file, bytes after the voxels, db_name, d" in report.notes[0]
    assert np.array_equal(loaded(back).get_fdata(), array)
    assert np.array_equal(loaded(back).affine, AFFINE)


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        (nibabel.Nifti1Image, "data_type"),
        (nibabel.Nifti1Image, "intent_name"),
        (nibabel.Nifti2Image, "intent_name"),
        (nibabel.Nifti2Image, "unused_str"),
    ],
)
@pytest.mark.parametrize("policy", ["all", "safe", "none"])
def test_the_short_text_fields_are_free_text_too(kind, field, policy):
    back = round_trip("a.nii", nifti(ramp(SHAPE, "i2"), kind, **{field: b"Connor"}), policy)[1]
    frame = decode_file("a.npz", "frame.nii", frame=1).output.read_bytes()
    in_archive = b"Connor".hex().encode() in everything_in("a.npz")
    assert (b"Connor" in back, b"Connor" in frame, in_archive) == (*[policy == "all"] * 2, False)


@pytest.mark.parametrize("name", [b"ConnDenseSeries", b"ConnPPSr", b"mrs_v0_10"])
def test_a_policy_keeps_an_intent_name_that_a_standard_defines(name):
    data = nifti(ramp(SHAPE, "i2"), intent_name=name)
    assert round_trip("a.nii", data, "none")[1] == data


def test_a_policy_keeps_what_cifti_needs():
    axes = nibabel.cifti2.SeriesAxis(0, 1, 40), nibabel.cifti2.SeriesAxis(5, 2, 200)
    image = nibabel.Cifti2Image(ramp((40, 200), "f4"), axes)
    image.nifti_header.extensions.append(Nifti1Extension("comment", b"Smith"))
    back = round_trip("a.nii", image.to_bytes(), "safe")[1]
    assert b"Smith" not in back
    assert nibabel.load("back.nii").header.get_axis(1) == axes[1]


@pytest.mark.parametrize("shape", [(40, 30, 9), SHAPE])
def test_large_volumes_stay_in_files(shape, monkeypatch, tmp_path):
    monkeypatch.setattr(scratch, "LARGE_BYTES", 1000)
    data = nifti(ramp(shape, "i2"))
    with scratch.scratch_in(tmp_path):
        assert round_trip("a.nii", data)[1] == data
        planes = read_picture("a.nii").colour
    while isinstance(planes.base, np.ndarray):
        planes = planes.base
    assert not planes.flags.owndata


def test_decoding_needs_no_nibabel(monkeypatch):
    data = nifti(ramp(SHAPE, "i2"))
    Path("a.npz").write_bytes(encode(data))
    for name in [name for name in sys.modules if name.startswith("nibabel")]:
        monkeypatch.setitem(sys.modules, name, None)
    assert decode_file("a.npz").output.read_bytes() == data
    assert decode_picture("a.npz", frame=1).colour.shape == (40, 30, 1)


def test_truncated_unsupported_and_huge_files_are_refused():
    data = nifti(ramp(SHAPE, "i2"))
    for short in data[:-1], gzip.compress(data[:-1]):
        with pytest.raises(ImageError, match="fewer voxels"):
            encode(short)
    with pytest.raises(ImageError, match="float128"):
        encode(nifti(ramp(SHAPE, "i2"), datatype=1536))
    with pytest.raises(ImageError, match="two or more axes"):
        encode(nifti(ramp((9,), "i2")))
    with pytest.raises(LimitError):
        encode(gzip.compress(nifti(ramp(SHAPE, "i2"), dim=[4, 30000, 30000, 900, 9, 1, 1, 1])))


def test_damage_is_refused_or_harmless():
    data = nifti(ramp((40, 30, 4), "i4"), extensions=[("comment", b"first scan")])
    assert refusals_of_damaged_sources(data, within=130) > 10
    assert refusals_of_damaged_skeletons(data) > 10
