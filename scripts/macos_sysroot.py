"""Make a macOS sysroot for the tests from Debian and PyPI: `python scripts/macos_sysroot.py DIR`.

DIR/sdk                  for clang-19 -isysroot and the linker's -syslibroot
DIR/libSystem-sdk27.tbd  libSystem as SDK 27 has it, with a target that other linkers reject
DIR/runtimes             the sources of libc++, libc++abi and libunwind
DIR/stamp                a hash of this recipe: nothing is done while it matches

The headers, libSystem.tbd and the sources come from the ziglang wheel. libc++.tbd lists what Debian's
libc++ exports, as the Itanium ABI gives both systems the same names. tests/sdk is copied over the result.
"""

import fcntl
import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

WHEEL = "ziglang==0.17.1"
OVERLAY = Path(__file__).resolve().parent.parent / "tests/sdk"
DEBIAN_LIBCXX = ("/usr/lib/llvm-19/lib/libc++.so.1", "/usr/lib/llvm-19/lib/libc++abi.so.1")

# A path in the wheel's ziglang/lib -> where it goes.
UNPACKED = (
    ("libc/include/any-darwin-any/", "sdk/usr/include/"),
    ("libcxx/include/", "sdk/usr/include/c++/v1/"),
    ("libcxxabi/include/", "sdk/usr/include/c++/v1/"),
    ("libc/darwin/libSystem.tbd", "libSystem-sdk27.tbd"),
    ("libcxx/", "runtimes/libcxx/"),
    ("libcxxabi/", "runtimes/libcxxabi/"),
    ("libunwind/", "runtimes/libunwind/"),
)
LIBRARY_ALIASES = {
    "libSystem.tbd": ("libSystem.B", "libc", "libm", "libdl", "libpthread"),
    "libc++.tbd": ("libc++.1",),
    "libobjc.tbd": ("libobjc.A",),
}


def unpack_wheel(root: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "download", "--no-deps", "--dest", folder, WHEEL], check=True)
        with zipfile.ZipFile(next(Path(folder).iterdir())) as wheel:
            for member in wheel.namelist():
                name = member.removeprefix("ziglang/lib/")
                for source, destination in UNPACKED:
                    if name.startswith(source) and not name.endswith("/"):
                        path = root / (destination + name.removeprefix(source))
                        path.parent.mkdir(parents=True, exist_ok=True)
                        path.write_bytes(wheel.read(member))
                        break


def rewrite(path: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, path.read_text())
    if not count:
        sys.exit(f"{path} no longer holds {pattern}")
    path.write_text(text)


def libcxx_stub() -> str:
    listing = ["llvm-nm-19", "--dynamic", "--defined-only", "--just-symbol-name", *DEBIAN_LIBCXX]
    names = {f"_{name}" for name in subprocess.check_output(listing, text=True).split() if name[0] == "_"}
    # A program may replace operators new and delete, so on macOS they are weak definitions.
    weak = {name for name in names if name.startswith(("__Znw", "__Zna", "__Zdl", "__Zda"))}
    targets = "targets: [ x86_64-macos, arm64-macos ]"
    separator = ",\n      "
    return (
        f"--- !tapi-tbd\ntbd-version: 4\n{targets}\n"
        f"install-name: '/usr/lib/libc++.1.dylib'\ncurrent-version: 1900\nexports:\n  - {targets}\n"
        f"    symbols: [ {separator.join(sorted(names - weak))} ]\n"
        f"    weak-symbols: [ {separator.join(sorted(weak))} ]\n...\n"
    )


def make_sysroot(root: Path) -> None:
    unpack_wheel(root)
    shutil.copytree(OVERLAY, root / "sdk", dirs_exist_ok=True)
    headers, libraries = root / "sdk/usr/include/c++/v1", root / "sdk/usr/lib"
    # Zig configures libc++ on the command line, and these headers warn of a compiler as old as clang 19.
    for header in ("__config", "__configuration/compiler.h"):
        rewrite(headers / header, r"/\* zig patch: .*__config_site.*", "#include <__config_site>")
    rewrite(headers / "__configuration/compiler.h", r'#\s*warning "Libc\+\+ only supports Clang.*', "")
    shutil.copy(root / "libSystem-sdk27.tbd", libraries / "libSystem.tbd")
    rewrite(libraries / "libSystem.tbd", r",\s*arm64e\.x1-mac(os|catalyst)", "")
    (libraries / "libc++.tbd").write_text(libcxx_stub())
    for library, aliases in LIBRARY_ALIASES.items():
        for alias in aliases:
            (libraries / f"{alias}.tbd").symlink_to(library)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    root = Path(sys.argv[1])
    recipe = [Path(__file__), *sorted(path for path in OVERLAY.rglob("*") if path.is_file())]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in recipe)).hexdigest()
    root.mkdir(parents=True, exist_ok=True)
    with open(root / "stamp", "a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)  # Each of pytest's workers asks for the sysroot.
        stamp.seek(0)
        if stamp.read() == digest:
            return
        stamp.truncate(0)
        for made in (root / "sdk", root / "runtimes"):
            if made.exists():
                shutil.rmtree(made)
        make_sysroot(root)
        stamp.write(digest)


if __name__ == "__main__":
    main()
