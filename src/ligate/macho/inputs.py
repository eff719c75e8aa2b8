"""Find and map the input files, and sort them into objects, archives and libraries."""

import os

from ligate.core.buffers import InputSpace, column_of
from ligate.core.errors import Diagnostics, LinkError, printable
from ligate.core.threads import Pool
from ligate.formats.archive import SIGNATURE, THIN_SIGNATURE, Archive
from ligate.formats.macho import abi
from ligate.formats.macho.image import HEADER, MachO, is_macho
from ligate.formats.macho.objects import find_objects
from ligate.formats.macho.tbd import SUBSTITUTES, is_tbd
from ligate.formats.macho.universal import architecture_name, is_universal, read_slices
from ligate.macho.architectures import Architecture
from ligate.macho.libraries.graph import Libraries
from ligate.macho.libraries.library import Library
from ligate.macho.libraries.reading import Reader
from ligate.macho.options.inputs import (
    AUTOMATIC,
    BUNDLE_LOADER,
    FORCED,
    HIDDEN,
    PATH,
    automatic_request,
)
from ligate.macho.paths import Paths
from ligate.macho.settings import Settings
from ligate.macho.targets import WrongArchitecture, platforms_of, settle_target

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ligate.macho.explaining.recorder import Recorder
    from ligate.macho.lto.modules import Module
    from ligate.macho.targets import Built

BITCODE_SIGNATURES = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
THIN_DEPTH_LIMIT = 64
FILES_PER_TASK = 64
MANY_FILES = 500


class Input:
    """A file in the input space, or its part for the target: an object, bitcode or an archive."""

    def __init__(self, path: str, start: int, size: int) -> None:
        self.path, self.start, self.size = path, start, size
        self.archive: Archive | None = None
        self.thin_archive = ""  # the path of the one that names this file
        self.is_lazy = False  # whether its objects are linked only if they are needed
        self.is_hidden = False  # whether its definitions all count as private externs
        self.gives_objc = False  # whether its classes and categories are linked, needed or not
        self.is_temporary = False  # made during the link, and in no file

    @property
    def mtime(self) -> int:
        return 0 if self.is_temporary else int(os.stat(self.path).st_mtime)

    def describe(self, member: int = -1) -> str:
        if self.thin_archive:
            return printable(f"{self.thin_archive}({self.path})")
        if self.archive and member >= 0:
            return f"{printable(self.path)}({printable(self.archive.name(member))})"
        return printable(self.path)


