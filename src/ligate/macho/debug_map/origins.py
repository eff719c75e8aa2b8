"""How the debug map names an object and its source."""

import os

from ligate.macho.files import Files


def source_names(directory: bytes, name: bytes) -> tuple[bytes, bytes]:
    """The folder, which ends in a slash, and the file's name in it."""
    folder, file = os.path.split(os.path.join(directory, name))
    return os.path.join(folder, b""), file


class Origins:
    def __init__(self, files: Files) -> None:
        self._files, self._prefix = files, files.inputs.settings.oso_prefix
        self._has_times = os.getenv("ZERO_AR_DATE") is None  # by which builds ask to be reproducible
        self._paths: dict[str, bytes] = {}

    def object(self, file: int) -> tuple[bytes, int]:
        """Its path, and the time by which a debugger tells that it has not changed since."""
        source, member = self._files.source(file), self._files.member[file]
        if source.path not in self._paths:
            self._paths[source.path] = self.shorten(os.fsencode(os.path.abspath(source.path)))
        path = self._paths[source.path]
        if source.archive and member >= 0:
            time = source.archive.attributes(member)[0] if self._has_times else 0
            return b"%s(%s)" % (path, source.archive.name(member)), time
        return path, source.mtime if self._has_times else 0

    def module(self, path: bytes) -> tuple[bytes, int]:
        """The same for a Swift module, which need not exist."""
        try:
            return self.shorten(path), int(os.stat(path).st_mtime) if self._has_times else 0
        except OSError:
            return self.shorten(path), 0

    def shorten(self, path: bytes) -> bytes:
        return path.removeprefix(self._prefix)
