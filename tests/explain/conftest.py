import pytest

pytest.register_assert_rewrite("explain.explaining")

from explain.explaining import elf, linker, macho  # noqa: E402, F401
