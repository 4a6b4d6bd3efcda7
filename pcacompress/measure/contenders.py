"""The codecs that `compare` runs, and how each is made to fit a size.

A picture is compared under seven codecs, and a cube under five.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pcacompress.api.decoding import decode_picture
from pcacompress.api.methods import encode_nearest
from pcacompress.archive.results import Encoded
from pcacompress.bounded.targets import SIZE_SLACK, tightest_bound, to_size
from pcacompress.measure import peers
from pcacompress.measure.entries import Entry, Original
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.search import seek, size_margin
from pcacompress.settings.methods import Kind, Method
from pcacompress.settings.options import EncodeSettings, Tune

_BLOCK = 8  # The side of block PCA's blocks, which is the same as JPEG's.

Contender = Callable[[Original, int], Entry | str]
"""Encodes the picture in at most a given number of bytes. Returns its row of the comparison, or a
note that says why it has none."""


@dataclass(frozen=True)
class Contest:
    """How one kind of data is compared."""

    usual: Callable[[Tune], EncodeSettings]
    """The settings whose archive sets the size for every codec, if the user gave no size."""
    contenders: Callable[[Tune, Encoded | None], list[Contender]]
    """Lists the codecs. It is given that archive, if there is one, so as not to encode it again."""
    peers_are_8_bit: bool


def _for_cubes(tune: Tune, usual: Encoded | None) -> list[Contender]:
    bounded = [partial(_bounded_peer, name) for name in ("SZ3", "SPERR")]
    return [partial(_our_method, "band PCA", "bands"), _our_bounded, *bounded, _pca_jpeg2000]


def _for_pictures(tune: Tune, usual: Encoded | None) -> list[Contender]:
    return [
        partial(_our_method, "row PCA", "rows"),
        partial(_our_method, "block PCA", "rows", block=_BLOCK),
        partial(_our_method, "patch PCA", "patch", tune=tune, ready=usual),
        # JPEG without chroma subsampling wins at high rates and on drawings, so both are tried.
        partial(_peer, {", 4:2:0": peers.JPEG, ", 4:4:4": peers.JPEG_444}, tune),
        partial(_peer, {"": peers.WEBP}, tune),
        partial(_peer, {"": peers.AVIF[tune]}, tune),
        partial(_peer, {"": peers.JPEG_XL}, tune),
    ]


CONTESTS = {
    Kind.PICTURE: Contest(
        lambda tune: EncodeSettings(method="patch", tune=tune), _for_pictures, True
    ),
    Kind.CUBE: Contest(lambda tune: EncodeSettings(max_error="1%"), _for_cubes, False),
}


def _our_method(
    name: str,
    method: Method,
    original: Original,
    most: int,
    tune: Tune | None = None,
    ready: Encoded | None = None,
    block: int | None = None,
) -> Entry:
    """Run one of this package's methods. `ready` is its archive, if that is already made."""
    settings = EncodeSettings(method=method, max_size=max(most, 1), tune=tune, block=block)
    encoded = ready or encode_nearest(original.picture, settings)
    setting = ""
    if encoded.rows and encoded.rows.k:
        setting = f"k = {encoded.rows.k}"
    elif encoded.header.quality:
        setting = f"quality {encoded.header.quality:.0f}"
    if side := encoded.header.variant.block:
        setting = f"{side}x{side}, {setting}"
    return original.entry(name, setting, len(encoded.data), _decoded(encoded.data, original))


def _decoded(data: bytes, original: Original) -> Pixels:
    return decode_picture(data, max_pixels=original.picture.colour.size).colour


def _peer(
    variants: dict[str, peers.Peer], tune: Tune, original: Original, most: int
) -> Entry | str:
    """Run each variant of a peer on the picture, scaled to 8 bits, and return the best."""
    layout = original.picture.layout
    first = next(iter(variants.values()))
    entries = []
    if max(layout.shape) > first.longest_side:
        return f"{first.name} cannot hold a side of over {first.longest_side} pixels"
    eight_bits = layout if layout.dtype == np.uint8 else Layout(*layout.shape, np.dtype(np.uint8))
    pixels = _rescaled(original.reference.colour, layout, eight_bits)
    for label, peer in (variants if layout.channels > 1 else {"": first}).items():
        quality, data = peer.to_size(pixels, most)
        decoded = _rescaled(peer.decode(data, pixels), eight_bits, layout)
        entries.append(original.entry(peer.name, f"quality {quality}{label}", len(data), decoded))

    def rank(entry: Entry) -> tuple[int, float]:
        """Files that fit come first, and among them the one with the highest score."""
        use_ssimulacra = tune == "perceptual" and not math.isnan(entry.ssimulacra2)
        return max(entry.size or 0, most), -(entry.ssimulacra2 if use_ssimulacra else entry.psnr)

    return min(entries, key=rank)


def _rescaled(pixels: Pixels, old: Layout, new: Layout) -> Pixels:
    """Map one range of values on to another."""
    if old == new:
        return pixels
    values = (pixels.astype(np.float64) - old.low) * (new.span / old.span) + new.low
    values = values if new.dtype.kind == "f" else np.rint(values)
    return values.clip(new.low, new.high).astype(new.dtype)


def _our_bounded(original: Original, most: int) -> Entry:
    encoded = to_size(original.picture, most)
    bound = encoded.header.guarantee.bound if encoded.header.guarantee else 0
    setting = (
        f"bound {bound:.3g}" if original.picture.layout.dtype.kind == "f" else f"bound {bound:.0f}"
    )
    return original.entry(
        "bounded PCA", setting, len(encoded.data), _decoded(encoded.data, original)
    )


def _bounded_peer(name: str, original: Original, most: int) -> Entry:
    from pcacompress.measure import science_peers

    peer = science_peers.BOUNDED[name]
    planes = original.reference.colour.transpose(2, 0, 1)
    floats = science_peers.as_floats(planes)

    def attempt(bound: float) -> tuple[tuple[float, bytes], int]:
        data = peer.encode(floats, bound)
        return (bound, data), len(data)

    bound, data = tightest_bound(attempt, original.picture.layout, most)
    decoded = science_peers.as_samples(peer.decode(data, floats), planes).transpose(1, 2, 0)
    return original.entry(name, f"bound {bound:.3g}", len(data), decoded)


def _pca_jpeg2000(original: Original, most: int) -> Entry:
    from pcacompress.measure.science_peers import PcaJpeg2000

    peer = PcaJpeg2000(original.reference.colour.transpose(2, 0, 1))
    layout = original.picture.layout

    def attempt(error: float) -> tuple[tuple[int, int, Pixels], float]:
        size, k, decoded = peer.run(error)
        return (size, k, decoded), size_margin(size, most)

    size, k, decoded = seek(
        attempt,
        start=layout.percentile_span / 200,
        limits=(layout.percentile_span * 1e-6, layout.span),
        slope=0.7,
        slack=SIZE_SLACK,
    )
    return original.entry(peer.name, f"k = {k}", size, decoded.transpose(1, 2, 0))
