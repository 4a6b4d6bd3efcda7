"""The stages of training one model, in order.

Each part of the model is fitted to what the codec does with the parts that were trained before it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from pcacompress.patch.encoder.projection import Projection
from pcacompress.patch.models import PERCEPTUAL, SCREEN
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, SIZES, SUBBANDS, Floats
from pcacompress.system.threads import map_threads
from pcacompress.training import constants, frequencies, mixture, predictors, weighting
from pcacompress.training.corpus import Corpus, Crop, plain_crop, share_of
from pcacompress.training.fixed_point import Arrays
from pcacompress.training.networks import (
    contexts,
    costs,
    palette,
    partition,
    preselection,
    restoration,
)

Item = TypeVar("Item")
Result = TypeVar("Result")

PRESELECTION_STRIDE = 4
"""Preselection learns from one patch in this many, as each must be tried in every basis."""
PATCHES = {32: 80_000, 16: 300_000, 8: 500_000, 4: 150_000}
"""How many patches of each size the bases are fitted to."""


@dataclass
class Trainer:
    """One model in training. Each method replaces some of its arrays."""

    corpus: Corpus
    counts: dict[int, int]
    """How many bases each size gets; with 1, it keeps the plain cosines."""
    effort: float
    """Multiplies the numbers of crops and of training steps."""
    arrays: Arrays = field(default_factory=dict)

    def stages(self) -> list[Callable[[], None]]:
        stages: list[Callable[[], None]] = [
            self.start,
            self.fit_means,
            lambda: self.fit_entropy_model(0.1),
            self.fit_costs,
            self.grow_bases,
            lambda: self.fit_entropy_model(0.15),
            self.fit_costs,
            self.improve_bases,
            self.improve_bases,
            self.fit_means,
            lambda: self.fit_entropy_model(1),
            self.fit_costs,
            self.fit_filter,
            self.fit_rate_model,
        ]
        if self.corpus.role == PERCEPTUAL:
            stages.append(self.fit_quality_offset)
        return stages

    def start(self) -> None:
        self.arrays = {
            "lapped": np.array(self.corpus.role != SCREEN, np.uint8),
            **predictors.untrained(),
        }
        for size in SIZES:
            self.arrays |= mixture.cosine_basis(size) | costs.untrained(size)
        if self.corpus.role == PERCEPTUAL:
            self.arrays |= weighting.tables()

    def fit_means(self) -> None:
        model = Model(self.arrays)

        def of(crop: Crop, _: np.random.Generator) -> predictors.Pairs:
            blocks = crop.blocks(model)[0].reshape(-1, BLOCK**2)
            return predictors.examples(blocks, crop.project(model).tree, model.lapped)

        self.arrays = self.arrays | predictors.fit(self._each(of, self._crops(100)))

    def grow_bases(self) -> None:
        patches = self._patches([size for size in SIZES if self.counts[size] > 1], 0.6)
        for size, spectra in patches.items():
            self.arrays = mixture.grow(spectra, size, self.counts[size], self.arrays)
        self._fit_preselection(patches, 500)

    def improve_bases(self) -> None:
        bases = Model(self.arrays).bases
        patches = self._patches([size for size in SIZES if len(bases[size]) > 1], 1)
        for size, spectra in patches.items():
            self.arrays = mixture.improve(spectra, size, self.arrays, 5)
        self._fit_preselection(patches, 1500)

    def _patches(self, sizes: list[int], share: float) -> dict[int, Floats]:
        """Gather the spectra of the patches that the encoder chooses, for each of `sizes`.

        A size that it never chooses is left out, and so keeps the bases that it has.
        """
        model = Model(self.arrays)

        def of(crop: Crop, random: np.random.Generator) -> dict[int, Floats]:
            projection = crop.project(model)
            return mixture.examples(projection, share_of(projection), random)

        found = self._each(of, self._crops(500 * share) if sizes else [])
        return {
            size: mixture.mirrored(
                np.vstack([part[size] for part in found]),
                size,
                self.scaled(share * PATCHES[size]),
                self.corpus.random,
            )
            for size in sizes
            if any(len(part[size]) for part in found)
        }

    def _fit_preselection(self, patches: dict[int, Floats], steps: int) -> None:
        model = Model(self.arrays)
        self._fit_each(
            lambda size, random: preselection.fit(
                patches[size][::PRESELECTION_STRIDE], size, model, self.scaled(steps), random
            ),
            patches,
        )

    def fit_costs(self) -> None:
        model = Model(self.arrays)

        def of(crop: Crop, random: np.random.Generator) -> costs.Examples:
            # Partitioning for a different step gives examples of the choices that usually lose.
            off = max(crop.step_exponent + int(random.normal(0, 700)), 0)
            return costs.examples(
                replace(crop, step_exponent=off).project(model), crop.header(model)
            )

        found = self._each(of, self._crops(120))

        def fit(size: int, random: np.random.Generator) -> Arrays:
            sums, bits = map(np.concatenate, zip(*(part[size] for part in found), strict=True))
            return costs.fit(sums, bits, size, self.scaled(1500), random)

        self._fit_each(fit, SIZES)

    def fit_entropy_model(self, share: float) -> None:
        """Train the partition's networks and the context model,
        with a `share` of the full effort."""
        for size in SIZES:
            self.arrays = self.arrays | mixture.context_neighbours(size, Model(self.arrays))
        model = Model(self.arrays)
        projections = map_threads(lambda crop: crop.project(model), self._crops(600 * share))
        labels = [partition.examples(projection.tree.labels, model) for projection in projections]

        def fit(size: int, random: np.random.Generator) -> Arrays:
            rows = np.vstack([part[size] for part in labels])
            return partition.fit(rows, size, model, self.scaled(1000 * share), random)

        self._fit_each(fit, SIZES)
        if "rates" not in self.arrays:
            blank = contexts.Network(self.corpus.random)
            self.arrays |= contexts.export([[blank] * SUBBANDS] * 3)
            self.arrays |= frequencies.tables(frequencies.CountingChannel().counts)
        # The quantiser's choices depend on the contexts, which are learnt from those choices. So
        # fit them roughly first, and then again.
        self._fit_contexts(projections[: len(projections) // 8 + 1], self.scaled(100))
        self._fit_contexts(projections, self.scaled(120 + 900 * share))

    def _fit_contexts(self, projections: list[Projection], steps: int) -> None:
        found = self._each(contexts.examples, self._renewed(projections))

        def fit(plane: int, random: np.random.Generator) -> list[contexts.Network]:
            return contexts.fit_plane([part[plane] for part in found], steps, random)

        self.arrays = self.arrays | contexts.export(self._each(fit, range(3)))
        counts = map_threads(
            lambda projection: share_of(projection) * frequencies.count(projection)[0],
            self._renewed(projections[: len(projections) // 3 + 1]),
        )
        self.arrays = self.arrays | frequencies.tables(np.sum(counts, 0))

    def fit_filter(self) -> None:
        model = Model(self.arrays)

        def of(crop: Crop, random: np.random.Generator) -> restoration.Examples:
            projection = crop.project(model)
            _, strip = frequencies.count(projection)
            return restoration.examples(
                strip, projection.header.tilt, crop.blocks(model), 300, random
            )

        found = self._each(of, self._crops(400))
        self.arrays |= restoration.fit(found, model, self.scaled(9000), self.corpus.random)

    def fit_rate_model(self) -> None:
        self.arrays |= constants.fit_rate_model(self._plain_crops(200), Model(self.arrays))

    def fit_quality_offset(self) -> None:
        self.arrays |= constants.fit_quality_offset(self._plain_crops(400), Model(self.arrays))

    def fit_palette(self) -> None:
        """Train the whole of the palette model, which has no patches."""
        found = self._each(
            lambda crop, random: palette.examples(crop.pixels, random), self._crops(500)
        )
        jobs = zip((palette.fit_indices, palette.fit_edges), zip(*found, strict=True), strict=True)
        self.arrays = frequencies.tables(frequencies.CountingChannel().counts)
        del self.arrays["rates"]
        for arrays in self._each(
            lambda job, random: job[0](job[1], self.scaled(8000), random), jobs
        ):
            self.arrays |= arrays

    def _plain_crops(self, count: int) -> list[Crop]:
        corpus = self.corpus
        return [plain_crop(crop.pixels, corpus.random, corpus.role) for crop in self._crops(count)]

    def _renewed(self, projections: list[Projection]) -> list[Projection]:
        """Give the projections the model as it is now. Its bases must not have changed since."""
        model = Model(self.arrays)
        return [
            replace(projection, header=replace(projection.header, model=model))
            for projection in projections
        ]

    def scaled(self, count: float) -> int:
        """Scale a number of crops or steps by the effort."""
        return max(round(count * self.effort), 1)

    def _crops(self, count: float) -> list[Crop]:
        return self.corpus.crops(self.scaled(count))

    def _each(
        self, function: Callable[[Item, np.random.Generator], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Map on threads.

        Each item gets its own random generator, so timing cannot change the result.
        """
        items = list(items)
        jobs = zip(items, self.corpus.random.spawn(len(items)), strict=True)
        return map_threads(lambda job: function(*job), jobs)

    def _fit_each(
        self, fit: Callable[[int, np.random.Generator], Arrays], sizes: Iterable[int]
    ) -> None:
        for arrays in self._each(fit, sizes):
            self.arrays = self.arrays | arrays
