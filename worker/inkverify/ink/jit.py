"""How kernels are compiled and cached."""

import logging
import re
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

log = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])

_OWN_IMPORT = re.compile(r"^from (inkverify[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _source(module: str) -> str:
    return Path(sys.modules[module].__file__ or "").read_text("utf-8")


@cache
def _imports(module: str) -> set[str]:
    """Our own modules that it imports at its top. They are all loaded by the time its first kernel is defined."""
    named = set()
    for package, names in _OWN_IMPORT.findall(_source(module)):
        named |= {package, *[f"{package}.{name}" for name in re.findall(r"\w+", names)]}
    return named & sys.modules.keys()


@cache
def _digest(module: str) -> str:
    """Of a module and all that it imports, which is every kernel, intrinsic and constant it can compile in."""
    reached, new = set[str](), {module}
    while new:
        reached |= new
        new = set().union(*map(_imports, new)) - reached
    return sha256("".join(map(_source, sorted(reached))).encode()).hexdigest()[:10]


def kernel(heap: bool = True, **options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached on disk, and keeping the function's type for its callers.

    Numba counts the references to every array and slice, which can cost more than a short kernel's work. One without
    `heap` counts none. So it may use its arguments and `local` arrays, but may not make or be handed a new array.
    """
    options = {"nogil": True, "error_model": "numpy", "_nrt": heap, **options}

    def compiled(function: F) -> F:
        # Numba names its cache files after this, and checks only the function's own module. Without the digest,
        # an upgrade would leave a kernel running with the old code of those it calls.
        function.__qualname__ += f"_{_digest(function.__module__)}"
        try:
            return cast("F", numba.njit(cache=True, **options)(function))
        except RuntimeError:
            # No folder can be written to, so each process compiles for itself.
            return cast("F", numba.njit(**options)(function))

    return compiled


class _FirstCompile(event.Listener):
    """Says why a first run is slow. Numba raises no event for a kernel that it finds in its cache."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("inkverify."):
            self.said = True
            log.warning("Compiling inkverify's kernels for this processor. It takes up to a minute, once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompile())
