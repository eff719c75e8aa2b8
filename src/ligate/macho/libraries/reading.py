"""Read each dylib and text stub once, and find those that other libraries name."""

import os
from _thread import allocate_lock

from ligate.core.errors import BadInput, LinkError, printable
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO, is_macho
from ligate.formats.macho.platforms import platform_name
from ligate.formats.macho.tbd import Stub, read_tbd
from ligate.macho.libraries.directives import obey_directives
from ligate.macho.libraries.interfaces import Interface, image_interface, stub_interface
from ligate.macho.targets import WrongArchitecture, check_platforms, platforms_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.macho.identifying import Input
    from ligate.macho.inputs import Inputs


class _StubFile:
    """A text stub, which the first thread to want it parses."""

    def __init__(self, inputs: "Inputs", file: "Input") -> None:
        self._inputs, self._start, self._size = inputs, file.start, file.size
        self._lock = allocate_lock()
        self._stubs: list[Stub] = []

    def stubs(self) -> list[Stub]:
        inputs, start = self._inputs, self._start
        with self._lock:
            if not self._stubs:
                contents = bytes(inputs.space.data[start : start + self._size])
                self._stubs = read_tbd(contents, inputs.arch.name, inputs.settings.platform, start)
        return self._stubs

    def parse_ahead(self) -> None:
        try:
            self.stubs()
        except BadInput:
            pass  # It is reported in its turn, if the file is a stub at all.


class Reader:
    def __init__(self, inputs: "Inputs") -> None:
        self.inputs, self.space = inputs, inputs.space
        self.settings, self.diagnostics = inputs.settings, inputs.diagnostics
        self._by_position: dict[int, Interface] = {}
        self._by_name: dict[bytes, Interface | None] = {}
        self._stub_files: dict[int, _StubFile] = {}  # by position

    def early_jobs(self, files: "list[Input]") -> "list[Callable[[], None]]":
        """Jobs that save `read` some time if other threads do them, the longest first.

        The YAML parser lets go of the GIL, so everything else can be done while it reads the largest stub.
        """
        stubs = sorted((file for file in files if file.path.endswith(".tbd")), key=lambda file: -file.size)
        self._stub_files = {file.start: _StubFile(self.inputs, file) for file in stubs}
        if stubs:
            __import__("yaml12")  # now, or other jobs would run during this import and not during the parse
        return [each.parse_ahead for each in self._stub_files.values()]

    def read(self, file: "Input") -> Interface:
        """`file` is a dylib, an executable or a text stub."""
        if file.start not in self._by_position:
            data = file.contents
            interface = self._read_image(file, data) if is_macho(data) else self._read_stub(file)
            self._by_position[file.start] = self._enter(interface)
        return self._by_position[file.start]

    def find(
        self, name: bytes, user: Interface, outer: Interface, is_needed: bool = True
    ) -> Interface | None:
        """The library that `user`, which is `outer` or is re-exported by it, loads as `name`."""
        if self.settings.is_dylib and name == self.settings.install_name:
            return None  # a cycle through the output
        key = name if not name.startswith(b"@loader_path") else os.fsencode(user.path) + b"\0" + name
        if key not in self._by_name:
            self._by_name[key] = found = self._look_for(name, user, outer)
            if not found and is_needed:
                self.diagnostics.warn(
                    f"cannot find {printable(name)}, which {printable(user.path)} re-exports\n"
                    f">>> add its folder with -L or -F, or name its file with -dylib_file"
                )
        return self._by_name[key]

    def _look_for(self, name: bytes, user: Interface, outer: Interface) -> Interface | None:
        for owner in (user, outer):
            if stub := owner.inlined.get(name):
                return self._enter(stub_interface(self.space, owner.path, stub, owner.inlined))
        rpaths = [
            os.fsdecode(each).replace("@loader_path", os.path.dirname(os.path.realpath(owner.path)))
            for owner in (user, outer)
            for each in owner.rpaths
        ]
        path = self.inputs.paths.find_indirect(os.fsdecode(name), user.path, rpaths)
        try:
            return self.read(self.inputs.open_library(path)) if path else None
        except WrongArchitecture as failure:
            self.inputs.pass_over(failure)
            return None

    def _enter(self, interface: Interface) -> Interface:
        if not self._by_name.get(interface.install_name):
            self._by_name[interface.install_name] = interface
        obey_directives(interface, self.settings, self.diagnostics)
        return interface

    def _read_image(self, file: "Input", data: memoryview) -> Interface:
        image = MachO(data, file.start)
        if image.cpu_type != self.inputs.arch.cpu_type or not image.wide:
            raise WrongArchitecture(file.describe(), [image.architecture], self.inputs.arch.name)
        if image.type not in (abi.MH_DYLIB, abi.MH_DYLIB_STUB, abi.MH_EXECUTE):
            raise LinkError(f"{file.describe()}: not a dynamic library")
        check_platforms(self.settings, self.diagnostics, file.describe(), platforms_of(image))
        return image_interface(self.space, file.path, image)

    def _read_stub(self, file: "Input") -> Interface:
        main, *others = (self._stub_files.get(file.start) or _StubFile(self.inputs, file)).stubs()
        if not main.is_suitable:
            raise self._mismatch(file, main)
        inlined = {each.install_name: each for each in others}
        return stub_interface(self.space, file.path, main, inlined)

    def _mismatch(self, file: "Input", stub: Stub) -> Exception:
        wanted = self.settings.platform
        if architectures := [architecture for architecture, platform in stub.targets if platform == wanted]:
            return WrongArchitecture(file.describe(), architectures, self.inputs.arch.name)
        platforms = " and ".join(dict.fromkeys(platform_name(each) for _, each in stub.targets))
        return LinkError(f"{file.describe()} is for {platforms or 'no target'}, not {platform_name(wanted)}")
