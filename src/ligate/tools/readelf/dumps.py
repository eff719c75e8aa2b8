"""The contents of sections, as bytes or as strings."""

from functools import partial

from ligate.core.errors import printable
from ligate.core.options import number
from ligate.core.pages import Page
from ligate.formats.elf import abi
from ligate.formats.elf.image import Section
from ligate.tools.readelf.texts import write_hex, write_strings
from ligate.tools.readelf.view import View, section_name

UNAPPLIED = "This section has relocations against it, but these have NOT been applied to this dump."


def chosen_sections(view: View, requests: list[str]) -> set[int]:
    """The indices that the requests give by name or by number."""
    chosen = set()
    for request in requests:
        name, index = request.encode(errors="surrogateescape"), _number(request)
        found = {each.index for each in view.elf.sections if each.name == name or each.index == index}
        if not found:
            view.run.warn(f"{view.source.label}: it has no section {printable(request)}")
        chosen |= found
    return chosen


def _number(text: str) -> int:
    try:
        return number(text)
    except ValueError:
        return -1


def show_dumps(view: View) -> None:
    as_hex, as_strings = (
        chosen_sections(view, each) for each in (view.settings.hex_dumps, view.settings.string_dumps)
    )
    for index in sorted(as_hex | as_strings):
        section = view.elf.sections[index]
        for show in [_show_hex] * (index in as_hex) + [_show_strings] * (index in as_strings):
            if contents := view.elf.contents(section):
                show(view, section, contents)
                view.print()
            else:
                view.print(f"Section '{section_name(view.elf, section)}' has no data to dump.")


def _is_relocated(view: View, section: Section) -> bool:
    tables = view.elf.find_all(abi.SHT_REL, abi.SHT_RELA, abi.SHT_CREL)
    return any(each.info == section.index and each.size for each in tables)


def _show_hex(view: View, section: Section, contents: memoryview) -> None:
    view.print(f"\nHex dump of section '{section_name(view.elf, section)}':")
    if _is_relocated(view, section):
        view.print(f" NOTE: {UNAPPLIED}")
    address = (section.address + 2**63) % 2**64 - 2**63
    view.run.write_rows(partial(write_hex, contents, address), (len(contents) + 15) // 16)


def _show_strings(view: View, section: Section, contents: memoryview) -> None:
    view.print(f"\nString dump of section '{section_name(view.elf, section)}':")
    if _is_relocated(view, section):
        view.print(f"  Note: {UNAPPLIED}")
    page = Page()
    write_strings(contents, page)
    view.run.write(page.take() or b"  No strings found in this section.")
