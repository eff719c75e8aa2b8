"""The options of `ligate nm`."""

from ligate.core.options import Option, flag, no_effect, one_of, refused, repeated, setting
from ligate.tools.flags import Syntax
from ligate.tools.listing import DECIMAL, HEX, OCTAL

BSD, POSIX, SYSV, DARWIN, NAMES = "bsd", "posix", "sysv", "darwin", "just-symbols"
BY_NAME, BY_ADDRESS, BY_SIZE, UNSORTED = range(4)
RADICES = {"x": HEX, "d": DECIMAL, "o": OCTAL}


class Settings:
    format = BSD
    order = BY_NAME
    reverse = False
    debugging = dynamic = special = False
    external_only = undefined_only = defined_only = no_weak = False
    section: tuple[bytes, bytes] | None = None
    demangle = print_size = print_file = print_index = json = quiet = False
    versions = reads_bitcode = True
    radix = "x"
    several_files = False

    def __init__(self) -> None:
        self.architectures: list[str] = []


def _set_format(settings: Settings, text: str) -> None:
    """GNU nm reads only the first letter."""
    formats = (BSD, POSIX, SYSV, DARWIN, NAMES)
    settings.format = one_of(*formats)(next((each for each in formats if each[0] == text[:1].lower()), text))


def _set_demangling(settings: Settings, style: str) -> None:
    settings.demangle = one_of("", "auto", "gnu-v3", "rust", "none")(style) != "none"


def _set_section(settings: Settings, text: str) -> None:
    segment, comma, section = text.encode(errors="surrogateescape").partition(b",")
    if not comma:
        raise ValueError("expected SEGMENT,SECTION")
    settings.section = segment, section


SYNTAX = Syntax(
    "nm [OPTION...] [FILE...]",
    "List the symbols of ELF and Mach-O files, and of intermediate code (a.out by default).",
    [
        flag("-a --debug-syms", "debugging", True, "Include symbols that are only for debuggers"),
        flag("-D --dynamic", "dynamic", True, "List ELF's dynamic symbols"),
        flag("-g --extern-only", "external_only", True, "List only external symbols"),
        flag("-u --undefined-only", "undefined_only", True, "List only undefined symbols"),
        flag("-U --defined-only", "defined_only", True, "List only defined symbols"),
        flag("-W --no-weak", "no_weak", True, "Leave out weak symbols"),
        flag("--special-syms", "special", True, "Include mapping symbols, such as $x"),
        Option("--section NAMES", "List one Mach-O section: __TEXT,__text or -s __TEXT __text", _set_section),
        repeated("-arch --arch NAME", "architectures", "List this part of a universal file, or all"),
        flag("-n -v --numeric-sort", "order", BY_ADDRESS, "Sort by address"),
        flag("--size-sort", "order", BY_SIZE, "Sort by size"),
        flag("-p --no-sort", "order", UNSORTED, "Keep the file's order"),
        flag("-r --reverse-sort", "reverse", True, "Sort backward"),
        Option(
            "-f --format FORMAT", "Print as bsd (default), posix, sysv, darwin or just-symbols", _set_format
        ),
        flag("-B", "format", BSD, "The same as --format=bsd"),
        flag("-P --portability", "format", POSIX, "The same as --format=posix"),
        flag("-j --just-symbols", "format", NAMES, "Print only names"),
        flag("-m", "format", DARWIN, "Print each Mach-O symbol's section, scope and library"),
        flag("--json", "json", True, "Print JSON"),
        flag("-A -o --print-file-name", "print_file", True, "Start each line with the file's name"),
        flag("-S --print-size", "print_size", True, "Print sizes"),
        flag("-s --print-armap", "print_index", True, "Print an archive's index"),
        setting("-t --radix RADIX", "radix", "Print numbers in base x, d or o", one_of(*RADICES)),
        Option("-C --demangle[=STYLE]", "Demangle C++, Rust and Swift", _set_demangling),
        flag("--no-demangle", "demangle", False, "Print names as they are (default)"),
        flag("--with-symbol-versions", "versions", True, "Print versions after names (default)"),
        flag("--without-symbol-versions", "versions", False, "Leave versions out"),
        flag("--no-llvm-bc", "reads_bitcode", False, "Pass over LLVM bitcode"),
        flag("--quiet", "quiet", True, "Say nothing of files that have no symbols"),
        no_effect("-e", "POSIX's option for what is listed anyway"),
        no_effect("--recurse-limit", "demangling is always limited"),
        no_effect("--plugin NAME", "intermediate code is read without one"),
        no_effect("--no-dyldinfo", "only the symbol table is read"),
        refused("--no-recurse-limit", "demangling is always limited"),
        refused("-l --line-numbers", "use addr2line"),
        refused("-x", "use -a -m, or --json"),
        refused("--synthetic", "only the symbol table is read"),
        refused("--add-dyldinfo --dyldinfo-only", "use ligate dyld_info -exports -imports"),
        refused("--export-symbols", "use -j -g -U"),
        refused("--target NAME", "the format is always detected"),
        refused("--ifunc-chars LETTERS", "an indirect function is always i"),
        refused("--unicode STYLE", "names are printed as they are"),
    ],
    help="-h",
    version="-V",
)
