"""Encode with the patch codec to a size or a PSNR.

Choosing the patches and their bases is slow, so it is done once, near the step that the rate model
expects. Later trials only quantise the same coefficients again.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pcacompress.metrics.error import distortion
from pcacompress.patch.bitstream.header import EXPONENT_UNIT, FINEST
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder import decode
from pcacompress.patch.encoder import rate_model
from pcacompress.patch.encoder.header_choice import with_step
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.preparation import PreparedPicture, prepare_picture
from pcacompress.patch.encoder.projection import Projection
from pcacompress.patch.encoder.quantiser import encode_strip
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.search import MarginModel, bracket_search, psnr_margin, size_margin
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

SIZE_SLACK = 0.028
PSNR_SLACK = 0.095
"""A trial is near enough if its margin is below this: in log bytes, and in dB."""
REUSE_WITHIN = 0.6 * EXPONENT_UNIT
"""Patches and bases that were chosen for a step exponent further away than this waste bytes."""
ENOUGH_TRIALS = 8


@dataclass(frozen=True)
class Trial:
    """The picture coded at one step."""

    payload: bytes
    quality: float
    psnr: float | None
    """Measured only when the target is a PSNR."""


class _TrialEncoder:
    """Codes one picture at any step. It keeps the projected strips for use at nearby steps."""

    def __init__(self, prepared: PreparedPicture) -> None:
        self._prepared = prepared
        self._header = prepared.header
        layout = prepared.layout
        self._projections: list[Projection] = []
        self.expected = rate_model.curves(prepared.pixels, layout, self._header)
        # Integers come back exactly once the step is 2^-3. A perceptual model needs 2^-8, because
        # its steps are far coarser in high frequencies and in colour.
        exact_octaves = math.log2(layout.span) + (8 if self._header.model.perceptual else 3)
        exact = min(round(exact_octaves * EXPONENT_UNIT), FINEST)
        self.finest = FINEST if layout.dtype.kind == "f" else exact

    def run(self, step_exponent: int, measure: Callable[[Pixels], float] | None = None) -> Trial:
        """Code the picture. With `measure`, also decode it and record the PSNR."""
        prepared = self._prepared
        header = with_step(self._header, step_exponent)
        # A target that is out of reach reports the result at a limit as one that can be reached.
        # So that result must not depend on the trials before it.
        reach = 0 if step_exponent in (0, self.finest) else REUSE_WITHIN
        if not self._projections or abs(step_exponent - self._header.step_exponent) > reach:
            self._header = header
            self._projections = []  # Free the old strips first.
            self._projections = map_threads(
                lambda rows: prepared.project(rows, header), prepared.strips
            )
        # The coefficients were divided by the earlier tilt's steps, so keep that tilt.
        header = replace(header, tilt=self._header.tilt)
        contents = [b""] * len(self._projections)

        def strip(index: int) -> Strip:
            contents[index], written = encode_strip(self._projections[index], header)
            return written

        measured = None
        if measure:
            measured = measure(prepared.decoded(header, strip))
        else:
            # Code each strip only to fill in `contents`. Return just its roots, since returning
            # the strips would keep all their levels in memory.
            map_threads(lambda index: strip(index).roots, range(len(contents)))
        payload = prepared.payload(header, contents)
        return Trial(payload, prepared.scale.quality(step_exponent), measured)


def to_size(
    pixels: Pixels,
    layout: Layout,
    max_bytes: int,
    progress: Progress = no_progress,
    light: Light | None = None,
) -> Trial:
    """The most faithful payload of at most `max_bytes` bytes, or else the smallest."""
    trials = _each(partial(_to_size, max_bytes), prepare_picture(pixels, layout, light), progress)
    fitting = [trial for trial in trials if len(trial.payload) <= max_bytes]
    if len(fitting) > 1:
        errors = [distortion(pixels, decode(trial.payload, layout)) for trial in fitting]
        return fitting[np.argmin([error.squared_error for error in errors])]
    return min(trials, key=lambda trial: len(trial.payload))


def _to_size(max_bytes: int, prepared: PreparedPicture, progress: Progress) -> Trial:
    encoder = _TrialEncoder(prepared)

    def attempt(step_exponent: float) -> tuple[Trial, float]:
        trial = encoder.run(int(step_exponent))
        return trial, size_margin(len(trial.payload), max_bytes)

    margins = math.log(max(max_bytes, 1)) - encoder.expected.log_bytes
    return _search(attempt, encoder, margins, SIZE_SLACK, 0, encoder.finest, progress)


def to_psnr(
    pixels: Pixels,
    layout: Layout,
    min_psnr: float,
    measure: Callable[[Pixels], float],
    progress: Progress = no_progress,
    light: Light | None = None,
) -> Trial:
    """The smallest payload that decodes to at least `min_psnr` dB, or else the most faithful.

    `measure` gives the PSNR of decoded pixels, relative to the layout's peak.
    """
    trials = _each(
        partial(_to_psnr, min_psnr, measure), prepare_picture(pixels, layout, light), progress
    )
    # Trials that reach the target tie on PSNR, so the smallest of those wins.
    return min(trials, key=lambda trial: (-min(trial.psnr or 0, min_psnr), len(trial.payload)))


def _to_psnr(
    min_psnr: float,
    measure: Callable[[Pixels], float],
    prepared: PreparedPicture,
    progress: Progress,
) -> Trial:
    encoder = _TrialEncoder(prepared)
    layout = prepared.layout

    def attempt(step_exponent: float) -> tuple[Trial, float]:
        trial = encoder.run(int(step_exponent), measure)
        return trial, psnr_margin(trial.psnr or 0, min_psnr)

    margins = encoder.expected.psnr + 20 * math.log10(layout.peak / layout.span) - min_psnr
    return _search(attempt, encoder, margins, PSNR_SLACK, encoder.finest, 0, progress)


def _each(
    search: Callable[[PreparedPicture, Progress], Trial],
    ways: list[PreparedPicture],
    progress: Progress,
) -> list[Trial]:
    """Run a search for each way of coding the picture."""
    if len(ways) == 1:
        return [search(ways[0], progress)]
    return map_threads(lambda way: search(way, no_progress), ways, progress)


def _search(
    attempt: Callable[[float], tuple[Trial, float]],
    encoder: _TrialEncoder,
    margins: NDArray[np.float64],
    slack: float,
    safe: int,
    risky: int,
    progress: Progress,
) -> Trial:
    """Search over step exponents. The rate model expects `margins` at those in its curves."""
    exponents = encoder.expected.step_exponents
    rising = slice(None, None, 1 if safe > risky else -1)
    model = MarginModel(
        lambda exponent: float(np.interp(exponent, exponents, margins)),
        lambda margin: float(np.interp(margin, margins[rising], exponents[rising])),
    )
    return bracket_search(
        attempt,
        model,
        start=round(model.setting_at(slack / 2)),
        safe=safe,
        risky=risky,
        slack=slack,
        whole=True,
        enough_trials=ENOUGH_TRIALS,
        progress=progress,
    )
