"""Read the mask of valid pixels that GDAL stores in a TIFF, as a page after the picture."""

import tempfile
from contextlib import ExitStack
from typing import BinaryIO, cast

from tifffile import FILETYPE, TiffFrame

from pcacompress.formats.frames import Crop
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.tiff.pixels import read_plane
from pcacompress.formats.tiff.survey import survey_tiff
from pcacompress.samples.layout import Mask

_LARGEST_PADDED_TILE = 4096  # pixels on a side, for a tile that is larger than its page


def read_mask(skeleton: Skeleton, size: tuple[int, int], crop: Crop | None) -> Mask | None:
    """An (H, W) mask for the window, True at valid pixels. `size` is the whole picture's (H, W).

    Returns None unless the file has one page, and one mask of one bit for all of that page's bands.
    """
    height, width = size
    crop = crop or Crop(0, 0, width, height)
    with ExitStack() as cleanup:
        stream = cast(BinaryIO, cleanup.enter_context(tempfile.TemporaryFile()))
        skeleton.write(stream)  # a mask is not an array, so it was not cut out
        contents = survey_tiff(stream, cleanup).contents
        masks = [page for page in contents.masks if page.subfiletype == FILETYPE.MASK]
        if len(contents.pages) != 1 or len(masks) != 1:
            return None
        (page,) = masks
        has_huge_tiles = max(page.chunks) > max(*size, _LARGEST_PADDED_TILE)
        if page.shape != size or page.bitspersample != 1 or has_huge_tiles:
            return None
        window = slice(crop.top, crop.top + crop.height), slice(crop.left, crop.left + crop.width)
        return read_plane(cast(TiffFrame, page), 0, 0, *window)[..., 0].astype(bool)
