"""Find libLTO, and declare the part of its C interface (`llvm-c/lto.h`) that the linker calls."""

import ctypes
import glob
import os
import re
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from ligate.core.errors import LinkError, printable
from ligate.macho.settings import Settings

OLDEST_VERSION = 28  # of the interface, which LLVM 12 has

# lto_symbol_attributes
PERMISSIONS, PERMISSIONS_CODE = 0xE0, 0xA0
DEFINITION = 0x700
REGULAR, TENTATIVE, WEAK, UNDEFINED, WEAK_UNDEFINED = 0x100, 0x200, 0x300, 0x400, 0x500
SCOPE = 0x3800
INTERNAL, HIDDEN, CAN_BE_HIDDEN = 0x800, 0x1000, 0x2800

PIC_MODEL_DYNAMIC = DEBUG_MODEL_DWARF = 1
SEVERITY_ERROR, SEVERITY_WARNING = 0, 1

DiagnosticHandler = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)


class ObjectBuffer(ctypes.Structure):
    _fields_ = (("start", c_void_p), ("size", c_size_t))


Handle = c_void_p

# Each function's result, and then its parameters.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "lto_get_version": (c_char_p,),
    "lto_get_error_message": (c_char_p,),
    "lto_set_debug_options": (None, POINTER(c_char_p), c_int),
    "lto_module_create_in_local_context": (Handle, c_char_p, c_size_t, c_char_p),
    "lto_module_create_in_codegen_context": (Handle, c_char_p, c_size_t, c_char_p, Handle),
    "lto_module_dispose": (None, Handle),
    "lto_module_has_objc_category": (c_bool, c_char_p, c_size_t),
    "lto_module_is_thinlto": (c_bool, Handle),
    "lto_module_get_target_triple": (c_char_p, Handle),
    "lto_module_get_linkeropts": (c_char_p, Handle),
    "lto_module_get_num_symbols": (c_uint, Handle),
    "lto_module_get_symbol_name": (c_char_p, Handle, c_uint),
    "lto_module_get_symbol_attribute": (c_uint, Handle, c_uint),
    "lto_codegen_create_in_local_context": (Handle,),
    "lto_codegen_dispose": (None, Handle),
    "lto_codegen_set_diagnostic_handler": (None, Handle, DiagnosticHandler, c_void_p),
    "lto_codegen_add_module": (c_bool, Handle, Handle),
    "lto_codegen_add_must_preserve_symbol": (None, Handle, c_char_p),
    "lto_codegen_set_cpu": (None, Handle, c_char_p),
    "lto_codegen_set_debug_model": (c_bool, Handle, c_int),
    "lto_codegen_set_pic_model": (c_bool, Handle, c_int),
    "lto_codegen_write_merged_modules": (c_bool, Handle, c_char_p),
    "lto_codegen_optimize": (c_bool, Handle),
    "lto_codegen_compile_optimized": (c_void_p, Handle, POINTER(c_size_t)),
    "thinlto_create_codegen": (Handle,),
    "thinlto_codegen_dispose": (None, Handle),
    "thinlto_codegen_add_module": (None, Handle, c_char_p, c_char_p, c_int),
    "thinlto_codegen_add_must_preserve_symbol": (None, Handle, c_char_p, c_int),
    "thinlto_codegen_set_cpu": (None, Handle, c_char_p),
    "thinlto_codegen_set_pic_model": (c_bool, Handle, c_int),
    "thinlto_codegen_set_savetemps_dir": (None, Handle, c_char_p),
    "thinlto_codegen_set_cache_dir": (None, Handle, c_char_p),
    "thinlto_codegen_set_cache_pruning_interval": (None, Handle, c_int),
    "thinlto_codegen_set_cache_entry_expiration": (None, Handle, c_uint),
    "thinlto_codegen_set_final_cache_size_relative_to_available_space": (None, Handle, c_uint),
    "thinlto_codegen_process": (None, Handle),
    "thinlto_module_get_num_objects": (c_uint, Handle),
    "thinlto_module_get_object": (ObjectBuffer, Handle, c_uint),
}

_options_given: dict[str, list[str]] = {}  # by library: LLVM keeps them for the life of the process


def load_library(settings: Settings, user: str) -> ctypes.CDLL:
    """`user` is the first bitcode file."""
    path = _find(settings.lto_library)
    if not path:
        cause = f"{printable(settings.lto_library)} is missing" if settings.lto_library else "none was found"
        raise LinkError(f"{user}: bitcode needs LLVM's libLTO, and {cause}\n>>> name it with -lto_library")
    try:
        library = ctypes.CDLL(path)
        if library.lto_api_version() < OLDEST_VERSION:
            raise OSError("it is older than LLVM 12")
        for name, (result, *parameters) in FUNCTIONS.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as failure:
        raise LinkError(f"cannot use {printable(path)} as libLTO: {printable(str(failure))}") from None
    _give_options(library, path, settings.llvm_options)
    return library


def _give_options(library: ctypes.CDLL, path: str, options: list[str]) -> None:
    if path not in _options_given:
        _options_given[path] = options
        if options:
            library.lto_set_debug_options((c_char_p * len(options))(*map(os.fsencode, options)), len(options))
    elif _options_given[path] != options:
        raise LinkError("the -mllvm options differ from those of an earlier link in this process")


def _find(given: str) -> str:
    """clang names libLTO.dylib on any system, or no library at all. A newer LLVM reads older bitcode."""
    if os.path.isfile(given):
        return os.path.realpath(given)
    if given:
        folders = [os.path.dirname(given)] if os.path.basename(given) == "libLTO.dylib" else []
    else:
        patterns = [os.path.join(glob.escape(folder), "clang*") for folder in os.get_exec_path()]
        programs = [os.path.realpath(each) for pattern in patterns for each in sorted(glob.glob(pattern))]
        folders = [os.path.join(os.path.dirname(each), "../lib") for each in programs]
    patterns = [os.path.join(glob.escape(each), "libLTO.*") for each in dict.fromkeys(folders)]
    found = [os.path.realpath(each) for pattern in patterns for each in sorted(glob.glob(pattern))]
    return max(filter(os.path.isfile, found), key=_version_in_name, default="")


def _version_in_name(path: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", os.path.basename(path))]
