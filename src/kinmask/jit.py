"""The one decorator for Numba kernels, and the cache of their machine code."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL. Indices are not checked."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but float sums may be reordered, so that they vectorise. No NaN or inf."""
    return _compile(function, fastmath=True)


def inline_kernel(function: Function) -> Function:
    """A small helper that is pasted into the kernels that call it."""
    return _compile(function, inline="always")


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    dispatcher._cache = _Cache(function)  # where `cache=True` puts Numba's own
    return cast(Function, dispatcher)


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Numba passes over a cache that it can't write to, such as a container's after `warmup`."""

    def ensure_cache_path(self) -> None:
        pass


class _Files(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyLocator)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Files

    def load_overload(self, signature: object, context: object) -> object:
        # Numba would first import its whole compiler and SciPy, which takes most of a second.
        # Finished machine code needs only the runtime.
        rtsys.initialize(context)
        with suppress(OSError):
            if (compiled := self._load_overload(signature, context)) is not None:
                return compiled
        if isinstance(self._impl.locator, _ReadOnlyLocator):
            _tell_once("Compiling, as on every run: set NUMBA_CACHE_DIR to a writable folder.")
        else:
            _tell_once("Compiling for this machine. Later runs start at once.")
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


@cache
def _tell_once(notice: str) -> None:
    logging.getLogger("kinmask").warning(notice)
