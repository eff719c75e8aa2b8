"""The `folder` fixture: a copy of the fuzzer's intact samples, and commands to run among them."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from commands import run_command

from bench.damage.samples import build_samples, mac_target

BIN = Path(sys.executable).parent
LD = "ld.ligate -nostdlib -L."
LD64 = f"ld64.ligate {mac_target('arm64')} -Z libSystem.tbd"
CAPS = ["prlimit", f"--as={1 << 30}", "--cpu=10", f"--fsize={1 << 28}"]
SHARED = f"{LD} -shared x86_64-member.o"
DYLIB = f"{LD64} -dylib arm64-member.mo"


def words_of(command):
    program, *arguments = shlex.split(command)
    return [str(BIN / program), *arguments]


class Folder:
    def __init__(self, path):
        self.path = path

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, content):
        (self / name).parent.mkdir(exist_ok=True)
        (self / name).write_bytes(content if isinstance(content, bytes) else os.fsencode(content))

    def read(self, name):
        return (self / name).read_bytes()

    def contents(self, subfolder="."):
        return {each.name: each.read_bytes() for each in (self / subfolder).iterdir() if each.is_file()}

    def run(self, command, before=(), **env):
        """`before` is a command that runs it, such as prlimit."""
        return run_command(self.path, *before, *words_of(command), env=env)

    def error(self, command, before=()):
        result = self.run(command, before)
        assert result.status == 1, result
        assert "error: " in result.stderr and "Traceback" not in result.stderr, result
        return result.stderr


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    path = tmp_path_factory.mktemp("samples")
    build_samples(path)
    return path


@pytest.fixture
def folder(samples, tmp_path):
    return Folder(shutil.copytree(samples, tmp_path / "work"))
