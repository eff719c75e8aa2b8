"""Read the inputs into a program."""

from ligate.core.threads import Pool
from ligate.core.timing import Stopwatch
from ligate.elf.files import read_files
from ligate.elf.inputs import Inputs
from ligate.elf.program import Program


def read_program(inputs: Inputs, pool: Pool, clock: Stopwatch) -> Program:
    files = read_files(inputs, pool)
    clock.lap("read headers")
    return Program(files, pool, clock)
