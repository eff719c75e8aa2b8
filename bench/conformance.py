"""Check that a linker's outputs for the large benchmark links work, and do not depend on its threads.

    python -m bench.conformance build/workloads ld.ligate

The outputs of a link that fails stay in WORKLOADS/conformance until the next run, for a debugger.
"""

import argparse
import filecmp
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from bench.links.catalog import prepare
from bench.links.programs import SMALL_OBJECTS, TEMPLATE_COPIES
from bench.links.workshop import PROGRAMS

WORDS_PRINTS = "to 12\nno words\n"
CPYTHON_TESTS = ("test_json", "test_re", "test_threading", "test_ctypes")
TIMEOUT_SECONDS = 900
REPORTED_LINES = 20


class CheckError(Exception):
    """The linker, or something that it linked, misbehaved."""


def run(*command: str | Path, check: bool = True) -> str:
    """Return what a command prints on both streams."""
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise CheckError(f"{command[0]} did not finish in {TIMEOUT_SECONDS} seconds") from None
    except OSError as error:
        raise CheckError(f"cannot run {command[0]}: {error.strerror}") from None
    if check and result.returncode:
        raise CheckError(f"{command[0]} failed with status {result.returncode}\n{tail(result.stdout)}")
    return result.stdout


def tail(output: str) -> str:
    return "\n".join(output.splitlines()[-REPORTED_LINES:])


@dataclass(frozen=True)
class Trial:
    """One linker on one benchmark link."""

    linker: list[str]
    arguments: list[str]
    folder: Path

    def link(self, name: str, *options: str) -> Path:
        output = self.folder / name
        run(*self.linker, *self.arguments, *options, "-o", output)
        return output

    def expect_program_prints(self, expected: str, *gcc_arguments: str | Path) -> None:
        """Build a program through gcc with this linker, and run it."""
        ld, program = self.folder / "ld", self.folder / "program"
        ld.write_text(f'#!/bin/sh\nexec {shlex.join(self.linker)} "$@"\n')
        ld.chmod(0o755)
        run("gcc", f"-B{self.folder}", *gcc_arguments, "-o", program)
        if (printed := run(program).strip()) != expected:
            raise CheckError(f"{program} printed {printed!r}, not {expected!r}")


def passing_cpython_tests(python: Path) -> tuple[set[str], str]:
    """Return the names of the test cases that pass, and the run's log."""
    results = python.with_suffix(".xml")
    log = run(python, "-I", "-m", "test", "--junit-xml", results, *CPYTHON_TESTS, check=False)
    python.with_suffix(".log").write_text(log)
    if not results.exists():
        raise CheckError(f"{python} did not finish CPython's tests\n{tail(log)}")
    cases = ElementTree.parse(results).iter("testcase")
    verdicts = ("failure", "error", "skipped")
    return {case.attrib["name"] for case in cases if all(case.find(tag) is None for tag in verdicts)}, log


def check_python(trial: Trial) -> str:
    passing, _ = passing_cpython_tests(trial.link("python"))
    reference = Trial(["ld.bfd"], trial.arguments, trial.folder).link("python-gnu-ld")
    expected, log = passing_cpython_tests(reference)
    for test in CPYTHON_TESTS:
        # Before Python 3.12, the cases of test_ctypes live in the package ctypes.test.
        if not any({test, test.removeprefix("test_")} & set(name.split(".")) for name in expected):
            raise CheckError(f"nothing in {test} passes with GNU ld: is it installed?\n{tail(log)}")
    if lost := sorted(expected - passing):
        raise CheckError("\n".join([f"{len(lost)} tests pass only with GNU ld:", *lost[:REPORTED_LINES]]))
    return f"passes the {len(expected):,} CPython tests that GNU ld's output passes"


def check_clang(trial: Trial, *emulator: str) -> str:
    compiled = trial.folder / "primes.o"
    target = ("-triple", "x86_64-linux-gnu", "-mrelocation-model", "pic", "-pic-level", "2")
    run(*emulator, trial.link("clang"), *target, "-O2", "-emit-obj", PROGRAMS / "primes.c", "-o", compiled)
    trial.expect_program_prints("168", compiled)
    return "compiles a C file whose object links and runs"


