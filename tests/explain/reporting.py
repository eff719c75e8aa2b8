"""Programs for `ligate report`, and ways to run it."""

import json

from toolchain import LIGATE

from explain.explaining import RECORD

MAIN = """
    #include <stdio.h>
    int count;
    __attribute__((weak)) int scale(int x) { return x; }
    int sum(int *values, int n);
    int values[300] = {1, 2, 3};
    int main(void) { printf("%d\\n", scale(sum(values, 3)) + count); return 0; }
"""
SUM = """
    int count = 4;
    static volatile int calls;
    int *where = &count;
    int scale(int x) { return *where * x; }
    int sum(int *values, int n) { int total = 0; calls++; while (n--) total += values[n]; return total; }
"""


def two_files(linker, *options):
    """`count` and `scale` are contested, and sum.o is a member."""
    archive = linker.tools.archive(linker.c(SUM, name="sum"), name="libsum.a")
    return linker.link(linker.c(MAIN, "-fcommon", name="main"), archive, *options)


def report(linker, *arguments):
    return linker.tools.run(LIGATE, "report", *arguments)


def report_json(linker, *records):
    return json.loads(report(linker, "--json", *(records or [RECORD])).check().stdout)


def keep_record(linker, name):
    """Move the latest record out of the next link's way."""
    (linker.tools.directory / RECORD).rename(linker.tools.directory / name)
    return name
