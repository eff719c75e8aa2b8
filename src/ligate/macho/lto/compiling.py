"""Turn bitcode into objects: all modules merged into one, or with ThinLTO an object for each."""

import ctypes
import os

from ligate.core.errors import Diagnostics, LinkError, printable
from ligate.macho.lto import library as lto
from ligate.macho.lto.modules import Module
from ligate.macho.settings import Settings


def compile_merged(
    llvm: ctypes.CDLL, modules: list[Module], kept: list[bytes], settings: Settings, diagnostics: Diagnostics
) -> bytes:
    """Definitions that are not in `kept` may be inlined, changed or dropped."""
    errors: list[str] = []

    def report(severity: int, message: bytes, _: object) -> None:
        if severity in (lto.SEVERITY_ERROR, lto.SEVERITY_WARNING):
            text = "\n".join(map(printable, message.strip().splitlines()))
            (diagnostics.warn if severity == lto.SEVERITY_WARNING else errors.append)(text)

    def check(has_failed: bool, subject: str = "link-time optimization failed") -> None:
        if has_failed or errors:
            causes = errors or [printable(llvm.lto_get_error_message())]
            raise LinkError(*(f"{subject}: {cause}" for cause in causes))

    def save(ending: str) -> None:
        if settings.saves_temporaries:
            check(llvm.lto_codegen_write_merged_modules(generator, os.fsencode(settings.output + ending)))

    generator, handler = llvm.lto_codegen_create_in_local_context(), lto.DiagnosticHandler(report)
    try:
        llvm.lto_codegen_set_diagnostic_handler(generator, handler, None)
        for module in modules:
            contents = module.contents()
            handle = llvm.lto_module_create_in_codegen_context(
                contents, len(contents), module.label, generator
            )
            check(not handle, module.name)
            has_failed = llvm.lto_codegen_add_module(generator, handle)
            llvm.lto_module_dispose(handle)
            check(has_failed, module.name)
        for name in kept:
            llvm.lto_codegen_add_must_preserve_symbol(generator, name)
        llvm.lto_codegen_set_pic_model(generator, lto.PIC_MODEL_DYNAMIC)
        llvm.lto_codegen_set_debug_model(generator, lto.DEBUG_MODEL_DWARF)
        llvm.lto_codegen_set_cpu(generator, os.fsencode(settings.lto_cpu))
        save(".lto.bc")
        check(llvm.lto_codegen_optimize(generator))
        save(".lto.opt.bc")
        size = ctypes.c_size_t()
        start = llvm.lto_codegen_compile_optimized(generator, size)
        check(not start)
        return ctypes.string_at(start, size.value)
    finally:
        llvm.lto_codegen_dispose(generator)


def compile_thin(
    llvm: ctypes.CDLL, modules: list[Module], kept: list[bytes], settings: Settings
) -> list[bytes]:
    """`kept` also has the names that cross from one module to another."""
    generator = llvm.thinlto_create_codegen()
    try:
        # LLVM copies neither, and wants the names distinct, which those of an archive's members need not be.
        held = [(b"%s#%d" % (each.label, place), each.contents()) for place, each in enumerate(modules)]
        for label, contents in held:
            llvm.thinlto_codegen_add_module(generator, label, contents, len(contents))
        for name in kept:
            llvm.thinlto_codegen_add_must_preserve_symbol(generator, name, len(name))
        llvm.thinlto_codegen_set_pic_model(generator, lto.PIC_MODEL_DYNAMIC)
        if settings.lto_cpu:
            llvm.thinlto_codegen_set_cpu(generator, os.fsencode(settings.lto_cpu))
        if settings.saves_temporaries:
            llvm.thinlto_codegen_set_savetemps_dir(generator, make_folder(f"{settings.output}.thinlto.bcs/"))
        if settings.lto_cache_path:
            _use_cache(llvm, generator, settings)
        llvm.thinlto_codegen_process(generator)
        count = llvm.thinlto_module_get_num_objects(generator)
        buffers = [llvm.thinlto_module_get_object(generator, index) for index in range(count)]
        return [ctypes.string_at(each.start, each.size) for each in buffers]
    finally:
        llvm.thinlto_codegen_dispose(generator)


def make_folder(path: str) -> bytes:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as failure:
        raise LinkError(f"cannot make the folder {printable(path)}: {failure.strerror}") from None
    return os.fsencode(path)


def _use_cache(llvm: ctypes.CDLL, generator: int, settings: Settings) -> None:
    llvm.thinlto_codegen_set_cache_dir(generator, make_folder(settings.lto_cache_path))
    for set_limit, value in (
        (llvm.thinlto_codegen_set_cache_pruning_interval, settings.lto_prune_interval),
        (llvm.thinlto_codegen_set_cache_entry_expiration, settings.lto_prune_after),
        (
            llvm.thinlto_codegen_set_final_cache_size_relative_to_available_space,
            settings.lto_cache_percentage,
        ),
    ):
        if value is not None:
            set_limit(generator, value)
