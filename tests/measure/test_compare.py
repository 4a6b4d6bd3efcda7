import io
import json
from pathlib import Path

import numpy as np
import pytest
from imagecodecs import avif_decode, png_encode
from PIL import Image

from pcacompress import ImageError, compare_codecs, compare_with, decode, encode, psnr, ssim
from pcacompress.measure import peers
from pcacompress.metrics.ssimulacra import ssimulacra2
from tests.pictures import noise, photo, sample, saved


def test_every_figure_is_that_of_a_real_file():
    pixels = photo(96, 128)
    entries = {entry.name: entry for entry in compare_codecs(pixels, "3kB").entries}
    assert list(entries) == ["row PCA", "block PCA", "patch PCA", "JPEG", "WebP", "AVIF", "JPEG XL"]
    assert all(2600 < entry.size <= 3000 for entry in entries.values())
    archive = encode(pixels, max_size=3000)
    webp = saved(pixels, "WEBP", method=6, quality=int(entries["WebP"].setting.split()[1]))
    decoded = {"patch PCA": decode(archive), "WebP": np.asarray(Image.open(io.BytesIO(webp)))}
    for name, data in ("patch PCA", archive), ("WebP", webp):
        expected = len(data), psnr(pixels, decoded[name]), ssim(pixels, decoded[name])
        assert (entries[name].size, entries[name].psnr, entries[name].ssim) == expected
        assert entries[name].ssimulacra2 == ssimulacra2(pixels, decoded[name])


def test_the_codecs_share_a_goal():
    seen, measured = (
        {entry.name: entry for entry in compare_codecs(photo(200, 300), 5000, tune=tune).entries}
        for tune in (None, "psnr")
    )
    assert seen["patch PCA"].ssimulacra2 > measured["patch PCA"].ssimulacra2
    assert seen["patch PCA"].psnr < measured["patch PCA"].psnr
    assert seen["AVIF"].psnr != measured["AVIF"].psnr


@pytest.mark.parametrize("most", [10, 9000, 30_000, 10**7])
def test_a_large_picture_is_fitted_by_a_sample(monkeypatch, most):
    monkeypatch.setattr(peers, "_TILE", 32)
    pixels = sample("chelsea.png")
    quality, data = peers.JPEG.to_size(pixels, most)
    assert data == peers.JPEG.encode(pixels, quality)
    assert len(data) <= most or quality == 1
    assert quality == 100 or len(peers.JPEG.encode(pixels, quality + 2)) > most


@pytest.mark.parametrize(
    "peer",
    [peers.JPEG, peers.WEBP, *peers.AVIF.values(), peers.JPEG_XL],
    ids=lambda peer: peer.name,
)
@pytest.mark.parametrize("most", [900, 1500])
def test_a_peer_gets_the_highest_quality_that_fits(peer, most):
    quality, data = peer.to_size(photo(), most)
    assert len(data) <= most < len(peer.encode(photo(), quality + 1))


@pytest.mark.parametrize("channels", [1, 3])
def test_avif_is_written_at_10_bits_and_follows_its_quality(channels):
    pixels, peer = photo()[..., :channels].copy(), peers.AVIF["perceptual"]
    pixels[:16, :16] = 255
    coarse, fine = (peer.encode(pixels, quality) for quality in (20, 90))
    assert avif_decode(fine).max() == 1023
    assert peer.decode(fine, pixels).dtype == np.uint8
    assert psnr(pixels, peer.decode(coarse, pixels)) < psnr(pixels, peer.decode(fine, pixels))


@pytest.mark.parametrize("peer", [peers.WEBP, peers.JPEG_XL], ids=lambda peer: peer.name)
@pytest.mark.parametrize("most", [10, 12_000])
def test_a_draft_only_guides_the_search(monkeypatch, peer, most):
    monkeypatch.setattr(peers, "_TILE", 32)
    pixels = sample("chelsea.png")
    quality, data = peer.to_size(pixels, most)
    assert data == peer.encode(pixels, quality)
    assert 0.96 * most <= len(data) <= most or quality == peer.lowest_quality


def test_the_default_size_leaves_the_default_archive_a_little_to_spare():
    comparison, archive = compare_codecs(photo(96, 128)), encode(photo(96, 128))
    assert comparison.entries[2].size == len(archive)
    assert 0.98 < len(archive) / comparison.max_size < 0.99


def test_a_codec_that_cannot_fit_is_marked():
    comparison = compare_codecs(photo(), 290)
    assert "row PCA can go no smaller" in comparison.notes
    assert not comparison.fits(comparison.entries[0])
    assert comparison.fits(comparison.entries[4])


def test_a_codec_that_cannot_fill_the_size_is_marked():
    assert any(note.startswith("WebP is 9") for note in compare_codecs(photo(), "50kB").notes)


def test_deep_grey_with_alpha():
    pixels = np.dstack([photo()[..., 0] * np.uint16(9) + 500, noise((48, 64), np.uint16)])
    comparison = compare_codecs(bytes(png_encode(pixels)), 2000)
    assert "alpha" in comparison.notes[0]
    assert "8 bits" in comparison.notes[1]
    assert all(entry.psnr > 35 for entry in comparison.entries[2:])


def test_a_second_picture_in_another_form():
    grey = photo()[..., 0]
    for other in grey * np.uint16(257), np.dstack([grey] * 3), saved(grey, "PNG"):
        assert compare_with(grey, other).entries[0].psnr > 100
    assert "alpha differs" in compare_with(grey, np.dstack([grey, grey])).notes[0]
    with pytest.raises(ImageError, match="48x64 pixels with 64x48"):
        compare_with(grey, grey.T)


def test_the_command_gives_the_perceptual_score_and_takes_a_tuning(run):
    def patch(*options):
        entries = json.loads(run("compare", "photo.png", "-f", "--json", *options))["entries"]
        return next(entry for entry in entries if entry["name"] == "patch PCA")

    by_look, by_psnr = (
        patch("--max-size", "1kB", "--tune", tune) for tune in ("perceptual", "psnr")
    )
    assert by_look["ssimulacra2"] > by_psnr["ssimulacra2"]
    assert by_look["psnr"] < by_psnr["psnr"]
    assert "SSIMULACRA 2" in run("compare", "photo.png", "photo.png")
    assert "--tune is for" in run("compare", "photo.png", "photo.png", "--tune", "psnr", code=2)


def test_a_comparison_prints_as_a_table_and_can_skip_the_perceptual_score():
    pixels = np.arange(64 * 64, dtype=np.uint8).reshape(64, 64)
    found = compare_with(pixels, pixels // 2 * 2, perceptual=False)
    assert np.isnan(found.entries[0].ssimulacra2)
    assert f"{found.entries[0].ssim:.4f}" in repr(found).splitlines()[2]


def test_the_command(run):
    assert all(name in run("compare", "photo.png", "-f") for name in ("row PCA", "AVIF"))
    Path("photo.compare.png").unlink()
    report = json.loads(run("encode", "photo.png", "--json"))
    (entry,) = json.loads(run("compare", "photo.png", "photo.npz", "--json"))["entries"]
    assert (entry["bytes"], entry["psnr"]) == (report["bytes"], report["psnr"])
    assert not Path("photo.compare.png").exists()
    run("decode", "photo.npz", "-o", "b.png")
    assert "is the input" in run("compare", "photo.png", "b.png", "-f", "-o", "b.png", code=1)
