"""What a bitcode file defines and refers to, and the object that says the same to the rest of the linker."""

import ctypes
import os

from ligate.core.errors import LinkError, printable
from ligate.formats.macho import abi
from ligate.formats.macho.writing import ObjectBuilder, SectionHeader
from ligate.macho.inputs import Inputs
from ligate.macho.lto import library as lto


class Module:
    def __init__(self, llvm: ctypes.CDLL, inputs: Inputs, name: str, start: int, size: int) -> None:
        self.name, self.label = name, os.fsencode(name)
        self._data = inputs.space.data[start : start + size]
        contents = self.contents()
        handle = llvm.lto_module_create_in_local_context(contents, size, self.label)
        if not handle:
            reader, cause = printable(llvm.lto_get_version()), printable(llvm.lto_get_error_message())
            raise LinkError(f"{name}: {reader} cannot read this bitcode: {cause}")
        self.triple = printable(llvm.lto_module_get_target_triple(handle))
        self.is_thin = bool(llvm.lto_module_is_thinlto(handle))
        self.linker_options = _split_options(llvm.lto_module_get_linkeropts(handle) or b"")
        symbols = [
            (
                llvm.lto_module_get_symbol_name(handle, index),
                llvm.lto_module_get_symbol_attribute(handle, index),
            )
            for index in range(llvm.lto_module_get_num_symbols(handle))
        ]
        llvm.lto_module_dispose(handle)
        self.holds_objc = inputs.settings.loads_objc and (
            llvm.lto_module_has_objc_category(contents, size) or any(map(_is_class, symbols))
        )
        architecture = self.triple.partition("-")[0].replace("aarch64", "arm64")
        self.is_suitable = "-apple-" in self.triple and architecture.rstrip("h") == inputs.arch.name.rstrip(
            "h"
        )
        self.stand_in = stand_in(inputs, symbols if self.is_suitable else [])
        self._symbols = symbols

    def strong_definitions(self) -> list[bytes]:
        others = lto.WEAK, lto.UNDEFINED, lto.WEAK_UNDEFINED
        visible = [each for each in self._symbols if each[1] & lto.SCOPE != lto.INTERNAL]
        return [name for name, attributes in visible if attributes & lto.DEFINITION not in others]

    def contents(self) -> bytes:
        return bytes(self._data)


def stand_in(inputs: Inputs, symbols: list[tuple[bytes, int]]) -> tuple[int, int]:
    """The position and size of an object with these global symbols, and no contents."""
    builder = ObjectBuilder(inputs.arch.cpu_type, inputs.arch.cpu_subtype)
    if symbols:
        code = builder.add_section(SectionHeader(b"__TEXT", b"__text", abi.S_ATTR_PURE_INSTRUCTIONS), b"")
        data = builder.add_section(SectionHeader(b"__DATA", b"__data"), b"")
    for name, attributes in symbols:
        definition, scope = attributes & lto.DEFINITION, attributes & lto.SCOPE
        visibility = abi.N_EXT | (abi.N_PEXT if scope == lto.HIDDEN else 0)
        if definition in (lto.UNDEFINED, lto.WEAK_UNDEFINED):
            builder.add_symbol(
                name, abi.N_EXT, desc=abi.N_WEAK_REF if definition == lto.WEAK_UNDEFINED else 0
            )
        elif definition == lto.TENTATIVE:
            builder.add_symbol(name, visibility, value=1)
        elif scope != lto.INTERNAL:
            weakness = abi.N_WEAK_DEF | (abi.N_WEAK_REF if scope == lto.CAN_BE_HIDDEN else 0)
            section = code if attributes & lto.PERMISSIONS == lto.PERMISSIONS_CODE else data
            builder.add_symbol(
                name, abi.N_SECT | visibility, section, desc=weakness * (definition == lto.WEAK)
            )
    contents = builder.pack()
    start = inputs.space.add_bytes(contents)
    return start, len(contents)


def _is_class(symbol: tuple[bytes, int]) -> bool:
    return symbol[0].startswith(b"_OBJC_CLASS_$_") and symbol[1] & lto.DEFINITION < lto.UNDEFINED


def _split_options(text: bytes) -> list[list[bytes]]:
    """libLTO joins them all with blanks."""
    options: list[list[bytes]] = []
    for word in text.split():
        if word.startswith(b"-") or not options:
            options.append([])
        options[-1].append(word)
    return options
