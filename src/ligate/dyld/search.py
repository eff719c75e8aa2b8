"""The paths at which dyld looks for a library, in its order."""

from __future__ import annotations

import os

from ligate.formats.macho.image import framework_part

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ligate.dyld.images import Image
    from ligate.dyld.options import Options

RPATH = "@rpath/"
_SYSTEM_PARTS = ("System", "System.B", "c", "m", "dl", "pthread", "info", "proc", "iconv", "iconv.2")
SYSTEM_NAMES = {f"/usr/lib/lib{part}.dylib" for part in _SYSTEM_PARTS}


def is_part_of_system(path: str) -> bool:
    return path in SYSTEM_NAMES or path.startswith("/usr/lib/system/")


def _expand(path: str, holder: Image, main: Image) -> str:
    for prefix, image in (("@loader_path", holder), ("@executable_path", main)):
        if path == prefix or path.startswith(prefix + "/"):
            return os.path.dirname(image.path) + path[len(prefix) :]
    return path


def add_built_in_paths(main: Image, options: Options) -> None:
    """A program linked with `-dyld_env` carries search paths, which come after the environment's."""
    lists = {
        "DYLD_LIBRARY_PATH": options.library_path,
        "DYLD_FRAMEWORK_PATH": options.framework_path,
        "DYLD_FALLBACK_LIBRARY_PATH": options.fallback_library_path,
        "DYLD_FALLBACK_FRAMEWORK_PATH": options.fallback_framework_path,
    }
    for setting in main.environment:
        name, _, value = setting.partition("=")
        lists.get(name, []).extend(_expand(each, main, main) for each in value.split(":") if each)


def rpaths(requester: Image, main: Image) -> Iterator[str]:
    """Those of the image, of the one that loaded it, and so on up to the program."""
    holder: Image | None = requester
    while holder:
        yield from (_expand(each, holder, main) for each in holder.rpaths)
        holder = holder.loaded_by or (None if holder is main else main)


def candidates(name: str, requester: Image, main: Image, options: Options, roots: list[str]) -> list[str]:
    framework = framework_part(name)
    tail = framework or os.path.basename(name)
    first, last = (
        (options.framework_path, options.fallback_framework_path)
        if framework
        else (options.library_path, options.fallback_library_path)
    )
    if name.startswith(RPATH):
        direct = [os.path.join(folder, name[len(RPATH) :]) for folder in rpaths(requester, main)]
    elif "/" in name:
        direct = [_expand(name, requester, main)]
    else:  # as a program may give dlopen
        direct = [name, *(os.path.join(folder, name) for folder in (*rpaths(requester, main), "/usr/lib"))]
    paths = [os.path.join(folder, tail) for folder in first]
    for path in direct:
        is_system_path = path.startswith("/") and not path.startswith(os.path.dirname(requester.path) + "/")
        paths += [root + path for root in roots if is_system_path] + [path]
    return list(dict.fromkeys(paths + [os.path.join(folder, tail) for folder in last]))
