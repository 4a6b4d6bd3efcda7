"""The order of training. Each part is fitted to what the codec does with the parts before it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.encoder.plan import Plan
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BANDS, BLOCK, SIZES, Floats
from pcacompress.system.threads import map_threads
from pcacompress.training import frequencies, mixture, predictors
from pcacompress.training.corpus import Corpus, Crop, share_of
from pcacompress.training.networks import contexts as context_odds
from pcacompress.training.networks import costs as estimates
from pcacompress.training.networks import partition as partition_odds
from pcacompress.training.networks import preselection as guesses
from pcacompress.training.networks import restoration as restoring
from pcacompress.training.networks.descent import Arrays, Weights

Item = TypeVar("Item")
Result = TypeVar("Result")

GUESS_STRIDE = 4
"""The shortlist learns from one patch in this many, as each must be tried in every basis."""
PATCHES = {32: 80_000, 16: 300_000, 8: 500_000, 4: 150_000}
"""How many patches of each size the bases are fitted to."""


@dataclass
class Trainer:
    """One model in training. Each method replaces some of its arrays."""

    corpus: Corpus
    counts: dict[int, int]
    """How many bases each size gets; with 1, it keeps the plain cosines."""
    effort: float
    """Scales the numbers of crops and of steps."""
    arrays: Arrays = field(default_factory=dict)

    def stages(self) -> list[Callable[[], None]]:
        return [
            self.start,
            self.fit_means,
            lambda: self.fit_odds(0.1),
            self.fit_estimates,
            self.grow_bases,
            lambda: self.fit_odds(0.15),
            self.fit_estimates,
            self.improve_bases,
            self.improve_bases,
            self.fit_means,
            lambda: self.fit_odds(1),
            self.fit_estimates,
            self.fit_filter,
        ]

    def start(self) -> None:
        self.arrays = {
            "lapped": np.array(not self.corpus.drawn, np.uint8),
            **predictors.untrained(),
        }
        for size in SIZES:
            self.arrays |= mixture.cosine_basis(size) | estimates.untrained(size)

    def fit_means(self) -> None:
        model = Model(self.arrays)

        def of(crop: Crop, _: np.random.Generator) -> predictors.Pairs:
            blocks = crop.blocks(model)[0].reshape(-1, BLOCK**2)
            return predictors.examples(blocks, crop.plan(model).tree, model.lapped)

        self.arrays = self.arrays | predictors.fit(self._each(of, self._crops(100)))

    def grow_bases(self) -> None:
        patches = self._patches(0.6)
        for size, spectra in patches.items():
            self.arrays = mixture.grow(spectra, size, self.counts[size], self.arrays)
        self._fit_guesses(patches, 1000)

    def improve_bases(self) -> None:
        patches = self._patches(1)
        for size, spectra in patches.items():
            self.arrays = mixture.improve(spectra, size, self.arrays, 5)
        self._fit_guesses(patches, 3000)

    def _patches(self, share: float) -> dict[int, Floats]:
        """Spectra of the patches that the search chooses, for each size that has a mixture."""
        model, sizes = Model(self.arrays), [size for size in SIZES if self.counts[size] > 1]

        def of(crop: Crop, random: np.random.Generator) -> dict[int, Floats]:
            plan = crop.plan(model)
            return mixture.examples(plan, share_of(plan), model, random)

        found = self._each(of, self._crops(500 * share) if sizes else [])
        return {
            size: mixture.mirrored(
                np.vstack([part[size] for part in found]),
                size,
                self._scaled(share * PATCHES[size]),
                self.corpus.random,
            )
            for size in sizes
        }

    def _fit_guesses(self, patches: dict[int, Floats], steps: int) -> None:
        model = Model(self.arrays)
        self._fit_each(
            lambda size, random: guesses.fit(
                patches[size][::GUESS_STRIDE], size, model, self._scaled(steps), random
            ),
            patches,
        )

    def fit_estimates(self) -> None:
        model = Model(self.arrays)

        def of(crop: Crop, random: np.random.Generator) -> estimates.Examples:
            # Cuts made for another step show what the choices that usually lose would cost.
            off = replace(
                crop.frame, fineness=max(crop.frame.fineness + int(random.normal(0, 700)), 0)
            )
            plan = replace(crop, frame=off).plan(model)
            slots = (plan.slots[0] * np.float32(off.step / crop.frame.step),)
            return estimates.examples(replace(plan, frame=crop.frame, slots=slots), model)

        found = self._each(of, self._crops(120))

        def fit(size: int, random: np.random.Generator) -> Arrays:
            sums, bits = map(np.concatenate, zip(*(part[size] for part in found), strict=True))
            return estimates.fit(sums, bits, size, self._scaled(2000), random)

        self._fit_each(fit, SIZES)

    def fit_odds(self, share: float) -> None:
        """The layout's and the coefficients' contexts, with a share of the full effort."""
        for size in SIZES:
            self.arrays = self.arrays | mixture.relatives(size, Model(self.arrays))
        model = Model(self.arrays)
        plans = map_threads(lambda crop: crop.plan(model), self._crops(600 * share))
        labels = [partition_odds.examples(plan.tree.labels, model) for plan in plans]

        def fit(size: int, random: np.random.Generator) -> Arrays:
            rows = np.vstack([part[size] for part in labels])
            return partition_odds.fit(rows, size, model, self._scaled(2000 * share), random)

        self._fit_each(fit, SIZES)
        if "rates" not in self.arrays:
            blank = context_odds.untrained(self.corpus.random)
            self.arrays |= context_odds.export([[blank] * BANDS] * 3)
            self.arrays |= frequencies.tables(frequencies.Tally().counts)
        # The quantiser follows the contexts that are learnt from it, so they take turns.
        self._fit_contexts(plans[: len(plans) // 8 + 1], self._scaled(150))
        self._fit_contexts(plans, self._scaled(200 + 1500 * share))

    def _fit_contexts(self, plans: list[Plan], steps: int) -> None:
        model = Model(self.arrays)
        found = self._each(lambda plan, random: context_odds.examples(plan, model, random), plans)

        def fit(plane: int, random: np.random.Generator) -> list[Weights]:
            return context_odds.fit_plane([part[plane] for part in found], steps, random)

        self.arrays = self.arrays | context_odds.export(self._each(fit, range(3)))
        model = Model(self.arrays)
        counts = map_threads(
            lambda plan: share_of(plan) * frequencies.count(plan, model)[0],
            plans[: len(plans) // 3 + 1],
        )
        self.arrays = self.arrays | frequencies.tables(np.sum(counts, 0))

    def fit_filter(self) -> None:
        model = Model(self.arrays)

        def of(crop: Crop, random: np.random.Generator) -> NDArray[np.float16]:
            _, strip = frequencies.count(crop.plan(model), model)
            return restoring.examples(strip, crop.blocks(model), 20_000, random)

        rows = np.vstack(self._each(of, self._crops(400)))
        self.arrays = self.arrays | restoring.fit(rows, self._scaled(50_000), self.corpus.random)

    def _scaled(self, count: float) -> int:
        return max(round(count * self.effort), 1)

    def _crops(self, count: float) -> list[Crop]:
        return self.corpus.crops(self._scaled(count))

    def _each(
        self, function: Callable[[Item, np.random.Generator], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Map on threads. Each item has its own generator, so timing cannot change the result."""
        items = list(items)
        jobs = zip(items, self.corpus.random.spawn(len(items)), strict=True)
        return map_threads(lambda job: function(*job), jobs)

    def _fit_each(
        self, fit: Callable[[int, np.random.Generator], Arrays], sizes: Iterable[int]
    ) -> None:
        for arrays in self._each(fit, sizes):
            self.arrays = self.arrays | arrays
