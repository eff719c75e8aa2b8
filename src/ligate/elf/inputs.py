"""Map the input files, following library scripts and thin archives."""

import os

from ligate.core.buffers import InputSpace
from ligate.core.errors import Diagnostics, LinkError, printable
from ligate.core.text import decode
from ligate.core.threads import Pool
from ligate.elf.arch import TARGETS, Target, find_target
from ligate.elf.options.inputs import InputState, Request
from ligate.elf.paths import Paths
from ligate.elf.script.parser import Script
from ligate.elf.settings import Settings
from ligate.formats.archive import SIGNATURE, THIN_SIGNATURE, Archive
from ligate.formats.bitcode import BITCODE_SIGNATURES
from ligate.formats.elf import abi
from ligate.formats.elf.identity import IDENTITY_SIZE, identify

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from ligate.elf.explaining.recorder import Recorder
    from ligate.elf.incremental.session import Session
    from ligate.elf.version_scripts import Node

SCRIPT_DEPTH_LIMIT = 64
MANY_FILES = 500
OBJECT_SIGNATURES = (abi.ELFMAG, *BITCODE_SIGNATURES)


class Input:
    """A file in the input space: an object, a shared object or an archive."""

    archive: Archive | None = None
    thin_archive = ""  # the path of the one that names this file
    found_by_search = False
    needed_by: "Input | None" = None  # for a library that only another library names
    is_temporary = False  # made during the link, and gone after it

    def __init__(self, path: str, start: int, size: int, state: InputState) -> None:
        self.path, self.start, self.size, self.state = path, start, size, state

    @property
    def is_lazy(self) -> bool:
        """Whether its objects are linked only if they are needed."""
        is_member = self.archive or self.thin_archive or self.state.in_library
        return bool(is_member and not self.state.whole_archive)

    def describe(self, member: int = -1) -> str:
        if self.thin_archive:
            return printable(f"{self.thin_archive}({self.path})")
        if self.archive and member >= 0:
            return f"{printable(self.path)}({printable(self.archive.name(member))})"
        return printable(self.path)

    def describe_origin(self, member: int, name: bytes, definition: bytes) -> str:
        """The file whose `definition` mentions `name`. Only generated code has several to choose from."""
        return self.describe(member)


