"""One case: a seed chooses a scenario and the damage, a command runs here, and its end is judged."""

import gc
import os
import re
import sys
import traceback
from functools import cache
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from random import Random

from bench.damage.mutations import BinaryMutator, TextMutator
from bench.damage.scenarios import DAMAGED, SCENARIOS, Scenario
from ligate.cli.main import COMMANDS
from ligate.core.errors import Diagnostics, LinkError

ACCEPTED, NAMED, CONSEQUENCE = "accepted", "refused by name", "refused for a consequence"
SOUND = (ACCEPTED, NAMED, CONSEQUENCE)
LINKERS = {"ld.ligate": "ligate.elf.command", "ld64.ligate": "ligate.macho.command"}
COMMAND_LINES = (".rsp", ".mri", ".files")  # an error names the word at fault, as if it had been typed
WEIGHTS = list(accumulate(each.weight for each in SCENARIOS))

# What a last resort says. It shows that no check caught the damage.
VAGUE = re.compile("out of memory|Ligate is at fault|an input:")

# Damage can leave a file that is sound in itself, and says something else: it defines another name, or asks
# for another library. The error is then about that, and need not name the file.
CONSEQUENCES = re.compile(
    "undefined symbol|duplicate symbol|cannot re-export|the alias .* leads to itself"
    "|names both a version and an export|inserted.lds:"  # which a damaged script includes
    "|(relocation .*|a function) is out of range|leads too far"
    "|the output is too large|the output would exceed|File too large"
    "|is stored below the section before|overlaps|runs past the end|may not lie between thread-local"
)


def scenario_of(seed: int) -> Scenario:
    return _choose(Random(seed))


def damaged_bytes(seed: int) -> bytes:
    """The samples are in the working folder."""
    chance = Random(seed)
    scenario = _choose(chance)
    contents = mutator(scenario.sample, scenario.is_text).damage(chance)
    # These can name a file to write, which must stay in the working folder.
    return contents.replace(b"/", b"") if scenario.sample.endswith(COMMAND_LINES) else contents


def _choose(chance: Random) -> Scenario:
    return chance.choices(SCENARIOS, cum_weights=WEIGHTS)[0]


@cache
def mutator(sample: str, is_text: bool) -> BinaryMutator | TextMutator:
    return (TextMutator if is_text else BinaryMutator)(Path(sample).read_bytes())


def attempt(scenario: Scenario, contents: bytes) -> tuple[str, str]:
    """The verdict, and what the command said. Standard error must be a file, open for reading too."""
    with open(DAMAGED, "wb") as file:
        file.write(contents)
    if "{}" not in scenario.command:
        sys.stdin = open(DAMAGED)  # noqa: SIM115
        os.dup2(sys.stdin.fileno(), 0)
    os.ftruncate(2, 0)
    os.lseek(2, 0, os.SEEK_SET)
    try:
        has_failed = _run(*scenario.words)
    except Exception:
        return "traceback", traceback.format_exc()
    finally:
        gc.collect()
    sys.stderr.flush()
    said = os.pread(2, 1 << 16, 0).decode(errors="backslashreplace")
    return _judge(scenario, has_failed, said), said


def _run(program: str, *arguments: str) -> bool:
    """Do what the launchers do, except exit. Tell whether the command failed."""
    try:
        if program not in LINKERS:
            return bool(import_module(COMMANDS[program][0]).main(list(arguments)))
        import_module(LINKERS[program]).run(list(arguments), Diagnostics(program))
    except LinkError as error:
        print(f"error: {error}", file=sys.stderr)
        if VAGUE.search(str(error)):
            traceback.print_exception(error.__cause__ or error)
        return True
    return False


def _judge(scenario: Scenario, has_failed: bool, said: str) -> str:
    if "Traceback" in said or "Exception ignored" in said or VAGUE.search(said):
        return "vague error" if VAGUE.search(said) else "traceback"
    if not has_failed or (scenario.words[0] == "audit" and not said):  # that status tells of a hazard
        return ACCEPTED
    if DAMAGED in said:
        return NAMED
    if scenario.sample.endswith(COMMAND_LINES) or CONSEQUENCES.search(said):
        return CONSEQUENCE
    return "error without the file's name"
