"""Characters and locales. macOS's <ctype.h> reads a table of its own for ASCII, and calls for the rest."""

from __future__ import annotations

from struct import pack

from ligate.dyld.host.memory import (
    allocate,
    constant_string,
    libc,
    libc_word,
    memory,
    new_words,
    not_null,
    store,
)
from ligate.dyld.system.table import Int, Long, Pointer, String, Word, built, call, host, with_locale
from ligate.dyld.system.translation import HostLayout, Layout, Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

CACHED_RUNES = 256
RUNE_LOCALE = Layout(
    "_RuneLocale",
    3208,
    __magic=(0, "8s"),
    __encoding=(8, "32s"),
    __invalid_rune=(56, "i"),
    __runetype=(60, "1024s"),
    __maplower=(1084, "1024s"),
    __mapupper=(2108, "1024s"),
)
CONSTANTS = {
    "_CTYPE_A": 0x100,
    "_CTYPE_C": 0x200,
    "_CTYPE_D": 0x400,
    "_CTYPE_G": 0x800,
    "_CTYPE_L": 0x1000,
    "_CTYPE_P": 0x2000,
    "_CTYPE_S": 0x4000,
    "_CTYPE_U": 0x8000,
    "_CTYPE_X": 0x10000,
    "_CTYPE_B": 0x20000,
    "_CTYPE_R": 0x40000,
    "_CTYPE_SWS": 30,
}
_CLASS_NAMES = (
    "alpha",
    "cntrl",
    "digit",
    "graph",
    "lower",
    "punct",
    "space",
    "upper",
    "xdigit",
    "blank",
    "print",
)
CLASSES = {
    name: CONSTANTS[f"_CTYPE_{letter}"] for name, letter in zip(_CLASS_NAMES, "ACDGLPSUXBR", strict=True)
}
CLASSES["alnum"] = CLASSES["alpha"] | CLASSES["digit"]

CATEGORIES = Numbers(
    "the locale category",
    LC_ALL=(0, 6),
    LC_COLLATE=(1, 3),
    LC_CTYPE=(2, 0),
    LC_MONETARY=(3, 4),
    LC_NUMERIC=(4, 1),
    LC_TIME=(5, 2),
    LC_MESSAGES=(6, 5),
)
CATEGORY_MASKS = Numbers(
    "the locale categories",
    LC_COLLATE_MASK=(1, 8),
    LC_CTYPE_MASK=(2, 1),
    LC_MESSAGES_MASK=(4, 32),
    LC_MONETARY_MASK=(8, 16),
    LC_NUMERIC_MASK=(16, 2),
    LC_TIME_MASK=(32, 4),
)
# Each run of numbered items: its length, and where it starts on each system.
_CALENDAR = {
    "DAY": (7, 7, 0x20007),
    "ABDAY": (7, 14, 0x20000),
    "MON": (12, 21, 0x2001A),
    "ABMON": (12, 33, 0x2000E),
}
LANGUAGE_ITEMS = Numbers(
    "nl_langinfo's item",
    CODESET=(0, 14),
    D_T_FMT=(1, 0x20028),
    D_FMT=(2, 0x20029),
    T_FMT=(3, 0x2002A),
    T_FMT_AMPM=(4, 0x2002B),
    AM_STR=(5, 0x20026),
    PM_STR=(6, 0x20027),
    RADIXCHAR=(50, 0x10000),
    THOUSEP=(51, 0x10001),
    YESEXPR=(52, 0x50000),
    NOEXPR=(53, 0x50001),
    CRNCYSTR=(56, 0x4000F),
    **{
        f"{name}_{index + 1}": (ours + index, theirs + index)
        for name, (count, ours, theirs) in _CALENDAR.items()
        for index in range(count)
    },
)
_ORDER = ("int_p_cs_precedes", "int_n_cs_precedes", "int_p_sep_by_space", "int_n_sep_by_space")
LCONV = Layout("struct lconv", 96, **{name: (88 + index, "b") for index, name in enumerate(_ORDER)})
HOST_LCONV = HostLayout(
    "struct lconv", 96, **{_ORDER[each]: (88 + index, "b") for index, each in enumerate((0, 2, 1, 3))}
)

host(" ".join(f"is{name} isw{name}" for name in CLASSES))
host("isascii toascii tolower toupper towlower towupper wcwidth wcswidth")
host("__tolower ___tolower", to="towlower")
host("__toupper ___toupper", to="towupper")
host("___mb_cur_max", to="__ctype_get_mb_cur_max")
with_locale("___mb_cur_max", 0)
with_locale("___tolower ___toupper tolower toupper towlower towupper wcwidth", 1)

_MULTIBYTE = {
    1: "btowc wctob mbsinit",
    2: "mblen wctomb",
    3: "mbtowc mbrlen wcrtomb mbstowcs wcstombs",
    4: "mbrtowc mbsrtowcs wcsrtombs",
    5: "mbsnrtowcs wcsnrtombs",
}
for _count, _names in _MULTIBYTE.items():
    host(_names, errno=True)
    with_locale(_names, _count)
