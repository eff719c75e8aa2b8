"""What the dynamic loader is told."""

from ligate.core.options import Option, flag, one_of, repeated, setting
from ligate.formats.elf import abi


class LoaderSettings:
    interpreter = ""  # the architecture's
    no_interpreter = False
    soname = ""
    new_dtags = True
    hash_style = "both"
    bind_now = False
    dynamic_flags = 0  # DT_FLAGS
    dynamic_flags_1 = 0  # DT_FLAGS_1

    def __init__(self) -> None:
        super().__init__()
        self.rpaths: list[str] = []


def _dynamic_flag(spelling: str, flags: int, flags_1: int, help: str) -> Option:
    def action(settings: LoaderSettings, _: str) -> None:
        settings.dynamic_flags |= flags
        settings.dynamic_flags_1 |= flags_1

    return Option(spelling, help, action)


TITLE = "Dynamic loading"
OPTIONS = [
    setting("-I --dynamic-linker FILE", "interpreter", "Have FILE load the program"),
    flag("--no-dynamic-linker", "no_interpreter", True, "Name no loader, as a static PIE does"),
    setting("-h --soname NAME", "soname", "Have clients record this shared object as NAME"),
    repeated("--rpath DIR", "rpaths", "Search DIR for libraries at run time"),
    flag("--enable-new-dtags", "new_dtags", True, "Record --rpath as DT_RUNPATH (default)"),
    flag("--disable-new-dtags", "new_dtags", False, "Record --rpath as DT_RPATH"),
    setting("--hash-style STYLE", "hash_style", "sysv, gnu or both (default)", one_of("sysv", "gnu", "both")),
]
KEYWORDS = [
    flag("now", "bind_now", True, "Bind all symbols at start-up"),
    flag("lazy", "bind_now", False, "Bind functions at their first call (default)"),
    _dynamic_flag("nodelete", 0, abi.DF_1_NODELETE, "Never unload this shared object"),
    _dynamic_flag("origin", abi.DF_ORIGIN, abi.DF_1_ORIGIN, "Tell the loader that $ORIGIN is used"),
]
