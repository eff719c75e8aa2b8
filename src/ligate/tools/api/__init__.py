"""What `ligate.open` gives. See docs/api.md."""

import os
from os import PathLike

from ligate.tools.api.binary import Archive, BadFile, Binary, guarded
from ligate.tools.api.records import Library, Relocation, Section, Segment, Symbol
from ligate.tools.inputs import ARCHIVE, ELF, MACHO, UNIVERSAL, Input, choose_slices

__all__ = ["Archive", "BadFile", "Binary", "Library", "Relocation", "Section", "Segment", "Symbol"]


def open_path(path: str | PathLike[str], architecture: str | None) -> Binary:
    name = os.fsdecode(path)
    open(name, "rb").close()  # for the usual OSError
    source = Input(name)
    with guarded(source):
        names = [each.architecture for each in source.children()] if source.kind == UNIVERSAL else []
        if source.kind == UNIVERSAL:
            chosen = choose_slices(source, [architecture] if architecture else [], prefers_host=True)
            source = chosen[0] if chosen else source
    binary = binary_of(source)
    binary.architectures = tuple(names) or binary.architectures
    if architecture and architecture not in binary.architectures:
        raise BadFile(f"{source.label}: it has no architecture {architecture}, only {binary.architecture}")
    return binary


def binary_of(source: Input) -> Binary:
    with guarded(source):
        if source.kind == ELF:
            from ligate.tools.api.elf import ElfBinary

            return ElfBinary(source)
        if source.kind == MACHO:
            from ligate.tools.api.macho import MachOBinary

            return MachOBinary(source)
        if source.kind == ARCHIVE:
            return Archive(source, [binary_of(each) for each in source.objects() if _is_object(each)])
    raise BadFile(f"{source.label}: file format not recognized")


def _is_object(source: Input) -> bool:
    with guarded(source):
        return source.kind in (ELF, MACHO)
