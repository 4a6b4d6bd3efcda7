"""Encode a block of whole numbers in codec 6: choose its components and weights, and scan it."""

import math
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
from pcacompress.bounded.encoder.weights import BandStatistics, fit_weights
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.components import add_components
from pcacompress.bounded.prediction.scan import list_events
from pcacompress.entropy.ans import Encoder, Histograms
from pcacompress.entropy.fields import Buffer
from pcacompress.samples.infill import fill
from pcacompress.system.lanes import LANES

_REACH, _SHORT_REACH, _FEW_COMPONENTS = 24, 4, 8
"""From how many earlier bands a band is predicted. More than a few components leave the bands
little in common, and then the short reach does as well."""
_CHAIN, _CHAIN_AT_HIGH_RATES = 40, 50
"""In a block with components, a chain has at most this many bands, so that one band is quick to
decode."""
_LOW_RATE, _MODEST_RATE = 0.8, 2
"""Rates in bits a sample, at which the best way to code a block changes."""
_MANY_BANDS, _MANY_PIXELS = 40, 2000
"""Components are tried at any rate on this many noisy bands of this many pixels."""
_AMPLIFYING = (1.2, 1.5), (4.5, 6)
"""Pairs of a rate and a gain. Below that rate, components are tried if the squares of a typical
band's mixing weights add up to more than that gain."""
_NOISE_IF_SMOOTH = 0.1
"""The most noise, in squared steps, that a smooth block is taken to have."""
_LITTLE_LEFT = 0.8
"""At a high rate, components are used only if they leave the bands no more than this many bits a
sample."""


def encode_scanned(planes: Planes, centres: Numbers, dithered: bool) -> bytes:
    """The block's bytes. The numbers in `planes` are replaced by what they decode to."""
    weights, components = _choose_prediction(planes)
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


def _choose_prediction(planes: Planes) -> tuple[Weights, Components | None]:
    """The weights, and the components if they help. Those are subtracted from the numbers.

    Prediction alone is quicker, so components are tried only where they are likely to win.
    """
    bands, weights, most_left = planes.shape[0], None, np.inf
    statistics, is_exact = BandStatistics.of(planes, bands), planes.steps.min() == 1
    rate = 0.0  # of full prediction, which is not even tried where the quick one needs few bits
    low = 0 if is_exact else _low_rate(planes)
    if statistics.rate >= low and not _is_spectral(planes, statistics):
        weights, rate = fit_weights(planes, statistics, _REACH)
        if rate >= low:
            if is_exact or not _amplifies_errors(weights, rate):
                return weights, None
            most_left = _LITTLE_LEFT
        # The block is smooth, so most of what the quick prediction left is signal, not noise.
        statistics = replace(statistics, noise=statistics.noise.clip(0, _NOISE_IF_SMOOTH))
    if len(planes.mask):  # The wavelet needs a smooth number everywhere.
        fill(
            planes.rows.reshape(planes.shape),
            planes.mask[:-LANES].view(np.bool_).reshape(planes.shape),
        )
        np.rint(planes.flat, out=planes.flat)
    longest = _CHAIN if statistics.rate < _MODEST_RATE else _CHAIN_AT_HIGH_RATES
    chain = math.ceil(bands / math.ceil(bands / longest))  # so that the chains are about equal
    components = choose_components(planes, statistics, chain, rate)
    if components is None or components.left > most_left:
        return weights or fit_weights(planes, statistics, _REACH)[0], None
    _add(planes, components, -1)
    reach = _REACH if len(components.basis) <= _FEW_COMPONENTS else _SHORT_REACH
    return fit_weights(planes, BandStatistics.of(planes, chain), reach)[0], components


def _low_rate(planes: Planes) -> float:
    """The bits a sample below which components should be tried.

    At a low rate, prediction mostly sees its own errors, and a transform wins. It wins sooner on a
    single row, where samples have few neighbours, and later if masked samples must be filled in for
    it.
    """
    if len(planes.mask):
        return _LOW_RATE / 2
    return 2 * _LOW_RATE if planes.shape[1] == 1 else _LOW_RATE


def _is_spectral(planes: Planes, statistics: BandStatistics) -> bool:
    """Whether the block has many noisy bands, as a hyperspectral cube does.

    Components average out the noise of all the bands, which prediction from a few cannot. At a high
    rate the gain is small, and is not worth the time for small or masked planes.
    """
    if planes.shape[0] < _MANY_BANDS or statistics.is_smooth or planes.flat.dtype != np.float32:
        return False
    return statistics.rate < _MODEST_RATE or (planes.area >= _MANY_PIXELS and not len(planes.mask))


def _amplifies_errors(weights: Weights, rate: float) -> bool:
    """Whether the bands change so smoothly that predicting them takes large weights.

    Large weights multiply the quantisation errors of the bands before. A transform does not.
    """
    gain = np.median(np.square(weights.real_mixing()).sum(1)).item()
    return any(rate < most and gain > least for most, least in _AMPLIFYING)


def _add(planes: Planes, components: Components, sign: int) -> None:
    """Add the components' low-rank part to the numbers, or subtract it if `sign` is -1."""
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
