"""The one decorator for Numba kernels."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    compile_lazily = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return cast(Function, compile_lazily(cache=True)(function))
    except RuntimeError:  # Numba found no writable folder for its cache
        warnings.warn(
            "kinmask compiles on every run; set NUMBA_CACHE_DIR to a writable folder", stacklevel=1
        )
        return cast(Function, compile_lazily()(function))


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL. Indices are not checked."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but float sums may be reordered, so that they vectorise. No NaN or inf."""
    return _compile(function, fastmath=True)


def inline_kernel(function: Function) -> Function:
    """A small helper that is pasted into the kernels that call it."""
    return _compile(function, inline="always")
