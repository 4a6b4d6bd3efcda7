"""From an analysis to a real archive and its real error."""

from dataclasses import dataclass

from pcacompress.archive import Header, write_archive
from pcacompress.picture.reference import Reference
from pcacompress.rows.analysis import Analysis
from pcacompress.rows.factors import measure, read_factors
from pcacompress.rows.quantise import Arrays, quantise
from pcacompress.samples.layout import Layout
from pcacompress.samples.metrics import Distortion
from pcacompress.settings.options import Precision


@dataclass(frozen=True, eq=False)
class Trials:
    """Makes archives, under one header, from analyses of one picture."""

    reference: Reference
    layout: Layout
    precision: Precision
    header: Header

    def run(self, analysis: Analysis, coarseness: float = 1) -> "Trial":
        """Trying another k needs only `analysis.first(k)`."""
        arrays = quantise(analysis, self.reference.colour, self.layout, self.precision, coarseness)
        return Trial(self, analysis, arrays)


class Trial:
    """The picture at one rank and one step. Each figure is worked out when first asked for."""

    # Before Python 3.12, `cached_property` would let only one thread work at a time.
    _data: bytes | None = None
    _error: Distortion | None = None

    def __init__(self, trials: Trials, analysis: Analysis, arrays: Arrays) -> None:
        self._trials, self.analysis, self._arrays = trials, analysis, arrays

    @property
    def data(self) -> bytes:
        if self._data is None:
            self._data = write_archive(self._trials.header, arrays=self._arrays)
        return self._data

    @property
    def error(self) -> Distortion:
        if self._error is None:
            colour, layout = self._trials.reference.original, self._trials.layout
            self._error = measure(read_factors(self._arrays.__getitem__, layout), layout, colour)
        return self._error

    @property
    def psnr(self) -> float:
        return self.error.psnr(self._trials.layout.peak)