class Inputs:
    arch: Architecture  # from `open_all` on

    def __init__(self, settings: Settings, diagnostics: Diagnostics) -> None:
        self.settings, self.diagnostics = settings, diagnostics
        self.space = InputSpace()
        self.paths = Paths(settings)
        self.libraries = Libraries(Reader(self))
        self.sources: list[Input | Library] = []  # in search order
        self.opened_paths: list[str] = []
        self.unmet_options: list[str] = []  # what objects asked for in vain: a hint for undefined symbols
        self.extractions: dict[int, tuple[bytes, int]] = {}  # for -explain: by member, who wanted which name
        self.recorder: Recorder | None = None  # under -explain, once there is something to tell
        self.compiled_modules: list[Module] = []  # by link-time optimization
        self._listed: list[Input | Library] = []  # the sources that come before the implicit libraries
        self._opened: list[Input] = []
        self._archives: dict[int, list[Input]] = {}  # what each became, by position
        self._linker_options: set[tuple[bytes, ...]] = set()

    def open_all(self, pool: Pool, meanwhile: "Callable[[], None]") -> None:
        """`meanwhile` is work for the time in which other threads parse text stubs."""
        if len(self.settings.requests) > MANY_FILES:
            from ligate.core.reading_ahead import read_ahead

            names = [each.name for each in self.settings.requests if each.form == PATH]
            read_ahead(self.space, [name for name in names if name.endswith(".o")], pool)
        files, found = [], []
        for request in self.settings.requests:
            try:
                files.append((self._open(self.paths.find(request)), request.traits))
                if request.form != PATH:
                    found.append(files[-1][0].path)
            except LinkError as error:
                self.diagnostics.errors += error.messages
        self.diagnostics.stop_on_errors()
        self.arch = settle_target(self.settings, self.diagnostics, self._targets([file for file, _ in files]))
        are_objects = self._find_objects([file for file, _ in files], pool)
        parsing = self.libraries.reader.early_jobs([file for file, _ in files])

        def add_all() -> None:
            meanwhile()
            self._add_all(files, are_objects)

        pool.map(lambda job: job(), [*parsing[:1], add_all, *parsing[1:]])
        self.libraries.check_sub_libraries()
        self._protect(found)
        self._settle()

    def _find_objects(self, files: list[Input], pool: Pool) -> list[int]:
        """The first look at a mapped file is a page fault, so thousands of them are worth the threads."""
        starts, sizes = column_of([file.start for file in files]), column_of([file.size for file in files])

        def find(first: int, last: int) -> memoryview:
            return find_objects(self.space.data, starts[first:last], sizes[first:last], self.arch.cpu_type)

        return [each for found in pool.over_rows(find, len(files), FILES_PER_TASK) for each in found]

    def _add_all(self, files: list[tuple[Input, int]], are_objects: list[int]) -> None:
        for (file, traits), is_object in zip(files, are_objects, strict=True):
            try:
                if is_object and not traits & BUNDLE_LOADER:
                    self._listed.append(file)
                else:
                    self._add(file, traits)
            except LinkError as error:
                self.diagnostics.errors += error.messages

    def add_linker_options(self, options: list[list[bytes]], origin: str) -> bool:
        """Obey an object's LC_LINKER_OPTION commands. Tell whether `sources` has grown."""
        settings, count = self.settings, len(self.sources)
        for option in map(tuple, options if settings.auto_links and not settings.is_relocatable else ()):
            if option in self._linker_options:
                continue
            self._linker_options.add(option)
            text = printable(b" ".join(option))
            if not (request := automatic_request(list(map(os.fsdecode, option)), settings)):
                self.diagnostics.warn(f"{origin}: ignoring the linker option {text}")
                continue
            try:
                self._add(self._open(self.paths.find(request)), request.traits)
            except LinkError:  # ld64 minds only if a symbol is then missing
                self.unmet_options.append(f"{origin} asks for {text}, which is missing or unsuitable")
        self._settle()
        return len(self.sources) > count

    def new_object(self, name: str, contents: bytes) -> Input:
        """An input that is in no file. The caller passes it to `insert`, if it is to be a source."""
        file = Input(name, self.space.add_bytes(contents), len(contents))
        file.is_temporary = True
        self._opened.append(file)
        return file

    def insert(self, file: Input, first: bool = False) -> None:
        """Link an object after those of the command line, or before them."""
        self._listed.insert(0 if first else len(self._listed), file)
        self._settle()

    def open_library(self, path: str) -> Input:
        """A file that another library names."""
        file = self._open(path)
        self._choose_slice(file)
        if not is_macho(self._view(file)) and not is_tbd(bytes(self._view(file)[:4096])):
            raise LinkError(f"{file.describe()}: not a dynamic library or a text stub")
        return file

    def pass_over(self, failure: WrongArchitecture) -> None:
        """Report a file for another architecture, as the options say."""
        if self.settings.wrong_architecture == "error":
            self.diagnostics.error(str(failure))
        elif self.settings.wrong_architecture == "warning":
            self.diagnostics.warn(f"{failure}, and is ignored")

    def describe_position(self, position: int) -> str:
        from ligate.formats.archive_members import describe_position

        return describe_position(self._opened, position)

    def _settle(self) -> None:
        self.libraries.settle()
        self.sources = [*self._listed, *self.libraries.others()]
        self.diagnostics.stop_on_errors()

    def _open(self, path: str, label: str = "") -> Input:
        file = Input(path, *self.space.add_path(path, label))
        self._opened.append(file)
        self.opened_paths.append(path)
        return file

    def _view(self, file: Input) -> memoryview:
        return self.space.data[file.start : file.start + file.size]

    def _protect(self, found: list[str]) -> None:
        """The output may replace a library that a search has `found`, such as its own last build."""
        settings = self.settings
        reports = {"-map": settings.map_file, "-explain": settings.explain}
        reports["-dependency_info"] = settings.dependency_info
        others = settings.list_paths + [path for _, _, path in settings.created_sections if path]
        is_ordinary = not (others or settings.lto_object_path or any(reports.values()))
        if not is_ordinary or self.space.position_of(settings.output) >= 0:
            from ligate.core.overwriting import Sources

            objects = {"-object_path_lto": settings.lto_object_path}
            Sources(self.space, self.opened_paths, others).protect(settings.output, objects, reports, found)

    def _targets(self, files: list[Input]) -> "Iterator[Built]":
        """What the objects are built for, and then the archives."""
        for wants_archives in (False, True):
            for file in files:
                data = self._first_object(file) if wants_archives else self._view(file)
                if is_universal(data) and self.settings.arch:
                    slices = read_slices(data, file.start)
                    own = [each for each in slices if each.architecture == self.settings.arch.name]
                    data = data[own[0].offset : own[0].offset + own[0].size] if own else data
                if is_macho(data) and (image := MachO(data, file.start)).type == abi.MH_OBJECT:
                    yield file.describe(), image.architecture, platforms_of(image)

    def _first_object(self, file: Input) -> memoryview:
        """A file's contents, or what follows the header of an archive's first member."""
        data = self._view(file)
        if data[: len(SIGNATURE)] != SIGNATURE:
            return data
        first = Archive(self.space.data, file.start, file.size).first_member()
        return data[first - file.start :] if first else data[:0]

    def _choose_slice(self, file: Input) -> None:
        data, wanted = self._view(file), self.arch.name
        if not is_universal(data):
            return
        slices = {each.architecture: each for each in read_slices(data, file.start)}
        for name in (wanted, *SUBSTITUTES.get(wanted, ())):
            if name in slices:
                file.start, file.size = file.start + slices[name].offset, slices[name].size
                return
        raise WrongArchitecture(file.describe(), slices, wanted)

    def _add(self, file: Input, traits: int, depth: int = 0) -> None:
        try:
            self._choose_slice(file)
            head = bytes(self._view(file)[: HEADER.size])
            if head.startswith((SIGNATURE, THIN_SIGNATURE)):
                self._add_archive(file, traits, depth)
            elif head.startswith(BITCODE_SIGNATURES) or self._is_object(file, head, traits):
                self._check_architecture(file)
                self._listed.append(file)
            else:
                self._add_library(file, traits)
        except WrongArchitecture as failure:
            self.pass_over(failure)

    def _is_object(self, file: Input, head: bytes, traits: int) -> bool:
        """Otherwise it is a library."""
        if not is_macho(memoryview(head)):
            if is_tbd(bytes(self._view(file)[:4096])):
                return False
            hint = ": it is an ELF file" if head.startswith(b"\x7fELF") else "" if head else ": it is empty"
            raise LinkError(f"{file.describe()}: not a Mach-O file, an archive or a text stub{hint}")
        if len(head) < HEADER.size:
            raise LinkError(f"{file.describe()}: truncated: the file ends inside its header")
        kind = HEADER.unpack(head)[3]
        if traits & BUNDLE_LOADER and kind not in (abi.MH_EXECUTE, abi.MH_DYLIB):
            raise LinkError(f"{file.describe()}: -bundle_loader needs an executable")
        if kind not in (abi.MH_OBJECT, abi.MH_DYLIB, abi.MH_DYLIB_STUB) and not traits & BUNDLE_LOADER:
            names = {abi.MH_EXECUTE: "an executable, except with -bundle_loader", abi.MH_BUNDLE: "a bundle"}
            raise LinkError(
                f"{file.describe()}: cannot link to {names.get(kind, 'this kind of Mach-O file')}"
            )
        return bool(kind == abi.MH_OBJECT)

    def _check_architecture(self, file: Input) -> None:
        """Judges an archive by its first member."""
        data = self._first_object(file)
        if is_macho(data) and len(data) >= HEADER.size:
            _, cpu_type, subtype, *_ = HEADER.unpack_from(data)
            name = architecture_name(cpu_type, subtype)
            if cpu_type != self.arch.cpu_type or name == "arm64e":
                raise WrongArchitecture(file.describe(), [name], self.arch.name)
        elif bytes(data[:4]) == b"\x7fELF":
            raise WrongArchitecture(file.describe(), ["ELF systems"], f"Mach-O on {self.arch.name}")
        elif is_universal(data):
            self.diagnostics.warn(
                f"{file.describe()} holds universal files, which are ignored: use libtool -static"
            )

    def _add_library(self, file: Input, traits: int) -> None:
        if self.settings.is_relocatable:
            self.diagnostics.warn(f"{file.describe()} is a dynamic library, which -r ignores")
        elif library := self.libraries.add(self.libraries.reader.read(file), traits):
            self._listed.append(library)

    def _add_archive(self, file: Input, traits: int, depth: int) -> None:
        """An archive that is named twice keeps its first place."""
        if file.start not in self._archives:
            self._check_architecture(file)
            first = len(self._listed)
            file.archive = Archive(self.space.data, file.start, file.size)
            if file.archive.is_thin:
                self._add_thin_members(file, file.archive, traits, depth)
            else:
                self._listed.append(file)
            self._archives[file.start] = [each for each in self._listed[first:] if isinstance(each, Input)]
            for each in self._archives[file.start]:
                each.is_lazy = True
        # Apple's clang adds its runtime library to every link, so ld64 exempts that one.
        is_forced = traits & FORCED or (self.settings.loads_all and "/libclang_rt" not in file.path)
        for each in self._archives[file.start]:
            each.is_lazy &= not is_forced
            each.is_hidden |= bool(traits & HIDDEN)
            each.gives_objc |= self.settings.loads_objc and not traits & AUTOMATIC

    def _add_thin_members(self, file: Input, archive: Archive, traits: int, depth: int) -> None:
        if depth >= THIN_DEPTH_LIMIT:
            raise LinkError(f"{file.describe()}: thin archives hold each other without end")
        from ligate.formats.archive_members import member_paths

        for path in member_paths(archive, file.path):
            member = self._open(path, f"{path}, a member of {file.path}")
            member.thin_archive = file.path
            self._add(member, traits, depth + 1)
