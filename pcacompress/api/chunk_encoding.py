"""Encode a large array chunk by chunk, so that it never has to be in memory all at once.

Each chunk is coded as a small archive of its own, which becomes one member of the zip.
"""

from dataclasses import replace

from pcacompress.api.bound_units import in_stored_units
from pcacompress.api.methods import encode_nearest
from pcacompress.archive import Header, chunk_member, write_archive
from pcacompress.archive.chunks import ChunkGrid, Key, band_numbers, within
from pcacompress.archive.guarantee import Guarantee
from pcacompress.archive.npz import MemberWriter
from pcacompress.archive.results import Encoded
from pcacompress.formats.array_io import loaded
from pcacompress.formats.prepare import from_raw
from pcacompress.formats.reader_results import Raw
from pcacompress.metrics.error import Distortion
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.histogram import Histograms, with_common_values
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.ranges import survey
from pcacompress.samples.special import SpecialValues
from pcacompress.settings.bounds import Amount, error_bound
from pcacompress.settings.options import EncodeSettings, ReadSettings
from pcacompress.system.progress import Progress
from pcacompress.system.threads import map_threads


def encode_in_chunks(
    picture: Picture,
    settings: EncodeSettings,
    members: MemberWriter,
    name: str,
    measure: bool,
    progress: Progress,
) -> Encoded:
    """Add the chunks of `picture.large` to `members`, and return the array's own archive, which is
    only a header.

    `name` is the member that this header will go in. Unless `measure` is set, the chunks are not
    decoded again, and the result reports an error of 0.
    """
    assert picture.large
    array = picture.large.pixels
    layout = picture.layout
    grid = ChunkGrid.of(array.shape, layout.axes)
    coder = _ChunkCoder(picture, settings, measure)
    headers = list[Header]()
    errors = list[Distortion]()
    for strip_key, numbers in grid.strips(array.itemsize):
        strip = loaded(array[strip_key])
        pieces = [(key, strip[within(key, strip_key)]) for key in map(grid.key, numbers)]
        for number, (header, data, error) in zip(numbers, map_threads(coder, pieces), strict=True):
            members.add(chunk_member(name, number), data)
            headers.append(header)
            errors.append(error)
        del strip, pieces  # or two strips would be in memory while the next one loads
        progress(numbers.stop, len(grid))
    guarantee = _joint_guarantee(headers, picture.is_partial)
    header = Header(
        "bounded",
        _with_whole_range(layout, headers),
        picture.metadata if guarantee.exact else replace(picture.metadata, palette=None),
        guarantee=guarantee,
        is_boolean=picture.is_boolean and guarantee.exact,
        chunk=grid.chunk,
    )
    return Encoded(header, write_archive(header), lambda: Distortion.total(errors))


class _ChunkCoder:
    """Codes one chunk at a time. Bounds and sentinel values come from the whole array, so that they
    mean the same in every chunk."""

    def __init__(self, picture: Picture, settings: EncodeSettings, measure: bool) -> None:
        self._picture = picture
        self._measure = measure
        self._settings = _in_absolute_units(in_stored_units(settings, picture), picture)
        self._special = SpecialValues()
        if settings.is_bounded:
            # A value may be common in the whole, and yet rare in one chunk.
            histograms = Histograms.of_bands(picture.colour, picture.special)
            self._special = with_common_values(picture.colour, picture.special, histograms)

    def __call__(self, piece: tuple[Key, Pixels]) -> tuple[Header, bytes, Distortion]:
        """Code the samples at a key. Return the chunk's header, its archive and its error."""
        key, samples = piece
        layout = self._picture.layout
        bands = band_numbers(layout.array_shape, layout.axes, key)
        metadata = Metadata(nodata=self._picture.metadata.nodata)
        axes = layout.axes if layout.cube else None
        whole = self._picture.large
        missing = loaded(whole.missing[key]) if whole and whole.missing is not None else None
        raw = Raw(samples, metadata, axes=axes, measured=True, missing=missing)
        chunk = from_raw(raw, ReadSettings())
        by_band = self._special.band_sentinels
        special = replace(
            chunk.special,
            sentinels=tuple(dict.fromkeys([*chunk.special.sentinels, *self._special.sentinels])),
            band_sentinels={
                index: by_band[band] for index, band in enumerate(bands) if band in by_band
            },
        )
        encoded = encode_nearest(replace(chunk, special=special), self._for_bands(bands))
        is_exact = encoded.header.guarantee and encoded.header.guarantee.exact
        error = (
            encoded.measure() if self._measure and not is_exact else Distortion(0, 0, samples.size)
        )
        # The caller keeps every chunk's header, so drop the part that can be large.
        return replace(encoded.header, special=None), encoded.data, error

    def _for_bands(self, bands: list[int]) -> EncodeSettings:
        """The settings for a chunk that holds these bands of the whole array."""
        if self._settings.max_error is None:
            return self._settings
        bound = error_bound(self._settings.max_error)
        if bound.per_band:
            bound = replace(bound, amounts=tuple(bound.amounts[band] for band in bands))
        return replace(self._settings, max_error=bound)


def _in_absolute_units(settings: EncodeSettings, picture: Picture) -> EncodeSettings:
    """Turn percentages into absolute bounds. A percentage refers to the range of the whole array or
    of a whole band, which a single chunk cannot know."""
    if settings.max_error is None or (bound := error_bound(settings.max_error)).from_noise:
        return settings
    amounts = bound.for_bands(picture.layout.channels)
    layout = picture.layout

    def absolute(band: int) -> Amount:
        if not amounts[band].is_share:
            return amounts[band]
        nodata = picture.metadata.nodata_in(layout.dtype)
        measured = (
            survey(picture.colour[..., band : band + 1], nodata)[0] if bound.per_band else layout
        )
        return Amount(
            amounts[band].value * measured.percentile_span if measured.low < measured.high else 0
        )

    absolutes = tuple(map(absolute, range(len(amounts) if bound.per_band else 1)))
    return replace(settings, max_error=replace(bound, amounts=absolutes, decimal_comma=None))


def _joint_guarantee(headers: list[Header], is_partial: bool) -> Guarantee:
    """The guarantee that holds for all the chunks together."""
    guarantees = [header.guarantee for header in headers if header.guarantee]
    loosest = max(guarantees, key=lambda guarantee: guarantee.bound)
    # A chunk that happens to be exact does not show that any band is.
    tightest = min((one.tightest for one in guarantees if one.bound), default=0)
    return replace(loosest, tightest=tightest, partial=is_partial)


def _with_whole_range(layout: Layout, headers: list[Header]) -> Layout:
    """Widen the layout's range, which came from a sample of the array, to cover every chunk."""
    low = min(layout.low, *(header.layout.low for header in headers))
    high = max(layout.high, *(header.layout.high for header in headers))
    return replace(layout, low=low, high=high)
