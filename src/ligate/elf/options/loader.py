"""What the dynamic loader is told."""

from ligate.core.options import Option, flag, number, one_of, repeated, setting
from ligate.formats.elf import abi

SPARE_TAG_LIMIT = 4096


class LoaderSettings:
    interpreter = ""  # the architecture's
    no_interpreter = False
    soname = ""
    new_dtags = True
    hash_style = "both"
    bind_now = False
    spare_dynamic_tags = 0
    dynamic_flags = 0  # DT_FLAGS
    dynamic_flags_1 = 0  # DT_FLAGS_1

    def __init__(self) -> None:
        super().__init__()
        self.rpaths: list[str] = []
        self.named_tags: list[tuple[int, str]] = []  # more dynamic entries whose value is a name


def _named_tag(spelling: str, tag: int, help: str) -> Option:
    return repeated(spelling, "named_tags", help, lambda name: (tag, name))


def _spare_tags(text: str) -> int:
    if number(text) > SPARE_TAG_LIMIT:
        raise ValueError(f"the limit is {SPARE_TAG_LIMIT}")
    return number(text)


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
    _named_tag(
        "-f --auxiliary NAME", abi.DT_AUXILIARY, "Prefer the definitions in library NAME, if it exists"
    ),
    _named_tag("-F --filter NAME", abi.DT_FILTER, "Take all definitions from library NAME"),
    _named_tag("--audit NAME", abi.DT_AUDIT, "Have library NAME audit the loader"),
    _named_tag("-P --depaudit NAME", abi.DT_DEPAUDIT, "The same, for the dependencies"),
    setting("--spare-dynamic-tags COUNT", "spare_dynamic_tags", "Leave room in .dynamic", _spare_tags),
]
KEYWORDS = [
    flag("now", "bind_now", True, "Bind all symbols at start-up"),
    flag("lazy", "bind_now", False, "Bind functions at their first call (default)"),
    _dynamic_flag("nodelete", 0, abi.DF_1_NODELETE, "Never unload this shared object"),
    _dynamic_flag("nodlopen", 0, abi.DF_1_NOOPEN, "Make dlopen refuse it"),
    _dynamic_flag("nodump", 0, abi.DF_1_NODUMP, "Make dldump refuse it"),
    _dynamic_flag("nodefaultlib", 0, abi.DF_1_NODEFLIB, "Do not search the standard folders for its needs"),
    _dynamic_flag("initfirst", 0, abi.DF_1_INITFIRST, "Initialize it before all others"),
    _dynamic_flag("interpose", 0, abi.DF_1_INTERPOSE, "Search it before all but the executable"),
    _dynamic_flag("global", 0, abi.DF_1_GLOBAL, "Let objects loaded later see its symbols"),
    _dynamic_flag("globalaudit", 0, abi.DF_1_GLOBAUDIT, "Audit the whole process"),
    _dynamic_flag("loadfltr", 0, abi.DF_1_LOADFLTR, "Load its filters at once"),
    _dynamic_flag("origin", abi.DF_ORIGIN, abi.DF_1_ORIGIN, "Tell the loader that $ORIGIN is used"),
]
