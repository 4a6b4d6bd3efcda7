"""One picture under five codecs at one size, or against one other file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pcacompress.api.decoding import decode_picture
from pcacompress.api.methods import encode_nearest
from pcacompress.errors import ImageError
from pcacompress.images.picture import Metadata, Picture, opaque
from pcacompress.images.read import ImageSource, read_picture
from pcacompress.images.signatures import HEAD_BYTES, identify
from pcacompress.measure import peers
from pcacompress.measure.previews import View, choose_view, preview
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.metrics import psnr, ssim
from pcacompress.settings.methods import Method
from pcacompress.settings.options import Crop, EncodeSettings, ReadSettings, check_crop
from pcacompress.settings.sizes import size_cap
from pcacompress.system.files import open_source
from pcacompress.system.progress import Progress, no_progress

_CROP_SIZE = (96, 144)
_FAIR_SPARE = 0.03
_METHODS: dict[str, Method] = {"row PCA": "rows", "patch PCA": "patch"}
# Full-size colour wins for JPEG at high rates and on drawings, so it gets the better of the two.
_PEERS = (
    {", 4:2:0": peers.JPEG, ", 4:4:4": peers.JPEG_444},
    {"": peers.WEBP},
    {"": peers.AVIF},
)


@dataclass(frozen=True, eq=False)
class Entry:
    """One decoded picture against the original. `size` is None for an array or a Pillow image."""

    name: str
    setting: str
    size: int | None  # of the whole file, in bytes
    psnr: float
    ssim: float
    preview: NDArray[np.uint8]  # (height, width, 3), for showing only


@dataclass(frozen=True, eq=False)
class Comparison:
    """An entry is larger than `max_size` only if its codec can go no smaller."""

    layout: Layout
    view: View
    original: NDArray[np.uint8]  # the preview that the entries' are to be seen beside
    max_size: int | None
    entries: tuple[Entry, ...]
    notes: tuple[str, ...]

    def fits(self, entry: Entry) -> bool:
        return self.max_size is None or (entry.size or 0) <= self.max_size


def compare_codecs(
    image: ImageSource,
    max_size: int | str | None = None,
    reading: ReadSettings | None = None,
    *,
    crop: Crop = "auto",
    progress: Progress = no_progress,
) -> Comparison:
    """Row PCA, patch PCA, JPEG, WebP and AVIF, each in at most `max_size`.

    The default size is about that of `encode` at its default quality. Every codec gets the bare
    colour planes, without alpha or metadata.
    """
    check_crop(crop)
    cap = None if max_size is None else size_cap(max_size)
    source = read_picture(image, reading)
    picture = replace(source, alpha=None, metadata=Metadata())
    view, steps = choose_view(picture, crop, _CROP_SIZE), len(_METHODS) + len(_PEERS)
    progress(0, steps)
    most = cap.bytes_for(picture.source_size) if cap else _usual_size(picture)
    notes, entries = [*source.notes, *_caveats(source)], []
    for name, method in _METHODS.items():
        entries.append(_own_entry(picture, view, name, method, most))
        progress(len(entries), steps)
    for variants in _PEERS:
        peer = next(iter(variants.values()))
        if max(picture.layout.shape) > peer.longest_side:
            notes.append(f"{peer.name} cannot hold a side of over {peer.longest_side} pixels")
            continue
        entries.append(_peer_entry(picture, view, variants, most))
        progress(len(entries), steps)
    notes += _misses(entries, most)
    shown = preview(picture.colour, picture, view)
    return Comparison(picture.layout, view, shown, most, tuple(entries), tuple(notes))


def compare_with(
    image: ImageSource,
    other: ImageSource,
    reading: ReadSettings | None = None,
    *,
    crop: Crop = "auto",
) -> Comparison:
    """Measure the colour planes of `other`, an archive or a picture, against those of `image`."""
    check_crop(crop)
    reading = reading or ReadSettings()
    picture = read_picture(image, reading)
    view = choose_view(picture, crop, _CROP_SIZE)
    name, second = _read_either(other, replace(reading, frame=None))
    colour = _in_layout(second, picture.layout)
    entry = _entry(picture, view, name, "", second.source_size, colour)
    entry = replace(entry, preview=preview(colour, replace(picture, alpha=second.alpha), view))
    notes = picture.notes
    if not _same_alpha(picture, second):
        notes += ("their alpha differs, which these figures leave out",)
    shown = preview(picture.colour, picture, view)
    return Comparison(picture.layout, view, shown, None, (entry,), notes)


def _usual_size(picture: Picture) -> int:
    """To two figures, so that the patch codec has to hit a size like the others."""
    return int(float(f"{len(encode_nearest(picture, EncodeSettings()).data):.2g}"))


def _caveats(picture: Picture) -> Iterator[str]:
    if picture.alpha is not None:
        yield "the alpha is left out for every codec"
    if picture.layout.dtype != np.uint8:
        yield "JPEG, WebP and AVIF were given its range in 8 bits, which limits their PSNR to 59 dB"


def _misses(entries: list[Entry], most: int) -> Iterator[str]:
    """Where the sizes are not as equal as they should be."""
    for entry in entries:
        spare = 1 - (entry.size or 0) / max(most, 1)
        if spare < 0:
            yield f"{entry.name} can go no smaller"
        elif spare > _FAIR_SPARE and math.isfinite(entry.psnr):
            yield f"{entry.name} is {spare:.0%} under the size, having no setting nearer to it"


def _own_entry(picture: Picture, view: View, name: str, method: Method, most: int) -> Entry:
    encoded = encode_nearest(picture, EncodeSettings(method=method, max_size=max(most, 1)))
    setting = f"k = {encoded.rows.k}" if encoded.rows else f"quality {encoded.header.quality:.0f}"
    decoded = decode_picture(encoded.data, max_pixels=picture.colour.size)
    return _entry(picture, view, name, setting, len(encoded.data), decoded.colour)


def _peer_entry(picture: Picture, view: View, variants: dict[str, peers.Peer], most: int) -> Entry:
    layout, entries = picture.layout, []
    eight_bits = Layout(*layout.shape, np.dtype(np.uint8))
    pixels = _rescaled(picture.colour, layout, eight_bits)
    if layout.channels == 1:
        variants = {"": next(iter(variants.values()))}
    for label, peer in variants.items():
        quality, data = peer.to_size(pixels, most)
        decoded = _rescaled(peer.decode(data, pixels), eight_bits, layout)
        setting = f"quality {quality}{label}"
        entries.append(_entry(picture, view, peer.name, setting, len(data), decoded))
    return min(entries, key=lambda entry: (max(entry.size or 0, most), -entry.psnr))


def _entry(
    picture: Picture, view: View, name: str, setting: str, size: int | None, decoded: Pixels
) -> Entry:
    original, peak = picture.colour, picture.layout.peak
    figures = psnr(original, decoded, peak), ssim(original, decoded, peak)
    return Entry(name, setting, size, *figures, preview(decoded, picture, view))


def _rescaled(pixels: Pixels, old: Layout, new: Layout) -> Pixels:
    """Map one range of values on to another."""
    if old == new:
        return pixels
    values = (pixels.astype(np.float64) - old.low) * (new.peak / old.peak) + new.low
    values = values if new.dtype.kind == "f" else np.rint(values)
    return values.clip(new.low, new.high).astype(new.dtype)


def _read_either(source: ImageSource, reading: ReadSettings) -> tuple[str, Picture]:
    """What kind of thing it is, and its picture."""
    if isinstance(source, np.ndarray | Image.Image):
        return "picture", read_picture(source, reading)
    with open_source(source) as stream:
        data = stream.read()
        kind = identify(data[:HEAD_BYTES])
        if kind != "ZIP":
            return kind or "picture", read_picture(data, reading)
        decoded = decode_picture(data, max_pixels=reading.max_pixels)
    return "archive", replace(decoded, source_size=len(data))


def _same_alpha(first: Picture, second: Picture) -> bool:
    if first.alpha is None or second.alpha is None:
        return first.alpha is second.alpha
    return np.array_equal(first.alpha, second.alpha)


def _in_layout(picture: Picture, layout: Layout) -> Pixels:
    """The planes as they compare with a picture of this layout, whose white may be another."""
    colour, own = picture.colour, picture.layout
    if own.shape[:2] != layout.shape[:2]:
        raise ImageError(
            f"cannot compare {own.width}x{own.height} pixels with {layout.width}x{layout.height}"
        )
    if own.channels > layout.channels:  # grey that a format such as WebP gives back as RGB
        colour = colour.mean(axis=2, keepdims=True)
    if own.dtype != layout.dtype and not own.dtype.kind == layout.dtype.kind == "f":
        if {own.dtype.name, layout.dtype.name} != {"uint8", "uint16"}:
            raise ImageError(f"cannot compare {own.dtype} pixels with {layout.dtype}")
        colour = colour * (opaque(layout.dtype) / opaque(own.dtype))
    return np.broadcast_to(colour, layout.shape)
