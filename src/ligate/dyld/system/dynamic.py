"""What dyld itself provides: <dlfcn.h>, <mach-o/dyld.h>, lazy binding and the unwinder's tables."""

from __future__ import annotations

import os
from _thread import get_ident

from ligate.core.errors import LinkError, printable
from ligate.dyld.host.gates import gate
from ligate.dyld.host.memory import constant_string, load, memory, put, store, words_of
from ligate.dyld.system.table import Caller, Int, Long, Pointer, String, Word, built, call
from ligate.dyld.system.translation import Layout
from ligate.formats.macho.image import MachO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.dyld.images import Image, Library
    from ligate.dyld.process import Process

CONSTANTS = {"RTLD_NOW": 2, "RTLD_LOCAL": 4, "RTLD_NOLOAD": 0x10, "RTLD_NODELETE": 0x80, "RTLD_FIRST": 0x100}
RTLD_NEXT, RTLD_DEFAULT, RTLD_SELF, RTLD_MAIN_ONLY = -1, -2, -3, -5
DL_INFO = Layout(
    "Dl_info", 32, dli_fname=(0, "Q"), dli_fbase=(8, "Q"), dli_sname=(16, "Q"), dli_saddr=(24, "Q")
)
HEADER_SIZE, COMMANDS_SIZE = 32, 20

_errors: dict[int, str] = {}  # each thread's last
_handles: list[Library] = []  # A handle is 16 times a place here, from 1 on. Its lowest bit is RTLD_FIRST.


def _fail(message: str, result: int = 0) -> int:
    _errors[get_ident()] = message
    return result


