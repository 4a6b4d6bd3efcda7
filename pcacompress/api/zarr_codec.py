"""A Zarr 3 codec that stores each chunk as an archive. Zarr finds it by its entry point."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from zarr.abc.buffer import Buffer, NDBuffer
from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec

from pcacompress.api.decoding import decode
from pcacompress.api.methods import encode_picture
from pcacompress.errors import ArchiveError, OptionError
from pcacompress.formats.prepare import from_raw
from pcacompress.formats.reader_results import Raw
from pcacompress.picture import Picture
from pcacompress.samples.layout import DTYPES, Pixels
from pcacompress.samples.sentinels import with_sentinels
from pcacompress.samples.snapping import snapped
from pcacompress.settings.bounds import error_bound
from pcacompress.settings.options import EncodeSettings, ReadSettings, check_whole
from pcacompress.system.forks import fork_guard

NAME = "pcacompress"


@dataclass(frozen=True)
class ZarrCodec(ArrayBytesCodec):
    """The codec to give to `zarr.create_array` as its `serializer`.

    Args:
        max_error: no sample comes back further than this from what was written. At 0, the default,
            every bit comes back.
        band_axis: the axis of a chunk that holds the bands. Of the other axes, the last two are
            the rows and the columns.
        write_once: your promise that each chunk is written whole, from original data. It makes
            chunks smaller. It applies only to this object: a store that is opened again, and any
            copy that inherits its codec, writes exactly.

    Zarr updates part of a chunk by decoding and encoding all of it, and xarray saves a dataset
    with the codec that it was read with. So that errors cannot add up, samples are by default
    rounded to a fixed grid, which is stored exactly.
    """

    max_error: float = 0
    band_axis: int = 0
    write_once: bool = False
    is_fixed_size = False

    def __post_init__(self) -> None:
        bound = error_bound(self.max_error)
        if bound.from_noise or bound.per_band or bound.amounts[0].is_share:
            raise OptionError(
                "each chunk is coded alone, so give max_error as one number in the data's units"
            )
        check_whole("band_axis", self.band_axis, least=-8)
        object.__setattr__(self, "max_error", bound.amounts[0].value)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "ZarrCodec":
        configuration = data.get("configuration", {})
        return (_ReopenedCodec if configuration.get("write_once") else cls)(**configuration)

    def to_dict(self) -> dict[str, Any]:
        configuration = {
            "max_error": self.max_error,
            "band_axis": int(self.band_axis),
            "write_once": bool(self.write_once),
        }
        return {"name": NAME, "configuration": configuration}

    def evolve_from_array_spec(self, array_spec: ArraySpec) -> Self:
        dtype = array_spec.dtype.to_native_dtype()
        count = len(array_spec.shape)
        if dtype.newbyteorder("=") not in DTYPES:
            raise OptionError(f"{NAME} takes integers and floats of up to 64 bits, not {dtype}")
        if count > 2 and not -count <= self.band_axis < count:
            raise OptionError(f"there is no axis {self.band_axis} in {count} dimensions")
        return self

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("an archive's size depends on its content")

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        data = await asyncio.to_thread(self._archive, chunk_data.as_numpy_array(), chunk_spec)
        return chunk_spec.prototype.buffer.from_bytes(data)

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        chunk = await asyncio.to_thread(self._chunk, chunk_data.to_bytes(), chunk_spec)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(chunk)

    def _planes(self, chunk: Pixels) -> Pixels:
        """A view of the chunk with its bands first, and at least three dimensions."""
        if chunk.ndim > 2:
            return np.moveaxis(chunk, self.band_axis, 0)
        return chunk[(None,) * (3 - chunk.ndim)]

    @fork_guard()
    def _archive(self, chunk: Pixels, spec: ArraySpec) -> bytes:
        planes = self._planes(chunk)
        planes = planes.reshape(-1, *planes.shape[-2:]).astype(chunk.dtype.newbyteorder("="))
        picture = from_raw(Raw(planes, axes="QYX"), ReadSettings(max_pixels=planes.size))
        picture, bound = self._prepared(picture, float(spec.fill_value))
        return encode_picture(picture, EncodeSettings(max_error=bound)).data

    def _prepared(self, picture: Picture, fill_value: float) -> tuple[Picture, float]:
        """The picture to code, and the bound to code it within."""
        if not self.max_error:
            return picture, 0
        # xarray keeps its _FillValue in an attribute, which a codec never sees. So every value
        # that could be one is kept exactly.
        special = with_sentinels(picture.colour, picture.special, fill_value)
        if self.write_once:  # pass them as a mask, because the encoder may widen the fences
            special = replace(special, mask=special.find(picture.colour))
            return replace(picture, special=special), self.max_error
        colour, off_grid = snapped(picture.colour, self.max_error, special)
        # The few samples that are off the grid become special values, so that the method sees
        # evenly spaced levels.
        return replace(picture, colour=colour, special=replace(picture.special, mask=off_grid)), 0

    def _chunk(self, data: bytes, spec: ArraySpec) -> Pixels:
        chunk = np.empty(spec.shape, spec.dtype.to_native_dtype())
        planes = self._planes(chunk)
        decoded = decode(data, max_pixels=chunk.size)
        if decoded.size != chunk.size or decoded.dtype != chunk.dtype.newbyteorder("="):
            raise ArchiveError("a chunk does not have the size and the type of its array")
        planes[...] = decoded.reshape(planes.shape)
        return chunk


class _ReopenedCodec(ZarrCodec):
    """A `write_once` codec that was read from a store. The samples there have used up the bound
    and lie on no grid, so only exact coding keeps their error from growing."""

    def _prepared(self, picture: Picture, fill_value: float) -> tuple[Picture, float]:
        return picture, 0
