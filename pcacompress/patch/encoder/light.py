"""Read a picture's primaries and gamma from its metadata, for the perceptual tuning's colours."""

import io
import struct
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from pcacompress.patch.bitstream.header import COLOUR_UNIT
from pcacompress.picture.metadata import Metadata

Matrix = NDArray[np.float64]

_CONES = np.array([[0.30, 0.622, 0.078], [0.23, 0.692, 0.078], [0.243, 0.205, 0.552]])
"""XYB's cone responses to the three primaries of sRGB."""
_D65 = (0.3127, 0.3290)
_SRGB = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
"""The x and y chromaticities of white, red, green and blue."""
_CICP_PRIMARIES = {
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    12: (*_D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # Display P3
}
_CICP_LINEAR = 8
"""The transfer function that means linear light in a cICP chunk."""
_PNG_UNIT = 100_000
"""The fixed-point unit of PNG's gAMA and cHRM chunks."""
_LINEAR_GAMMA = 0.7
"""A gAMA above this counts as linear light. The usual value is 0.45."""
_LINEAR_GREY = 165
"""A profile counts as linear if it shows the value 128 as brighter than this in sRGB. Linear light
gives 188, and a gamma of 1.8 gives 146."""
_LEAST_VOLUME = 0.005
"""Primaries that span less volume than this, a fifth of sRGB's, are taken to be a mistake."""


@dataclass(frozen=True)
class Light:
    """A colour space: the primaries and the gamma of a picture's values. The default is sRGB."""

    to_srgb: Matrix | None = None
    """(3, 3) converts linear light in the picture's primaries to sRGB's. None means sRGB."""
    is_linear: bool = False

    @classmethod
    def of(cls, metadata: Metadata) -> "Light":
        """Read an ICC profile or PNG's colour chunks. Invalid ones mean sRGB, as in a viewer."""
        with suppress(OSError, ValueError, IndexError, struct.error), np.errstate(all="ignore"):
            chunks = metadata.png_colour
            if "cICP" in chunks:
                primaries = _CICP_PRIMARIES.get(chunks["cICP"][0], _SRGB)
                return cls(_from_chromaticities(primaries), chunks["cICP"][1] == _CICP_LINEAR)
            if metadata.icc:
                return cls(*_from_profile(metadata.icc))
            if "sRGB" not in chunks:
                gamma = int.from_bytes(chunks.get("gAMA", b"")) / _PNG_UNIT
                stated = struct.unpack(">8I", chunks["cHRM"]) if "cHRM" in chunks else None
                matrix = _from_chromaticities(np.divide(stated, _PNG_UNIT)) if stated else None
                return cls(matrix, gamma > _LINEAR_GAMMA)
        return cls()

    def cones(self, channels: int) -> NDArray[np.int8]:
        """The header's `colours`. No share is negative, and each row adds up to COLOUR_UNIT."""
        if channels == 1:
            return np.full((1, 1), COLOUR_UNIT, np.int8)
        shares = _CONES if self.to_srgb is None else np.maximum(_CONES @ self.to_srgb, 1e-9)
        shares = shares / shares.sum(1, keepdims=True)
        if not abs(np.linalg.det(shares)) > _LEAST_VOLUME:  # also true for NaN
            shares = _CONES
        # Round the running totals, so that each row's total stays exact.
        return np.asarray(np.diff(np.rint(COLOUR_UNIT * shares.cumsum(1)), prepend=0), np.int8)


def _from_chromaticities(points: ArrayLike) -> Matrix:
    """The matrix to sRGB, from the x and y chromaticities of white, red, green and blue."""

    def to_xyz(points: ArrayLike) -> Matrix:
        x, y = np.reshape(points, (4, 2)).T
        columns = np.array([x, y, 1 - x - y])
        return np.asarray(columns[:, 1:] * np.linalg.solve(columns[:, 1:], columns[:, 0] / y[0]))

    return np.asarray(np.linalg.solve(to_xyz(_SRGB), to_xyz(points)), np.float64)


def _from_profile(icc: bytes) -> tuple[Matrix | None, bool]:
    """An ICC profile's matrix to sRGB, if it has primaries, and whether its values are linear."""
    from PIL import ImageCms

    embedded = ImageCms.ImageCmsProfile(io.BytesIO(icc))
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    grey = Image.new("L", (1, 1), 128)
    if embedded.profile.xcolor_space.strip() != "GRAY":
        grey = grey.convert("RGB")
    try:
        shown = np.asarray(ImageCms.profileToProfile(grey, embedded, srgb, outputMode="RGB"))
    except ImageCms.PyCMSError as error:
        raise ValueError("the profile cannot be applied") from error
    primaries = [
        [
            colorant[0]
            for colorant in (profile.red_colorant, profile.green_colorant, profile.blue_colorant)
            if colorant
        ]
        for profile in (srgb.profile, embedded.profile)
    ]
    matrix = np.linalg.solve(*map(np.transpose, primaries)) if len(primaries[1]) == 3 else None
    return matrix, bool(shown.mean() > _LINEAR_GREY)
