"""What each command does first, to start quickly."""

import sys


def load_kernel_support() -> None:
    """Cython would import `collections`, a twentieth of a small link, only to call its arrays sequences."""
    if "collections.abc" not in sys.modules:
        sys.modules["collections.abc"] = None  # type: ignore[assignment]
        try:
            __import__("ligate.core._cython")
        except ImportError:
            pass  # the kernels are not compiled
        del sys.modules["collections.abc"]
