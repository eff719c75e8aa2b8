"""Names and libraries that are meant to be defined more than once. Nothing in a file says so."""

import re

from ligate.tools.process.images import Definition, Image

LINKER_MADE = re.compile(
    r"_init|_fini|_start|main|_?(edata|etext|end)|__(bss|data)_(start|end)(__)?|_bss_end__|__end__|data_start"
    r"|__(start|stop)_.*|_DYNAMIC|_GLOBAL_OFFSET_TABLE_|__dso_handle|__TMC_END__|_IO_stdin_used|__executable_start"
    r"|_mh_\w+_header|_dyld_private|__(pre)?(init|fini)_array_(start|end)|__ehdr_start|__gmon_start__"
    r"|(de)?register_tm_clones|frame_dummy|call_weak_fn|completed\.\d+|__do_global_dtors_aux.*|atexit"
    r"|__odr_asan.*|__llvm_profile_.*|__gcov_.*|OBJC_(CLASS|METACLASS|IVAR|EHTYPE)_\$_.*"
)

# What standards, or long habit, let a program replace.
REPLACEABLE = re.compile(
    r"(__libc_)?(malloc|calloc|realloc(array)?|c?free|p?valloc|(posix_)?memalign|aligned_alloc)"
    r"|malloc_\w+|mall(opt|info2?)|free_(aligned_)?sized"
    r"|_Z(nw|na|dl|da).*"  # operator new and operator delete
    r"|x(malloc|calloc|realloc|free|strn?dup|memdup|exit|alloc_die)|yywrap|matherr|xerbla_|cblas_xerbla"
    r"|strl(cpy|cat)|strn(dup|len|str)|strsep|strcasestr|strtonum|v?asprintf|explicit_bzero|rpl_\w+"
    r"|__jit_debug_\w+|__(a|t|m|l|ub|hwa)san_\w+|__sanitizer_\w+|__cyg_profile_\w+"
)

# The parts of a language's runtime define many names twice, and programs bring their own getopt or regex.
RUNTIME = re.compile(
    r"(ld-.*|ld64|lib(c|m|mvec|dl|rt|pthread|util|resolv|anl|nsl|crypt|c_malloc_debug|System|gcc_s|unwind"
    r"|stdc\+\+|c\+\+|c\+\+abi|objc|[atl]san|ubsan|hwasan|clang_rt.*))([.-]\d.*|\.(so|[A-Z]\.|dylib).*)"
)


def bare(image: Image, name: str) -> str:
    return name.removeprefix(image.prefix)


def is_runtime(image: Image) -> bool:
    name = image.name.rpartition("/")[2]
    return not image.binary or bool(RUNTIME.fullmatch(name)) or name.startswith("libsystem_")


def is_linker_made(image: Image, name: str) -> bool:
    return bool(LINKER_MADE.fullmatch(bare(image, name)))


def is_replaceable(image: Image, name: str) -> bool:
    return bool(REPLACEABLE.fullmatch(bare(image, name)))


def is_vague(definition: Definition) -> bool:
    """Inline functions, templates and their data, of which the loader is meant to pick one copy."""
    return definition.symbol.binding in ("weak", "unique")


def is_ordinary(definition: Definition) -> bool:
    """Whether a process should have only one definition of it."""
    image, symbol = definition
    if is_vague(definition) or symbol.place != "section" or symbol.address in image.copies:
        return False
    return not (is_linker_made(image, symbol.name) or is_replaceable(image, symbol.name))
