"""Wide characters on streams.

macOS lets a program mix `printf` and `wprintf` on one stream, where the host drops whichever comes second.
So the host's streams only ever see bytes.
"""

from __future__ import annotations

import codecs
import errno

from ligate.dyld.host.gates import libc_waiting
from ligate.dyld.host.memory import (
    checked,
    failure,
    libc,
    libc_word,
    not_null,
    put,
    scratch,
    store,
    string_at,
    value_of,
    wide_text_at,
)
from ligate.dyld.system.characters import LANGUAGE_ITEMS
from ligate.dyld.system.streams import WIDE_STREAMS, standard_stream
from ligate.dyld.system.table import Int, Pointer, Stream, VaList, WideFormat, call, variadic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

WEOF = -1


def _encoding() -> str:
    name = string_at(libc_word.nl_langinfo(LANGUAGE_ITEMS.values["CODESET"][1])).decode()
    return "latin-1" if name == "ANSI_X3.4-1968" else name  # macOS's C locale takes every byte


def _character(code: int) -> str:
    if not 0 <= code <= 0x10FFFF:
        raise failure(errno.EILSEQ)
    return chr(code)


def _write(stream: int, text: str) -> int:
    """What comes before a character that has no encoding is still written."""
    _fwide(stream, 1)
    try:
        encoded = text.encode(_encoding())
    except UnicodeEncodeError as error:
        _write(stream, text[: error.start])
        raise failure(errno.EILSEQ) from None
    if libc_waiting.fwrite(encoded, 1, len(encoded), stream) != len(encoded):
        raise failure()
    return len(text)


def _fwide(stream: int, mode: int) -> int:
    if mode > 0 and not libc.fwide(stream, 0):
        WIDE_STREAMS.add(stream)
    return 1 if stream in WIDE_STREAMS else libc.fwide(stream, min(mode, 0))


@call("fwide")
def _orientation(process: Process, stream: Stream, mode: Int) -> Int:
    return _fwide(stream, mode)


@call("fputwc putwc")
def _fputwc(process: Process, code: Int, stream: Stream) -> Int:
    _write(stream, _character(code))
    return code


@call("putwchar")
def _putwchar(process: Process, code: Int) -> Int:
    return _fputwc(process, code, standard_stream(process, "stdout"))


@call("fputws")
def _fputws(process: Process, text: Pointer, stream: Stream) -> None:
    _write(stream, wide_text_at(text))


@call("vfwprintf")
def _vfwprintf(process: Process, stream: Stream, template: WideFormat, arguments: VaList) -> Int:
    place, size = scratch(8), scratch(8)
    collector = not_null(libc_word.open_wmemstream(place, size))
    try:
        checked(libc.vfwprintf(collector, template, arguments))
        libc.fflush(collector)
        text = wide_text_at(value_of(place), value_of(size))
    finally:
        libc.fclose(collector)
        libc.free(value_of(place))
    return _write(stream, text)


@call("vwprintf")
def _vwprintf(process: Process, template: WideFormat, arguments: VaList) -> Int:
    return _vfwprintf(process, standard_stream(process, "stdout"), template, arguments)


variadic("wprintf", "vwprintf")
variadic("fwprintf", "vfwprintf")


@call("fgetwc getwc")
def _fgetwc(process: Process, stream: Stream) -> Int:
    _fwide(stream, 1)
    decoder = codecs.getincrementaldecoder(_encoding())()
    try:
        while (byte := libc_waiting.getc(stream)) >= 0:
            if text := decoder.decode(bytes([byte])):
                return ord(text[0])
        if not libc.feof(stream):
            raise failure()
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        raise failure(errno.EILSEQ) from None
    return WEOF


@call("getwchar")
def _getwchar(process: Process) -> Int:
    return _fgetwc(process, standard_stream(process, "stdin"))


@call("fgetws")
def _fgetws(process: Process, line: Pointer, room: Int, stream: Stream) -> Pointer:
    count = code = 0
    while count < room - 1 and code != ord("\n") and (code := _fgetwc(process, stream)) != WEOF:
        store(line + 4 * count, code, 4)
        count += 1
    if room <= 0 or (code == WEOF and not count):
        return 0
    put(line + 4 * count, bytes(4))
    return line


@call("ungetwc")
def _ungetwc(process: Process, code: Int, stream: Stream) -> Int:
    if code == WEOF:
        return WEOF
    _fwide(stream, 1)
    encoded = _character(code).encode(_encoding(), "ignore")
    if not encoded:
        raise failure(errno.EILSEQ)
    return code if all(libc.ungetc(byte, stream) >= 0 for byte in reversed(encoded)) else WEOF
