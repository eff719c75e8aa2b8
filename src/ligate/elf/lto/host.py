"""The process that a plugin runs in. It speaks `plugin-api.h`, and uses only the standard library.

A plugin keeps global state, can be used once, and ends the process when it fails. So each use gets a
process of its own, which reads one job from a file and writes what happens to another.

A job without resolutions is a survey: the plugin is offered the files, and lists the symbols of those
that it claims. With resolutions, it goes on to generate code.
"""

import ctypes
import marshal
import os
import shutil
import signal
import sys
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint8, c_uint64, c_void_p
from typing import Any, NoReturn

LDPS_OK, LDPS_NO_SYMS, LDPS_BAD_HANDLE, LDPS_ERR = range(4)
LDPL_INFO, LDPL_WARNING, LDPL_ERROR, LDPL_FATAL = range(4)
LDPR_PREVAILING_DEF, LDPR_PREVAILING_DEF_IRONLY_EXP = 2, 9

LDPT_NULL, LDPT_API_VERSION, LDPT_GOLD_VERSION, LDPT_LINKER_OUTPUT, LDPT_OPTION = range(5)
LDPT_REGISTER_CLAIM_FILE_HOOK, LDPT_REGISTER_ALL_SYMBOLS_READ_HOOK, LDPT_REGISTER_CLEANUP_HOOK = range(5, 8)
LDPT_ADD_SYMBOLS, LDPT_GET_SYMBOLS, LDPT_ADD_INPUT_FILE, LDPT_MESSAGE, LDPT_GET_INPUT_FILE = range(8, 13)
LDPT_RELEASE_INPUT_FILE, LDPT_ADD_INPUT_LIBRARY, LDPT_OUTPUT_NAME, LDPT_SET_EXTRA_LIBRARY_PATH = range(13, 17)
LDPT_GET_VIEW = 18
LDPT_GET_SYMBOLS_V2 = 25
LDPT_GET_SYMBOLS_V3 = 28
LDPT_GET_WRAP_SYMBOLS, LDPT_ADD_SYMBOLS_V2 = 32, 33

# From this version on, GCC's plugin trusts the linker to search the archives again by itself.
GOLD_VERSION = 111

# ctypes has no variadic callbacks. On Linux, integers and pointers are passed as fixed arguments are.
MESSAGE_ARGUMENTS = 12

Handle = c_size_t


class InputFile(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("fd", c_int),
        ("offset", c_int64),
        ("filesize", c_int64),
        ("handle", Handle),
    )


class Symbol(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("version", c_char_p),
        ("kind", c_uint8),
        ("symbol_type", c_uint8),
        ("section_kind", c_uint8),
        ("unused", c_uint8),
        ("visibility", c_int),
        ("size", c_uint64),
        ("comdat_key", c_char_p),
        ("resolution", c_int),
    )


class Transfer(ctypes.Structure):
    _fields_ = (("tag", c_int), ("value", c_void_p))


