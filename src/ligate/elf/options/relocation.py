"""How references are relocated, and what the processor is promised."""

from ligate.core.errors import LinkError
from ligate.core.options import Option, flag, flags, no_effect, one_of, refused, setting


class RelocationSettings:
    relax = True
    dynamic_undefined_weak = True
    copy_relocations = True
    indirect_extern_access: bool | None = None  # as the objects have it
    text_relocations: bool | None = None  # with a warning
    pack_relative_relocations = False
    fills_relocated_words = True
    explicit_addends: bool | None = None  # as the target has them
    isa_level = 0  # as a bit of the GNU property
    fix_843419 = False
    fix_835769 = False
    pic_thunks = False
    unwinds_plt = True

    def __init__(self) -> None:
        super().__init__()
        self.feature_requests: dict[str, bool] = {}  # whatever the objects say
        self.asserted_features: set[str] = set()  # those of them that silence reports
        self.feature_reports: dict[str, str] = {}  # what to do about an object that lacks one

    def adapt_to_addends(self, are_explicit: bool) -> None:
        """Settle what depends on whether the target's dynamic relocations hold their addends."""
        if self.explicit_addends == (not are_explicit):
            keyword = "rel" if are_explicit else "rela"
            raise LinkError(f"-z {keyword} is not supported: this target's loaders expect the other format")
        self.fills_relocated_words |= self.pack_relative_relocations or not are_explicit


def _feature(spelling: str, feature: str, help: str, warns: bool = False) -> Option:
    def action(settings: RelocationSettings, _: str) -> None:
        settings.feature_requests[feature] = True
        if warns:
            settings.feature_reports.setdefault(feature, "warning")
        else:
            settings.asserted_features.add(feature)

    return Option(spelling, help, action)


def _report(name: str, *features: str) -> Option:
    def action(settings: RelocationSettings, level: str) -> None:
        level = one_of("none", "warning", "error")(level or "warning")
        settings.feature_reports |= dict.fromkeys(features, level)

    help = f"For objects not ready for {' or '.join(map(str.upper, features))}: none, warning or error"
    return Option(f"{name}-report[=LEVEL]", help, action)


def _isa_level(name: str, bit: int) -> Option:
    return flag(name, "isa_level", bit, "Record that the program needs this level of the instruction set")


def _guarded_stack(settings: RelocationSettings, mode: str) -> None:
    settings.feature_requests.pop("gcs", None)
    if one_of("always", "never", "implicit")(mode or "always") != "implicit":
        settings.feature_requests["gcs"] = mode != "never"


