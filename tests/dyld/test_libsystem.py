"""Portable programs print what their Linux builds print."""

from pathlib import Path

import pytest
from mac_toolchain import both_architectures

from dyld.programs import c, main

PORTABLE = sorted((Path(__file__).parent / "portable").glob("*.c"))  # each is compiled after the prelude


@both_architectures
@pytest.mark.parametrize("path", PORTABLE, ids=lambda path: path.stem)
def test_output_is_that_of_the_linux_build(mac, path):
    source = c(path.read_text())
    mac.run("gcc", "-w", "-D_GNU_SOURCE", mac.write("linux.c", source), "-lm", "-o", "linux").check()
    expected, result = mac.run("./linux").check(), mac.link(mac.c(source, "-O1", "-w")).run()
    assert (result.stdout, result.stderr, result.status) == (expected.stdout, expected.stderr, 0)


@both_architectures
def test_calls_that_only_macos_has(mac):
    before = """
        #include <err.h>
        #include <mach/mach_time.h>
        #include <malloc/malloc.h>
        #include <sys/sysctl.h>
        #include <xlocale.h>
        static int compare(void *sign, const void *a,
            const void *b) { return *(int *)sign * (*(char *)a - *(char *)b); }
    """
    body = r"""
        char text[20] = "", word[] = "bca"; int sign = -1, cores = 0; size_t size = sizeof cores;
        memset_pattern4(text, "wxyz", 6); printf("%s ", text); printf("%zu ", strlcat(text, "0123456789", 9));
        puts(text);
        qsort_r(word, 3, 1, &sign, compare); puts(word);
        malloc_zone_t *zone = malloc_default_zone(); void *block = zone->malloc(zone, 100);
        printf("%d %d\n", zone->size(zone, block) >= 100, realloc(block, 0) != 0);
        sysctlbyname("hw.ncpu", &cores, &size, 0, 0); printf("%d %d\n", cores > 0, mach_absolute_time() > 0);
        snprintf_l(text, 20, 0, "%.1f %d", strtod_l("2.5", 0, 0), digittoint('b')); puts(text);
        errno = ELOOP; warn("%d", 7); errx(3, "%s", getprogname());
    """
    result = mac.link(mac.c(main(body, before)), name="named").run()
    assert result.stdout == "wxyzwx 16 wxyzwx01\ncba\n1 1\n1 1\n2.5 11\n"
    assert (result.status, result.stderr) == (
        3,
        "named: 7: Too many levels of symbolic links\nnamed: named\n",
    )


@both_architectures
@pytest.mark.parametrize(
    ("statement", "signals"),
    [
        ("assert(argc == 9)", [6]),
        ("*(volatile int *)0 = 1", [11]),
        ("*(volatile int *)0x7000 = 1", [11]),
        ("((void (*)(void))(long)(argc - 1))()", [11]),
        ("__builtin_trap()", [4, 5]),
    ],
)
def test_crash_is_the_programs_own_signal(mac, statement, signals):
    result = mac.link(mac.c(main(f"{statement};"))).run()
    assert -result.status in signals
    assert ("Assertion failed: (argc == 9), function main" in result.stderr) == ("assert" in statement)


@both_architectures
def test_stack_has_the_size_that_the_link_asked_for(mac):
    before = (
        "static int deep(int n) { volatile char room[1000] = {1}; return n ? deep(n - 1) + room[0] : 0; }"
    )
    source = mac.c(main("return deep(20000) != 20000;", before))
    assert mac.link(source).run().status == -11
    assert mac.link(source, "-stack_size", "0x4000000").run().status == 0


def test_python_leaves_no_mark_on_the_environment(mac):
    program = mac.link(mac.c(main('printf("%s ", getenv("LC_CTYPE") ?: "none"); write(1, "first ", 6);')))
    assert program.run(LC_ALL="", LANG="C", PYTHONUNBUFFERED="1").check().stdout == "first none "
