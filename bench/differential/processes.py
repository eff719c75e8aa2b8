"""Run commands cheaply. Ligate is imported once, and each of its commands is a fork of this process."""

import gc
import importlib
import os
import pkgutil
import resource
import shlex
import subprocess
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import ligate

CPU_SECONDS = 20  # only there to end a hang
CRASHED = 99
TOOLS = {"dyld": "ligate.dyld.command", "ar": "ligate.tools.ar.command"}


@dataclass(frozen=True)
class Result:
    status: int
    output: str
    errors: str


def import_ligate(*packages: str) -> None:
    for package in packages:
        for module in pkgutil.walk_packages(
            getattr(importlib.import_module(package), "__path__", []), package + "."
        ):
            importlib.import_module(module.name)
    gc.freeze()


def _link(arguments: list[str]) -> int:
    try:
        ligate.link(arguments)
    except ligate.LinkError as error:
        print(*error.messages, sep="\n", file=sys.stderr)
        return 1
    return 0


def _tool(arguments: list[str]) -> int:
    status: int = importlib.import_module(TOOLS[arguments[0]]).main(arguments[1:])
    return status


FORKED: dict[str, Callable[[list[str]], int]] = {"ld.ligate": _link, "ld64.ligate": _link, "ligate": _tool}


class Folder:
    """Where one program is built. `log` has its commands, as a shell script."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.log: list[str] = []

    def run(self, *command: str) -> Result:
        self.log.append(shlex.join(command))
        streams = [os.memfd_create(name) for name in ("output", "errors")]
        if command[0] in FORKED:
            status = self._fork(FORKED[command[0]], list(command[1:]), streams)
        else:
            process = subprocess.Popen(command, cwd=self.path, stdout=streams[0], stderr=streams[1])
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
            status = process.wait()
        texts = [os.pread(stream, 1 << 20, 0).decode(errors="replace") for stream in streams]
        for stream in streams:
            os.close(stream)
        return Result(status, *texts)

    def require(self, *command: str) -> str:
        result = self.run(*command)
        if result.status:
            raise RuntimeError(f"{shlex.join(command)} failed in {self.path}\n{result.errors}")
        return result.output

    def _fork(self, function: Callable[[list[str]], int], arguments: list[str], streams: list[int]) -> int:
        sys.stdout.flush()
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        status = CRASHED
        try:
            resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
            os.chdir(self.path)
            os.dup2(streams[0], 1)
            os.dup2(streams[1], 2)
            status = function(arguments)
        except Exception:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)
