"""Stands in for `os` in a command that Python started without `site`, until more of it is wanted.

Importing `os` takes a twentieth of a small link, mostly to define the abstract classes behind `os.environ`.
A link needs only the system calls, `os.path` and the few functions here. Asking for anything else brings
in the real module, so code that says `import os` need not know which it has.
"""

import posix
import sys

_ENCODING = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()


def fsencode(name: str | bytes) -> bytes:
    name = posix.fspath(name)
    return name.encode(*_ENCODING) if isinstance(name, str) else name


def fsdecode(name: str | bytes) -> str:
    name = posix.fspath(name)
    return name.decode(*_ENCODING) if isinstance(name, bytes) else name


def getenv(key: str, default: object = None) -> object:
    value = posix.environ.get(fsencode(key))
    return default if value is None else fsdecode(value)


def install() -> None:
    light = sys.modules["os"] = type(sys)("os")

    def become_real(name: str) -> object:
        if sys.modules.get("os") is light:
            del sys.modules["os"]
        real = __import__("os")
        vars(light).update(vars(real))
        return getattr(real, name)

    calls = {name: value for name, value in vars(posix).items() if name[0] != "_" and name != "environ"}
    vars(light).update(calls, _exit=posix._exit, fsencode=fsencode, fsdecode=fsdecode, getenv=getenv)
    path = sys.modules["os.path"] = __import__("posixpath")
    vars(light).update(__getattr__=become_real, path=path)
