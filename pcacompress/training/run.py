"""Train the models of all the roles from a list of pictures, and return the model file."""

from collections.abc import Collection

import numpy as np

from pcacompress.patch.encoder.header_choice import JumpShares
from pcacompress.patch.models import (
    PALETTE,
    PERCEPTUAL,
    PHOTO,
    ROLES,
    SCREEN,
    model_file,
    shipped_models,
)
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import SIZES
from pcacompress.samples.layout import Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_in_turn
from pcacompress.training.constants import ROUGH_DETECTOR, fit_detector
from pcacompress.training.corpus import Corpus, plain_crop
from pcacompress.training.networks.descent import serial_torch
from pcacompress.training.schedule import Trainer

PHOTO_BASES = {32: 32, 16: 128, 8: 128, 4: 1}
"""How many bases each size gets. Lapped patches are never cut down to 4x4, so there is nothing to
learn that size from."""
PERCEPTUAL_BASES = {32: 64, 16: 128, 8: 64, 4: 1}
SCREEN_BASES = {32: 4, 16: 16, 8: 64, 4: 64}
PHOTOS_AMONG_SCREENS = 45
"""Screens show photos too, so their model also learns from one picture in this many."""
SCREEN_EFFORT = 0.4
"""There is little screen content to learn from, so more crops would only repeat it."""
DETECTOR_CROPS = 400


def train(
    pictures: list[Pixels],
    *,
    seed: int = 0,
    effort: float = 1,
    cosines: bool = False,
    roles: Collection[str] = ROLES,
    progress: Progress = no_progress,
) -> bytes:
    """Train the models of some roles on (H, W, 3) 8-bit pictures.

    With `cosines`, the bases stay a plain DCT and all else is trained, as a control for benchmarks.
    """
    randoms = np.random.default_rng(seed).spawn(5)
    photos, screens = _sorted_out(pictures)
    every = (
        Trainer(Corpus(photos, PHOTO, randoms[0]), PHOTO_BASES, effort),
        Trainer(Corpus(screens, SCREEN, randoms[1]), SCREEN_BASES, effort * SCREEN_EFFORT),
        Trainer(Corpus(photos, PERCEPTUAL, randoms[3]), PERCEPTUAL_BASES, effort),
    )
    trainers = {trainer.corpus.role: trainer for trainer in every if trainer.corpus.role in roles}
    if cosines:
        for trainer in every:
            trainer.counts = dict.fromkeys(SIZES, 1)

    def fit_the_detector() -> None:
        count, screen = every[0].scaled(DETECTOR_CROPS), trainers[SCREEN]
        chosen = np.resize(randoms[2].permutation(len(pictures)), count)
        crops = [plain_crop(pictures[index], randoms[2]) for index in chosen]
        photo = Model(every[0].arrays) if PHOTO in roles else shipped_models().newest(PHOTO)
        screen.arrays |= fit_detector(crops, photo, Model(screen.arrays))

    stages = [stage for trainer in trainers.values() for stage in trainer.stages()]
    if SCREEN in roles:
        stages.append(fit_the_detector)
    if PALETTE in roles:
        trainers[PALETTE] = Trainer(Corpus(screens, SCREEN, randoms[4]), {}, effort)
        stages.append(trainers[PALETTE].fit_palette)
    with serial_torch():
        map_in_turn(lambda stage: stage(), stages, progress)
    return model_file({role: Model(trainer.arrays) for role, trainer in trainers.items()})


def _sorted_out(pictures: list[Pixels]) -> tuple[list[Pixels], list[Pixels]]:
    """Sort the pictures into photos and screen content. If either has none, it gets them all."""
    photos: list[Pixels] = []
    screens: list[Pixels] = []
    for picture in pictures:
        (screens if ROUGH_DETECTOR.accepts(JumpShares.of(picture, 255)) else photos).append(picture)
    return photos or pictures, (screens or pictures) + pictures[::PHOTOS_AMONG_SCREENS]
