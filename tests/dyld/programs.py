"""Shorthand for the tests' C programs."""

import textwrap

HEADERS = """
    assert.h ctype.h dirent.h dlfcn.h errno.h fcntl.h limits.h locale.h math.h pthread.h setjmp.h signal.h
    stdarg.h stdint.h stdio.h stdlib.h string.h sys/mman.h sys/resource.h sys/stat.h sys/time.h sys/uio.h
    sys/wait.h time.h unistd.h wchar.h wctype.h
"""
PRELUDE = "".join(f"#include <{name}>\n" for name in HEADERS.split())


def c(source):
    return PRELUDE + textwrap.dedent(source)


def main(body, before=""):
    return c(f"{textwrap.dedent(before)}\nint main(int argc, char **argv) {{\n{textwrap.dedent(body)}\n}}\n")


def output(program, *arguments, **env):
    return program.run(*arguments, **env).check().stdout
