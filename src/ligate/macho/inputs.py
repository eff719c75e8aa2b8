"""Find and map the input files, and sort them into objects, archives and libraries."""

import os

from ligate.core.buffers import InputSpace, column_of
from ligate.core.errors import Diagnostics, LinkError, printable
from ligate.core.threads import Pool
from ligate.formats.archive import Archive
from ligate.formats.macho.image import is_macho
from ligate.formats.macho.objects import find_objects
from ligate.macho.architectures import Architecture
from ligate.macho.identifying import Input, targets_of
from ligate.macho.libraries.graph import Libraries
from ligate.macho.libraries.library import Library
from ligate.macho.libraries.reading import Reader
from ligate.macho.options.inputs import AUTOMATIC, BUNDLE_LOADER, FORCED, HIDDEN, PATH, automatic_request
from ligate.macho.paths import Paths
from ligate.macho.settings import Settings
from ligate.macho.targets import WrongArchitecture, settle_target

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.macho.explaining.recorder import Recorder
    from ligate.macho.lto.modules import Module

THIN_DEPTH_LIMIT = 64
FILES_PER_TASK = 64
MANY_FILES = 500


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
        opened = [file for file, _ in files]
        self.arch = settle_target(self.settings, self.diagnostics, targets_of(opened, self.settings))
        are_objects = self._find_objects(opened, pool)
        parsing = self.libraries.reader.early_jobs(opened)
        jobs = [*parsing[:1], meanwhile, *parsing[1:]]
        jobs.append(lambda: self._add_all(files, are_objects))
        pool.map(lambda job: job(), jobs)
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
        """Obey an object's LC_LINKER_OPTION commands. Tell whether `sources` offers more."""
        settings = self.settings
        fresh = [each for each in dict.fromkeys(map(tuple, options)) if each not in self._linker_options]
        if not fresh or not settings.auto_links or settings.is_relocatable:
            return False
        before = self._extent()
        for option in fresh:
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
        return self._extent() != before

    def _extent(self) -> list[int]:
        """A library that is already a source can gain names, from another file with its install name."""
        return [len(each.name_start) if isinstance(each, Library) else 0 for each in self.sources]

    def new_object(self, name: str, contents: bytes) -> Input:
        """An input that is in no file. The caller passes it to `insert`, if it is to be a source."""
        file = Input(self.space.data, name, self.space.add_bytes(contents), len(contents))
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
        file.choose_slice(self.arch)
        if not is_macho(file.contents) and not file.is_text_stub:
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
        file = Input(self.space.data, path, *self.space.add_path(path, label))
        self._opened.append(file)
        self.opened_paths.append(path)
        return file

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

    def _add(self, file: Input, traits: int, depth: int = 0) -> None:
        try:
            file.choose_slice(self.arch)
            if file.is_archive:
                self._add_archive(file, traits, depth)
            elif file.is_object(bool(traits & BUNDLE_LOADER)):
                file.check_architecture(self.arch, self.diagnostics)
                self._listed.append(file)
            else:
                self._add_library(file, traits)
        except WrongArchitecture as failure:
            self.pass_over(failure)

    def _add_library(self, file: Input, traits: int) -> None:
        if self.settings.is_relocatable:
            self.diagnostics.warn(f"{file.describe()} is a dynamic library, which -r ignores")
        elif library := self.libraries.add(self.libraries.reader.read(file), traits):
            self._listed.append(library)

    def _add_archive(self, file: Input, traits: int, depth: int) -> None:
        """An archive that is named twice keeps its first place."""
        if file.start not in self._archives:
            file.check_architecture(self.arch, self.diagnostics)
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
