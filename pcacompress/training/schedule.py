"""The order of training. Each part is fitted to what the codec does with the parts before it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from pcacompress.patch import squares
from pcacompress.patch.coefficients import Coefficients
from pcacompress.patch.model import Model
from pcacompress.patch.plan import Plan, quantise_plan
from pcacompress.patch.shapes import BANDS, SIZES, Floats
from pcacompress.threads import map_threads
from pcacompress.training import (
    context_odds,
    frequencies,
    guesses,
    layout_odds,
    mixture,
    predictors,
    restoring,
)
from pcacompress.training.corpus import Corpus, Crop, share_of
from pcacompress.training.learning import Arrays

Item = TypeVar("Item")
Result = TypeVar("Result")

PATCHES = {32: 90_000, 16: 200_000, 8: 300_000, 4: 100_000}
"""How many patches of each size the bases are fitted to."""


@dataclass
class Trainer:
    """One model in training. Each method replaces some of its arrays."""

    corpus: Corpus
    counts: dict[int, int]
    """How many bases each size gets; with 1, it keeps the plain cosines."""
    effort: float
    """Scales the numbers of crops and of steps."""
    arrays: Arrays

    def stages(self) -> list[tuple[str, Callable[[], None]]]:
        return [
            ("cosines", self.start),
            ("means", self.fit_means),
            ("bases, growing", lambda: self.fit_bases(grow=True)),
            ("bases, refining", lambda: self.fit_bases(grow=False)),
            ("means", self.fit_means),
            ("contexts", self.fit_odds),
            ("restoring filter", self.fit_filter),
        ]

    def start(self) -> None:
        self.arrays = {
            "lapped": np.array(not self.corpus.drawn, np.uint8),
            **predictors.untrained(),
        }
        for size in SIZES:
            self.arrays |= mixture.cosine_basis(size)

    def fit_means(self) -> None:
        model = Model(self.arrays)

        def of(crop: Crop, _: np.random.Generator) -> predictors.Pairs:
            blocks = squares.to_blocks(crop.planes(model)[0])
            return predictors.examples(blocks, crop.plan(model).tree, model.lapped)

        self.arrays = self.arrays | predictors.fit(self._each(of, self._crops(100)))

    def fit_bases(self, *, grow: bool) -> None:
        model, random = Model(self.arrays), self.corpus.random

        def of(crop: Crop, random: np.random.Generator) -> dict[int, Floats]:
            plan = crop.plan(model)
            return mixture.examples(plan, share_of(plan), model, random)

        found = self._each(of, self._crops(200 if grow else 400))
        patches = {}
        for size in (size for size in SIZES if self.counts[size] > 1):
            spectra = np.vstack([part[size] for part in found])
            patches[size] = mixture.mirrored(spectra, size, self._scaled(PATCHES[size]), random)
            if grow:
                self.arrays = mixture.grow(patches[size], size, self.counts[size], self.arrays)
            else:
                self.arrays = mixture.improve(patches[size], size, self.arrays, 5)
        model, steps = Model(self.arrays), self._scaled(800 if grow else 4000)
        self._fit_each(
            lambda size, random: guesses.fit(patches[size], size, model, steps, random), patches
        )

    def fit_odds(self) -> None:
        for size in SIZES:
            self.arrays = self.arrays | mixture.relatives(size, Model(self.arrays))
        model = Model(self.arrays)
        plans = map_threads(lambda crop: crop.plan(model), self._crops(500))
        labels = [layout_odds.examples(plan.tree.labels, model) for plan in plans]
        self._fit_each(
            lambda size, random: layout_odds.fit(
                np.vstack([part[size] for part in labels]), size, model, self._scaled(2500), random
            ),
            SIZES,
        )
        # The quantiser follows the contexts that are learnt from it, so they take turns.
        blank = context_odds.untrained(self.corpus.random)
        self.arrays |= context_odds.export([[blank] * BANDS] * 3)
        self.arrays |= frequencies.tables(frequencies.Tally().counts)
        for turn, (share, steps) in enumerate(((0.04, 100), (0.1, 150), (1, 1500))):
            self._fit_contexts(
                plans[: max(round(share * len(plans)), 1)], self._scaled(steps), turn > 0
            )

    def _fit_contexts(self, plans: list[Plan], steps: int, with_rates: bool) -> None:
        model = Model(self.arrays)

        def of(plan: Plan, random: np.random.Generator) -> tuple[dict, np.ndarray]:
            found, tally, share = {}, frequencies.Tally(), share_of(plan)

            def take(coefficients: Coefficients, plane: int) -> None:
                for band in coefficients.traverse(plane, tally):
                    rarity = share if band.index < 11 else share**0.5
                    found[plane, band.index] = context_odds.examples(band, rarity, random)

            quantise_plan(plan, plan.frame, model, take)
            return found, share * tally.counts

        found, counts = zip(*self._each(of, plans), strict=True)

        def fit(plane: int, random: np.random.Generator) -> list:
            bands = {band for part in found for own, band in part if own == plane}
            rows = {
                band: context_odds.joined(
                    [part[plane, band] for part in found if (plane, band) in part]
                )
                for band in bands
            }
            return context_odds.fit_plane(rows, context_odds.untrained(random), steps, random)

        self.arrays = self.arrays | context_odds.export(self._each(fit, range(3)))
        if with_rates:
            self.arrays |= frequencies.tables(sum(counts))

    def fit_filter(self) -> None:
        model = Model(self.arrays)

        def of(crop: Crop, random: np.random.Generator) -> np.ndarray:
            plan, tally = crop.plan(model), frequencies.Tally()
            strip = quantise_plan(
                plan, plan.frame, model, lambda found, plane: found.exchange(plane, tally)
            )
            return restoring.examples(strip, crop.planes(model), 20_000, random)

        rows = np.vstack(self._each(of, self._crops(400)))
        self.arrays = self.arrays | restoring.fit(rows, self._scaled(30_000), self.corpus.random)

    def _scaled(self, count: int) -> int:
        return max(round(count * self.effort), 1)

    def _crops(self, count: int) -> list[Crop]:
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
