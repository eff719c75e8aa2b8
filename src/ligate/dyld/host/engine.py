"""Unicorn, set up as an arm64 processor that sees the whole process at its own addresses.

Its library is called directly. Its Python binding takes longer to import than a small program to run.
"""

import os
from ctypes import CFUNCTYPE, c_int, c_long
from importlib.machinery import PathFinder

from ligate.core.errors import LinkError
from ligate.dyld.host.memory import (
    ADDRESS_LIMIT,
    HOST_PAGE,
    READ_WRITE,
    Functions,
    IntFunction,
    allocate,
    host_address,
    load,
    new_words,
)
from ligate.dyld.host.x86_64 import EQUAL, RAX, RCX, RDX, RSI, X86

# From unicorn.h and arm64.h.
UC_ARCH_ARM64, UC_CPU_ARM64_MAX, UC_ARM64_REG_SP = 2, 3, 4
UC_PROT_ALL, UC_MEM_FETCH, UC_TLB_VIRTUAL = 7, 18, 1
UC_HOOK_INTR, UC_HOOK_TLB_FILL = 1, 1 << 17
UC_CTL_CPU_MODEL, UC_CTL_TB_FLUSH, UC_CTL_TLB_TYPE = 7, 10, 12
UC_CTL_WRITE, UC_CTL_ONE_ARGUMENT = 1 << 30, 1 << 26
UC_ERR_INSN_INVALID, UC_ERR_RESOURCE = 10, 20


def library_path() -> str:
    spec = PathFinder.find_spec("unicorn")
    path = os.path.join(os.path.dirname(spec.origin), "lib/libunicorn.so.2") if spec and spec.origin else ""
    if not (path and host_address("uc_open", path)):
        raise LinkError(
            "arm64 programs run in Unicorn 2.1, which is not installed: add Ligate's extra `arm64`"
        )
    return path


def _page_translator() -> int:
    """What Unicorn asks for a page, with its address, the kind of access and an entry to fill.

    Left to itself, it grants only the access at hand, and asks again whenever a load follows a store.
    """
    code = X86()
    code.move(RCX[0], RSI)
    code.move(RCX[8], READ_WRITE, 4)
    with code.when(RDX, EQUAL, UC_MEM_FETCH, 4):
        code.move(RCX[8], UC_PROT_ALL, 4)
    code.move(RAX, True)
    code.ret()
    return code.finish()


def _check(status: int) -> None:
    if status:
        raise LinkError(f"Unicorn failed with error {status}")


class Engine:
    def __init__(self, stack: int) -> None:
        self._path = library_path()
        self._unicorn = unicorn = Functions(IntFunction, self._path)
        _check(unicorn.uc_open(UC_ARCH_ARM64, 0, result := allocate(8)))
        self.handle = handle = load(result)
        for setting, value in ((UC_CTL_CPU_MODEL, UC_CPU_ARM64_MAX), (UC_CTL_TLB_TYPE, UC_TLB_VIRTUAL)):
            _check(unicorn.uc_ctl(handle, setting | UC_CTL_WRITE | UC_CTL_ONE_ARGUMENT, value))
        _check(unicorn.uc_mem_map_ptr(handle, HOST_PAGE, ADDRESS_LIMIT - HOST_PAGE, UC_PROT_ALL, HOST_PAGE))
        _check(unicorn.uc_reg_write(handle, UC_ARM64_REG_SP, new_words([stack])))
        self.hook(UC_HOOK_TLB_FILL, _page_translator())

    def address(self, name: str) -> int:
        return host_address(name, self._path)

    def hook(self, kind: int, function: int) -> None:
        add_hook = CFUNCTYPE(c_int, *[c_long] * 7)(self.address("uc_hook_add"))
        everywhere = 1, 0  # a range that ends before it starts
        _check(add_hook(self.handle, allocate(8), kind, function, 0, *everywhere))

    def forget_code(self) -> None:
        _check(self._unicorn.uc_ctl(self.handle, UC_CTL_TB_FLUSH | UC_CTL_WRITE))
