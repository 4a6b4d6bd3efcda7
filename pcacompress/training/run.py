"""From a folder of pictures to the bytes of a model file."""

import io
from pathlib import Path

import numpy as np

from pcacompress.errors import ImageError
from pcacompress.images.read import read_picture
from pcacompress.patch.encoder.colour import is_drawn
from pcacompress.patch.models.model import MODEL_NAMES
from pcacompress.patch.shapes import SIZES
from pcacompress.samples.layout import Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.training.corpus import Corpus
from pcacompress.training.schedule import Trainer

PHOTO_BASES = {32: 32, 16: 128, 8: 128, 4: 8}
DRAWN_BASES = {32: 4, 16: 16, 8: 64, 4: 64}
PHOTOS_AMONG_DRAWINGS = 45
DRAWN_EFFORT = 0.4
"""There are few drawings to learn from, so more crops would only repeat them."""


def read_folder(folder: Path) -> list[Pixels]:
    """Every picture under a folder as 8-bit RGB, in name order. Other files are passed over."""
    pictures = []
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        try:
            picture = read_picture(path)
        except ImageError:
            continue
        levels = (picture.colour - np.float32(picture.layout.low)) * (255 / picture.layout.span)
        rgb = np.broadcast_to(np.rint(levels), (*levels.shape[:2], 3))
        pictures.append(rgb.astype(np.uint8))
    if not pictures:
        raise ImageError(f"{folder} holds no pictures")
    return pictures


def train(
    pictures: list[Pixels],
    *,
    seed: int = 0,
    effort: float = 1,
    cosines: bool = False,
    progress: Progress = no_progress,
) -> bytes:
    """Train both models. With `cosines`, all but the bases are trained: the control."""
    trainers = []
    for drawn, counts in enumerate((PHOTO_BASES, DRAWN_BASES)):
        own = [picture for picture in pictures if is_drawn(picture, 255) == drawn] or pictures
        if drawn:  # Screens show photos too.
            own = own + pictures[::PHOTOS_AMONG_DRAWINGS]
        corpus = Corpus(own, bool(drawn), np.random.default_rng([seed, drawn]))
        bases = dict.fromkeys(SIZES, 1) if cosines else counts
        trainers.append(Trainer(corpus, bases, effort * DRAWN_EFFORT**drawn))
    stages = [stage for trainer in trainers for stage in trainer.stages()]
    for done, stage in enumerate(stages, 1):
        stage()
        progress(done, len(stages))
    arrays = {
        f"{name}_{key}": array
        for name, trainer in zip(MODEL_NAMES, trainers, strict=True)
        for key, array in sorted(trainer.arrays.items())
    }
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()
