"""<regex.h> and <glob.h>."""

from __future__ import annotations

from struct import iter_unpack, pack

from ligate.dyld.host.gates import gate
from ligate.dyld.host.memory import (
    allocate,
    libc,
    libc_word,
    load,
    new_block,
    new_words,
    put,
    scratch,
    string_at,
    words_of,
    words_until_null,
)
from ligate.dyld.system.errors import GUEST_NUMBERS
from ligate.dyld.system.table import Int, Pointer, String, Word, call
from ligate.dyld.system.translation import HostLayout, Layout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

CONSTANTS = {"REG_NOSPEC": 0x10, "REG_EPAREN": 8, "REG_BADRPT": 13, "REG_BADPAT": 2}
CONSTANTS |= {"GLOB_APPEND": 1, "GLOB_DOOFFS": 2, "GLOB_QUOTE": 0x400, "GLOB_MAGCHAR": 0x100}
COMPILE_FLAGS = Numbers(
    "regcomp's flags", REG_EXTENDED=(1, 1), REG_ICASE=(2, 2), REG_NOSUB=(4, 8), REG_NEWLINE=(8, 4)
)
MATCH_FLAGS = Numbers("regexec's flags", REG_NOTBOL=(1, 1), REG_NOTEOL=(2, 2), REG_STARTEND=(4, 4))
HOST_REG_ERPAREN = 16
REGEX = Layout("regex_t", 32, re_magic=(0, "i"), re_nsub=(8, "Q"), re_g=(24, "Q"))  # re_magic holds the flags
HOST_REGEX = HostLayout("regex_t", 64, re_nsub=(48, "Q"))
MATCH = Layout("regmatch_t", 16, rm_so=(0, "q"), rm_eo=(8, "q"))
HOST_MATCH = HostLayout("regmatch_t", 8, rm_so=(0, "i"), rm_eo=(4, "i"))
WORD_EDGES = {b"[[:<:]]": rb"\<", b"[[:>:]]": rb"\>"}

GLOB_FLAGS = Numbers(
    "glob's flags",
    GLOB_ERR=(4, 1),
    GLOB_MARK=(8, 2),
    GLOB_NOCHECK=(0x10, 0x10),
    GLOB_NOSORT=(0x20, 4),
    GLOB_BRACE=(0x80, 0x400),
    GLOB_NOMAGIC=(0x200, 0x800),
    GLOB_TILDE=(0x800, 0x1000),
    GLOB_NOESCAPE=(0x2000, 0x40),
)
GLOB_ERRORS = Numbers("glob's error", GLOB_NOSPACE=(-1, 1), GLOB_ABORTED=(-2, 2), GLOB_NOMATCH=(-3, 3))
GLOB = Layout(
    "glob_t",
    88,
    gl_pathc=(0, "Q"),
    gl_matchc=(8, "i"),
    gl_offs=(16, "Q"),
    gl_flags=(24, "i"),
    gl_pathv=(32, "Q"),
)
HOST_GLOB = HostLayout("glob_t", 72, gl_pathc=(0, "Q"), gl_pathv=(8, "Q"))

_error_handlers = {0: 0}  # the host's function for each of the guest's


def _host_pattern(pattern: bytes, flags: int) -> bytes:
    r"""Without REG_ENHANCED, macOS reads escapes such as \w as plain characters. The host does not."""
    import re

    is_extended = flags & COMPILE_FLAGS.values["REG_EXTENDED"][0]
    if flags & CONSTANTS["REG_NOSPEC"]:
        return re.sub(rb"[\\.[*^$]", rb"\\\g<0>", pattern)
    plain = b"wWsSbB<>`'" + (b"" if is_extended else b"|+?")

    def respelled(found: re.Match[bytes]) -> bytes:
        return found[1] if found[1] and found[1] in plain else WORD_EDGES.get(found[0], found[0])

    return re.sub(rb"\\(.)|\[\^?\]?(?:\[([:.=]).*?\2\]|[^\]])*\]", respelled, pattern, flags=re.DOTALL)


