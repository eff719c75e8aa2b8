"""One case: a seed chooses a scenario and the damage, a command runs here, and its end is judged."""

import gc
import os
import re
import shutil
import sys
import traceback
from functools import cache
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from random import Random

from bench.damage import state
from bench.damage.mutations import BinaryMutator, TextMutator
from bench.damage.scenarios import DAMAGED, SCENARIOS, STATE, Scenario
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
    "|(relocation .*|a function|the PLT) is out of range|leads too far"
    "|the output is too large|the output would exceed|File too large"
    "|does not fit in the region"
    "|is stored below the section before|overlaps|runs past the end|may not lie between thread-local"
)


def scenario_of(seed: int) -> Scenario:
    return _choose(Random(seed))


def run_case(seed: int) -> tuple[str, str]:
    """The verdict, and what the command said. The samples are in the working folder."""
    chance = Random(seed)
    scenario = _choose(chance)
    if scenario.format == STATE:
        return _attempt_with_state(scenario, chance)
    contents = mutator(scenario.sample, scenario.is_text).damage(chance)
    if scenario.sample.endswith(COMMAND_LINES):  # it can name a file to write, which must stay in this folder
        contents = contents.replace(b"/", b"")
    return attempt(scenario, contents)


def _attempt_with_state(scenario: Scenario, chance: Random) -> tuple[str, str]:
    """The inputs are sound, so the link must succeed. It must be a full one."""
    state.link_first(lambda: _run(*scenario.words), state.EDITED)
    shutil.copyfile(scenario.sample, state.EDITED)
    state.damage(chance)
    verdict, said = _attempt(scenario)
    if verdict != ACCEPTED:
        return "state that stops the link" if verdict in SOUND else verdict, said
    found = Path("out").read_bytes()
    shutil.rmtree(state.CACHE)
    _attempt(scenario)
    if found != Path("out").read_bytes():
        return "damaged state that is used", said
    return verdict, said


def _choose(chance: Random) -> Scenario:
    return chance.choices(SCENARIOS, cum_weights=WEIGHTS)[0]


@cache
def mutator(sample: str, is_text: bool) -> BinaryMutator | TextMutator:
    return (TextMutator if is_text else BinaryMutator)(Path(sample).read_bytes())


def attempt(scenario: Scenario, contents: bytes) -> tuple[str, str]:
    if "--incremental" in scenario.command:
        state.link_first(lambda: _run(*scenario.words), state.EDITED if scenario.format == STATE else DAMAGED)
    Path(DAMAGED).write_bytes(contents)
    if scenario.words == ["ar", "-M"]:
        sys.stdin = open(DAMAGED)  # noqa: SIM115
    return _attempt(scenario)


def _attempt(scenario: Scenario) -> tuple[str, str]:
    """Standard error must be a file, open for reading too."""
    os.ftruncate(2, 0)
    os.lseek(2, 0, os.SEEK_SET)
    try:
        has_failed = _run(*scenario.words)
    except Exception:
        return "traceback", traceback.format_exc()
    sys.stderr.flush()
    said = os.pread(2, 1 << 16, 0).decode(errors="backslashreplace")
    return _judge(scenario, has_failed, said), said


def _run(program: str, *arguments: str) -> bool:
    """Do what the launchers do, except exit. Tell whether the command failed."""
    gc.collect()  # the last link's tables hold its input space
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
