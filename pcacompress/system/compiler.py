"""Decorators that have Numba compile a loop on its first use, and the cache that keeps the result.

Fast math is off, so every operation is rounded as IEEE 754 says, and gives the same bits on every
processor. A compiled loop allocates nothing and releases the GIL.
"""

import hashlib
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, compiler, serialize

Function = TypeVar("Function", bound=Callable[..., Any])
Scalar = Any
"""A number whose exact type the compiler works out. The hottest loops cast an index to uint64,
which spares the test for a negative one."""

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_PACKAGE = Path(__file__).parents[1]
_SOURCES = "bounded", "entropy", "system"
"""The folders from which code or constants can end up in a compiled loop."""


def compiled(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    dispatcher = numba.njit(function, **_OPTIONS)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def not_inlined(function: Function) -> Function:
    """Compile a function that only compiled code calls. It is cached as a part of its callers."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inlined(function: Function) -> Function:
    """Like `not_inlined`, but the function is copied into its callers, so a call costs nothing."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(function, **options))


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One file for each compiled function, in the folder that Numba would choose.

    Numba's own cache does not notice a change to a function in another file or to bounds checking,
    can mix up the entries of two processes, and fails if no folder is writable.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            digest, _, code = self._path(sig, target_context).read_bytes().partition(b"\n")
            if digest == _digest(code).encode():
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(code))
        _announce()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(OSError):
            path = self._path(sig, cres.target_context)
            with tempfile.TemporaryDirectory(dir=path.parent) as private:
                code = serialize.dumps(cres._reduce())
                Path(private, path.name).write_bytes(_digest(code).encode() + b"\n" + code)
                Path(private, path.name).replace(path)
            for outdated in path.parent.glob("loop-*.nbc"):
                if not outdated.name.startswith(f"loop-{_sources_digest()}"):
                    outdated.unlink()

    def _path(self, signature: Any, context: Any) -> Path:
        name = self._function.__module__, self._function.__name__, str(tuple(signature))
        tools = sys.version, numba.__version__, numba.config.BOUNDSCHECK
        key = repr((name, tools, context.codegen().magic_tuple()))
        if (folder := _folder()) is None:
            raise OSError("no folder is writable")
        return folder / f"loop-{_sources_digest()}-{_digest(key.encode())}.nbc"


@cache
def _folder() -> Path | None:
    """The first writable one of NUMBA_CACHE_DIR, `__pycache__` and the user's cache."""
    try:
        return Path(caching.FunctionCache(compiled).cache_path)
    except RuntimeError:
        return None


@cache
def _sources_digest() -> str:
    paths = sorted(path for folder in _SOURCES for path in (_PACKAGE / folder).rglob("*.py"))
    return _digest(b"".join(path.read_bytes() for path in paths))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


@cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        again = "This happens once." if _folder() else "Set NUMBA_CACHE_DIR to keep the result."
        print(f"\rCompiling for this computer, which takes a few seconds. {again}", file=sys.stderr)
