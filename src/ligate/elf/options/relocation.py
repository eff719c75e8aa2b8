"""How references are relocated, and what the processor is promised."""

from ligate.core.options import flag


class RelocationSettings:
    relax = True
    dynamic_undefined_weak = True
    text_relocations: bool | None = None  # with a warning


TITLE = "Relocation"
OPTIONS = [
    flag("--relax", "relax", True, "Rewrite loads from the GOT where the address is known (default)"),
    flag("--no-relax", "relax", False, "Keep loads from the GOT, except in a static PIE"),
]
KEYWORDS = [
    flag("text", "text_relocations", False, "Refuse dynamic relocations in read-only sections"),
    flag("notext textoff", "text_relocations", True, "Allow them without a warning"),
    flag(
        "dynamic-undefined-weak", "dynamic_undefined_weak", True, "Let the loader find weak symbols (default)"
    ),
    flag("nodynamic-undefined-weak", "dynamic_undefined_weak", False, "Make undefined weak symbols zero"),
]