class Host:
    """A file's handle is 1 + its place in the job."""

    def __init__(self, folder: str) -> None:
        with open(f"{folder}/job", "rb") as stream:
            self.job: dict[str, Any] = marshal.load(stream)
        self.folder = folder
        self.events = open(f"{folder}/events", "wb")  # noqa: SIM115
        self.hooks: dict[int, int] = {}
        self.descriptors: dict[int, int] = {}
        self.views: dict[int, bytes] = {}
        self.generated: list[bytes] = []
        self.kept: list[object] = []  # what the plugin holds pointers to

    def run(self) -> NoReturn:
        try:
            onload = ctypes.CDLL(self.job["plugin"]).onload
        except (OSError, AttributeError, UnicodeError) as failure:
            self.fail(f"cannot be loaded: {str(failure).removeprefix(self.job['plugin'] + ': ')}")
        self.check(onload(self.transfer_vector()), "failed to start")
        for place in range(len(self.job["files"])):
            self.emit("offer", place)
            self.offer(place + 1)
        self.emit("offer", -1)
        if self.job["resolutions"] is not None:
            self.check(self.call(LDPT_REGISTER_ALL_SYMBOLS_READ_HOOK), "failed to generate code")
            for number, path in enumerate(self.generated):
                self.emit("object", self.rescue(path, os.fsencode(f"{self.folder}/generated-{number}")))
        self.call(LDPT_REGISTER_CLEANUP_HOOK)
        self.emit("done")
        self.leave(0)

    def emit(self, *event: Any) -> None:
        self.events.write(marshal.dumps(event))
        self.events.flush()

    def leave(self, status: int) -> NoReturn:
        ctypes.CDLL(None).fflush(None)
        os._exit(status)

    def fail(self, text: str) -> NoReturn:
        self.emit("error", os.fsencode(text))
        self.leave(1)

    def check(self, status: int, text: str) -> None:
        if status != LDPS_OK:
            self.emit("failure", text)
            self.leave(1)

    def call(self, hook: int, *arguments: object) -> int:
        function = CFUNCTYPE(c_int, *[c_void_p] * len(arguments))
        return int(function(self.hooks[hook])(*arguments)) if hook in self.hooks else LDPS_OK

    def offer(self, handle: int) -> None:
        file, claimed = InputFile(), c_int()
        self.get_input_file(handle, ctypes.pointer(file))
        status = self.call(LDPT_REGISTER_CLAIM_FILE_HOOK, ctypes.byref(file), ctypes.byref(claimed))
        self.check(status, "failed to read it")
        self.release_input_file(handle)
        self.views.pop(handle, None)
        if claimed.value:
            self.emit("claim")

    def rescue(self, path: bytes, copy: bytes) -> bytes:
        """Save a generated file from the plugin's clean-up."""
        try:
            os.link(path, copy)
        except OSError:
            shutil.copyfile(path, copy)
        return copy

    def transfer_vector(self) -> "ctypes.Array[Transfer]":
        symbols = Handle, c_int, POINTER(Symbol)
        callback = self.callback
        entries = [
            (LDPT_MESSAGE, callback(self.message, c_int, c_char_p, *[c_void_p] * MESSAGE_ARGUMENTS)),
            (LDPT_API_VERSION, 1),
            (LDPT_GOLD_VERSION, GOLD_VERSION),
            (LDPT_LINKER_OUTPUT, self.job["output type"]),
            (LDPT_OUTPUT_NAME, self.address(c_char_p(self.job["output"]))),
            *[(LDPT_OPTION, self.address(c_char_p(option))) for option in self.job["options"]],
            *[
                (tag, callback(lambda hook, tag=tag: self.hooks.update({tag: hook}), c_void_p))
                for tag in range(LDPT_REGISTER_CLAIM_FILE_HOOK, LDPT_REGISTER_CLEANUP_HOOK + 1)
            ],
            (LDPT_ADD_SYMBOLS, callback(self.add_symbols, *symbols)),
            (LDPT_ADD_SYMBOLS_V2, callback(self.add_symbols, *symbols)),
            (LDPT_GET_SYMBOLS, callback(self.get_first_symbols, *symbols)),
            (LDPT_GET_SYMBOLS_V2, callback(self.get_symbols, *symbols)),
            (LDPT_GET_SYMBOLS_V3, callback(self.get_symbols, *symbols)),
            (LDPT_GET_INPUT_FILE, callback(self.get_input_file, Handle, POINTER(InputFile))),
            (LDPT_RELEASE_INPUT_FILE, callback(self.release_input_file, Handle)),
            (LDPT_GET_VIEW, callback(self.get_view, Handle, POINTER(c_char_p))),
            (LDPT_GET_WRAP_SYMBOLS, callback(self.get_wrap_symbols, POINTER(c_uint64), POINTER(c_void_p))),
            (LDPT_ADD_INPUT_FILE, callback(self.generated.append, c_char_p)),
            (LDPT_ADD_INPUT_LIBRARY, callback(lambda name: self.emit("library", name), c_char_p)),
            (LDPT_SET_EXTRA_LIBRARY_PATH, callback(lambda path: self.emit("folder", path), c_char_p)),
            (LDPT_NULL, 0),
        ]
        return (Transfer * len(entries))(*[Transfer(*entry) for entry in entries])

    def address(self, value: Any) -> int | None:
        self.kept.append(value)
        return ctypes.cast(value, c_void_p).value

    def callback(self, function: Callable[..., int | None], *types: Any) -> int | None:
        """A C function that returns the function's status, or LDPS_OK for None."""

        def guarded(*arguments: Any) -> int:
            if types[0] is Handle and not 0 < arguments[0] <= len(self.job["files"]):
                return LDPS_BAD_HANDLE
            try:
                return function(*arguments) or LDPS_OK
            except Exception as failure:  # it cannot pass through the plugin's frames
                self.fail(str(failure) or type(failure).__name__)

        return self.address(CFUNCTYPE(c_int, *types)(guarded))

    # What the plugin calls.

    def message(self, level: int, template: bytes, *arguments: int | None) -> None:
        values = [c_void_p(each) for each in arguments]
        snprintf = ctypes.CDLL(None).snprintf
        text = ctypes.create_string_buffer(max(snprintf(None, c_size_t(0), template, *values), 0) + 1)
        snprintf(text, c_size_t(len(text)), template, *values)
        self.emit({LDPL_INFO: "note", LDPL_WARNING: "warning"}.get(level, "error"), text.value)
        if level == LDPL_FATAL:
            self.leave(1)

    def add_symbols(self, handle: int, count: int, symbols: Any) -> None:
        if self.job["resolutions"] is None:
            records = [
                (
                    each.name + (b"@" + each.version if each.version else b""),
                    *(each.kind, each.symbol_type, each.visibility, each.size, each.comdat_key),
                )
                for each in symbols[:count]
            ]
            self.emit("symbols", records)

    def get_symbols(self, handle: int, count: int, symbols: Any) -> int:
        resolutions = self.job["resolutions"][handle - 1]
        if len(resolutions) != count:
            return LDPS_NO_SYMS
        for symbol, resolution in zip(symbols[:count], resolutions, strict=True):
            symbol.resolution = resolution
        return LDPS_OK

    def get_first_symbols(self, handle: int, count: int, symbols: Any) -> int:
        """The first version of the call is older than one of the answers."""
        status = self.get_symbols(handle, count, symbols)
        for symbol in symbols[:count] if status == LDPS_OK else []:
            if symbol.resolution == LDPR_PREVAILING_DEF_IRONLY_EXP:
                symbol.resolution = LDPR_PREVAILING_DEF
        return status

    def get_input_file(self, handle: int, file: Any) -> None:
        path, offset, size = self.job["files"][handle - 1]
        if handle not in self.descriptors:
            self.descriptors[handle] = os.open(path, os.O_RDONLY)
        file[0] = InputFile(path, self.descriptors[handle], offset, size, handle)

    def release_input_file(self, handle: int) -> None:
        if handle in self.descriptors:
            os.close(self.descriptors.pop(handle))

    def get_view(self, handle: int, view: Any) -> None:
        if handle not in self.views:
            path, offset, size = self.job["files"][handle - 1]
            with open(path, "rb") as stream:
                stream.seek(offset)
                self.views[handle] = stream.read(size).ljust(size, b"\0")
        view[0] = self.views[handle]

    def get_wrap_symbols(self, count: Any, names: Any) -> None:
        wrapped = self.job["wrapped"]
        count[0], names[0] = len(wrapped), self.address((c_char_p * len(wrapped))(*wrapped))


if __name__ == "__main__":
    for each in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):  # as the plugin and its children expect
        signal.signal(each, signal.SIG_DFL)
    host = Host(sys.argv[1])
    try:
        host.run()
    except (OSError, MemoryError) as failure:
        host.fail(str(failure) or "out of memory")
