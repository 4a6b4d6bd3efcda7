"""The bounded method's entry points, which the table of methods calls: encode, decode, describe."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pcacompress.archive import Archive, header_for, payload_of, samples_checksum, write_archive
from pcacompress.archive.blocks import Block, assemble, measure_blocks, split_blocks
from pcacompress.archive.results import Decoded, DecodeRequest, Description, Encoded, LowRank
from pcacompress.archive.tiling import window_shape
from pcacompress.bounded.decoder import block_components, decode_block, describe_block
from pcacompress.entropy.fields import Buffer, Cursor
from pcacompress.metrics.error import Distortion
from pcacompress.picture import Picture
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.special import Window
from pcacompress.settings.options import EncodeSettings
from pcacompress.system.progress import Progress
from pcacompress.system.threads import serial_blas

if TYPE_CHECKING:
    from pcacompress.bounded.encoder.bounds import ResolvedBounds


def encode(picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
    """The archive within the settings' bound, or the exact archive if that turns out smaller."""
    from pcacompress.bounded.encoder.bounds import resolve_bounds

    resolved = resolve_bounds(picture, settings)
    encoded = _encode(picture, resolved, progress)
    if resolved.least_exact_size < len(encoded.data):
        exact = encode(picture, EncodeSettings(lossless=True), progress)
        return exact if len(exact.data) <= len(encoded.data) else encoded
    return encoded


def _encode(picture: Picture, resolved: "ResolvedBounds", progress: Progress) -> Encoded:
    from pcacompress.bounded import encoder

    coded, bounds, guarantee = resolved.picture, resolved.bounds, resolved.guarantee
    with serial_blas:  # Its own threads would go on spinning after each small product.
        payload = encoder.encode(coded, bounds, progress, dithered=guarantee.from_noise)
    checksum = samples_checksum(picture) if guarantee.exact else None
    header = replace(header_for(coded, "bounded"), guarantee=guarantee, checksum=checksum)
    if not guarantee.bound:
        header = replace(header, metadata=picture.metadata, is_boolean=picture.is_boolean)
    data, size = write_archive(header, payload=payload), sum(map(len, payload))

    # Exact art is coded with its NaN, which no error can be measured on.
    measured = replace(picture, special=coded.special or picture.special, hidden=coded.hidden)

    def measure() -> Distortion:
        blocks = _blocks(payload_of(data, size), picture.layout)
        return measure_blocks(blocks, partial(_decode, picture.layout), measured)

    return Encoded(header, data, measure, keeps_hidden=not guarantee.visible_only)


def decode(archive: Archive, request: DecodeRequest, progress: Progress) -> Decoded:
    layout = archive.header.layout
    blocks = _blocks(archive.payload, layout)
    return Decoded(assemble(blocks, partial(_decode, layout), layout, request.band, progress))


def low_rank_blocks(archive: Archive, count: int) -> list[LowRank] | None:
    """Each block's first `count` principal components, without its residuals.

    Returns None unless every block has components and holds all the bands.
    """
    layout, parts = archive.header.layout, []
    for window, data in _blocks(archive.payload, layout):
        shape = window_shape(window)
        if shape[0] < layout.channels:
            return None
        if not (factors := block_components(data, shape, layout.dtype, count)):
            return None
        parts.append(LowRank(window[0].start, window[1].start, *factors))
    return parts


def describe(archive: Archive) -> Description:
    layout, parts = archive.header.layout, dict[str, int]()
    blocks, components = _blocks(archive.payload, layout), 0
    for window, data in blocks:
        codec, count = describe_block(data, window_shape(window), layout.dtype)
        parts[codec], components = parts.get(codec, 0) + len(data), max(components, count)
    details: dict[str, object] = {"codec": " and ".join(parts), "blocks": len(blocks)}
    return Description(details | ({"components": components} if components else {}), parts)


def _blocks(payload: Buffer, layout: Layout) -> list[Block]:
    return split_blocks(Cursor(payload, "its data"), layout)


def _decode(layout: Layout, window: Window, data: Buffer, bands: range | None = None) -> Pixels:
    return decode_block(data, window_shape(window), layout.dtype, bands)
