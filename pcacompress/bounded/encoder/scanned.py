"""From a block of whole numbers to its bytes, and to what a decoder will make of them."""

import numpy as np

from pcacompress.bounded.bitstream.syntax import (
    Basis,
    BlockCode,
    Weights,
    largest_base,
    write_block,
)
from pcacompress.bounded.encoder.components import Components, choose_components
from pcacompress.bounded.encoder.planes import Planes
from pcacompress.bounded.encoder.planning import Outlook, fit_weights
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.components import add_components
from pcacompress.bounded.prediction.scan import list_events
from pcacompress.entropy.ans import Encoder, Histograms
from pcacompress.entropy.fields import Buffer
from pcacompress.samples.infill import fill
from pcacompress.system.lanes import LANES

_REACH, _REACH_BESIDE_COMPONENTS = 24, 10
_CHAIN = 32
"""Beside components, a chain has at most so many bands, so that one band is quick to decode."""
_LOW_RATE, _LOW_RATE_WITH_MASK = 0.8, 0.4
"""Below so many bits a sample, prediction mostly feeds on its own errors, and a transform wins."""
_MANY_BANDS, _MANY_PIXELS, _MODEST_RATE = 40, 2000, 2


def encode_scanned(planes: Planes, centres: Numbers, dithered: bool) -> bytes:
    """The block's bytes. The numbers are replaced by what they decode to."""
    weights, components = _plan(planes)
    dtype, chains = planes.flat.dtype, weights.chains()
    model = weights.model(planes.steps, dtype, dithered)
    events, ends = list_events(model, planes.shape, planes.flat, planes.mask, chains)
    encoder = Encoder(histograms := Histograms.of(events))
    streams: list[Buffer] = [encoder.stream(events[ends[c.start] : ends[c.stop]]) for c in chains]
    basis, score_histograms = Basis.zeros(0, len(centres)), Histograms.empty()
    if components:
        basis, score_histograms = components.basis, Histograms.of(components.events)
        streams.insert(0, Encoder(score_histograms).stream(components.events))
        _add(planes, components, 1)
    steps = planes.steps.astype(np.int64)
    code = BlockCode(
        dtype,
        dithered,
        centres,
        steps,
        basis,
        weights,
        planes.mask,
        score_histograms,
        histograms,
        streams,
    )
    return write_block(code, planes.shape)


def _plan(planes: Planes) -> tuple[Weights, Components | None]:
    """If there are components, they are taken away from the numbers."""
    bands, weights = planes.shape[0], None
    outlook = Outlook.of(planes, bands)
    low = 0 if planes.steps.min() == 1 else _LOW_RATE_WITH_MASK if len(planes.mask) else _LOW_RATE
    if outlook.rate >= low and not _is_spectral(planes, outlook):
        weights, rate = fit_weights(planes, outlook, _REACH)
        if rate >= low:
            return weights, None
    if len(planes.mask):  # The wavelet needs a smooth number everywhere.
        fill(
            planes.rows.reshape(planes.shape),
            planes.mask[:-LANES].view(np.bool_).reshape(planes.shape),
        )
        np.rint(planes.flat, out=planes.flat)
    chain = -(-bands // -(-bands // _CHAIN))
    if (components := choose_components(planes, outlook, chain)) is None:
        return weights or fit_weights(planes, outlook, _REACH)[0], None
    _add(planes, components, -1)
    return fit_weights(planes, Outlook.of(planes, chain), _REACH_BESIDE_COMPONENTS)[0], components


def _is_spectral(planes: Planes, outlook: Outlook) -> bool:
    """Whether it has many noisy bands. Components average the noise of all of them, which a few
    bands before cannot. At a high rate, that is not worth their time in small planes or masks."""
    if planes.shape[0] < _MANY_BANDS or outlook.is_smooth or planes.flat.dtype != np.float32:
        return False
    return outlook.rate < _MODEST_RATE or (planes.area >= _MANY_PIXELS and not len(planes.mask))


def _add(planes: Planes, components: Components, sign: int) -> None:
    dtype = planes.flat.dtype
    spectra = components.basis.spectra(dtype)
    add_components(
        planes.flat,
        components.scores,
        planes.area,
        spectra,
        0,
        len(spectra),
        sign,
        largest_base(dtype),
    )
