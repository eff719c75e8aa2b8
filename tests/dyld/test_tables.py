"""Every constant and layout that libSystem translates, against both systems' own headers."""

import importlib
import pkgutil
import struct

import pytest
from mac_toolchain import both_architectures

from dyld.programs import PRELUDE, main
from ligate.dyld import system
from ligate.dyld.system import errors, library, table
from ligate.dyld.system.translation import HostLayout, Layout, Numbers
from ligate.formats.macho.tbd import read_tbd

MODULES = [
    importlib.import_module(f"{system.__name__}.{each.name}")
    for each in pkgutil.iter_modules(system.__path__)
]
SHARED_HEADERS = (
    "fenv.h fnmatch.h getopt.h grp.h langinfo.h poll.h pwd.h spawn.h stddef.h sys/file.h sys/ioctl.h"
)
SHARED_HEADERS += " sys/statvfs.h sys/times.h sys/utsname.h sys/ucontext.h utime.h"
SHARED_HEADERS += " ftw.h glob.h regex.h termios.h"
MAC_HEADERS = "copyfile.h malloc/malloc.h runetype.h sys/mount.h sys/sysctl.h xlocale.h"

# What passes between the two systems untranslated.
SAME_VALUES = """
    EOF WEOF SEEK_SET SEEK_CUR SEEK_END _IOFBF _IOLBF _IONBF RAND_MAX CLOCKS_PER_SEC TIME_UTC F_OK R_OK W_OK
        X_OK
    FD_CLOEXEC PROT_READ PROT_WRITE PROT_EXEC LOCK_SH LOCK_EX LOCK_NB LOCK_UN F_LOCK F_TLOCK F_ULOCK F_TEST
    POLLIN POLLPRI POLLOUT POLLERR POLLHUP POLLNVAL S_IFMT S_IFREG S_IFDIR S_IFLNK S_IFIFO S_IFCHR S_IFBLK
        S_IFSOCK
    S_ISUID S_IRWXU DT_REG DT_DIR DT_LNK DT_FIFO DT_CHR DT_BLK DT_SOCK RUSAGE_SELF RUSAGE_CHILDREN
        PRIO_PROCESS
    ITIMER_REAL ITIMER_VIRTUAL ITIMER_PROF FNM_NOMATCH required_argument optional_argument SEGV_MAPERR
        SEGV_ACCERR
    CLD_EXITED CLD_KILLED FE_INEXACT FE_INVALID FE_OVERFLOW FE_UNDERFLOW FE_DIVBYZERO FE_UPWARD FE_DOWNWARD
        FE_TOWARDZERO
    REG_NOMATCH REG_BADPAT REG_ECOLLATE REG_ECTYPE REG_EESCAPE REG_ESUBREG REG_EBRACK REG_EPAREN REG_EBRACE
    REG_BADBR REG_ERANGE REG_ESPACE REG_BADRPT
    sizeof(wchar_t) sizeof(off_t) sizeof(fd_set) sizeof(ldiv_t)
"""
SAME_FIELDS = {
    "struct tm": "tm_sec tm_year tm_isdst tm_gmtoff tm_zone",
    "struct timespec": "tv_sec tv_nsec",
    "struct rusage": "ru_utime ru_stime ru_maxrss ru_nivcsw",
    "struct itimerval": "it_interval it_value",
    "struct tms": "tms_utime tms_cstime",
    "struct utimbuf": "actime modtime",
    "struct iovec": "iov_base iov_len",
    "struct pollfd": "fd events revents",
    "struct option": "name has_arg flag val",
    "struct group": "gr_name gr_gid gr_mem",
    "struct FTW": "base level",
    "struct winsize": "ws_row ws_col",
    "struct lconv": "decimal_point negative_sign n_sign_posn int_p_sign_posn int_n_sign_posn",
}
# The host's object must fit into macOS's, after this many bytes.
FITTING = {
    "pthread_mutex_t": 8,
    "pthread_rwlock_t": 8,
    "pthread_once_t": 8,
    "pthread_attr_t": 0,
    "mbstate_t": 0,
}
FITTING |= {"pthread_mutexattr_t": 0, "pthread_condattr_t": 0, "pthread_rwlockattr_t": 0}


def found(kind):
    return [each for module in MODULES for each in vars(module).values() if type(each) is kind]