host("uselocale")
host("iconv_open iconv iconv_close", errno=True)
host("catopen catgets catclose", errno=True)


def _ascii_type(code: int) -> int:
    """The low byte is a digit's value."""
    character, is_graphic = bytes([code]), 0x20 < code < 0x7F
    is_hex = character in b"0123456789abcdefABCDEF"
    tests = {
        "alpha": character.isalpha(),
        "cntrl": code < 0x20 or code == 0x7F,
        "digit": character.isdigit(),
        "graph": is_graphic,
        "lower": character.islower(),
        "punct": is_graphic and not character.isalnum(),
        "space": character.isspace(),
        "upper": character.isupper(),
        "xdigit": is_hex,
        "blank": character in b" \t",
        "print": is_graphic or code == 0x20,
    }
    return sum(CLASSES[name] for name, holds in tests.items() if holds) | (
        int(character, 16) if is_hex else 0
    )


@built("_DefaultRuneLocale")
def _default_rune_locale(process: Process) -> int:
    address, codes = allocate(RUNE_LOCALE.size), bytes(range(CACHED_RUNES))
    tables = {"__runetype": [*map(_ascii_type, range(128)), *[0] * 128]}
    tables |= {"__maplower": [*codes.lower()], "__mapupper": [*codes.upper()]}
    fields = {name: pack(f"{CACHED_RUNES}I", *values) for name, values in tables.items()}
    RUNE_LOCALE.write(
        address, {"__magic": b"RuneMagA", "__encoding": b"NONE", "__invalid_rune": 0xFFFD, **fields}
    )
    return address


@call("__maskrune")
def _maskrune(process: Process, rune: Int, mask: Word) -> Int:
    if rune < 0:
        return 0
    found = _ascii_type(rune) if rune < 128 else 0
    for name in _CLASS_NAMES if rune >= 128 else ():
        if mask & CLASSES[name] and getattr(libc, f"isw{name}")(rune):
            found |= CLASSES[name]
    if rune >= 128 and mask >> CONSTANTS["_CTYPE_SWS"] and (width := libc.wcwidth(rune)) >= 0:
        found |= width << CONSTANTS["_CTYPE_SWS"] or 1 << CONSTANTS["_CTYPE_SWS"] - 1
    return found & mask


with_locale("__maskrune")


# Unoptimized code calls what the headers define inline.


@call("__istype __isctype iswctype")
def _is_type(process: Process, rune: Int, mask: Word) -> Int:
    return _maskrune(process, rune, mask) != 0


@call("digittoint")
def _digit_value(process: Process, rune: Int) -> Int:
    return _maskrune(process, rune, 0xF)


host("__wcwidth", to="wcwidth")
host("isnumber", to="isdigit")
host("ishexnumber", to="isxdigit")
with_locale("__istype iswctype")
with_locale(" ".join(f"is{name} isw{name}" for name in CLASSES), 1)


@call("wctype")
def _wctype(process: Process, name: String) -> Word:
    return CLASSES.get(name.decode("latin-1"), 0)


@call("setlocale")
def _setlocale(process: Process, category: Int, name: String) -> Pointer:
    result = libc_word.setlocale(CATEGORIES.hosts[category], name) if category in CATEGORIES.hosts else 0
    store(process.system.address("__mb_cur_max"), libc.__ctype_get_mb_cur_max())
    return result


built("__mb_cur_max")(lambda process: new_words([1]))
built("_c_locale")(lambda process: libc_word.newlocale(0, b"C", 0))


@call("newlocale")
def _newlocale(process: Process, mask: Int, name: String, base: Long) -> Pointer:
    base = libc_word.duplocale(base) if base == -1 else base
    return not_null(libc_word.newlocale(CATEGORY_MASKS.flags_to_host(mask), name or b"C", base))


@call("duplocale")
def _duplocale(process: Process, locale: Long) -> Pointer:
    return not_null(libc_word.duplocale(locale or libc_word.uselocale(0)))


@call("freelocale")
def _freelocale(process: Process, locale: Long) -> Int:
    if locale in (0, -1):
        return -1
    libc.freelocale(locale)
    return 0


@call("localeconv")
def _localeconv(process: Process) -> Pointer:
    theirs = libc_word.localeconv()
    ours = bytearray(memory[theirs : theirs + LCONV.size])
    first = LCONV.offset(_ORDER[0])
    ours[first : first + len(_ORDER)] = LCONV.pack(HOST_LCONV.read(theirs))[first : first + len(_ORDER)]
    return constant_string(bytes(ours))


with_locale("localeconv")


@call("nl_langinfo")
def _nl_langinfo(process: Process, item: Int) -> Pointer:
    return libc_word.nl_langinfo(LANGUAGE_ITEMS.to_host(item))


with_locale("nl_langinfo")
