"""Run one of Ligate's launchers, and interrupt it while its output is open and unfinished.

python interrupting.py STATEMENT LAUNCHER ARGUMENT...

The statement runs once the first output file has been made. With NAMED_TEMPORARY set, the system seems to
have no unnamed files, as on macOS or NFS.
"""

import os
import runpy
import sys

if os.environ.get("NAMED_TEMPORARY"):
    os.O_TMPFILE = os.O_DIRECTORY  # as a kernel that lacks the flag takes it, and refuses

from ligate.core.output import OutputFile

statement, sys.argv = sys.argv[1], sys.argv[2:]
enter = OutputFile.__enter__


def enter_and_interrupt(file):
    OutputFile.__enter__ = enter
    entered = enter(file)
    write, pending = file.write, [statement]

    def interrupted(*arguments):
        if pending:
            exec(pending.pop(), {"os": os})
        write(*arguments)

    file.write = interrupted
    return entered


OutputFile.__enter__ = enter_and_interrupt
folder, command = os.path.split(sys.argv[0])
sys.argv[:0] = f"{folder}/ligate-start", command
runpy.run_path(sys.argv[0], run_name="__main__")
