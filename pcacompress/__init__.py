"""Compress images with principal component analysis.

For example:

    archive = pcacompress.encode("photo.jpg")  # the bytes of a .npz file
    pixels = pcacompress.decode(archive)       # a NumPy array
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pcacompress.errors import (
    ArchiveError,
    DataError,
    FileError,
    ImageError,
    LimitError,
    NotFittedError,
    OptionError,
    PCACompressError,
    TargetError,
)
from pcacompress.settings.options import EncodeSettings, ReadSettings
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.forks import fork_guard

if TYPE_CHECKING:
    from pcacompress.api.decoding import decode, decode_file, decode_picture
    from pcacompress.api.encoding import encode, encode_file
    from pcacompress.api.info import archive_info
    from pcacompress.api.lazy_array import LazyArray
    from pcacompress.api.lazy_array import open as open
    from pcacompress.api.pillow_plugin import register_pillow
    from pcacompress.api.zarr_codec import ZarrCodec as ZarrCodec
    from pcacompress.batch.audit import compare_many
    from pcacompress.batch.run import decode_many, encode_many
    from pcacompress.measure.compare import compare_codecs, compare_with
    from pcacompress.measure.components import principal_components
    from pcacompress.measure.data_set import sweep_many
    from pcacompress.measure.eigen_images import eigen_images
    from pcacompress.measure.spectrum import singular_spectrum
    from pcacompress.measure.sweep import sweep_qualities, sweep_ranks
    from pcacompress.metrics.error import psnr, ssim
    from pcacompress.pca.estimator import PCA
    from pcacompress.plots.compare import comparison_sheet
    from pcacompress.plots.components import components_sheet
    from pcacompress.plots.data_set import rate_distortion_plot
    from pcacompress.plots.slider import slider_page
    from pcacompress.plots.spectrum import spectrum_plot
    from pcacompress.plots.sweep import sweep_sheet

__version__ = "0.3.0"
__all__ = [
    "PCA",
    "ArchiveError",
    "DataError",
    "EncodeSettings",
    "FileError",
    "ImageError",
    "LazyArray",
    "LimitError",
    "NotFittedError",
    "OptionError",
    "PCACompressError",
    "ReadSettings",
    "SweepSettings",
    "TargetError",
    "archive_info",
    "compare_codecs",
    "compare_many",
    "compare_with",
    "comparison_sheet",
    "components_sheet",
    "decode",
    "decode_file",
    "decode_many",
    "decode_picture",
    "eigen_images",
    "encode",
    "encode_file",
    "encode_many",
    "principal_components",
    "psnr",
    "rate_distortion_plot",
    "register_pillow",
    "singular_spectrum",
    "slider_page",
    "spectrum_plot",
    "ssim",
    "sweep_many",
    "sweep_qualities",
    "sweep_ranks",
    "sweep_sheet",
]

# The module of each public name that is not imported above. It is imported on first use, so that
# `--help` does not wait for NumPy.
_MODULES = {
    "PCA": "pca.estimator",
    "LazyArray": "api.lazy_array",
    "archive_info": "api.info",
    "compare_codecs": "measure.compare",
    "compare_many": "batch.audit",
    "compare_with": "measure.compare",
    "comparison_sheet": "plots.compare",
    "components_sheet": "plots.components",
    "decode": "api.decoding",
    "decode_file": "api.decoding",
    "decode_many": "batch.run",
    "decode_picture": "api.decoding",
    "eigen_images": "measure.eigen_images",
    "encode": "api.encoding",
    "encode_file": "api.encoding",
    "encode_many": "batch.run",
    "principal_components": "measure.components",
    "psnr": "metrics.error",
    "rate_distortion_plot": "plots.data_set",
    "register_pillow": "api.pillow_plugin",
    "singular_spectrum": "measure.spectrum",
    "slider_page": "plots.slider",
    "spectrum_plot": "plots.spectrum",
    "ssim": "metrics.error",
    "sweep_many": "measure.data_set",
    "sweep_qualities": "measure.sweep",
    "sweep_ranks": "measure.sweep",
    "sweep_sheet": "plots.sweep",
}

# These two are not in `__all__`. ZarrCodec needs the optional zarr package, and `import *` must
# not hide the built-in `open`.
_MODULES["ZarrCodec"] = "api.zarr_codec"
_MODULES["open"] = "api.lazy_array"

if not TYPE_CHECKING:  # a type checker that saw `__getattr__` would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with fork_guard():  # a fork in mid-import would leave the child waiting for ever
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__", "open"]  # not ZarrCodec, which needs the zarr package
