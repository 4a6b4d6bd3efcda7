"""Each codec of a comparison, fitted into a size: seven for a picture, and five for a cube."""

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
from pcacompress.measure.entries import Entry, Judge
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.search import seek
from pcacompress.settings.methods import Kind, Method
from pcacompress.settings.options import EncodeSettings, Tune

_BLOCK = 8  # as in JPEG

Contender = Callable[[Judge, int], Entry | str]
"""Gives its entry in at most so many bytes, or a note on why it has none."""


@dataclass(frozen=True)
class Contest:
    """How one kind of data is compared."""

    usual: Callable[[Tune], EncodeSettings]
    """What sets the size for all, when none is given."""
    contenders: Callable[[Tune, Encoded | None], list[Contender]]
    """Also takes the archive that set the size, if one did."""
    peers_are_8_bit: bool


def _for_cubes(tune: Tune, usual: Encoded | None) -> list[Contender]:
    bounded = [partial(_bounded_peer, name) for name in ("SZ3", "SPERR")]
    return [partial(_own, "band PCA", "bands"), _own_bounded, *bounded, _pca_jpeg2000]


def _for_pictures(tune: Tune, usual: Encoded | None) -> list[Contender]:
    return [
        partial(_own, "row PCA", "rows"),
        partial(_own, "block PCA", "rows", block=_BLOCK),
        partial(_own, "patch PCA", "patch", tune=tune, ready=usual),
        # Full-size colour wins for JPEG at high rates and on drawings, so it gets the better one.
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


def _own(
    name: str,
    method: Method,
    judge: Judge,
    most: int,
    tune: Tune | None = None,
    ready: Encoded | None = None,
    block: int | None = None,
) -> Entry:
    settings = EncodeSettings(method=method, max_size=max(most, 1), tune=tune, block=block)
    encoded = ready or encode_nearest(judge.picture, settings)
    k, quality = encoded.rows and encoded.rows.k, encoded.header.quality
    setting = f"k = {k}" if k else f"quality {quality:.0f}" if quality else ""
    if side := encoded.header.variant.block:
        setting = f"{side}x{side}, {setting}"
    return judge.entry(name, setting, len(encoded.data), _decoded(encoded.data, judge))


def _decoded(data: bytes, judge: Judge) -> Pixels:
    return decode_picture(data, max_pixels=judge.picture.colour.size).colour


def _peer(variants: dict[str, peers.Peer], tune: Tune, judge: Judge, most: int) -> Entry | str:
    layout, first, entries = judge.picture.layout, next(iter(variants.values())), []
    if max(layout.shape) > first.longest_side:
        return f"{first.name} cannot hold a side of over {first.longest_side} pixels"
    eight_bits = layout if layout.dtype == np.uint8 else Layout(*layout.shape, np.dtype(np.uint8))
    pixels = _rescaled(judge.reference.colour, layout, eight_bits)
    for label, peer in (variants if layout.channels > 1 else {"": first}).items():
        quality, data = peer.to_size(pixels, most)
        decoded = _rescaled(peer.decode(data, pixels), eight_bits, layout)
        entries.append(judge.entry(peer.name, f"quality {quality}{label}", len(data), decoded))

    def rank(entry: Entry) -> tuple[int, float]:
        by_look = tune == "perceptual" and not math.isnan(entry.ssimulacra2)
        return max(entry.size or 0, most), -(entry.ssimulacra2 if by_look else entry.psnr)

    return min(entries, key=rank)


def _rescaled(pixels: Pixels, old: Layout, new: Layout) -> Pixels:
    """Map one range of values on to another."""
    if old == new:
        return pixels
    values = (pixels.astype(np.float64) - old.low) * (new.span / old.span) + new.low
    values = values if new.dtype.kind == "f" else np.rint(values)
    return values.clip(new.low, new.high).astype(new.dtype)


def _own_bounded(judge: Judge, most: int) -> Entry:
    encoded = to_size(judge.picture, most)
    bound = encoded.header.guarantee.bound if encoded.header.guarantee else 0
    setting = (
        f"bound {bound:.3g}" if judge.picture.layout.dtype.kind == "f" else f"bound {bound:.0f}"
    )
    return judge.entry("bounded PCA", setting, len(encoded.data), _decoded(encoded.data, judge))


def _bounded_peer(name: str, judge: Judge, most: int) -> Entry:
    from pcacompress.measure import science_peers

    peer, planes = science_peers.BOUNDED[name], judge.reference.colour.transpose(2, 0, 1)
    floats = science_peers.as_floats(planes)

    def attempt(bound: float) -> tuple[tuple[float, bytes], int]:
        data = peer.encode(floats, bound)
        return (bound, data), len(data)

    bound, data = tightest_bound(attempt, judge.picture.layout, most)
    decoded = science_peers.as_samples(peer.decode(data, floats), planes).transpose(1, 2, 0)
    return judge.entry(name, f"bound {bound:.3g}", len(data), decoded)


def _pca_jpeg2000(judge: Judge, most: int) -> Entry:
    from pcacompress.measure.science_peers import PcaJpeg2000

    peer, layout = PcaJpeg2000(judge.reference.colour.transpose(2, 0, 1)), judge.picture.layout

    def attempt(error: float) -> tuple[tuple[int, int, Pixels], float]:
        found = peer.run(error)
        return found, math.log(max(most, 1) / found[0])

    size, k, decoded = seek(
        attempt,
        layout.percentile_span / 200,
        (layout.percentile_span * 1e-6, layout.span),
        0.7,
        SIZE_SLACK,
    )
    return judge.entry(peer.name, f"k = {k}", size, decoded.transpose(1, 2, 0))
