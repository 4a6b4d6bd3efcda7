"""Keeping a picture's palette, so that a new file has the same indices as the source.

That matters for a label image, whose indices are class numbers.
"""

import numpy as np
from PIL import Image

from pcacompress.formats.reader_results import Raw
from pcacompress.picture import Picture
from pcacompress.settings.options import ReadSettings


def with_palette(raw: Raw, image: Image.Image, settings: ReadSettings) -> Raw:
    """Add the image's palette to the metadata, up to the last entry that is used.

    With `--metadata all`, the unused entries at its end are kept too.
    """
    used_indices = [index for _, index in image.getcolors(256) or ()]
    entries = Image.frombytes("P", (256, 1), bytes(range(256)))
    entries.putpalette(image.getpalette() or [])
    entries.info.update(item for item in image.info.items() if item[0] == "transparency")
    palette = np.asarray(entries.convert("RGBA"))[0]
    if len(np.unique(palette[used_indices], axis=0)) < len(used_indices):
        raw = raw.with_conversion("palette entries with the same colour were merged")
    count = len(image.getpalette() or ()) // 3 if settings.metadata == "all" else 0
    return raw.with_metadata(palette=palette[: max(count, np.max(used_indices) + 1)].tobytes())


def indexed_image(picture: Picture) -> Image.Image | None:
    """The picture as a Pillow palette image. None unless its palette has all of its colours."""
    palette = picture.metadata.palette
    height, width, channels = picture.layout.shape
    if not palette or len(palette) % 4 or len(palette) > 1024 or picture.layout.dtype != np.uint8:
        return None
    alpha = np.full((height, width), 255, np.uint8) if picture.alpha is None else picture.alpha
    # Each RGBA colour is viewed as one number, so that it can be looked up.
    colours = np.dstack([picture.colour.repeat(3 // channels, 2), alpha]).view("<u4")[..., 0]
    entries, first = np.unique(np.frombuffer(palette, "<u4"), return_index=True)
    places = entries.searchsorted(colours).clip(max=len(entries) - 1)
    if (entries[places] != colours).any():
        return None
    image = Image.fromarray(first[places].astype(np.uint8))
    image.putpalette(np.frombuffer(palette, np.uint8).reshape(-1, 4)[:, :3].tobytes())
    if picture.alpha is not None:
        image.info["transparency"] = palette[3::4]
    return image
