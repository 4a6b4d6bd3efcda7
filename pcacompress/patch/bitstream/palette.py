"""Write and read a palette layer. If a payload has one, it comes before the patches' header."""

import numpy as np

from pcacompress.entropy.fields import Cursor, varint
from pcacompress.errors import damaged
from pcacompress.patch.bitstream.header import NAME_BYTES, WIDEST
from pcacompress.patch.bitstream.index_map import read_indices, write_indices
from pcacompress.patch.bitstream.streams import Reader, Writer, read_streams
from pcacompress.patch.models import Models
from pcacompress.patch.models.model import Model
from pcacompress.patch.transform.palette import COVER_UNIT, STRAIGHT, PaletteLayer
from pcacompress.samples.layout import Layout

LARGEST_MAP, SHEAR_ROOM = 1 << 26, 1024
"""A reader holds the whole index map, so its size is limited to LARGEST_MAP places. Shearing makes
each row about SHEAR_ROOM places longer."""


def can_have_layer(layout: Layout) -> bool:
    fits = layout.width <= WIDEST and layout.height * (layout.width + SHEAR_ROOM) <= LARGEST_MAP
    return fits and layout.dtype == np.uint8


def write_layer(layer: PaletteLayer, model: Model) -> bytes:
    """The layer's bytes, with its model's name and its length in front."""
    writer = Writer()
    exceptions = write_indices(writer, layer.indices, model.network("indices"))
    tables = bytes([len(layer.colours) - 1]) + layer.colours.tobytes() + layer.covers.tobytes()
    content = tables + varint(exceptions) + writer.finish(model)
    return model.name[:NAME_BYTES] + varint(len(content)) + content


def split_layer(
    payload: bytes, layout: Layout, models: Models
) -> tuple[Model | None, bytes, bytes]:
    """Split a payload into its palette model, the layer's bytes and the patches' bytes.

    If there is no palette layer, the model is None.
    """
    cursor = Cursor(payload, "its data")
    model = models.find(cursor.take(NAME_BYTES))
    if not (model and model.is_palette):
        return None, b"", payload
    if not can_have_layer(layout):
        raise damaged("such a picture cannot have a palette layer")
    return model, cursor.take(cursor.varint()), cursor.rest()


def read_layer(content: bytes, layout: Layout, model: Model) -> PaletteLayer:
    """Undo `write_layer`, from the content that `split_layer` gives."""
    cursor = Cursor(content, "its palette layer")
    height, width, channels = layout.shape
    count = cursor.take(1)[0] + 1
    colours = np.frombuffer(cursor.take(count * channels), np.uint8).reshape(count, channels)
    covers = np.frombuffer(cursor.take(STRAIGHT + 1), np.uint8)
    exceptions = cursor.varint()
    streams = read_streams(cursor, 2 * height * width, model)
    if covers.max() > COVER_UNIT or 2 * exceptions > len(streams.symbols):
        raise damaged("its palette layer is out of range")
    reader = Reader(streams, model)
    indices = read_indices(reader, height, width, exceptions, count, model.network("indices"))
    reader.finish()
    return PaletteLayer(colours, indices, covers)
