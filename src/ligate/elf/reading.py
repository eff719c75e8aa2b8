"""Read the inputs into a program."""

from ligate.core.threads import Pool
from ligate.core.timing import Stopwatch
from ligate.elf.files import BITCODE, FAT, read_files
from ligate.elf.inputs import Inputs
from ligate.elf.naming import slim_objects
from ligate.elf.program import Program


def read_program(inputs: Inputs, pool: Pool, clock: Stopwatch) -> Program:
    files = read_files(inputs, pool)
    clock.lap("read headers")
    program = Program(files, pool, clock)
    has_fat_objects = any(files.rank[file] for file in files.with_code(FAT))
    if has_fat_objects or files.with_code(BITCODE) or slim_objects(program.symbols):
        from ligate.elf.lto.optimizing import optimize

        return optimize(program, pool, clock)
    return program
