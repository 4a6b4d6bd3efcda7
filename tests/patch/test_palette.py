"""The palette layer, under drawings of flat colour."""

import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import pcacompress
from pcacompress.errors import ArchiveError
from pcacompress.patch import decoder, encoder
from pcacompress.patch.bitstream.palette import can_have_layer, read_layer, split_layer, write_layer
from pcacompress.patch.encoder import flat_colours
from pcacompress.patch.models import shipped_models
from pcacompress.patch.transform.palette import EdgePixels, PaletteLayer
from pcacompress.samples.layout import Layout
from tests.patch.building import PALETTE, SCREEN
from tests.pictures import assert_same, drawing, photo

PIXELS = drawing()
LAYOUT = Layout.of(PIXELS)


def round_trip(pixels, **options):
    archive = pcacompress.encode(pixels, **options)
    return len(archive), pcacompress.psnr(pixels, pcacompress.decode(archive))


@settings(max_examples=12)
@given(st.integers(1, 270), st.integers(1, 40), st.integers(1, 9), st.integers(0, 2**32 - 1))
def test_any_index_map_is_read_back(height, width, grain, seed):
    random = np.random.default_rng(seed)
    indices = random.integers(5, size=(height, width), dtype=np.uint8)
    indices = indices.repeat(grain, 0).repeat(grain, 1)[:height, :width].copy()
    colours, covers = (random.integers(129, size=size, dtype=np.uint8) for size in ((5, 3), 17))
    layout = Layout(height, width, 3, np.dtype(np.uint8))
    written = write_layer(PaletteLayer(colours, indices, covers), PALETTE)
    model, content, rest = split_layer(written + b"rest", layout, shipped_models())
    assert rest == b"rest"
    assert_same(read_layer(content, layout, model).indices, indices)


def test_the_blend_along_an_edge_is_no_colour_of_its_own():
    colours, indices = flat_colours.index_map(PIXELS)
    assert len(colours) == 4
    layer, soft = flat_colours.fitted_layer(PIXELS, colours, indices, PALETTE.network("edges"))
    hard = layer.flat_colours()
    assert pcacompress.psnr(PIXELS, soft) > pcacompress.psnr(PIXELS, hard) + 3


def test_a_photo_has_no_flat_colours():
    assert flat_colours.index_map(photo()) is None


@pytest.mark.parametrize("options", [{"quality": 50}, {"psnr": 42}, {"max_size": 1500}], ids=str)
def test_a_drawing_is_far_better_off_with_it(monkeypatch, options):
    size, psnr = round_trip(PIXELS, method="patch", **options)
    assert size <= options.get("max_size", size)
    assert psnr >= options.get("psnr", psnr)
    monkeypatch.setattr(flat_colours, "index_map", lambda _: None)
    assert round_trip(PIXELS, method="patch", psnr=psnr)[0] > 1.5 * size


def test_flat_areas_come_back_exactly():
    decoded = pcacompress.decode(pcacompress.encode(PIXELS, quality=30))
    assert (decoded == PIXELS).all(2).mean() > 0.85


def test_a_photo_in_a_drawing_keeps_its_quality():
    pixels = PIXELS.copy()
    pixels[:64, :64] = photo(64, 64)
    coded = encoder.encode(pixels, LAYOUT, 75)
    assert coded.payload[:4] == PALETTE.name[:4]
    decoded = decoder.decode(coded.payload, LAYOUT)
    assert_same(decoded, coded.decoded())
    assert pcacompress.psnr(pixels[:64, :64], decoded[:64, :64]) > 34


@pytest.mark.parametrize("quality", [50, 75])
def test_a_gradient_gets_no_false_lines(monkeypatch, quality):
    pixels = drawing(400, 560).copy()
    pixels[:64, :160] = np.linspace(0, 255, 160)[:, None]

    def worst():
        errors = encoder.encode(pixels, Layout.of(pixels), quality).decoded() - pixels.astype(int)
        return np.abs(errors[:56, :150]).max()

    with_layer = worst()
    monkeypatch.setattr(flat_colours, "index_map", lambda _: None)
    assert with_layer <= 1.5 * worst() + 2


def test_info_gives_its_bytes():
    archive = pcacompress.encode(PIXELS, quality=50)
    parts = pcacompress.archive_info(io.BytesIO(archive)).parts
    assert parts["palette"] > 100
    assert sum(parts.values()) == len(archive)


def test_repeated_text_is_better_off_without_it():
    text = np.asarray(Image.open(Path(__file__).with_name("screen.png")).convert("RGB"))
    assert flat_colours.index_map(text)
    assert encoder.encode(text, Layout.of(text), 75).payload[:4] == SCREEN.name[:4]


def test_a_damaged_layer_is_refused_or_gives_a_picture():
    payload, random, refused = (
        encoder.encode(PIXELS, LAYOUT, 30).payload,
        np.random.default_rng(0),
        0,
    )
    for place in random.integers(4, 200, 25):
        damaged = bytearray(payload)
        damaged[place] ^= 1 << random.integers(8)
        try:
            assert decoder.decode(bytes(damaged), LAYOUT).shape == PIXELS.shape
        except ArchiveError:
            refused += 1
    assert refused > 10


def test_only_8_bit_pictures_of_bounded_size_have_one():
    payload = encoder.encode(PIXELS, LAYOUT, 30).payload
    assert not can_have_layer(Layout(1 << 20, 8, 3, np.dtype(np.uint8)))
    with pytest.raises(ArchiveError, match="cannot have a palette layer"):
        decoder.decode(payload, Layout.of(PIXELS.astype(np.uint16)))
    twice = payload[: len(payload) - len(split_layer(payload, LAYOUT, shipped_models())[2])]
    with pytest.raises(ArchiveError, match="damaged"):
        decoder.decode(twice + payload, LAYOUT)


def test_the_encoder_classifies_each_edge_pixel_once(monkeypatch):
    seen, classes = [], EdgePixels.classes

    def recorded(edges, network):
        seen.extend(edges.places.tolist())
        return classes(edges, network)

    monkeypatch.setattr(EdgePixels, "classes", recorded)
    encoder.encode(PIXELS, Layout.of(PIXELS), 75)
    assert len(seen) == len(set(seen)) > 0
