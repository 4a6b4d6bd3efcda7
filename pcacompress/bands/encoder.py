"""Encode a cube with band PCA: at a quality, at a rank, or to a size or a PSNR."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from pcacompress.archive.blocks import join_blocks, measure_blocks
from pcacompress.archive.tiling import Tiling, band_groups
from pcacompress.bands.analysis import analyse, scores_of
from pcacompress.bands.decoder import Payload, scores_layout
from pcacompress.entropy.numbers import pack_numbers
from pcacompress.metrics.error import Distortion
from pcacompress.patch import encoder
from pcacompress.patch.encoder.quality import step_share
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.samples.special import Window
from pcacompress.search import psnr_margin, seek, size_margin
from pcacompress.settings.options import DEFAULT_QUALITY, RowSettings
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

ERROR_PER_STEP = 0.21
"""The patch codec's mean squared error, in squared steps, when no coefficient is dropped."""
_NOISE_SHARE = 0.02
"""When the rank is given, the patch codec may add this share of the dropped components' error."""
_OCTAVES = 20
"""The finest step is the range halved this many times."""
_EXACT_STEP = 0.1
"""At this step, integers already come back exactly."""
_SIZE_SLACK, _PSNR_SLACK = 0.02, 0.08
"""A trial is near enough if its margin is below this: in log bytes, and in dB."""
_SIZE_SLOPE, _PSNR_SLOPE = 1, -5
"""Roughly how the two margins change when the step grows by a factor of e."""


@dataclass
class CodedCube:
    """The cube coded at one step."""

    payload: bytes
    picture: Picture
    basis_share: float
    """The share of the payload's bytes that the bases take."""
    _measured: Distortion | None = None

    def distortion(self) -> Distortion:
        if self._measured is None:
            payload = Payload.split(self.payload, self.picture.layout)
            self._measured = measure_blocks(payload.blocks, payload.decode, self.picture)
        return self._measured


class Encoder:
    """Codes one cube at any step, from one analysis. With `together`, all bands share one PCA."""

    def __init__(self, picture: Picture, settings: RowSettings, together: bool) -> None:
        self._picture = picture
        layout = picture.layout
        groups = [layout.channels]
        groups = groups if together else band_groups(picture.colour, picture.special, groups)
        self._tiling = Tiling.of(layout, groups)
        self.analyses = map_threads(
            lambda edges: analyse(picture, slice(*edges), settings.solver, settings.center),
            pairwise(accumulate(groups, initial=0)),
        )
        magnitude = max(abs(layout.low), abs(layout.high))
        exact = 0 if layout.dtype.kind == "f" else _EXACT_STEP
        self.finest = max(layout.span * 2.0**-_OCTAVES, magnitude * 2.0**-50, exact)
        self.coarsest = max(4 * layout.span, self.finest)

    def at_step(
        self, step: float, k: int | None = None, progress: Progress = no_progress
    ) -> CodedCube:
        picture = self._picture
        step = min(max(step, self.finest), self.coarsest)
        bases = {analysis.bands.start: analysis.basis(step, k) for analysis in self.analyses}

        def block(window: Window) -> bytes:
            samples = Reference.of(picture, window).colour
            scores = scores_of(samples, bases[window[2].start]).astype(np.float32)
            # The patch codec's step cannot be wider than its picture's range.
            layout = scores_layout(
                scores.shape, min(float(scores.min()), -1), max(float(scores.max()), 1)
            )
            # The scores are in steps, so pick the range that makes the patch codec's step 1.
            one_step = replace(layout, percentile_range=(0, 1 / step_share(DEFAULT_QUALITY, 1)))
            payload = encoder.encode(
                scores.reshape(layout.shape), one_step, DEFAULT_QUALITY
            ).payload
            return pack_numbers(np.array([layout.low, layout.high], np.float32)) + payload

        blocks = map_threads(block, self._tiling.windows(picture.layout), progress)
        payload = b"".join(
            [*join_blocks(self._tiling, blocks), *(basis.pack() for basis in bases.values())]
        )
        return CodedCube(payload, picture, 1 - sum(map(len, blocks)) / len(payload))

    def at_quality(self, quality: float, progress: Progress) -> CodedCube:
        return self.at_step(
            self._picture.layout.percentile_span * step_share(quality, 1), None, progress
        )

    def at_rank(self, k: int, progress: Progress) -> CodedCube:
        (analysis,) = self.analyses
        step = math.sqrt(_NOISE_SHARE * analysis.dropped(k) / (k * ERROR_PER_STEP))
        return self.at_step(step, k, progress)

    def to_size(self, max_bytes: int, progress: Progress) -> CodedCube:
        """The most faithful payload of at most `max_bytes` bytes, or else the smallest."""

        def attempt(step: float) -> tuple[CodedCube, float]:
            trial = self.at_step(step)
            return trial, size_margin(len(trial.payload), max_bytes)

        start = self._picture.layout.percentile_span * step_share(DEFAULT_QUALITY, 1)
        limits = self.finest, self.coarsest
        return seek(attempt, start, limits, _SIZE_SLOPE, _SIZE_SLACK, progress)

    def to_psnr(self, min_psnr: float, progress: Progress) -> CodedCube:
        """A small payload that reaches `min_psnr` dB, or else the most faithful."""
        peak = self._picture.layout.peak

        def attempt(step: float) -> tuple[CodedCube, float]:
            trial = self.at_step(step)
            return trial, psnr_margin(trial.distortion().psnr(peak), min_psnr)

        start = 4 * peak * 10 ** (-min_psnr / 20)
        limits = self.finest, self.coarsest
        return seek(attempt, start, limits, _PSNR_SLOPE, _PSNR_SLACK, progress)