def check_libllvm(trial: Trial) -> str:
    headers = run("llvm-config-19", "--includedir").strip()
    # The library has no soname, so the program records its path and can load no other LLVM.
    # The link leaves LLVM's calls into libedit undefined, for the program to supply.
    libraries = (trial.link("libllvm.so"), "-Wl,--no-as-needed", "-l:libedit.so.2")
    trial.expect_program_prints("42", f"-I{headers}", PROGRAMS / "jit.c", *libraries)
    return "serves a program that compiles and calls a function"


def check_aarch64(trial: Trial) -> str:
    return check_clang(trial, "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")


def check_relocatable(trial: Trial) -> str:
    arguments = (trial.folder.parents[1] / "libllvm.args").read_text().splitlines()
    first, last = arguments.index("--whole-archive"), arguments.index("--no-whole-archive")
    arguments[first:last] = [str(trial.link("llvm.o"))]
    return "links into a library that " + check_libllvm(Trial(trial.linker, arguments, trial.folder))


def check_version_script(trial: Trial) -> str:
    verdict = check_libllvm(trial)
    reference = Trial(["ld.lld-19"], trial.arguments, trial.folder).link("lld.so")
    ours, theirs = (
        set(run("nm", "-Dj", "--defined-only", path).split()) - {"LLVM"}
        for path in (trial.folder / "libllvm.so", reference)
    )
    if ours != theirs:
        raise CheckError("\n".join(["exports differ from lld's:", *sorted(ours ^ theirs)[:REPORTED_LINES]]))
    return f"{verdict}, with the {len(ours):,} exports that lld gives it"


def prints(expected: str, traced: str = "") -> Callable[[Trial], str]:
    """A check that runs the program, and has gdb find the source of the function `traced`."""

    def check(trial: Trial) -> str:
        program = trial.link("program")
        if (printed := run(program)) != expected:
            raise CheckError(f"{program} printed {printed[:100]!r}, not {expected[:100]!r}")
        if not traced:
            return "runs"
        answer = run("gdb", "-batch", "-ex", f"info line {traced}", program)
        if "\nLine " not in f"\n{answer}":
            raise CheckError(f"gdb does not find {traced}\n{tail(answer)}")
        return "runs, and gdb finds its source lines"

    return check


def check_threads(trial: Trial) -> str:
    # Under one name, which a version script puts into the output.
    one, two = (
        trial.link("threads", f"--threads={count}").rename(trial.folder / f"threads-{count}")
        for count in (1, 2)
    )
    if not filecmp.cmp(one, two, shallow=False):
        raise CheckError(f"{one} and {two} differ")
    one.unlink()
    two.unlink()
    return "one thread and two give identical bytes"


CHECKS: dict[str, Callable[[Trial], str]] = {
    "python": check_python,
    "static": prints("168\n"),
    "rust": prints('["function_names"]\n', "functions::function_names"),
    "objects": prints(f"{SMALL_OBJECTS}\n"),
    "debug": prints(WORDS_PRINTS),
    "libllvm": check_libllvm,
    "relocatable": check_relocatable,
    **dict.fromkeys(("clang", "icf", "map", "script"), check_clang),
    **dict.fromkeys(("aarch64", "thunks"), check_aarch64),
    **dict.fromkeys(("version-names", "version-patterns"), check_version_script),
    **dict.fromkeys(
        ("templates", "gdb-index", "zlib", "zstd", "zlib-inputs"),
        prints(WORDS_PRINTS * TEMPLATE_COPIES, "regex_tra042_main"),
    ),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", type=Path, help="the folder given to prepare-links")
    parser.add_argument("linker", type=shlex.split, help="a command that takes --threads=N")
    parser.add_argument("--links", nargs="+", choices=CHECKS, default=CHECKS, metavar="LINK")
    options = parser.parse_args()

    passed = failed = 0
    for link in options.links:
        prepare(options.workloads.resolve(), link)
        arguments = (options.workloads / f"{link}.args").read_text().splitlines()
        folder = options.workloads.resolve() / "conformance" / link
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        failed_before = failed
        for check in (CHECKS[link], check_threads):
            try:
                print(f"ok    {link}: {check(Trial(options.linker, arguments, folder))}", flush=True)
                passed += 1
            except CheckError as error:
                print(f"FAIL  {link}: {error}", flush=True)
                failed += 1
        if failed == failed_before:
            shutil.rmtree(folder)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
