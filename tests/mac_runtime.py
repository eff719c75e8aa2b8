"""A C++ runtime for the tests' programs, as `ligate dyld --build-runtime` makes it, but in seconds.

It is not optimized, and of libc++ it has only what exceptions, strings and `new` need.
"""

import fcntl
import functools
import hashlib
import sys
from pathlib import Path

from ligate.dyld import runtime

MACOS = Path(__file__).resolve().parent.parent / "build/macos"
LIBCXX_SOURCES = ("exception", "new_handler", "new_helpers", "stdexcept", "typeinfo", "verbose_abort")


@functools.cache
def runtime_root(arch):
    """The folder for DYLD_ROOT_PATH. Its objects are kept, and linked again when the linker has changed."""
    root = MACOS / "dyld-root"
    objects = root / "objects" / arch / hashlib.sha256(Path(runtime.__file__).read_bytes()).hexdigest()[:16]
    objects.mkdir(parents=True, exist_ok=True)
    builder = runtime.Builder(arch, root, [str(Path(sys.executable).with_name("ld64.ligate"))], "-O0")
    sources = " ".join(f"libcxx/src/{name}.cpp" for name in LIBCXX_SOURCES)
    libcxx = runtime.Part(runtime.LIBCXX_PATH, sources, "", " ".join(runtime.LIBCXX.flags))
    newest = max(path.stat().st_mtime for path in Path(runtime.__file__).parent.parent.rglob("*.py"))
    with open(objects / "stamp", "a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)  # Each of pytest's workers asks for it.
        stamp.seek(0)
        built_at = stamp.read()
        if built_at != str(newest):
            for index, part in enumerate((runtime.UNWINDER, runtime.ABI, libcxx)):
                folder = objects / str(index)
                folder.mkdir(exist_ok=True)
                builder.link(part, sorted(folder.glob("*.o")) if built_at else builder.compile(part, folder))
            stamp.truncate(0)
            stamp.write(str(newest))
    return str(root)
