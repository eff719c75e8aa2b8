"""dlopen and dlclose."""

from __future__ import annotations

from _thread import RLock
from time import perf_counter

from ligate.core.errors import LinkError, printable
from ligate.dyld.images import Image
from ligate.dyld.loader import Missing
from ligate.dyld.mapping import unmap_image

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.images import Library
    from ligate.dyld.process import Process


class Opener:
    def __init__(self, process: Process) -> None:
        self._process = process
        # Initializers run under this lock alone, so they may wait for a thread that binds a lazy symbol.
        self._lock = RLock()

    def open(
        self, name: str, caller: Image | None, binds_now: bool, is_local: bool, only_loaded: bool
    ) -> Library:
        process, began = self._process, perf_counter()
        with self._lock:
            try:
                with process.lock:
                    library, new = self._load(name, caller, binds_now, is_local, only_loaded)
            except (Missing, LinkError) as failure:
                process.note("dlopen", None, began, path=printable(name), failed=True)
                raise LinkError(str(failure)) from None
            library.open_count += 1
            process.announce(new)
        process.note("dlopen", library if isinstance(library, Image) else None, began, path=printable(name))
        return library

    def _load(
        self, name: str, caller: Image | None, binds_now: bool, is_local: bool, only_loaded: bool
    ) -> tuple[Library, list[Image]]:
        """All or nothing."""
        loader = self._process.loader
        known = len(loader.libraries)
        try:
            library = loader.load(name, caller or loader.main, only_loaded)
            library.is_hidden = is_local and (library.is_hidden or len(loader.libraries) > known)
            loader.load_dependents(library)
            for each in loader.libraries[known:]:
                each.is_permanent = not isinstance(each, Image)
            return library, self._process.fix_new_images(binds_now or loader.options.binds_now)
        except (Missing, LinkError):
            self._remove(loader.libraries[known:])
            raise

    def close(self, library: Library) -> None:
        """Unload whatever nothing needs any more."""
        process, began = self._process, perf_counter()
        with self._lock:
            library.open_count -= 1
            unused = self._unused()
            for image in process.initializer.last_first(unused):
                process.finalize(image.header)
                process.initializer.terminate([image])
                for function in list(process.on_remove):
                    process.machine.call(function, image.header, image.slide)
            with process.lock:
                self._remove([each for each in self._unused() if each in unused])
        process.note("dlclose", library if isinstance(library, Image) else None, began)

    def _unused(self) -> list[Library]:
        libraries = self._process.loader.libraries
        used = [each for each in libraries if each.is_permanent or each.open_count]
        for library in used:
            needed = {*library.dependents, *(library.bound_to if isinstance(library, Image) else ())}
            used += [each for each in needed if each and each not in used]
        return [each for each in libraries if each not in used]

    def _remove(self, libraries: list[Library]) -> None:
        self._process.loader.forget(libraries)
        for each in libraries:
            if isinstance(each, Image):
                self._process.fixers.pop(each, None)
                if each.slide:
                    unmap_image(each)
