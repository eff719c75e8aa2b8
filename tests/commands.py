"""Run a command and keep what it printed."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

HANG_SECONDS = 300  # Only there to end a hang: no test measures time.


@dataclass(frozen=True)
class Result:
    command: str
    status: int  # Negative when a signal ended the process.
    stdout: str
    stderr: str

    def check(self):
        assert self.status == 0, f"{self.command}\n{self.stdout}{self.stderr}"
        return self


def run_command(directory, *command, env=None):
    """Run `command` in `directory`. A missing tool raises, and so fails the test.

    Paths inside `directory` are passed as relative ones. The folder is named after the test, so a
    message that held an absolute path could contain the very word that the test looks for.
    """
    words = [_spell(word, directory) for word in command]
    process = subprocess.run(
        words,
        cwd=directory,
        env={**os.environ, "LC_ALL": "C", **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
        timeout=HANG_SECONDS,
        check=False,
    )
    return Result(shlex.join(words), process.returncode, process.stdout, process.stderr)


def _spell(word, directory):
    if isinstance(word, str):
        return word
    path = Path(word)
    return str(path.relative_to(directory) if path.is_relative_to(directory) else path)