def _library(process: Process, handle: int) -> Library | None:
    library = _handles[handle // 16 - 1] if 16 <= handle < 16 * len(_handles) + 16 else None
    return library if library in process.loader.libraries else None


@call("dlerror")
def _dlerror(process: Process) -> Pointer:
    message = _errors.pop(get_ident(), None)
    return constant_string(message.encode(errors="backslashreplace")) if message else 0


@call("dlopen")
def _dlopen(process: Process, path: String, mode: Int, caller: Caller) -> Pointer:
    _errors.pop(get_ident(), None)
    first = mode & CONSTANTS["RTLD_FIRST"] != 0
    if path is None:
        return RTLD_MAIN_ONLY if first else RTLD_DEFAULT
    now, local, only_loaded, stays = (
        bool(mode & CONSTANTS[f"RTLD_{name}"]) for name in ("NOW", "LOCAL", "NOLOAD", "NODELETE")
    )
    try:
        library = process.opener.open(os.fsdecode(path), process.image_at(caller), now, local, only_loaded)
    except LinkError as error:
        return _fail(f"dlopen({printable(path)}, 0x{mode:04X}): {' '.join(str(error).split())}")
    library.is_permanent |= stays
    if library not in _handles:
        _handles.append(library)
    return 16 * (_handles.index(library) + 1) | first


@call("dlclose")
def _dlclose(process: Process, handle: Long) -> Int:
    if handle in (RTLD_DEFAULT, RTLD_MAIN_ONLY):
        return 0
    library = _library(process, handle)
    if not library or not library.open_count:
        return _fail(f"dlclose({handle:#x}): invalid handle", -1)
    process.opener.close(library)
    return 0


def _scope(process: Process, handle: int, caller: Image | None) -> list[Library] | None:
    loader = process.loader
    if handle == RTLD_DEFAULT:
        return [each for each in loader.libraries if each is caller or not each.is_hidden]
    if handle == RTLD_MAIN_ONLY:
        return [loader.main]
    if handle in (RTLD_NEXT, RTLD_SELF):
        return (caller or loader.main).with_dependents()[handle == RTLD_NEXT :]
    library = _library(process, handle)
    if not library:
        return None
    return [library] if handle & 1 else library.with_dependents()


@call("dlsym")
def _dlsym(process: Process, handle: Long, name: String, caller: Caller) -> Pointer:
    _errors.pop(get_ident(), None)
    with process.lock:
        scope = _scope(process, handle, process.image_at(caller))
        definition = next(filter(None, (each.find(b"_" + name) for each in scope or ())), None)
        if definition:
            process.link_new_images()
            return process.address_of(definition)
    cause = "invalid handle" if scope is None else "symbol not found"
    return _fail(
        f"dlsym({'RTLD_DEFAULT' if handle == RTLD_DEFAULT else hex(handle)}, {printable(name)}): {cause}"
    )


@call("dladdr")
def _dladdr(process: Process, address: Word, result: Pointer) -> Int:
    image = process.image_at(address)
    if image:
        path, base, (name, start) = image.path, image.header, image.symbol_before(address)
    elif entry := process.system.name_at(address):
        path, base, name, start = process.loader.system.path, 0, b"_" + entry.encode(), address
    else:
        return 0
    fields = {"dli_fname": constant_string(os.fsencode(path)), "dli_fbase": base, "dli_saddr": start}
    DL_INFO.write(result, fields | {"dli_sname": constant_string(name.removeprefix(b"_")) if name else 0})
    return 1


@built("dyld_stub_binder")
def _stub_binder(process: Process) -> int:
    return process.machine.stub_binder(process.machine.for_guest(gate(process.bind_lazily, ("", "Int"))))


@built("_tlv_bootstrap")
def _tlv_bootstrap(process: Process) -> int:
    return process.system.trap("a thread-local variable is used that is in no section of descriptors")


@call("_dyld_image_count")
def _image_count(process: Process) -> Int:
    return len(process.loader.images())


def _image_fact(name: str, fact: Callable[[Image], int]) -> None:
    @call(name)
    def get(process: Process, index: Int) -> Word:
        images = process.loader.images()
        return fact(images[index]) if 0 <= index < len(images) else 0


_image_fact("_dyld_get_image_header", lambda image: image.header)
_image_fact("_dyld_get_image_vmaddr_slide", lambda image: image.slide)
_image_fact("_dyld_get_image_name", lambda image: constant_string(os.fsencode(image.path)))


@call("_dyld_register_func_for_add_image")
def _on_add(process: Process, function: Word) -> None:
    process.on_add.append(function)
    for image in process.loader.images():
        process.machine.call(function, image.header, image.slide)


@call("_dyld_register_func_for_remove_image")
def _on_remove(process: Process, function: Word) -> None:
    process.on_remove.append(function)


@call("_NSGetMachExecuteHeader")
def _main_header(process: Process) -> Pointer:
    return process.loader.main.header


@call("_NSGetExecutablePath")
def _executable_path(process: Process, buffer: Pointer, size: Pointer) -> Int:
    path = os.fsencode(process.loader.main.path) + b"\0"
    if len(path) > load(size, 4):
        store(size, len(path), 4)
        return -1
    put(buffer, path)
    return 0


def _contents(header: int, segment: bytes, section: bytes | None, size: int) -> int:
    """Through the header in memory, as libmacho does."""
    image = MachO(memory[header : header + HEADER_SIZE + load(header + COMMANDS_SIZE, 4)])
    if section is None:
        ranges = [(each.address, each.size) for each in image.segments if each.name == segment]
    else:
        ranges = [
            (each.address, each.size)
            for each in image.sections
            if (each.segment_name, each.name) == (segment, section)
        ]
    store(size, ranges[0][1] if ranges else 0)
    return header + ranges[0][0] - image.base_address() if ranges else 0


@call("getsectiondata")
def _getsectiondata(
    process: Process, header: Pointer, segment: String, section: String, size: Pointer
) -> Pointer:
    return _contents(header, segment, section, size)


@call("getsegmentdata")
def _getsegmentdata(process: Process, header: Pointer, segment: String, size: Pointer) -> Pointer:
    return _contents(header, segment, None, size)


@call("_dyld_find_unwind_sections")
def _find_unwind_sections(process: Process, address: Word, result: Pointer) -> Int:
    """The result is the header, then the address and size of __eh_frame, and of __unwind_info."""
    image = process.image_at(address)
    if not image:
        return False
    words = [image.header]
    for name in (b"__eh_frame", b"__unwind_info"):
        section = next((each for each in image.file.sections if each.name == name), None)
        words += [section.address + image.slide, section.size] if section else [0, 0]
    put(result, words_of(*words))
    return True
