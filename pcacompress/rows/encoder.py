"""Turn an analysis into an archive, and measure that archive's real size and error."""

from dataclasses import dataclass, replace

from pcacompress.archive import Header, header_for, write_archive
from pcacompress.metrics.error import Distortion
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.rows.analysis import Analysis
from pcacompress.rows.arrangement import Arrangement
from pcacompress.rows.factors import Factors, measure, read_factors
from pcacompress.rows.quantise import Arrays, quantise
from pcacompress.settings.options import Precision, RowSettings


@dataclass(frozen=True, eq=False)
class RowEncoder:
    """Makes archives of one picture from analyses of it, at any rank."""

    reference: Reference
    arrangement: Arrangement
    precision: Precision
    header: Header

    @classmethod
    def of(cls, picture: Picture, settings: RowSettings) -> "RowEncoder":
        arrangement = Arrangement.of(picture.layout, settings.variant)
        header = replace(header_for(picture, "rows"), variant=arrangement.variant)
        return cls(arrangement.reference(picture), arrangement, settings.precision, header)

    def run(self, analysis: Analysis, coarseness: float = 1) -> "CodedRows":
        """Quantise an analysis. For another k, pass `analysis.first(k)`."""
        arrays = quantise(analysis, self.reference.colour, self.precision, coarseness)
        return CodedRows(self, analysis, arrays)


class CodedRows:
    """The picture at one rank and one step. Its bytes and error are computed when first needed."""

    # `data` and `error` are cached by hand, because before Python 3.12 `cached_property` lets only
    # one thread work at a time.
    _data: bytes | None = None
    _error: Distortion | None = None

    def __init__(self, encoder: RowEncoder, analysis: Analysis, arrays: Arrays) -> None:
        self._encoder, self.analysis, self._arrays = encoder, analysis, arrays

    @property
    def data(self) -> bytes:
        if self._data is None:
            self._data = write_archive(self._encoder.header, arrays=self._arrays)
        return self._data

    @property
    def stored(self) -> Factors:
        """The factors as a decoder reads them."""
        return read_factors(self._arrays.__getitem__, self._encoder.arrangement)

    @property
    def error(self) -> Distortion:
        if self._error is None:
            self._error = measure(self.stored, self._encoder.reference.original)
        return self._error

    @property
    def psnr(self) -> float:
        return self.error.psnr(self._encoder.header.layout.peak)
