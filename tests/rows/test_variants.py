"""The variants of row PCA, against plain NumPy and on awkward pictures."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pytest

import pcacompress
from pcacompress import ArchiveError, OptionError, archive_info, decode, encode, psnr
from pcacompress.archive import read_archive, write_archive
from tests.pictures import ROOT, assert_same, noise, photo, sample

YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
FOR_PICTURES = [
    {"block": 1},
    {"block": 5},
    {"colour": "ycbcr"},
    {"block": 4, "colour": "ycbcr"},
]
each_variant = pytest.mark.parametrize("variant", FOR_PICTURES, ids=str)


def truncated(matrix, k):
    mean = matrix.mean(axis=1, keepdims=True)
    u, s, vt = np.linalg.svd(matrix - mean, full_matrices=False)
    return u[:, :k] * s[:k] @ vt[:k] + mean


def by_blocks(planes, k, side):
    height, width, _ = planes.shape
    whole = np.pad(planes, [(0, -height % side), (0, -width % side), (0, 0)], "edge").astype(float)
    blocks = [
        whole[y : y + side, x : x + side]
        for y in range(0, height, side)
        for x in range(0, width, side)
    ]
    rebuilt = truncated(np.array([block.ravel() for block in blocks]).T, k)
    for block, column in zip(blocks, rebuilt.T, strict=True):
        block[...] = column.reshape(block.shape)
    return whole[:height, :width]


def by_ycbcr(pixels, ranks, side=None):
    planes = [
        by_blocks(plane[..., None], k, side) if side else truncated(plane, k)
        for plane, k in zip((pixels @ YCBCR.T).transpose(2, 0, 1), ranks, strict=True)
    ]
    return np.dstack(planes) @ np.linalg.inv(YCBCR).T


def grey_of(pixels):
    return np.rint(pixels @ YCBCR[0]).astype(pixels.dtype)


def noisy_cube(bands=40, side=48):
    """A cube of rank 4, and the same with faint noise in every band and loud noise in six."""
    random = np.random.default_rng(0)
    spectra = np.cos(np.outer(np.arange(4), np.linspace(0, 3, bands))).T * [300, 150, 40, 20]
    clean = 5000 + np.tensordot(spectra, random.normal(size=(4, side, side)), 1)
    deviations = np.where(np.arange(bands) % 7 == 3, 400, 2)[:, None, None]
    return clean, np.rint(clean + deviations * random.normal(size=clean.shape)).astype(np.uint16)


def assert_agrees(pixels, expected, archive):
    best = psnr(pixels, np.rint(expected).clip(0, 255))
    assert psnr(pixels, decode(archive)) == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize(("k", "side"), [(1, 8), (12, 8), (40, 16), (60, 7)])
def test_blocks_agree_with_an_svd(k, side):
    pixels = sample("chelsea.png")
    archive = encode(pixels, k, block=side, precision="float32")
    assert_agrees(pixels, by_blocks(pixels, k, side), archive)


@pytest.mark.parametrize(
    ("ranks", "side"), [((100, 10, 10), None), ((30, 0, 4), None), ((12, 2, 3), 8)]
)
def test_ycbcr_agrees_with_an_svd(ranks, side):
    pixels = sample("chelsea.png")
    archive = encode(pixels, ranks, colour="ycbcr", block=side, precision="float32")
    assert_agrees(pixels, by_ycbcr(pixels, ranks, side), archive)


def test_a_rank_for_each_of_red_green_and_blue_agrees_with_an_svd():
    pixels, ranks = sample("chelsea.png"), [20, 60, 5]
    expected = np.dstack([truncated(pixels[..., c] * 1.0, k) for c, k in enumerate(ranks)])
    assert_agrees(pixels, expected, encode(pixels, ranks, precision="float32"))


def test_grey_agrees_with_an_svd():
    pixels = sample("chelsea.png")
    grey, archive = grey_of(pixels), encode(pixels, 30, colour="grey", precision="float32")
    assert_agrees(np.dstack([grey] * 3), np.dstack([truncated(grey * 1.0, 30)] * 3), archive)


def test_mnf_agrees_with_an_svd():
    clean, cube = noisy_cube()
    spectra = cube.reshape(len(cube), -1).astype(float)
    centred = spectra - spectra.mean(axis=1, keepdims=True)
    residuals = []
    for band, own in enumerate(centred):
        others = np.delete(centred, band, axis=0).T
        residuals.append(own - others @ np.linalg.lstsq(others, own)[0])
    deviations = np.std(residuals, axis=1, keepdims=True)
    expected = np.rint(truncated(spectra / deviations, 4) * deviations).reshape(cube.shape)
    decoded = decode(encode(cube, 4, mnf=True, precision="float32"))
    for original in clean, cube:
        best = psnr(original, expected.clip(cube.min(), cube.max()))
        assert psnr(original, decoded) == pytest.approx(best, abs=0.01)


def test_mnf_removes_the_noise_that_plain_components_keep():
    clean, cube = noisy_cube()
    plain, whitened = (np.std(decode(encode(cube, 4, mnf=mnf)) - clean) for mnf in (False, True))
    assert whitened < 10 < 80 < plain


@each_variant
def test_quantising_costs_at_most_a_seventh_of_a_decibel(variant):
    pixels, k = sample("rocket.jpg"), 2 if variant.get("block") else 30
    exact = psnr(pixels, decode(encode(pixels, k, precision="float32", **variant)))
    assert psnr(pixels, decode(encode(pixels, k, **variant))) > exact - 0.15


@each_variant
@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "float32"])
@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 9, 3), (6, 6, 3), (17, 23, 3), (11, 7)], ids=str)
def test_full_rank_is_exact_for_any_size_and_type(variant, dtype, shape):
    pixels = noise(shape, dtype)
    assert_same(decode(encode(pixels, 1000, **variant)), pixels)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_full_rank_mnf_is_exact_with_dead_and_copied_bands(dtype):
    cube = noise((9, 12, 14), dtype)
    cube[2], cube[5] = 0, cube[4]
    assert_same(decode(encode(cube, 9, mnf=True, band_axis=0)), cube)
    assert_same(decode(encode(cube * 0, 2, mnf=True, band_axis=0)), cube * 0)
    assert_same(decode(encode(cube[:, :2, :1], 9, mnf=True, band_axis=0)), cube[:, :2, :1])


@pytest.mark.parametrize("variant", [*FOR_PICTURES, {"colour": "grey"}], ids=str)
def test_alpha_and_no_data_come_back(variant):
    with_alpha = np.dstack([photo(), noise((48, 64))])
    assert_same(decode(encode(with_alpha, 2, **variant))[..., 3], with_alpha[..., 3])
    floats = photo().astype(np.float32)
    floats[3:9, 5:20] = floats[30, 30, 1] = np.nan
    assert_same(np.isnan(decode(encode(floats, 2, **variant))), np.isnan(floats))


def test_one_band_of_an_mnf_archive_with_no_data():
    cube = noisy_cube()[1].astype(np.float32)
    cube[:, :4, :9] = np.nan
    archive = encode(cube, 4, mnf=True)
    whole = decode(archive)
    assert_same(np.isnan(whole), np.isnan(cube))
    np.testing.assert_allclose(decode(archive, frame=7), whole[7], rtol=1e-6)
    np.testing.assert_allclose(pcacompress.open(archive)[7, 10:20], whole[7, 10:20], rtol=1e-6)


@each_variant
def test_decoding_fewer_components_matches_encoding_fewer(variant):
    pixels = photo(100, 120)
    fewer, direct = (decode(encode(pixels, k, precision="float32", **variant), 2) for k in (9, 2))
    assert psnr(pixels, fewer) == pytest.approx(psnr(pixels, direct), abs=0.01)


def test_decode_takes_a_rank_for_each_channel(run):
    run("encode", "photo.png", "-k", "12,6,6", "--colour", "ycbcr", "--precision", "float32")
    run("decode", "photo.npz", "-k", "8,0,2", "-o", "rough.npy")
    assert np.abs(np.load("rough.npy") - by_ycbcr(photo(), (8, 0, 2)).clip(0, 255)).max() < 0.6
    cube = noisy_cube()[1]
    for archive in encode(photo(), 5, block=4), encode(cube, 5), encode(cube, max_error=9):
        with pytest.raises(OptionError, match="give one k"):
            decode(archive, [3, 2, 2])


@each_variant
def test_targets_are_met(variant):
    pixels = photo(150, 200)
    assert 0.9 * 9000 < len(encode(pixels, max_size=9000, **variant)) <= 9000
    assert 36 <= psnr(pixels, decode(encode(pixels, psnr=36, **variant))) < 36.3


def test_mnf_meets_targets():
    cube = noisy_cube()[1]
    assert len(encode(cube, max_size=9000, mnf=True)) <= 9000
    assert psnr(cube, decode(encode(cube, psnr=50, mnf=True))) >= 50


@pytest.mark.parametrize("target", [{"psnr": 34}, {"max_size": 30_000}, {"variance": 0.99}])
def test_targets_give_each_ycbcr_channel_the_components_that_gain_most(target):
    pixels = sample("chelsea.png")
    details = archive_info(encode(pixels, colour="ycbcr", **target)).details
    ranks = [int(k) for k in details["ranks"].split(",")]
    planes = (pixels @ YCBCR.T).transpose(2, 0, 1)
    values = np.linalg.svd(planes - planes.mean(axis=2, keepdims=True), compute_uv=False)
    gains = values**2 * np.square(np.linalg.inv(YCBCR)).sum(axis=0)[:, None]
    kept = np.arange(gains.shape[1]) < np.array(ranks)[:, None]
    assert gains[kept].min() > 0.97 * gains[~kept].max()


def test_encode_reports_the_ranks_the_textbook_ratio_and_the_mse(run):
    args = "encode", "photo.png", "-k", "12,3,0", "--color", "YCbCr", "-f"
    record = json.loads(run(*args, "--json"))
    assert (record["k"], record["ranks"], record["variant"]) == (12, [12, 3, 0], "ycbcr")
    assert record["textbook_ratio"] == 15 * (48 + 64) / (3 * 48 * 64)
    assert record["mse"] == pytest.approx(np.mean((decode("photo.npz") - 1.0 * photo()) ** 2))
    text = run(*args)
    assert "k = 12,3,0 (ycbcr)" in text
    assert re.search(r"ratio +0\.182", text)
    assert re.search(rf"MSE +{record['mse']:.6g}", text)


def test_grey_says_that_it_leaves_the_colour_out(run):
    record = json.loads(run("encode", "photo.png", "-k", 5, "--colour", "gray", "--json"))
    grey = np.dstack([grey_of(photo())] * 3)
    assert record["psnr"] == pytest.approx(psnr(grey, decode("photo.npz")), abs=0.01)
    assert "the colour was left out" in record["notes"][0]


def test_a_grey_source_has_no_colours_to_convert():
    grey = photo()[..., 0]
    assert encode(grey, (9, 2, 2), colour="ycbcr") == encode(grey, 9, colour="grey")
    assert encode(grey, 9, colour="grey") == encode(grey, 9)


def test_a_block_is_lowered_to_fit_the_picture(run):
    assert "lowered to 48" in run("encode", "photo.png", "-k", 1, "--block", 10**6)


@pytest.mark.parametrize(
    ("is_cube", "options"),
    [
        (False, {"k": (4, 2)}),
        (False, {"k": (0, 0, 0)}),
        (False, {"k": (4, -1, 2)}),
        (False, {"k": "4"}),
        (False, {"k": (4, 2, 2), "block": 8}),
        (False, {"k": (4, 2, 2), "colour": "grey"}),
        (False, {"block": 0}),
        (False, {"colour": "cmyk"}),
        (False, {"block": 8, "quality": 50}),
        (False, {"colour": "grey", "lossless": True}),
        (False, {"mnf": True}),
        (True, {"k": (4, 2, 2)}),
        (True, {"block": 8}),
        (True, {"colour": "ycbcr"}),
        (True, {"mnf": True, "block": 8}),
        (True, {"mnf": True, "max_error": 1}),
    ],
)
def test_options_that_do_not_fit_are_refused(is_cube, options):
    with pytest.raises(OptionError):
        encode(noisy_cube()[1] if is_cube else photo(), **options)


def test_arrays_of_another_variant_are_damage():
    header = read_archive(io.BytesIO(encode(photo(), 3, block=8)), None).header
    with np.load(io.BytesIO(encode(photo(), 3, block=4))) as other:
        arrays = {name: other[name] for name in other if name != "h"}
    with pytest.raises(ArchiveError):
        decode(write_archive(header, arrays=arrays))


def test_the_numpy_in_the_docs_rebuilds_each_variant(folder):
    pixels, cube = photo(45, 61), noisy_cube()[1]
    archives = {
        "ycbcr": encode(pixels, (12, 3, 2), colour="ycbcr"),
        "grey": encode(pixels, 9, colour="grey"),
        "blocks": encode(pixels, 9, block=8),
        "mnf": encode(cube, 4, mnf=True),
    }
    for name, archive in archives.items():
        Path(f"{name}.npz").write_bytes(archive)
    names, page = {}, (ROOT / "docs/row-pca.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    for name, archive in archives.items():
        decoded = decode(archive)[..., 0] if name == "grey" else decode(archive)
        low, high = (cube.min(), cube.max()) if name == "mnf" else (0, 255)
        assert np.abs(names[name].clip(low, high) - decoded).max() < 0.51