TITLE = "Relocation"
OPTIONS = [
    flag("--relax", "relax", True, "Rewrite loads from the GOT where the address is known (default)"),
    flag("--no-relax", "relax", False, "Keep loads from the GOT, except in a static PIE"),
    flag(
        "--warn-textrel --warn-shared-textrel", "text_relocations", None, "Warn of text relocations (default)"
    ),
    setting(
        "--pack-dyn-relocs FORMAT",
        "pack_relative_relocations",
        "Pack relative relocations: relr or none (default)",
        lambda format: one_of("none", "relr")(format) == "relr",
    ),
    flag(
        "--apply-dynamic-relocs", "fills_relocated_words", True, "Fill words that the loader sets (default)"
    ),
    flag("--no-apply-dynamic-relocs", "fills_relocated_words", False, "Leave zero where it needs no value"),
    setting(
        "--fix-cortex-a53-843419[=HOW]",
        "fix_843419",
        "Move the loads and stores that this erratum affects; HOW is full or adrp",
        lambda how: one_of("", "full", "adrp")(how) is not None,
    ),
    flag("--no-fix-cortex-a53-843419", "fix_843419", False, "Leave them (default)"),
    flag("--fix-cortex-a53-835769", "fix_835769", True, "Move the multiplications that this erratum affects"),
    flag("--no-fix-cortex-a53-835769", "fix_835769", False, "Leave them (default)"),
    flag("--pic-veneer", "pic_thunks", True, "Put no absolute address in a thunk"),
    no_effect("--stub-group-size N", "Thunks are always placed by their distance from the branch"),
    no_effect("--no-enum-size-warning --no-wchar-size-warning", "Only 32-bit Arm has these warnings"),
    no_effect("-EL", "Every target is little-endian"),
    refused("-EB", "every target is little-endian"),
    flag("--ld-generated-unwind-info", "unwinds_plt", True, "On x86, give the PLT unwind records (default)"),
    flag("--no-ld-generated-unwind-info", "unwinds_plt", False, "Give it none"),
    refused("--use-android-relr-tags", "Android is not a target"),
    no_effect("--no-use-android-relr-tags", "Packed relocations always have the standard tags"),
]
KEYWORDS = [
    flag("text", "text_relocations", False, "Refuse dynamic relocations in read-only sections"),
    flag("notext textoff", "text_relocations", True, "Allow them without a warning"),
    flag(
        "dynamic-undefined-weak", "dynamic_undefined_weak", True, "Let the loader find weak symbols (default)"
    ),
    flag("nodynamic-undefined-weak", "dynamic_undefined_weak", False, "Make undefined weak symbols zero"),
    flag("copyreloc", "copy_relocations", True, "Copy libraries' variables where code needs that (default)"),
    flag("nocopyreloc", "copy_relocations", False, "Never copy a library's variable"),
    flags(
        "indirect-extern-access",
        "Never copy one, and tell the loader so",
        indirect_extern_access=True,
        copy_relocations=False,
    ),
    flag(
        "noindirect-extern-access",
        "indirect_extern_access",
        False,
        "Do not tell it so, even if an object asks",
    ),
    no_effect("noextern-protected-data", "Protected variables are never copied"),
    flag("pack-relative-relocs", "pack_relative_relocations", True, "Pack relative relocations as DT_RELR"),
    flag("nopack-relative-relocs", "pack_relative_relocations", False, "Do not pack them (default)"),
    no_effect("combreloc nocombreloc", "Dynamic relocations are always in one sorted table"),
    flag("rela", "explicit_addends", True, "Insist on RELA dynamic relocations, as on x86-64 and AArch64"),
    flag("rel", "explicit_addends", False, "Insist on REL dynamic relocations, as on i386"),
    _feature("ibt", "ibt", "Mark the output as ready for indirect branch tracking"),
    _feature("force-ibt", "ibt", "The same, with a warning for each object that is not", warns=True),
    _feature("ibtplt", "ibtplt", "Make the PLT ready for it"),
    _feature("shstk", "shstk", "Mark the output as ready for a shadow stack"),
    _report("cet", "ibt", "shstk"),
    _feature("lam-u48", "lam-u48", "Mark the output as ready for 48-bit linear address masking"),
    _feature("lam-u57", "lam-u57", "Mark the output as ready for 57-bit linear address masking"),
    _report("lam", "lam-u48", "lam-u57"),
    _report("lam-u48", "lam-u48"),
    _report("lam-u57", "lam-u57"),
    *(_isa_level(f"x86-64-{name}", 1 << bit) for bit, name in enumerate(["baseline", "v2", "v3", "v4"])),
    _feature("force-bti", "bti", "Turn on branch target identification; warn of unready objects", warns=True),
    _report("bti", "bti"),
    _feature("pac-plt", "pac-plt", "Authenticate the addresses that the PLT loads"),
    Option(
        "gcs[=MODE]", "Mark as ready for a guarded control stack: always, never, implicit", _guarded_stack
    ),
    _report("gcs", "gcs"),
    no_effect("nomark-plt", "The PLT is never described in .dynamic"),
    refused("mark-plt", "the PLT is never described in .dynamic"),
    refused("retpolineplt", "the PLT has no retpoline form"),
    refused("bndplt", "the PLT has no MPX form"),
    refused("call-nop PADDING", "a relaxed call is always padded with an address-size prefix"),
    refused("noreloc-overflow", "a value that does not fit would make a wrong program"),
    refused("report-relative-reloc", "list them with readelf -r"),
]
