"""One input file: what it is, which target it is for, and which part of it a link uses."""

import os

from ligate.core.errors import Diagnostics, LinkError, printable
from ligate.formats.archive import SIGNATURE, THIN_SIGNATURE, Archive
from ligate.formats.bitcode import BITCODE_SIGNATURES
from ligate.formats.macho import abi
from ligate.formats.macho.image import HEADER, MachO, is_macho
from ligate.formats.macho.tbd import SUBSTITUTES, is_tbd
from ligate.formats.macho.universal import architecture_name, is_universal, read_slices
from ligate.macho.architectures import Architecture
from ligate.macho.targets import WrongArchitecture, platforms_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ligate.macho.settings import Settings
    from ligate.macho.targets import Built

TEXT_HEAD = 4096  # bytes by which a text stub is known
UNLINKABLE = {abi.MH_EXECUTE: "an executable, except with -bundle_loader", abi.MH_BUNDLE: "a bundle"}


class Input:
    """A file in the input space, or its part for the target: an object, bitcode or an archive."""

    def __init__(self, data: memoryview, path: str, start: int, size: int) -> None:
        self._data, self.path, self.start, self.size = data, path, start, size
        self.archive: Archive | None = None
        self.thin_archive = ""  # the path of the one that names this file
        self.is_lazy = False  # whether its objects are linked only if they are needed
        self.is_hidden = False  # whether its definitions all count as private externs
        self.gives_objc = False  # whether its classes and categories are linked, needed or not
        self.is_temporary = False  # made during the link, and in no file

    @property
    def mtime(self) -> int:
        return 0 if self.is_temporary else int(os.stat(self.path).st_mtime)

    @property
    def contents(self) -> memoryview:
        return self._data[self.start : self.start + self.size]

    @property
    def is_archive(self) -> bool:
        return bytes(self.contents[: len(SIGNATURE)]) in (SIGNATURE, THIN_SIGNATURE)

    @property
    def is_text_stub(self) -> bool:
        return is_tbd(bytes(self.contents[:TEXT_HEAD]))

    def describe(self, member: int = -1) -> str:
        if self.thin_archive:
            return printable(f"{self.thin_archive}({self.path})")
        if self.archive and member >= 0:
            return f"{printable(self.path)}({printable(self.archive.name(member))})"
        return printable(self.path)

    def choose_slice(self, arch: Architecture) -> None:
        """Narrow a universal file to its part for the target."""
        if not is_universal(self.contents):
            return
        slices = {each.architecture: each for each in read_slices(self.contents, self.start)}
        for name in (arch.name, *SUBSTITUTES.get(arch.name, ())):
            if name in slices:
                self.start, self.size = self.start + slices[name].offset, slices[name].size
                return
        raise WrongArchitecture(self.describe(), slices, arch.name)

    def is_object(self, is_bundle_loader: bool) -> bool:
        """Bitcode counts as one. What is neither that nor an archive must be a library."""
        head = bytes(self.contents[: HEADER.size])
        if head.startswith(BITCODE_SIGNATURES):
            return True
        if not is_macho(memoryview(head)):
            if self.is_text_stub:
                return False
            hint = ": it is an ELF file" if head.startswith(b"\x7fELF") else "" if head else ": it is empty"
            raise LinkError(f"{self.describe()}: not a Mach-O file, an archive or a text stub{hint}")
        if len(head) < HEADER.size:
            raise LinkError(f"{self.describe()}: truncated: the file ends inside its header")
        kind = HEADER.unpack(head)[3]
        if is_bundle_loader and kind not in (abi.MH_EXECUTE, abi.MH_DYLIB):
            raise LinkError(f"{self.describe()}: -bundle_loader needs an executable")
        if kind not in (abi.MH_OBJECT, abi.MH_DYLIB, abi.MH_DYLIB_STUB) and not is_bundle_loader:
            raise LinkError(
                f"{self.describe()}: cannot link to {UNLINKABLE.get(kind, 'this kind of Mach-O file')}"
            )
        return bool(kind == abi.MH_OBJECT)

    def first_object(self) -> memoryview:
        """Its contents, or what follows the header of an archive's first member."""
        data = self.contents
        if data[: len(SIGNATURE)] != SIGNATURE:
            return data
        first = Archive(self._data, self.start, self.size).first_member()
        return data[first - self.start :] if first else data[:0]

    def check_architecture(self, arch: Architecture, diagnostics: Diagnostics) -> None:
        """Judges an archive by its first member."""
        data = self.first_object()
        if is_macho(data) and len(data) >= HEADER.size:
            _, cpu_type, subtype, *_ = HEADER.unpack_from(data)
            name = architecture_name(cpu_type, subtype)
            if cpu_type != arch.cpu_type or name == "arm64e":
                raise WrongArchitecture(self.describe(), [name], arch.name)
        elif bytes(data[:4]) == b"\x7fELF":
            raise WrongArchitecture(self.describe(), ["ELF systems"], f"Mach-O on {arch.name}")
        elif is_universal(data):
            diagnostics.warn(
                f"{self.describe()} holds universal files, which are ignored: use libtool -static"
            )


def targets_of(files: list[Input], settings: "Settings") -> "Iterator[Built]":
    """What the objects are built for, and then the archives. The caller may settle `arch` on the way."""
    for wants_archives in (False, True):
        for file in files:
            data = file.first_object() if wants_archives else file.contents
            if is_universal(data) and settings.arch:
                slices = read_slices(data, file.start)
                own = [each for each in slices if each.architecture == settings.arch.name]
                data = data[own[0].offset : own[0].offset + own[0].size] if own else data
            if is_macho(data) and (image := MachO(data, file.start)).type == abi.MH_OBJECT:
                yield file.describe(), image.architecture, platforms_of(image)
    for file in () if settings.arch else files:  # a file of the wrong kind may be why none has shown it
        if not (file.is_archive or is_universal(file.contents) or is_macho(file.contents)):
            file.is_object(is_bundle_loader=False)