class Inputs:
    """The inputs, in command-line order."""

    def __init__(self, settings: Settings, diagnostics: Diagnostics) -> None:
        self.settings, self.diagnostics = settings, diagnostics
        self._target = find_target(settings.emulation) if settings.emulation else None
        self.script = Script(settings)
        self.space = InputSpace()
        self.files: list[Input] = []
        self.paths = Paths(self)
        self.version_nodes: list[Node] = []
        self.opened_paths: list[str] = []
        self.recorder: Recorder | None = None  # under --explain, once there is something to tell
        self.origin_of: Callable[[int], int] = int  # traces what the linker derived back to its input
        self.session: Session | None = None  # under --incremental
        self.has_processor_bits = False  # whether a global symbol's `st_other` has more than its visibility
        self._searched_archives: set[int] = set()

    @property
    def target(self) -> Target:
        """The one that `-m` names, or else that of the first ELF input."""
        return self._target or TARGETS[0]

    def choose_target(self, target: Target) -> None:
        self._target = target

    def open_all(self, pool: Pool) -> None:
        self.script.read_options(self)
        if len(self.settings.requests) > MANY_FILES:
            from ligate.core.reading_ahead import read_ahead

            read_ahead(
                self.space, [each.name for each in self.settings.requests if not each.is_library], pool
            )
        self.add_requests(self.settings.requests)
        self.diagnostics.stop_on_errors()
        self._protect_inputs()
        for file in self.files:
            if file.state.format != "elf":
                from ligate.elf.derived import derive_object

                contents = derive_object(self, file)
                file.start, file.size = self.space.add_bytes(contents), len(contents)

    def wanted_symbols(self) -> list[str]:
        """The names that options and scripts refer to."""
        settings = self.settings
        names = [*settings.undefined, *settings.required, settings.entry_name, *self.script.wanted_symbols]
        return [name for name in dict.fromkeys(names) if name]

    def new_object(self, name: str, contents: bytes) -> Input:
        """An input that is in no file. The caller puts it into `files`."""
        return Input(name, self.space.add_bytes(contents), len(contents), InputState())

    def add_requests(self, requests: list[Request], scripts: tuple[str, ...] = ()) -> None:
        """Open each input. `scripts` are those that led to the requests, innermost last."""
        for request in requests:
            try:
                self._add_file(self.paths.find(request, scripts), request, scripts)
            except LinkError as error:
                if scripts and (script := printable(scripts[-1])) not in str(error):
                    raise LinkError(f"{error}\n>>> {script} asks for it") from None
                if scripts:
                    raise
                self.diagnostics.errors += error.messages

    def add_indirect_library(self, name: str, folders: "Iterable[str]", user: Input) -> list[Input]:
        """Add the library that `user` needs as `name`, if it can be found."""
        for path in [name] if "/" in name else (os.path.join(folder, name) for folder in folders):
            if os.access(path, os.R_OK) and os.path.isfile(path):
                file = Input(path, *self.space.add_path(path), user.state.changed("as_needed", True))
                if self.is_shared_object(file):
                    file.needed_by, file.found_by_search = user, True
                    self.files.append(file)
                    self.opened_paths.append(path)
                    return [file]
        return []

    def is_shared_object(self, file: Input) -> bool:
        if (
            file.size < 64
            or file.archive
            or self.space.data[file.start + 16] != abi.ET_DYN
            or file.thin_archive
        ):
            return False
        head = self._read(file.start, file.size, 64)
        return head.startswith(abi.ELFMAG) and identify(head) == self.target.identity

    def describe_position(self, position: int) -> str:
        from ligate.formats.archive_members import describe_position

        return describe_position(self.files, self.origin_of(position))

    def _protect_inputs(self) -> None:
        """An ordinary link names no file but its inputs and its output, and need not look further."""
        options = [option for option, _ in self.settings.parsed if option and "FILE" in option.spelling]
        is_ordinary = all(each.names[0] in ("-o", "-I", "--plugin") for each in options)
        if not is_ordinary or self.space.position_of(self.settings.output) >= 0:
            from ligate.elf.manifests import protect_inputs

            protect_inputs(self)

    def _read(self, start: int, size: int, limit: int) -> bytes:
        return self.space.data[start : start + (size if size < limit else limit)].tobytes()

    def _head(self, start: int, size: int) -> bytes:
        """The first bytes of a file, or of its first member."""
        head = self._read(start, size, 4096)
        if head.startswith(SIGNATURE):
            first = Archive(self.space.data, start, size).first_member()
            return self._read(first, start + size - first, IDENTITY_SIZE) if first else b""
        return head

    def _adopt_target(self, file: Input) -> None:
        head = self._head(file.start, file.size)
        if head.startswith(abi.ELFMAG) and len(head) >= IDENTITY_SIZE:
            self._target = next((each for each in TARGETS if each.identity == identify(head)), TARGETS[0])

    def suits_target(self, path: str) -> bool:
        """Whether a library is for the target, as far as its first object or its script shows."""
        if not self._target:
            return True
        head = self._head(*self.space.add_path(path))
        if head.startswith(abi.ELFMAG):
            return len(head) < IDENTITY_SIZE or identify(head) == self.target.identity
        named = head.partition(b"OUTPUT_FORMAT(")[2].partition(b")")[0]
        return not named or self.target.format.encode() in named

    def _add_file(self, path: str, request: Request, scripts: tuple[str, ...]) -> None:
        start, size = self.space.add_path(path)
        file = Input(path, start, size, request.state)
        file.found_by_search = request.is_library
        self.opened_paths.append(path)
        if self.settings.verbose:
            print(f"opened {printable(path)}")
        if request.state.format != "elf" and not request.is_script:
            self.files.append(file)
            return
        if not self._target:
            self._adopt_target(file)
        head = self._read(start, size, len(SIGNATURE))
        if head.startswith(OBJECT_SIGNATURES):
            self.files.append(file)
        elif head in (SIGNATURE, THIN_SIGNATURE):
            self._add_archive(file)
        else:
            self._add_script(file, request, scripts)

    def _add_archive(self, file: Input) -> None:
        if file.start in self._searched_archives and not file.state.whole_archive:
            return  # its members are still on offer
        self._searched_archives.add(file.start)
        file.archive = archive = Archive(self.space.data, file.start, file.size)
        self.files.append(file)
        if archive.is_thin:
            from ligate.formats.archive_members import member_paths

            paths = member_paths(archive, file.path)  # while an error can still find the archive's name
            self.files.pop()
            for path in paths:
                member = Input(
                    path, *self.space.add_path(path, f"{path}, a member of {file.path}"), file.state
                )
                member.thin_archive = file.path
                self.opened_paths.append(path)
                if not self._target:
                    self._adopt_target(member)
                if self._read(member.start, member.size, len(SIGNATURE)) == SIGNATURE:
                    self._add_archive(member)
                else:
                    self.files.append(member)

    def _add_script(self, file: Input, request: Request, scripts: tuple[str, ...]) -> None:
        head = self._read(file.start, file.size, 4096)
        if head and (abi.ELFMAG.startswith(head) or SIGNATURE.startswith(head)):
            raise LinkError(f"{file.describe()}: truncated: the file ends inside its header")
        if b"\0" in head or b"\0" in (text := self._read(file.start, file.size, file.size)):
            from ligate.formats.macho.image import is_macho

            hint = ": it is a Mach-O file, for ld64.ligate" if is_macho(memoryview(head)) else ""
            raise LinkError(f"{file.describe()}: not an object file, an archive or a linker script{hint}")
        if len(scripts) >= SCRIPT_DEPTH_LIMIT:
            raise LinkError(f"{file.describe()}: linker scripts include each other without end")
        self.script.read(file.path, decode(text), request, self, scripts)
