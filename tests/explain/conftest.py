import pytest

pytest.register_assert_rewrite("explain.auditing", "explain.explaining")

from explain.auditing import images  # noqa: E402, F401
from explain.explaining import elf, linker, macho  # noqa: E402, F401
