"""Read the inputs into a program."""

from ligate.core.threads import Pool
from ligate.core.timing import Stopwatch
from ligate.elf.files import BITCODE, START_OF_TABLE, WHOLE_TABLE, Files, read_files
from ligate.elf.inputs import Inputs
from ligate.elf.naming import slim_objects
from ligate.elf.options.plugins import is_gcc_plugin
from ligate.elf.program import Program


def read_program(inputs: Inputs, pool: Pool, clock: Stopwatch) -> Program:
    files = read_files(inputs, pool)
    clock.lap("read headers")
    program = Program(files, pool, clock)
    if needs_optimizing(program, pool):
        from ligate.elf.lto.optimizing import optimize

        return optimize(program, pool, clock)
    return program


def needs_optimizing(program: Program, pool: Pool) -> bool:
    files = program.files
    return bool(files.with_code(BITCODE) or slim_objects(program.symbols) or _uses_fat_objects(files, pool))


def _uses_fat_objects(files: Files, pool: Pool) -> bool:
    settings = files.inputs.settings
    if not settings.plugins or not settings.fat_lto_objects:
        return False
    # GCC names its plugin in every link, and none may pay much for that.
    limit = START_OF_TABLE if all(map(is_gcc_plugin, settings.plugins)) else WHOLE_TABLE
    return bool(files.find_fat(memoryview(files.loaded), limit, pool))
