"""Page-in linking, as the program and `dyld_usage` see it."""

import json

import pytest
from mac_toolchain import both_architectures, opcodes_only

from dyld.programs import c, main, output

COUNT = 32768
TABLE = f"""
    int value = 7;
    __attribute__((aligned(16384))) int *table[{COUNT}] = {{[0 ... {COUNT - 1}] = &value}};
"""


def report(dyld_usage, *arguments):
    return json.loads(dyld_usage("-j", *arguments).check().stdout)


@both_architectures
@pytest.mark.usefixtures("each_linker")
def test_only_touched_pages_are_fixed_up(mac, arch, dyld_usage):
    library = mac.library(TABLE)
    program = mac.link(
        mac.c(main("return *table[5000] + *table[20000] != 14;", "extern int *table[];")), library
    )
    page = {"x86_64": 512, "arm64": 2048}[arch]  # pointers
    lazy, eager = (report(dyld_usage, *flags, program)["images"][1] for flags in ([], ["--no-page-in"]))
    assert lazy["path"] == eager["path"] == str(library.path)
    assert (lazy["rebases"], lazy["dirty_pages"], lazy["deferred_pages"]) == (2 * page, 2, COUNT // page)
    assert (eager["rebases"], eager["dirty_pages"], eager["deferred_pages"]) == (COUNT, COUNT // page, 0)


@both_architectures
def test_library_and_kernel_see_pages_fixed_up(mac):
    before = (
        TABLE
        + """
        struct { char *self; char text[40000]; char *after;
            } mixed = {mixed.text, "untouched\\n", mixed.text};
    """
    )
    body = """
        int *copy[2], ends[2];
        memcpy(copy, table + 3000, argc * sizeof copy);
        pipe(ends);
        write(ends[1], table + 9000, 8);
        read(ends[0], table + 1, 8);
        fwrite(table + 4000, 8, 20000, fopen("dump", "w")); fflush(0);
        memset(table + 2, 0, argc * 8);
        fseek(stdin = fopen("dump", "r"), 8 * 2500, SEEK_SET); fread(copy + 1, 8, 1, stdin);
        writev(1, &(struct iovec){mixed.text, 10}, 1);
        printf("%d %d %d %d %d", *copy[0], *copy[1], *table[1], !table[2], *table[3]);
    """
    assert output(mac.link(mac.c(main(body, before)))) == "untouched\n7 7 7 1 7"


def test_threads_race_for_pages(mac):
    before = (
        TABLE
        + f"""
        static void *work(void *sum) {{ for (int i = 0; i < {COUNT}; i++) *(long *)sum += *table[i]; return 0;
            }}
    """
    )
    body = """
        pthread_t threads[6]; long sums[6] = {0}; sigset_t all; sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, 0);
        for (int i = 0; i < 6; i++) pthread_create(threads + i, 0, work, sums + i);
        for (int i = 0; i < 6; i++) pthread_join(threads[i], 0), printf("%ld ", sums[i]);
    """
    assert output(mac.link(mac.c(main(body, before)))) == f"{7 * COUNT} " * 6


def test_programs_own_fault_handler_sees_only_its_own_faults(mac):
    before = (
        TABLE
        + """
        static sigjmp_buf back;
        static void caught(int number, siginfo_t *info, void *context) { printf("%p %d ", info->si_addr,
            *table[9000]); siglongjmp(back, 1); }
    """
    )
    body = """
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = caught, .sa_flags = SA_SIGINFO}, 0);
        if (!sigsetjmp(back, 1)) *(volatile int *)0x10 = *table[100];
        printf("%d", *table[20000]);
    """
    assert output(mac.link(mac.c(main(body, before)))) == "0x10 7 7"


@opcodes_only
def test_timeline_lists_the_launch_in_order(mac, dyld_usage):
    library = mac.library("__attribute__((constructor)) void prepare(void) {}", name="libfirst.dylib")
    mac.library(c("void *pointer = puts;"), name="liblater.dylib")
    program = mac.link(mac.c(main('dlopen("liblater.dylib", 0); puts("own output");')), library, name="app")
    result = dyld_usage(program).check()
    assert result.stderr == "own output\n"
    lines = [" ".join(line.split()[2:]) for line in result.stdout.partition("\n\n")[0].splitlines()[1:]]
    assert [line.partition(":")[0] for line in lines] == [
        *(
            "map app",
            "map libfirst.dylib",
            "fixups app",
            "fixups libfirst.dylib",
            "initializer libfirst.dylib",
        ),
        *(
            "main app",
            "lazy bind app",
            "dlopen liblater.dylib",
            "map liblater.dylib",
            "fixups liblater.dylib",
        ),
        *("lazy bind app", "exit"),
    ]
    assert "initializer libfirst.dylib: _prepare" in lines
    assert "fixups liblater.dylib: 0 rebases, 1 binds, 1 pages dirtied" in lines


def test_report_survives_a_crash_and_can_go_to_a_file(mac, dyld_usage):
    program = mac.link(mac.c(main('printf("%d", open("/dev/null", 0)); fflush(0); abort();')))
    result = dyld_usage("-j", "-o", "report", program)
    written = json.loads((mac.directory / "report").read_text())
    assert (result.status, result.stdout, written["status"]) == (134, "3", 134)
    assert 0 < written["launch_ms"] < written["total_ms"]