def source(headers, equations):
    includes = "".join(f"#include <{name}>\n" for name in f"{SHARED_HEADERS} {headers}".split())
    checks = (f'_Static_assert((long)({left}) == {right}L, "{left}");\n' for left, right in equations)
    return "#define _GNU_SOURCE\n" + PRELUDE + includes + "".join(checks)


def layout_equations(layouts):
    for layout in layouts:
        yield f"sizeof({layout.c_type})", layout.size
        for name, (offset, kind) in layout.fields.items():
            path = name[:2] + name[2:].replace("__", ".", 1)
            yield f"offsetof({layout.c_type}, {path})", offset
            yield f"sizeof((({layout.c_type} *)0)->{path})", struct.calcsize(f"<{kind}")


@both_architectures
def test_macos_side_agrees_with_its_headers(mac):
    equations = [(name, value[0]) for each in found(Numbers) for name, value in each.values.items()]
    equations += [pair for module in MODULES for pair in getattr(module, "CONSTANTS", {}).items()]
    equations += [(name, number) for number, name in enumerate(errors.NAMES) if number]
    equations += layout_equations(found(Layout))
    assert len(equations) > 500
    mac.c(source(MAC_HEADERS, equations))


def test_linux_side_agrees_with_its_headers(mac):
    equations = [
        ((*value, name)[2], value[1]) for each in found(Numbers) for name, value in each.values.items()
    ]
    equations += layout_equations(found(HostLayout))
    mac.run("gcc", "-fsyntax-only", mac.write("linux.c", source("", equations))).check()


@both_architectures
def test_what_is_not_translated_is_the_same(mac, arch):
    values = [each for each in SAME_VALUES.split() if arch == "x86_64" or not each.startswith("FE_")]
    values += [f"sizeof({name})" for name in SAME_FIELDS]
    values += [
        f"offsetof({name}, {field})" for name, fields in SAME_FIELDS.items() for field in fields.split()
    ]
    prints = "".join(
        f'printf("%d\\n", (int)({each}));' for each in [*values, *(f"sizeof({name})" for name in FITTING)]
    )
    mac.run(
        "gcc", mac.write("linux.c", source("", []) + f"int main(void) {{ {prints} }}"), "-o", "linux"
    ).check()
    numbers = [int(each) for each in mac.run("./linux").check().stdout.split()]
    equations = [(f"(int)({left})", right) for left, right in zip(values, numbers, strict=False)]
    sizes = zip(FITTING.items(), numbers[len(values) :], strict=True)
    equations += [(f"sizeof({name}) >= {size + skipped}", 1) for (name, skipped), size in sizes]
    equations.append((f"sizeof(jmp_buf) >= {8 + (64 if arch == 'x86_64' else 168)}", 1))
    mac.c(source(MAC_HEADERS, equations))


def test_errors_that_direct_calls_set_need_no_translation():
    assert [number for number in range(35) if errors.GUEST_NUMBERS[number] != number] == [11]


@pytest.mark.parametrize("arch", ["x86_64"])
def test_every_entry_is_a_name_that_libsystem_exports(mac, arch):
    with open(f"{mac.sdk}/usr/lib/libSystem.tbd", "rb") as file:
        stubs = read_tbd(file.read(), arch, 1)
    exported = {name.partition("$")[0] for stub in stubs for names in stub.exports.values() for name in names}
    public = {f"_{name}" for name in table.ENTRIES if name[0] != "@"}
    in_libiconv = {"_iconv", "_iconv_open", "_iconv_close"}
    assert sorted(public - exported - in_libiconv - {"_dyld_stub_binder"}) == []


@both_architectures
def test_every_entry_can_be_bound(mac, arch):
    symbols = [f"_{name}$INODE64" if name in table.WITH_INODE64 else f"_{name}" for name in table.ENTRIES]
    symbols = [each for each in symbols if library.entry_name(each.encode(), arch == "x86_64")]
    assert len(symbols) > 900
    pointers = mac.asm(".data\n.globl _all\n_all:\n" + "".join(f'.quad "{each}"\n' for each in symbols))
    check = main(f"for (int i = 0; i < {len(symbols)}; i++) if (!all[i]) return 1;", "extern long all[];")
    mac.link(mac.c(check), pointers, "-undefined", "dynamic_lookup").run().check()
