"""Link-time optimization."""

import os

from ligate.core.options import Option, flag, no_effect, refused


class PluginSettings:
    fat_lto_objects = True

    def __init__(self) -> None:
        super().__init__()
        self.plugins: dict[str, list[str]] = {}  # each one's options by its path, the last named last
        self.llvm_options: list[str] = []

    def options_for(self, plugin: str) -> list[str]:
        return self.plugins[plugin] + ([] if is_gcc_plugin(plugin) else self.llvm_options)


def is_gcc_plugin(path: str) -> bool:
    return "liblto_plugin" in os.path.basename(path)


def _add_plugin(settings: PluginSettings, path: str) -> None:
    settings.plugins[path] = settings.plugins.pop(path, [])


def _add_option(settings: PluginSettings, option: str) -> None:
    """Compilers that expect lld give options and no plugin: those are LLVM's."""
    next(reversed(settings.plugins.values()), settings.llvm_options).append(option)


def _for_llvm(spelling: str, option: str, help: str) -> Option:
    """An option of lld, for which LLVM's plugin has `option` followed by the same value."""
    return Option(spelling, help, lambda settings, value: settings.llvm_options.append(option + value))


NOT_IN_PLUGIN = "LLVM's plugin has no such setting"
FOR_GCC = "GCC's plugin learns it from the compiler driver"

TITLE = "Link-time optimization"
OPTIONS = [
    Option("--plugin FILE", "Compile intermediate code with this plugin, if there is any", _add_plugin),
    Option("--plugin-opt OPTION", "Pass OPTION to the last plugin named", _add_option),
    flag("--fat-lto-objects", "fat_lto_objects", True, "Use the intermediate code of fat objects (default)"),
    flag("--no-fat-lto-objects", "fat_lto_objects", False, "Use the machine code of fat objects"),
    no_effect("-flto[=JOBS]", FOR_GCC),
    no_effect("-flto-partition METHOD", FOR_GCC),
    no_effect("-fno-lto -fuse-linker-plugin -fno-use-linker-plugin", "Only --plugin decides"),
    _for_llvm("-mllvm OPTION", "", "Pass OPTION to LLVM"),
    *[_for_llvm(f"--lto-O{n}", f"O{n}", f"Have LLVM optimize at level {n}") for n in range(4)],
    _for_llvm("--lto-partitions N", "lto-partitions=", "Have LLVM generate code for full LTO in N parts"),
    _for_llvm("--lto-emit-asm", "emit-asm", "Write LLVM's assembly code, and do not link"),
    _for_llvm("--lto-emit-llvm", "emit-llvm", "Write LLVM's combined bitcode, and do not link"),
    _for_llvm("--lto-obj-path FILE", "obj-path=", "Keep LLVM's object as FILE"),
    _for_llvm("--lto-sample-profile FILE", "sample-profile=", "Optimize with this sample profile"),
    _for_llvm(
        "--lto-cs-profile-generate", "cs-profile-generate", "Instrument for a context-sensitive profile"
    ),
    _for_llvm("--lto-cs-profile-file FILE", "cs-profile-path=", "Name the context-sensitive profile"),
    _for_llvm("--lto-debug-pass-manager", "debug-pass-manager", "Have LLVM list its passes"),
    _for_llvm(
        "--lto-whole-program-visibility", "whole-program-visibility", "No other module derives classes"
    ),
    _for_llvm("--disable-verify", "disable-verify", "Do not have LLVM verify its modules"),
    _for_llvm("--save-temps", "save-temps", "Keep LLVM's intermediate files beside the output"),
    _for_llvm("--thinlto-jobs N", "jobs=", "Run N ThinLTO jobs at once, or `all`"),
    _for_llvm("--thinlto-cache-dir DIR", "cache-dir=", "Keep ThinLTO's objects in DIR for later links"),
    _for_llvm("--thinlto-cache-policy POLICY", "cache-policy=", "Say when that cache is pruned"),
    Option(
        "--thinlto-index-only[=FILE]",
        "Write ThinLTO's indexes, list the objects in FILE, and do not link",
        lambda settings, file: settings.llvm_options.append(f"thinlto-index-only={file}".removesuffix("=")),
    ),
    _for_llvm("--thinlto-emit-imports-files", "thinlto-emit-imports-files", "List each module's imports"),
    _for_llvm("--thinlto-prefix-replace OLD;NEW", "thinlto-prefix-replace=", "Move the indexes"),
    _for_llvm(
        "--thinlto-object-suffix-replace OLD;NEW", "thinlto-object-suffix-replace=", "Rename modules there"
    ),
    _for_llvm("--opt-remarks-filename FILE", "opt-remarks-filename=", "Write LLVM's remarks to FILE"),
    _for_llvm("--opt-remarks-format FORMAT", "opt-remarks-format=", "Write them in this format"),
    _for_llvm("--opt-remarks-passes REGEX", "opt-remarks-passes=", "Write only these passes' remarks"),
    _for_llvm("--opt-remarks-with-hotness", "opt-remarks-with-hotness", "Add profile counts to them"),
    _for_llvm("--opt-remarks-hotness-threshold N", "opt-remarks-hotness-threshold=", "Omit those below N"),
    no_effect(
        "--lto-pgo-warn-mismatch --no-lto-whole-program-visibility --no-lto-basic-block-address-map "
        "--no-lto-unique-basic-block-section-names --no-lto-validate-all-vtables-have-type-infos",
        "The plugin's default",
    ),
    refused("--lto-CGO0 --lto-CGO1 --lto-CGO2 --lto-CGO3", "--lto-O sets the code generator's level too"),
    _for_llvm(
        "--lto-basic-block-sections WHICH", "-basic-block-sections=", "Give basic blocks their own sections"
    ),
    refused(
        "--lto-basic-block-address-map --lto-unique-basic-block-section-names --no-lto-pgo-warn-mismatch "
        "--lto-validate-all-vtables-have-type-infos --thinlto-emit-index-files",
        NOT_IN_PLUGIN,
    ),
    refused(
        "--lto --load-pass-plugin --lto-aa-pipeline --lto-newpm-passes --lto-known-safe-vtables "
        "--thinlto-single-module --thinlto-distributor --thinlto-distributor-arg --thinlto-remote-compiler "
        "--thinlto-remote-compiler-arg --thinlto-remote-compiler-prepend-arg VALUE",
        NOT_IN_PLUGIN,
    ),
]
KEYWORDS: list[Option] = []
