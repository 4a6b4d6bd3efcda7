"""The codec as a whole: what it promises about quality and other machines."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__

import pcacompress
from pcacompress.archive import read_archive
from pcacompress.errors import LimitError
from pcacompress.metrics.error import psnr
from pcacompress.patch import decoder, encoder
from pcacompress.patch.bitstream.header import split_payload
from pcacompress.patch.bitstream.strip import read_strip
from pcacompress.patch.decoder.survey import survey
from pcacompress.patch.encoder import header_choice, targets
from pcacompress.patch.models import shipped_models
from pcacompress.samples.layout import Layout
from pcacompress.system.threads import single_thread
from tests.patch.building import as_rows, payload_with_step_deltas
from tests.pictures import ROOT, assert_same, noise, photo, sample, screenshot


def round_trip(pixels, quality):
    layout = Layout.of(pixels)
    payload = encoder.encode(pixels, layout, quality).payload
    return len(payload), decoder.decode(payload, layout)


@pytest.mark.parametrize("name", ["chelsea.png", "camera.png"])
def test_quality_steers_size_and_psnr_over_the_whole_range(name):
    pixels = np.atleast_3d(sample(name))
    sizes, decoded = zip(
        *(round_trip(pixels, q) for q in (1, 10, 30, 50, 74, 75, 90, 100)), strict=True
    )
    decibels = [psnr(pixels, picture) for picture in decoded]
    assert (np.diff(sizes) > 0).all()
    assert (np.diff(decibels) > 0).all()
    assert 8 * sizes[0] < 0.1 * pixels[..., 0].size
    assert decibels[-1] > 50


def test_strips_leave_no_seam(monkeypatch):
    pixels = sample("chelsea.png")
    whole = round_trip(pixels, 40)[1]
    monkeypatch.setattr(header_choice, "STRIP_PIXELS", 30_000)
    payload = encoder.encode(pixels, Layout.of(pixels), 40).payload
    assert survey(payload, Layout.of(pixels)).strips == 5
    cut = decoder.decode(payload, Layout.of(pixels))
    borders = [row + side for row in range(64, 300, 64) for side in (-1, 0)]
    assert psnr(pixels[borders], cut[borders]) > psnr(pixels[borders], whole[borders]) - 0.3


def test_the_step_can_vary_by_region():
    pixels = np.tile(photo(64, 128), (2, 1, 1))
    payload = payload_with_step_deltas(pixels, np.repeat([-6, 6], 8))
    decoded = decoder.decode(payload, Layout.of(pixels))
    assert psnr(pixels[:60], decoded[:60]) > psnr(pixels[68:], decoded[68:]) + 8


def test_a_very_wide_picture_is_coded_on_its_side():
    pixels = np.tile(photo(3, 200), (1, 170, 1))
    assert psnr(pixels, round_trip(pixels, 90)[1]) > 40


def test_a_picture_that_would_be_nearly_all_padding_is_refused():
    pixels = np.zeros((1, 3_000_000, 1), np.uint8)
    with pytest.raises(LimitError, match="thin"):
        round_trip(pixels, 75)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_a_high_enough_target_gives_back_whole_numbers_exactly(dtype):
    pixels = noise((40, 50, 3), dtype)
    trial = targets.to_psnr(
        pixels, Layout.of(pixels), 150, lambda found: psnr(pixels, found, 65535)
    )
    assert_same(decoder.decode(trial.payload, Layout.of(pixels)), pixels)


def test_one_thread_writes_and_reads_the_same(monkeypatch):
    monkeypatch.setattr(header_choice, "STRIP_PIXELS", 50_000)
    size, decoded = round_trip(sample("chelsea.png"), 75)
    with single_thread():
        again = round_trip(sample("chelsea.png"), 75)
    assert size == again[0]
    assert_same(again[1], decoded)


OTHER_MACHINE = """
import sys
from pathlib import Path
import numpy as np
import pcacompress
from tests.patch.test_codec import symbols_of
for path in Path(sys.argv[1]).glob("*.npz"):
    np.save(path.with_suffix(".pixels.npy"), pcacompress.decode(path))
    np.save(path.with_suffix(".levels.npy"), symbols_of(path))
"""


def symbols_of(path):
    with path.open("rb") as stream:
        archive = read_archive(stream, 10**9)
    header, (strip,) = split_payload(archive.payload, archive.header.layout, shipped_models())
    return as_rows(read_strip(*strip, header).levels)


@pytest.mark.usefixtures("no_palette_layer")
def test_a_machine_without_simd_reads_the_same_symbols(tmp_path):
    deep = sample("camera.png")[:200, :200].astype(np.uint16) * 257
    for name, pixels in {
        "photo": sample("chelsea.png"),
        "screen": screenshot(99, 150),
        "deep": deep,
    }.items():
        (tmp_path / f"{name}.npz").write_bytes(pcacompress.encode(pixels, quality=80))
    plain = {
        "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
        "OPENBLAS_CORETYPE": "NEHALEM"
        if "X86_V3" in __cpu_dispatch__ or "AVX2" in __cpu_dispatch__
        else "ARMV8",
        "OPENBLAS_NUM_THREADS": "1",
    }
    subprocess.run(
        [sys.executable, "-c", OTHER_MACHINE, tmp_path],
        env=os.environ | plain,
        check=True,
        cwd=ROOT,
    )
    for path in tmp_path.glob("*.npz"):
        assert_same(np.load(path.with_suffix(".levels.npy")), symbols_of(path))
        there = np.load(path.with_suffix(".pixels.npy")).astype(int)
        assert np.abs(there - pcacompress.decode(path)).max() <= 1
