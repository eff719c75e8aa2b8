"""Read GNU ld's command line, and do what it says."""

import os

from ligate import __version__
from ligate.core.errors import Diagnostics, LinkError, printable
from ligate.core.options import Option, help_lines, next_value
from ligate.core.text import expand_response_files
from ligate.elf.arch import TARGETS, find_target
from ligate.elf.driver import link
from ligate.elf.options.inputs import Request
from ligate.elf.settings import TOPICS, Settings
from ligate.formats.elf import abi
from ligate.importer import load_ahead

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import ModuleType

    from ligate.core.teardown import Leftovers

PROGRAM = "ld.ligate"


class _Table:
    """Options by each of their names, without dashes, and `-z` keywords."""

    def __init__(self, topics: "list[ModuleType]") -> None:
        self.options: dict[str, Option] = {
            name.lstrip("-"): each for topic in topics for each in topic.OPTIONS for name in each.names
        }
        self.keywords: dict[str, Option] = {
            name: each for topic in topics for each in topic.KEYWORDS for name in each.names
        }


def all_topics() -> "list[ModuleType]":
    from ligate.elf.options import compatibility

    return [*TOPICS, compatibility]


_COMMON = _Table(TOPICS)


def run(
    arguments: list[str], diagnostics: Diagnostics, finished: "Callable[[Leftovers], None]" = lambda _: None
) -> None:
    """Carry out a command line. `finished` is called once the output is in place, before any clean-up."""
    settings = parse(arguments, diagnostics)
    if settings.print_help:
        print("\n".join(_help()))
        return
    if settings.question:
        target = find_target(settings.emulation) if settings.emulation else TARGETS[0]
        print(settings.sysroot if settings.question == "sysroot" else target.format)
        return
    if settings.print_version:
        print(_version(settings.stop_after_version))
        if settings.stop_after_version or not settings.requests:
            return
    if not settings.requests:
        raise LinkError("no input files")
    diagnostics.warnings_are_errors = settings.fatal_warnings
    diagnostics.is_silent = not settings.warnings
    _warn_of_ignored_options(settings, diagnostics)
    if settings.incremental:
        load_ahead("ligate.elf.incremental.session")
    link(settings, diagnostics, finished)


def _warn_of_ignored_options(settings: Settings, diagnostics: Diagnostics) -> None:
    for word in settings.unknown_keywords:
        diagnostics.warn(f"unknown option, which is ignored: -z {printable(word)}")
    if settings.relocatable:
        asked = {
            "--icf": settings.icf != "none",
            "--gdb-index": settings.gdb_index,
            "--compress-debug-sections": settings.debug_compression != "none",
            "--compress-sections": bool(settings.other_compression),
        }
        for option in filter(asked.get, asked):
            diagnostics.warn(f"{option} is ignored with -r: give it to the final link")
    diagnostics.stop_on_errors()


def parse(arguments: list[str], diagnostics: Diagnostics) -> Settings:
    settings = Settings()
    errors = []
    words = expand_response_files(arguments)
    remaining = iter(words)
    for word in remaining:
        try:
            if "\0" in word:
                raise LinkError(f"an argument holds a zero byte: {printable(word)}")
            if not word.startswith("-") or word == "-":
                settings.requests.append(Request(word, False, settings.state))
                settings.parsed.append((None, word))
            elif word.startswith("-z"):
                _apply_keyword(settings, word[2:] or next_value(word, remaining))
            else:
                option, value = _recognize(word)
                if value is None:
                    value = next_value(word, remaining) if option.takes_value else ""
                option.apply(settings, word.partition("=")[0], value)
                settings.parsed.append((option, value))
        except LinkError as error:
            from ligate.elf.mistakes import apple_note

            errors += [each + apple_note(word) for each in error.messages]
    diagnostics.prints_json = settings.prints_json
    if errors and not settings.stop_after_version:
        raise LinkError(*errors)
    if settings.relocatable and settings.pic:
        raise LinkError("-r cannot be used with -shared or -pie")
    _check_filters(settings, words)
    if settings.emit_relocations and settings.strip_all and not settings.relocatable:
        raise LinkError("--emit-relocs needs the symbol table: use -S, not -s")
    return settings


