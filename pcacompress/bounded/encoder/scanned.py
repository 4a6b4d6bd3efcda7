"""From a block of whole numbers to its bytes, and to what a decoder will make of them."""

from dataclasses import replace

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

_REACH, _SHORT_REACH, _FEW_COMPONENTS = 24, 4, 8
"""From how many bands before it a band is predicted. Many components leave little in common."""
_CHAIN, _CHAIN_AT_HIGH_RATES = 40, 50
"""Beside components, a chain has at most so many bands, so that one band is quick to decode."""
_LOW_RATE, _MODEST_RATE, _HIGH_RATE = 0.8, 2, 4.5
"""In bits a sample."""
_MANY_BANDS, _MANY_PIXELS, _LARGE_GAIN = 40, 2000, 6
_LITTLE_LEFT = 0.8
"""At a high rate, components must leave no more than so many bits a sample to the bands."""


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
    bands, weights, most_left = planes.shape[0], None, np.inf
    outlook, is_exact = Outlook.of(planes, bands), planes.steps.min() == 1
    low = 0 if is_exact else _low_rate(planes)
    if outlook.rate >= low and not _is_spectral(planes, outlook):
        weights, rate = fit_weights(planes, outlook, _REACH)
        if rate >= low:
            if is_exact or not _amplifies_errors(weights, rate):
                return weights, None
            # What a first look took for noise is signal here.
            outlook, most_left = replace(outlook, noise=outlook.noise.clip(0, 0.1)), _LITTLE_LEFT
    if len(planes.mask):  # The wavelet needs a smooth number everywhere.
        fill(
            planes.rows.reshape(planes.shape),
            planes.mask[:-LANES].view(np.bool_).reshape(planes.shape),
        )
        np.rint(planes.flat, out=planes.flat)
    longest = _CHAIN if outlook.rate < _MODEST_RATE else _CHAIN_AT_HIGH_RATES
    chain = -(-bands // -(-bands // longest))
    components = choose_components(planes, outlook, chain)
    if components is None or components.left > most_left:
        return weights or fit_weights(planes, outlook, _REACH)[0], None
    _add(planes, components, -1)
    reach = _REACH if len(components.basis) <= _FEW_COMPONENTS else _SHORT_REACH
    return fit_weights(planes, Outlook.of(planes, chain), reach)[0], components


def _low_rate(planes: Planes) -> float:
    """Below so many bits a sample, prediction mostly feeds on its own errors, and a transform wins.
    That is sooner in a single row, with its few neighbours, and later if holes must be filled."""
    if len(planes.mask):
        return _LOW_RATE / 2
    return 2 * _LOW_RATE if planes.shape[1] == 1 else _LOW_RATE


def _is_spectral(planes: Planes, outlook: Outlook) -> bool:
    """Whether it has many noisy bands. Components average the noise of all of them, which a few
    bands before cannot. At a high rate, that is not worth their time in small planes or masks."""
    if planes.shape[0] < _MANY_BANDS or outlook.is_smooth or planes.flat.dtype != np.float32:
        return False
    return outlook.rate < _MODEST_RATE or (planes.area >= _MANY_PIXELS and not len(planes.mask))


def _amplifies_errors(weights: Weights, rate: float) -> bool:
    """Whether the bands vary so smoothly that predicting them takes large weights. Those multiply
    the errors of the bands before, which a transform does not."""
    return (
        rate < _HIGH_RATE
        and np.median(np.square(weights.real_mixing()).sum(1)).item() > _LARGE_GAIN
    )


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
