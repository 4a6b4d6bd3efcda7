"""The samples of a TIFF's pages."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffFrame, TiffPage

from pcacompress.formats.blocks import BLOCK_SAMPLES, empty_array
from pcacompress.formats.raw import unpremultiplied
from pcacompress.formats.tiff.series import Series, key_of
from pcacompress.samples.layout import Pixels
from pcacompress.samples.stack import Stack
from pcacompress.system.threads import map_threads, strips, thread_count

GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_BUFFER_BYTES = 1 << 23  # of compressed segments; tifffile would hold 256 MB


def has_colour(page: TiffPage) -> bool:
    """Whether its samples together are one picture, and not a band each."""
    if page.photometric in GREY:
        return page.samplesperpixel == 2 and any(page.extrasamples)
    if page.photometric != PHOTOMETRIC.RGB or page.samplesperpixel == 3:
        return page.samplesperpixel > 1
    return page.samplesperpixel == 4 and EXTRASAMPLE.UNSPECIFIED not in page.extrasamples


def is_plain(page: TiffPage, measured: bool) -> bool:
    """Whether tifffile's values will do. Of a measurement, a palette's indices are the values."""
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression == COMPRESSION.JPEG and page.planarconfig == 1
    if not isinstance(page.bitspersample, int):
        return False
    if page.photometric == PHOTOMETRIC.PALETTE:
        return measured and page.samplesperpixel == 1
    if page.bitspersample < 8:
        return measured and page.photometric in GREY and page.compression in TIFF.DECOMPRESSORS
    return page.photometric in (*GREY, PHOTOMETRIC.RGB)


def check_length(page: TiffFrame) -> None:
    """Refuse a page that the file is too short for, before anything is allocated for it."""
    key = key_of(page)
    if key.is_contiguous:
        end = page.dataoffsets[0] + key.nbytes
    elif len(page.dataoffsets) < math.prod(key.chunked):
        raise EOFError("some of its strips or tiles are missing")
    else:
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    if end > page.parent.filehandle.size:
        raise EOFError("its pixels run past its end")


def read_page(page: TiffFrame) -> Pixels:
    """In the page's own shape."""
    # tifffile starts a pool for each page, which a small one does not repay.
    workers = thread_count() if key_of(page).size > BLOCK_SAMPLES else 1
    return page.asarray(maxworkers=workers, buffersize=_BUFFER_BYTES)


def read_series(series: Series) -> Pixels:
    """The whole array, as stored."""
    if series.count == 1:
        return read_page(series.page(0)).reshape(series.stack.shape)
    series.first.parent.filehandle.set_lock(True)
    for key in set(map(key_of, series.pages)):
        key.init_decode()  # it may read from the file, so not in a thread
    assert series.first.dtype is not None
    return fill(series.stack, series.first.dtype, series.count, lambda n: read_page(series.page(n)))


def fill(
    stack: Stack,
    dtype: np.dtype[Any],
    count: int,
    read: Callable[[int], Pixels],
    threaded: bool = True,
) -> Pixels:
    """An array of `count` equal pages, which `read` gives by their numbers."""
    pixels = empty_array(stack.shape, stack.axes, dtype)
    split = next((n for n in range(pixels.ndim) if math.prod(stack.shape[:n]) == count), None)
    if split is None:  # the pages cut across an axis
        pixels = np.empty(stack.shape, dtype)
    pages = pixels.reshape(count, -1) if split is None else pixels
    outer = (count,) if split is None else stack.shape[:split]

    def copy(run: slice) -> None:
        for number in range(run.start, run.stop):
            page = pages[np.unravel_index(number, outer)]
            page[...] = read(number).reshape(page.shape)

    size = pixels.size // count
    # Threads only get in each other's way on small pages, and each would hold a large one.
    if threaded and 1 << 14 <= size <= 4 * BLOCK_SAMPLES:
        map_threads(copy, strips(count, size, BLOCK_SAMPLES))
    else:
        copy(slice(0, count))
    return pixels


def read_plane(page: TiffFrame, depth: int, sample: int | None) -> Pixels:
    """One slice of a page as (H, W, C), with one sample or all. It decodes no other segment."""
    key, file = key_of(page), page.parent.filehandle
    separate, depths, height, width, together = key.shaped
    if depths == 1 and (sample is None or key.samplesperpixel == 1):
        block = read_page(page).reshape(separate, height, width, together)
        return np.moveaxis(block, 0, 2).reshape(height, width, -1)
    wanted = range(key.samplesperpixel) if sample is None else [sample]
    pixels = np.full((height, width, len(wanted)), key.nodata, key.dtype)
    for channel, number in enumerate(wanted):
        plane, inner = divmod(number, together)
        if key.is_final:
            assert key.dtype is not None
            stored, row = key.dtype.newbyteorder(page.parent.byteorder), width * together
            file.seek(
                page.dataoffsets[0] + (plane * depths + depth) * height * row * stored.itemsize
            )
            for rows in strips(height, row, BLOCK_SAMPLES):
                values = file.read_array(stored, (rows.stop - rows.start) * row)
                pixels[rows, :, channel] = values.reshape(-1, width, together)[..., inner]
            continue
        for index in range(math.prod(key.chunked)):
            _, (its_plane, front, top, left, _), shape = key.decode(None, index)
            if its_plane == plane and 0 <= depth - front < shape[0] and page.databytecounts[index]:
                file.seek(page.dataoffsets[index])
                data = file.read(page.databytecounts[index])
                segment = key.decode(data, index, jpegtables=page.jpegtables)[0]
                assert segment is not None
                part = segment[depth - front, : height - top, : width - left, inner]
                pixels[top : top + part.shape[0], left : left + part.shape[1], channel] = part
    return pixels


def widened(pixels: Pixels, page: TiffPage, is_map: bool) -> Pixels:
    """Grey of 1, 2 or 4 bits stretched over 8, in place. A map's values are classes, and stay."""
    if page.bitspersample in (1, 2, 4):
        pixels = pixels.view(np.uint8)
        if page.photometric in GREY and not is_map:
            pixels *= 255 // (2**page.bitspersample - 1)
    return pixels


def black_at_zero(pixels: Pixels, page: TiffPage) -> Pixels:
    """(H, W, C), turned round in place if the page has white at zero."""
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        pixels[..., 0] = _white(pixels, page) - pixels[..., 0]
    return pixels


def straight(pixels: Pixels, page: TiffPage) -> Pixels:
    """(H, W, C), with premultiplied alpha divided out in place."""
    if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,) and pixels.shape[2] > 1:
        unpremultiplied(pixels, _white(pixels, page))
    return pixels


def _white(pixels: Pixels, page: TiffPage) -> int:
    kind = pixels.dtype.kind
    return 1 if kind == "f" else int(2 ** (page.bitspersample - (kind == "i")) - 1)