def _check_filters(settings: Settings, words: list[str]) -> None:
    for tag, name in () if settings.shared else settings.named_tags:
        if tag in (abi.DT_FILTER, abi.DT_AUXILIARY):
            from ligate.elf.mistakes import filter_note

            raise LinkError(f"--filter and --auxiliary need -shared{filter_note(name, words)}")


def _apply_keyword(settings: Settings, word: str) -> None:
    name, equals, value = word.partition("=")
    keyword = _COMMON.keywords.get(name) or _Table(all_topics()).keywords.get(name)
    if keyword is None:  # each linker has keywords of its own, and builds pass them without asking
        settings.unknown_keywords.append(word)
        return
    if bool(equals) != keyword.takes_value and not keyword.optional:
        raise LinkError(f"unknown option: -z {printable(word)}")
    keyword.apply(settings, f"-z {name}", value)
    settings.parsed.append((keyword, value))


def _recognize(word: str) -> tuple[Option, str | None]:
    """The option that a word names, and any value joined to it.

    A long name takes one dash or two, except that `-oNAME` always names the output. It can be cut
    to any prefix that no other option has: with one dash, to no less than four letters.
    """
    two_dashes = word.startswith("--")
    name, equals, value = word[1 + two_dashes :].partition("=")
    is_long = len(name) > 1 and (not word.startswith("-o") or word.startswith("-oformat="))
    options = _COMMON.options
    is_short = not two_dashes and word[1] in options and (len(word) == 2 or word[1] in "lLOo")
    if name not in options and not is_short:
        options = _Table(all_topics()).options
    option = options.get(name) if is_long else None
    if option is None and (name if two_dashes else len(name) >= 4 and not is_short):
        option = _expand(name, options)
    if option and (not equals or option.takes_value or option.optional):
        return option, value if equals else None
    letter = None if two_dashes else options.get(word[1])
    if letter and (len(word) == 2 or letter.takes_value or letter.optional):
        return letter, word[2:] or None
    from ligate.core.option_hints import unknown_option
    from ligate.elf.mistakes import APPLE_OPTIONS

    raise unknown_option(word, () if word in APPLE_OPTIONS else _Table(all_topics()).options.values())


def _expand(prefix: str, options: dict[str, Option]) -> Option | None:
    """--export-dyn means --export-dynamic, although --export-dynamic-symbol extends that name."""
    names = sorted(each for each in options if each.startswith(prefix))
    if names and all(each.startswith(names[0]) or options[each] is options[names[0]] for each in names):
        return options[names[0]]
    return None


def _version(long_form: bool) -> str:
    """Build systems look for "GNU" here before they use GNU options."""
    if not long_form:
        # libtool takes " 0." or " 1." in the answer to -v for a binutils without version scripts.
        return f"Ligate v{__version__} (compatible with GNU linkers)"
    if os.getenv("DUALCASE") is not None:
        # Every Autoconf script exports this. Those of libffi and GCC's libraries turn symbol versioning
        # off unless the line has GNU ld's own form, with a recent number.
        return f"GNU ld (Ligate {__version__}, compatible with GNU linkers) 2.40"
    text = f"Ligate {__version__} (compatible with GNU linkers)"
    # Linux's scripts/ld-version.sh stops the build unless it finds GNU ld's version or LLD's. Other
    # builds would choose lld's own options, so only Kbuild, which exports this variable, is told.
    return text if os.getenv("KERNELVERSION") is None else f"{text}, standing in for LLD 19.0.0"


def _help() -> "Iterator[str]":
    yield f"Usage: {PROGRAM} [options] file..."
    yield "Long options take one dash or two. @FILE reads more arguments from FILE."
    for topic in all_topics():
        yield f"\n{topic.TITLE}:"
        yield from help_lines(topic.OPTIONS)
    yield "\nKeywords:"
    yield from help_lines([each for topic in all_topics() for each in topic.KEYWORDS], "-z ")
    # libtool builds shared libraries only if it finds an ELF target on this line.
    yield f"\n{PROGRAM}: supported targets: {' '.join(each.format for each in TARGETS)}"
    yield f"{PROGRAM}: supported emulations: {' '.join(each.emulation for each in TARGETS)}"
