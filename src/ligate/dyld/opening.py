"""Open a file as an image, or say why it will not do."""

import ctypes
import mmap
import os
import stat

from ligate.core.errors import BadInput
from ligate.dyld.images import Image
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO, is_macho
from ligate.formats.macho.universal import is_universal, read_slices
from ligate.formats.macho.validation import mapping_violations

# What each architecture can load, the best first.
SUITABLE = {"x86_64": ("x86_64", "x86_64h"), "arm64": ("arm64",), "": ("x86_64", "x86_64h", "arm64")}

_mmap = ctypes.CDLL(None, use_errno=True).mmap
_mmap.restype, _mmap.argtypes = ctypes.c_ssize_t, [ctypes.c_ssize_t] * 6


class Unusable(Exception):
    pass


def identify(path: str) -> tuple[int, int]:
    """What tells that two paths are one file."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        raise Unusable("no such file") from None
    except OSError as failure:
        raise Unusable(failure.strerror) from None
    if not stat.S_ISREG(status.st_mode):
        raise Unusable("not a file")
    return status.st_dev, status.st_ino


def read_file(path: str) -> memoryview:
    """Python's own mapping would keep a descriptor open, which the program would then find taken."""
    try:
        with open(path, "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            address = _mmap(0, size, mmap.PROT_READ, mmap.MAP_PRIVATE, file.fileno(), 0)
            if address == -1:
                return memoryview(file.read())
    except OSError as failure:
        raise Unusable(failure.strerror) from None
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B").toreadonly()


def open_image(path: str, architecture: str) -> Image:
    """With no architecture, any that can run will do."""
    data, offset, suitable = read_file(path), 0, SUITABLE[architecture]
    need = f"need '{architecture or 'x86_64 or arm64'}'"
    try:
        if is_universal(data):
            slices = {each.architecture: each for each in read_slices(data)}
            chosen = next((slices[each] for each in suitable if each in slices), None)
            if not chosen:
                raise Unusable(
                    f"fat file, but missing compatible architecture (have '{','.join(slices)}', {need})"
                )
            data, offset = data[chosen.offset : chosen.offset + chosen.size], chosen.offset
        if not is_macho(data):
            raise Unusable("not a mach-o file")
        file = MachO(data)
        if file.architecture not in suitable or not file.wide:
            raise Unusable(
                f"mach-o file, but is an incompatible architecture (have '{file.architecture}', {need})"
            )
        if file.type == abi.MH_OBJECT:
            raise Unusable("it is an object file, not an executable, a dylib or a bundle")
        if broken := mapping_violations(file):
            raise Unusable("; ".join(broken[:3]))
        return Image(os.path.realpath(path), file, offset)
    except BadInput as failure:
        raise Unusable(failure.cause) from None
