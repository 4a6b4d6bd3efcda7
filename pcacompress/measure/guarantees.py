"""Check an archive's guarantee against the original samples."""

import numpy as np

from pcacompress.archive import Header, read_archive
from pcacompress.picture.carried import choose_array
from pcacompress.samples.histogram import Floats
from pcacompress.samples.layout import Mask, Pixels
from pcacompress.settings.bounds import error_bound
from pcacompress.settings.methods import STORED
from pcacompress.settings.options import ReadSettings
from pcacompress.system.files import Source, open_source
from pcacompress.system.threads import map_threads, strips


def header_of(archive: Source, reading: ReadSettings) -> Header:
    """The header of the array that `reading` picks from an archive."""
    with open_source(archive) as stream:
        whole = read_archive(stream, reading.max_pixels)
        if whole.header.method == STORED:
            return whole.header
        index, _ = choose_array(whole.arrays, reading.array, None)
        return whole.of_array(index, reading.max_pixels).header


def band_bounds(header: Header) -> tuple[Floats, bool]:
    """The (C,) bounds of an archive that has a guarantee, and whether each is the band's own.

    The header records only the bounds that the user gave as numbers. The largest bound stands in
    for those that came from the noise, or from a percentage in a list.
    """
    guarantee, channels = header.stated_guarantee, header.layout.channels
    assert guarantee
    listed = np.full(channels, np.inf)
    if text := header.metadata.band_bounds:
        amounts = error_bound(text).amounts
        values = [np.inf if one.is_share and one.value else one.value for one in amounts]
        # A complex band is two bands here, and an entry for alpha may follow the others.
        listed = np.resize(np.repeat(values, 2 if header.metadata.is_complex else 1), channels)
    are_own = guarantee.tightest == guarantee.bound or bool(np.isfinite(listed).all())
    return np.minimum(listed, guarantee.bound), are_own


def is_within_bound(
    header: Header, bounds: Floats, original: Pixels, decoded: Pixels, ignored: Mask | None
) -> bool:
    """Whether decoded (H, W, C) planes keep the header's guarantee, except where `ignored` is set.

    `bounds` is from `band_bounds`.
    """
    guarantee = header.stated_guarantee
    assert guarantee
    if len(bounds) != original.shape[2]:  # The channels were converted, as from RGB to grey.
        bounds = bounds.max(keepdims=True)
    # Applying a scale and an offset rounds both the original and the decoded value.
    is_scaled = header.metadata.scaling and original.dtype.kind == "f"
    rounding = 2 * float(np.finfo(original.dtype).eps) if is_scaled else 0

    def holds_in(rows: slice) -> bool:
        before, after = original[rows], decoded[rows]
        with np.errstate(invalid="ignore", over="ignore"):
            is_kept = (before == after) | (np.isnan(before) & np.isnan(after))
            if guarantee.bound:
                sizes = np.abs(before.astype(np.float64))
                errors = np.abs(before.astype(np.float64) - after) - rounding * sizes
                is_close = errors <= bounds
                if guarantee.relative:
                    is_close &= errors <= guarantee.relative * sizes
                is_kept |= is_close
        if ignored is not None:
            is_kept |= ignored[rows]
        return bool(is_kept.all())

    return all(map_threads(holds_in, strips(len(original), original[0].size)))
