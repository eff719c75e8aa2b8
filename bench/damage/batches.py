"""Run cases in forked children, under caps. A child that dies has left the seed that killed it."""

import faulthandler
import gc
import os
import pickle
import resource
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bench.damage.cases import attempt, mutator, run_case
from bench.damage.scenarios import SCENARIOS

BATCH = 2000
CPU_SECONDS = 2  # for one case, which is a thousand times the usual
BLOCKED_SECONDS = 600  # for one that waits and uses no processor
MEMORY = 256 << 20  # resident
ADDRESS_SPACE = 3 << 30
FILE_SIZE = 16 << 20  # a damaged size or alignment can ask for an enormous output
MESSAGES = "messages"
IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")  # it needs terabytes of addresses, and is slow


class Outcome(NamedTuple):
    seed: int
    verdict: str
    said: str
    seconds: float = 0


def warm_up() -> None:
    """Run each command on its intact sample, so that a child has nothing left to import."""
    if IS_SANITIZED:  # Capstone asks for this flag, under which the sanitizer cannot see its calls
        os.__dict__["RTLD_DEEPBIND"] = 0
    Path("extracted").mkdir(exist_ok=True)
    kept = [os.dup(each) for each in range(3)]
    surprises = []
    _redirect()
    try:
        for scenario in SCENARIOS:
            mutator(scenario.sample, scenario.is_text)
            verdict, said = attempt(scenario, Path(scenario.sample).read_bytes())
            if (verdict == "accepted") == scenario.fails:
                surprises.append(f"with {scenario.sample} intact, `{scenario.command}`: {verdict}\n{said}")
            gc.collect()
            gc.freeze()  # or each collection would visit every module
    finally:
        sys.stdout.flush()
        for number, descriptor in enumerate(kept):
            os.dup2(descriptor, number)
            os.close(descriptor)
    if surprises:
        sys.exit("\n".join(surprises))


def outcomes(seeds: Sequence[int], jobs: int) -> Iterator[Outcome]:
    """One for each seed, in order. With several jobs, each works in a copy of the working folder."""
    shares = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    if jobs == 1 or len(shares) == 1:
        for share in shares:
            yield from _run_share(share)
        return
    with ProcessPoolExecutor(jobs, get_context("fork"), _move_to_a_copy) as workers:
        for found in workers.map(_run_share, shares):
            yield from found


def _move_to_a_copy() -> None:
    os.chdir(shutil.copytree(".", f"job-{os.getpid()}", ignore=shutil.ignore_patterns("job-*")))


def _run_share(seeds: Sequence[int]) -> list[Outcome]:
    found: list[Outcome] = []
    while len(found) < len(seeds):
        found += _run_batch(seeds[len(found) :])
    return found


def _run_batch(seeds: Sequence[int]) -> list[Outcome]:
    """The outcomes of the first seeds, at least one."""
    sys.stdout.flush()
    with open("outcomes", "w+b", buffering=0) as log:
        if not (child := os.fork()):
            try:
                _serve(seeds, log)
                os._exit(0)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    found = []
    with open("outcomes", "rb") as stream:
        while stream.peek(1):
            found.append(pickle.load(stream))
    if status:
        verdict = "hang" if -status in (signal.SIGXCPU, signal.SIGALRM) else "crash"
        said = Path(MESSAGES).read_text(errors="backslashreplace")
        found.append(Outcome(seeds[len(found)], verdict, f"status {status}\n{said}"))
    return found


def _serve(seeds: Sequence[int], log: BinaryIO) -> None:
    _redirect()
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_SIZE, FILE_SIZE))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        faulthandler.enable()
    faulthandler.register(signal.SIGXCPU, chain=True)
    slack = 8 if IS_SANITIZED else 1
    for seed in seeds:
        began = time.process_time()
        deadline = int(began) + 1 + CPU_SECONDS * slack  # the profiling timer is the product's own
        resource.setrlimit(resource.RLIMIT_CPU, (deadline, resource.getrlimit(resource.RLIMIT_CPU)[1]))
        signal.alarm(BLOCKED_SECONDS)
        verdict, said = run_case(seed)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        if peak > MEMORY * slack:
            pickle.dump(Outcome(seed, "huge allocation", f"{peak >> 20} MiB\n{said}"), log)
            return
        pickle.dump(Outcome(seed, verdict, said[-3000:], time.process_time() - began), log)


def _redirect() -> None:
    sys.stdout.flush()
    for number, path in ((1, os.devnull), (2, MESSAGES)):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT)
        os.dup2(descriptor, number)
        os.close(descriptor)
