"""Load the trained models: by hash for decoding, and by role for encoding.

A model file is an .npz whose arrays are called `<role>_<key>`. The array `<role>_name` holds that
model's hash, so a lookup reads only 32 bytes of each model until it finds the right one.
"""

import io
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import OptionError
from pcacompress.patch.models.model import Arrays, Model

PERCEPTUAL, PHOTO, SCREEN, PALETTE = ROLES = "perceptual", "photo", "screen", "palette"
"""A model's *role* says what kind of picture it is for. A role's name has no underscore."""

SHIPPED = ("v2.npz", "v1.npz")
"""The model files in this folder, newest first. Old archives need them, so never remove one."""


class _File:
    """One model file, read only as far as it is needed."""

    def __init__(self, source: bytes | Traversable) -> None:
        self._source = source
        self._loaded: dict[str, Model] = {}
        hashes = self._read(lambda key: key.partition("_")[2] == "name")
        self.names = {key.removesuffix("_name"): name.tobytes() for key, name in hashes.items()}

    def model(self, role: str) -> Model:
        if role not in self._loaded:
            stored = self._read(lambda key: key.startswith(f"{role}_") and key != f"{role}_name")
            arrays = {key.partition("_")[2]: array for key, array in stored.items()}
            self._loaded[role] = Model(arrays, self.names[role])
        return self._loaded[role]

    def array(self, role: str, key: str) -> NDArray[Any]:
        name = f"{role}_{key}"
        return self._read(lambda other: other == name)[name]

    def _read(self, wanted: Callable[[str], bool]) -> Arrays:
        source = self._source
        stream = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
        with stream, np.load(stream, allow_pickle=False) as arrays:
            return {key: arrays[key] for key in arrays if wanted(key)}


class Models:
    """The models in some model files, which are given newest first."""

    def __init__(self, *sources: bytes | Traversable) -> None:
        self._files = [_File(source) for source in sources]
        self._peeked: dict[tuple[str, str], NDArray[Any]] = {}

    def find(self, name: bytes) -> Model | None:
        """The model whose hash begins with `name`."""
        for file in self._files:
            for role, stated in file.names.items():
                if stated.startswith(name):
                    return file.model(role)
        return None

    def newest(self, role: str) -> Model:
        """The model that new pictures are coded with, for a role."""
        return self._newest_file(role).model(role)

    def peek(self, role: str, key: str) -> NDArray[Any]:
        """One array of `newest(role)`, without loading the others."""
        if (role, key) not in self._peeked:
            self._peeked[role, key] = self._newest_file(role).array(role, key)
        return self._peeked[role, key]

    def _newest_file(self, role: str) -> _File:
        for file in self._files:
            if role in file.names:
                return file
        raise OptionError(f"the model file holds no {role} model")


@cache
def shipped_models() -> Models:
    """The model files in this package."""
    return Models(*_shipped_files())


def before_shipped(model_file: bytes) -> Models:
    """The models in `model_file`, falling back on the shipped ones for the roles that it lacks."""
    return Models(model_file, *_shipped_files())


def _shipped_files() -> list[Traversable]:
    return [files(__name__) / name for name in SHIPPED]


def model_file(models: Mapping[str, Model]) -> bytes:
    """The bytes of a file that holds these models, by role."""
    arrays = {
        f"{role}_{key}": array
        for role, model in models.items()
        for key, array in sorted({**model.arrays, "name": np.frombuffer(model.name, "u1")}.items())
    }
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()
