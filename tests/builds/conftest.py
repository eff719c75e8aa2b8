"""Tests of whole builds. They name no linker: `ligate run` must bring Ligate to them."""

import pytest
from toolchain import LIGATE


@pytest.fixture
def build(toolchain):
    """Run a command under `ligate run`. It must succeed, and Ligate must have linked something."""

    def run(*command, **env):
        result = toolchain.run(LIGATE, "run", "--", *command, **env).check()
        assert "nothing was linked" not in result.stderr
        return result

    return run


@pytest.fixture
def linked(toolchain):
    """Open an output, which must be Ligate's."""

    def open_output(name):
        output = toolchain.open(name)
        toolchain.assert_linked_here(output)
        return output

    return open_output
