"""stdio.

Macros such as `getc_unlocked` reach into a FILE, so the guest gets one of macOS's shape. Its buffers are
always empty, which sends the macros to `__srget` and `__swbuf`, and its cookie is the host's stream.
"""

from __future__ import annotations

from ligate.dyld.host.gates import libc_waiting
from ligate.dyld.host.memory import (
    allocate,
    checked,
    failure,
    host_address,
    libc,
    libc_word,
    load,
    memory,
    new_words,
    not_null,
    scratch,
    store,
    value_of,
)
from ligate.dyld.system.table import (
    Buffer,
    Int,
    Pointer,
    Stream,
    String,
    Word,
    built,
    call,
    host,
    variadic,
    with_locale,
)
from ligate.dyld.system.translation import Layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

FILE = Layout("FILE", 152, _r=(8, "i"), _w=(12, "i"), _flags=(16, "h"), _file=(18, "h"), _cookie=(48, "Q"))
COOKIE = FILE.offset("_cookie")
CONSTANTS = {"BUFSIZ": 1024, "_IOFBF": 0, "_IOLBF": 1, "_IONBF": 2, "__SEOF": 0x20, "__SERR": 0x40}
HOST_EOF_AND_ERROR = 0x30  # in the first word of the host's stream: macOS's two flags, one bit lower

WIDE_STREAMS: set[int] = set()  # those of the host's that the guest has oriented so
_lines: dict[int, int] = {}  # for each of the host's streams, getline's buffer and size on behalf of fgetln

host("fflush feof ferror clearerr fileno rewind ftell ftello fgetc getc getc_unlocked", "Stream")
host("flockfile funlockfile ftrylockfile setlinebuf fseek fseeko getw", "Stream")
host("__srget", "Stream", to="getc")
host("fpurge", "Stream", to="__fpurge", result="Zero")
host("fputc putc putc_unlocked ungetc fputs putw", "Word Stream")
host("__swbuf", "Word Stream", to="putc")
host("fgets getline", "Word Word Stream")
host("getdelim", "Word Word Word Stream")
host("fread fwrite", "Buffer Word Word Stream")
host("setvbuf setbuffer", "Stream Buffer")
host("puts putchar putchar_unlocked", errno=True, stream="stdout")
host("getchar getchar_unlocked", errno=True, stream="stdin")

host("vprintf", "Format VaList", errno=True, stream="stdout")
host("vfprintf", "Stream Format VaList")
host("vsprintf vasprintf vdprintf", "Word Format VaList", errno=True)
host("vsnprintf", "Word Word Format VaList", errno=True)
host("__vsprintf_chk", "Word Word Word Format VaList", errno=True)
host("__vsnprintf_chk", "Word Word Word Word Format VaList", errno=True)
host("vswprintf", "Word Word WideFormat VaList", errno=True)
# The host's plain names follow an older standard.
host("vscanf", "Format VaList", to="__isoc99_vscanf", errno=True, stream="stdin")
host("vfscanf", "Stream Format VaList", to="__isoc99_vfscanf")
host("vsscanf", "Word Format VaList", to="__isoc99_vsscanf", errno=True)
host("vswscanf", "Word WideFormat VaList", to="__isoc99_vswscanf", errno=True)
with_locale("vprintf", 0)
with_locale("vfprintf vsprintf vasprintf vsscanf", 1)
with_locale("vsnprintf", 2)

for _name in ("", "f", "s", "sn", "as", "d", "sw"):
    variadic(f"{_name}printf", f"v{_name}printf")
for _name in ("scanf", "fscanf", "sscanf", "swscanf"):
    variadic(_name, f"v{_name}")
for _name in ("printf", "fprintf", "sprintf", "asprintf", "snprintf", "sscanf"):
    variadic(f"{_name}_l", f"v{_name}_l")
variadic("__sprintf_chk", "__vsprintf_chk")
variadic("__snprintf_chk", "__vsnprintf_chk")


def _wrap(stream: int, file: int = 0) -> int:
    file = not_null(stream) and (file or allocate(FILE.size))
    descriptor = libc.fileno(stream)
    WIDE_STREAMS.discard(stream)
    FILE.write(file, {"_file": descriptor if descriptor < 1 << 15 else -1, "_cookie": stream})
    return file


def _standard(name: str) -> None:
    built(f"__{name}p")(lambda process: new_words([_wrap(load(host_address(name)))]))


for _name in ("stdin", "stdout", "stderr"):
    _standard(_name)


def standard_stream(process: Process, name: str) -> int:
    """The host's stream for the guest's stdin, stdout or stderr."""
    return load(load(process.system.address(f"__{name}p")) + COOKIE)


def formatted(template: int, arguments: int) -> bytes:
    place = scratch(8)
    size = checked(libc.vasprintf(place, template, arguments))
    address = value_of(place)
    text = bytes(memory[address : address + size])
    libc.free(address)
    return text


@call("fopen")
def _fopen(process: Process, path: String, mode: String) -> Pointer:
    return _wrap(libc_word.fopen(path, mode))


@call("fdopen")
def _fdopen(process: Process, descriptor: Int, mode: String) -> Pointer:
    return _wrap(libc_word.fdopen(descriptor, mode))


@call("freopen")
def _freopen(process: Process, path: String, mode: String, file: Pointer) -> Pointer:
    return _wrap(libc_word.freopen(path, mode, load(file + COOKIE)), file)


@call("tmpfile")
def _tmpfile(process: Process) -> Pointer:
    return _wrap(libc_word.tmpfile())


@call("fmemopen")
def _fmemopen(process: Process, buffer: Pointer, size: Word, mode: String) -> Pointer:
    return _wrap(libc_word.fmemopen(buffer, size, mode))


@call("open_memstream")
def _open_memstream(process: Process, buffer: Pointer, size: Pointer) -> Pointer:
    return _wrap(libc_word.open_memstream(buffer, size))


@call("popen")
def _popen(process: Process, command: String, mode: String) -> Pointer:
    process.paging.settle_environment()
    return _wrap(libc_word.popen(command, mode))


def unwrap_for_closing(file: int) -> int:
    """The host's stream. Programs go on naming a standard stream after they close it, so that one stays."""
    stream = load(file + COOKIE)
    if load(file + FILE.offset("_file"), 2) > 2:
        libc.free(file)
    return stream


@call("fclose")
def _fclose(process: Process, file: Pointer) -> Int:
    return checked(libc.fclose(unwrap_for_closing(file)))


@call("setbuf")
def _setbuf(process: Process, stream: Stream, buffer: Buffer) -> None:
    libc.setbuffer(stream, buffer, CONSTANTS["BUFSIZ"])  # the host's is larger


@call("fgetpos")
def _fgetpos(process: Process, stream: Stream, position: Pointer) -> Int:
    store(position, checked(libc_word.ftello(stream)))
    return 0


@call("fsetpos")
def _fsetpos(process: Process, stream: Stream, position: Pointer) -> Int:
    return checked(libc.fseeko(stream, load(position), 0))


@call("fgetln")
def _fgetln(process: Process, stream: Stream, length: Pointer) -> Pointer:
    line = _lines.get(stream) or _lines.setdefault(stream, allocate(16))
    size = libc_waiting.getline(line, line + 8, stream)
    store(length, max(size, 0))
    if size < 0 and not libc.feof(stream):
        raise failure()
    return load(line) if size >= 0 else 0
