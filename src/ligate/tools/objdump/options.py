"""The options of `ligate objdump`."""

from ligate.core.options import Option, flag, no_effect, number, one_of, refused, repeated, setting
from ligate.tools.flags import Syntax

MACHO_PARTS = frozenset(
    [
        "indirect-symbols",
        "function-starts",
        "dylibs-used",
        "dylib-id",
        "private-header",
        "exports-trie",
        "rebase",
        "rpaths",
        "bind",
        "lazy-bind",
        "weak-bind",
    ]
)


class Settings:
    macho = demangle = json = intel = False
    all_sections = zeroes = False
    raw_bytes = addresses = True
    start, stop = 0, 1 << 64

    def __init__(self) -> None:
        self.parts: set[str] = set()
        self.architectures: list[str] = []
        self.sections: list[str] = []
        self.found_sections: set[str] = set()
        self.functions: list[str] = []

    def wants_section(self, name: bytes, segment: bytes = b"") -> bool:
        if not self.sections:
            return True
        spellings = {each.decode(errors="surrogateescape") for each in (name, segment + b"," + name)}
        self.found_sections |= spellings
        return not spellings.isdisjoint(self.sections)


def _shows(spelling: str, help: str, parts: str = "") -> Option:
    """By default, the part has the name of the last spelling."""
    names = parts.split() or [spelling.split()[-1].lstrip("-")]
    return Option(spelling, help, lambda settings, _: settings.parts.update(names))


def _disassemble_all(settings: Settings, _: str) -> None:
    settings.all_sections = True
    settings.parts.add("disassemble")


def _disassemble_symbols(settings: Settings, names: str) -> None:
    settings.functions += names.split(",")
    settings.parts.add("disassemble")


def _is_intel(text: str) -> bool:
    return one_of("att", "intel")(text) == "intel"


SYNTAX = Syntax(
    "objdump OPTION... [FILE...]",
    "Show the parts of ELF and Mach-O files (a.out by default).",
    [
        _shows("-f --file-headers", "The architecture and the entry point"),
        _shows("-p --private-headers", "Segments, dynamic entries and versions, or load commands"),
        _shows("-h --headers --section-headers", "Sections"),
        _shows("-t --syms", "The symbol table"),
        _shows("-T --dynamic-syms", "ELF's dynamic symbols"),
        _shows("-r --reloc", "Relocations. With -d, each under its instruction"),
        _shows("-R --dynamic-reloc", "ELF's dynamic relocations"),
        _shows("-s --full-contents", "The bytes of sections"),
        _shows(
            "-x --all-headers",
            "The same as -f -p -h -t -r",
            "file-headers private-headers section-headers syms reloc",
        ),
        _shows("-d --disassemble", "Disassemble code"),
        Option("-D --disassemble-all", "Disassemble every section", _disassemble_all),
        Option(
            "--disassemble-symbols --dis-symname NAMES",
            "Disassemble these, with commas between",
            _disassemble_symbols,
        ),
        flag("-m --macho", "macho", True, "Use the text of Apple's otool, for Mach-O only"),
        _shows("--private-header", "The Mach-O header"),
        _shows("--indirect-symbols", "What each stub and symbol pointer stands for"),
        _shows("--function-starts", "The address of each function"),
        _shows("--dylibs-used", "The libraries that it loads"),
        _shows("--dylib-id", "Its install name"),
        _shows("--rpaths", "Its run paths"),
        _shows("--exports-trie", "Its exports"),
        _shows("--rebase", "Its rebase opcodes, as a table"),
        _shows("--bind", "Its bind opcodes, as a table"),
        _shows("--lazy-bind", "Its lazy bind opcodes, as a table"),
        _shows("--weak-bind", "Its weak bind opcodes, as a table"),
        repeated("-arch --arch NAME", "architectures", "Show this part of a universal file, or all"),
        repeated("-j --section NAME", "sections", "Limit -d, -h, -r and -s to these sections"),
        flag("-C --demangle", "demangle", True, "Demangle C++, Rust and Swift"),
        flag("--json", "json", True, "Print JSON"),
        setting("--start-address ADDRESS", "start", "Disassemble from here", number),
        setting("--stop-address ADDRESS", "stop", "Disassemble up to here", number),
        setting("-M --disassembler-options --x86-asm-syntax SYNTAX", "intel", "att or intel", _is_intel),
        flag("--no-show-raw-insn", "raw_bytes", False, "Leave out each instruction's bytes"),
        flag("--show-raw-insn", "raw_bytes", True, "Print them (default)"),
        flag("--no-leading-addr --no-addresses", "addresses", False, "Leave out each instruction's address"),
        flag("-z --disassemble-zeroes", "zeroes", True, "Do not skip runs of zeros"),
        no_effect("-w --wide", "lines are never cut"),
        no_effect("--print-imm-hex", "Capstone chooses the base"),
        refused("-a --archive-headers", "use ligate ar tv"),
        refused("-S --source -l --line-numbers -g --debugging", "debug information is not read"),
        refused("--dwarf[=SECTIONS]", "debug information is not read"),
        refused("-u --unwind-info", "unwind tables are not read"),
        refused("--dyld-info", "use ligate dyld_info -fixups"),
        refused("--chained-fixups", "use ligate dyld_info -fixup_chains"),
        refused("--objc-meta-data", "Objective-C's tables are not read"),
        refused(
            "--data-in-code --link-opt-hints --info-plist --universal-headers", "that table is not shown"
        ),
        refused("--non-verbose --no-leading-headers --symbolize-operands", "there is one form of text"),
        refused("--adjust-vma OFFSET", "addresses are the file's own"),
        refused("-b --target --triple --mcpu --mattr NAME", "the format and the machine are always detected"),
    ],
    help="-H",
    version="-v -V",
)