@call("regcomp")
def _regcomp(process: Process, result: Pointer, pattern: String, flags: Int) -> Int:
    host_flags = COMPILE_FLAGS.flags_to_host(flags & ~CONSTANTS["REG_NOSPEC"])
    error = libc.regcomp(theirs := allocate(HOST_REGEX.size), _host_pattern(pattern, flags), host_flags)
    if error:
        libc.free(theirs)
        REGEX.write(result, {})
        if error == HOST_REG_ERPAREN:
            return CONSTANTS["REG_EPAREN"]
        return error if error <= CONSTANTS["REG_BADRPT"] else CONSTANTS["REG_BADPAT"]  # they agree so far
    REGEX.write(result, HOST_REGEX.read(theirs) | {"re_magic": flags, "re_g": theirs})
    return 0


@call("regexec")
def _regexec(
    process: Process, regex: Pointer, text: Pointer, count: Word, matches: Pointer, flags: Int
) -> Int:
    compiled = REGEX.read(regex)
    if not compiled["re_g"]:
        return CONSTANTS["REG_BADPAT"]
    count = 0 if compiled["re_magic"] & COMPILE_FLAGS.values["REG_NOSUB"][0] else count
    theirs = scratch(HOST_MATCH.size * (count or 1))
    if flags & MATCH_FLAGS.values["REG_STARTEND"][0]:
        theirs.raw = HOST_MATCH.pack(MATCH.read(matches))
    error = libc.regexec(compiled["re_g"], text, count, theirs, MATCH_FLAGS.flags_to_host(flags))
    if count and not error:
        put(matches, b"".join(pack("<qq", *each) for each in iter_unpack("<ii", theirs.raw)))
    return error


@call("regerror")
def _regerror(process: Process, error: Int, regex: Pointer, buffer: Pointer, size: Word) -> Word:
    is_known = 0 <= error <= CONSTANTS["REG_BADRPT"]  # the host aborts at any other
    return libc_word.regerror(error if is_known else CONSTANTS["REG_BADPAT"], 0, buffer, size)


@call("regfree")
def _regfree(process: Process, regex: Pointer) -> None:
    if theirs := REGEX.read(regex)["re_g"]:
        libc.regfree(theirs)
        libc.free(theirs)
        REGEX.write(regex, {})


@call("glob")
def _glob(process: Process, pattern: String, flags: Int, on_error: Word, result: Pointer) -> Int:
    appends, has_offset = flags & CONSTANTS["GLOB_APPEND"], flags & CONSTANTS["GLOB_DOOFFS"]
    ours = sum(value for name, value in CONSTANTS.items() if name.startswith("GLOB_"))
    if on_error not in _error_handlers:
        _error_handlers[on_error] = gate(
            lambda path, number: process.machine.call(on_error, path, GUEST_NUMBERS[number]), ("", "Int")
        )
    theirs = scratch(HOST_GLOB.size)
    error = libc.glob(pattern, GLOB_FLAGS.flags_to_host(flags & ~ours), _error_handlers[on_error], theirs)
    found = [new_block(string_at(each)) for each in words_until_null(HOST_GLOB.unpack(theirs)["gl_pathv"])]
    libc.globfree(theirs)
    old = GLOB.read(result)
    offset = old["gl_offs"] if appends or has_offset else 0
    kept = [0] * offset
    if appends and old["gl_pathv"]:
        kept = [load(old["gl_pathv"] + 8 * index) for index in range(offset + old["gl_pathc"])]
        libc.free(old["gl_pathv"])
    is_magic = any(each in pattern for each in b"*?[")
    is_pattern_itself = is_magic and [*map(string_at, found)] == [pattern] and libc.access(pattern, 0)
    fields = {
        "gl_pathc": len(kept) - offset + len(found),
        "gl_matchc": 0 if is_pattern_itself else len(found),
    }
    fields["gl_flags"] = flags & ~CONSTANTS["GLOB_MAGCHAR"] | CONSTANTS["GLOB_MAGCHAR"] * is_magic
    GLOB.write(result, fields | {"gl_offs": offset, "gl_pathv": new_words([*kept, *found, 0])})
    return GLOB_ERRORS.guests[error] if error else 0


@call("globfree")
def _globfree(process: Process, result: Pointer) -> None:
    fields = GLOB.read(result)
    if vector := fields["gl_pathv"]:
        for index in range(fields["gl_pathc"]):
            libc.free(load(vector + 8 * (fields["gl_offs"] + index)))
        libc.free(vector)
        put(result + GLOB.offset("gl_pathv"), words_of(0))
