"""What this installation runs on."""

from importlib.metadata import version

from fsic_fast._core import _runtime
from fsic_fast._core._threads import allowed_threads


def show_config() -> None:
    """Print the version, the instruction set in use, OpenMP, and the default threads.

    Set ``FSIC_FAST_SIMD`` to ``baseline`` or ``avx2`` before the import to use a
    lower instruction set than the CPU's best.

    Examples
    --------
    >>> import fsic_fast
    >>> fsic_fast.show_config()  # doctest: +ELLIPSIS
    fsic_fast ...
    """
    print(f"fsic_fast {version('fsic_fast')}")
    supported = ", ".join(_runtime.supported_targets())
    print(f"instruction set: {_runtime.active_target()} (available: {supported})")
    print(f"OpenMP: {'yes' if _runtime.HAS_OPENMP else 'no'}")
    print(f"threads: {allowed_threads()}")
