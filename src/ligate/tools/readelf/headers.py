"""The file header, section headers, groups and program headers."""

from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf, ElfHeader, Section, Segment
from ligate.tools.readelf import words
from ligate.tools.readelf.view import View, section_name
from ligate.tools.readelf.words import c_hex, counted
from ligate.tools.running import Run, text_of

SECTION_TITLES = {  # by whether the file is 64-bit, and whether a section has one line
    (False, True): "Addr     Off    Size   ES Flg Lk Inf Al",
    (True, True): "Address          Off    Size   ES Flg Lk Inf Al",
    (True, False): " Address           Offset\n"
    "       Size              EntSize          Flags  Link  Info  Align",
}
SECTION_LINES = {
    (False, True): "  [%2d] %s %-15s %08x %06x %06x %02x %3s %2d %3d %2d\n",
    (True, True): "  [%2d] %s %-15s %016x %06x %06x %02x %3s %2d %3d %2d\n",
    (True, False): "  [%2d] %s %-15s  %016x  %08x\n       %016x  %016x %3s      %2d   %3d     %d\n",
}
SEGMENT_TITLES = {
    (False, True): "Offset   VirtAddr   PhysAddr   FileSiz MemSiz  Flg Align",
    (True, True): "Offset   VirtAddr           PhysAddr           FileSiz  MemSiz   Flg Align",
    (True, False): "Offset             VirtAddr           PhysAddr\n"
    "                 FileSiz            MemSiz              Flags  Align",
}
FLAG_KEY = """Key to Flags:
  W (write), A (alloc), X (execute), M (merge), S (strings), I (info),
  L (link order), O (extra OS processing required), G (group), T (TLS),
  C (compressed), x (unknown), o (OS specific), E (exclude),
  """


def show_header(run: Run, elf: ElfHeader) -> None:
    fields = elf.header
    version = elf.identity[abi.EI_VERSION]
    run.print(f"""ELF Header:
  Magic:   {elf.identity.hex(" ") + " "}
  Class:                             {"ELF64" if elf.wide else "ELF32"}
  Data:                              2's complement, little endian
  Version:                           {version}{" (current)" if version == 1 else " <unknown>" * bool(version)}
  OS/ABI:                            {words.system(elf)}
  ABI Version:                       {elf.identity[abi.EI_ABIVERSION]}
  Type:                              {words.file_type(elf)}
  Machine:                           {words.machine(elf)}
  Version:                           {fields["e_version"]:#x}
  Entry point address:               {fields["e_entry"]:#x}
  Start of program headers:          {fields["e_phoff"]} (bytes into file)
  Start of section headers:          {fields["e_shoff"]} (bytes into file)
  Flags:                             {fields["e_flags"]:#x}
  Size of this header:               {fields["e_ehsize"]} (bytes)
  Size of program headers:           {fields["e_phentsize"]} (bytes)
  Number of program headers:         {_with_overflow(elf, "e_phnum")}
  Size of section headers:           {fields["e_shentsize"]} (bytes)
  Number of section headers:         {_with_overflow(elf, "e_shnum")}
  Section header string table index: {_with_overflow(elf, "e_shstrndx")}""")


def _with_overflow(elf: ElfHeader, field: str) -> str:
    """A number too large for the file header is kept in section header 0."""
    stated = true = elf.header[field]
    if isinstance(elf, Elf) and elf.sections:
        truths = {"e_phnum": len(elf.segments), "e_shnum": len(elf.sections), "e_shstrndx": elf.names_index}
        true = truths[field]
    return str(stated) if stated == true else f"{stated} ({true})"


def _there_are(count: int, thing: str) -> str:
    return f"There {'is' if count == 1 else 'are'} {counted(count, thing, thing + 's')}"


def show_sections(view: View) -> None:
    elf = view.elf
    if not elf.sections:
        view.print("\nThere are no sections in this file.")
        return
    if "header" not in view.settings.shown:
        there_are = _there_are(len(elf.sections), "section header")
        view.print(f"{there_are}, starting at offset {elf.header['e_shoff']:#x}:")
    is_one_line = view.is_wide or not elf.wide
    view.print("\nSection Headers:" if len(elf.sections) > 1 else "\nSection Header:")
    view.print("  [Nr] Name              Type            " + SECTION_TITLES[elf.wide, is_one_line])
    letters = words.section_flag_letters(elf)
    layout, lines = SECTION_LINES[elf.wide, is_one_line], []
    for each in elf.sections:
        name = view.fitted[each.name if elf.names_index else b"<no-strings>", 17]
        kind = words.section_type(elf, each.type)
        start = each.index, name, kind if view.is_wide else kind[:15], each.address, each.offset, each.size
        flags = words.section_flags(each.flags, letters)
        lines.append(layout % (*start, each.entry_size, flags, each.link, each.info, each.alignment))
    rare = [each for each in ("R (retain), ", "D (mbind), ", "l (large), ") if each[0] in letters.values()]
    view.print(f"{''.join(lines)}{FLAG_KEY}{''.join(rare)}p (processor specific)")


def group_signatures(elf: Elf) -> list[tuple[Section, bytes]]:
    groups = elf.find_all(abi.SHT_GROUP)
    tables = {link: elf.symbols_in(elf.section(link)) for link in {each.link for each in groups}}
    found = []
    for each in groups:
        name, _, _, _, kind, _, section, _ = tables[each.link].row(each.info)
        found.append((each, elf.section(section).name if kind == abi.STT_SECTION else name))
    return found


def show_groups(view: View) -> None:
    elf = view.elf
    groups = group_signatures(elf)
    if not groups:
        view.print(
            f"\nThere are no {'section groups' if elf.sections else 'sections to group'} in this file."
        )
    for section, signature in groups:
        flags, members = elf.group(section)
        kind = {0: "", abi.GRP_COMDAT: "COMDAT "}.get(flags, f"[{flags:#x}: <unknown>]")
        title = f"[{section.index:5}] `{section_name(elf, section)}' [{text_of(signature)}]"
        view.print(f"\n{kind}group section {title} contains {len(members)} sections:\n   [Index]    Name")
        for member in members:
            view.print(f"   [{member:5}]   {section_name(elf, elf.section(member))}")


def interpreter(elf: Elf, segment: Segment) -> bytes | None:
    if segment.type != abi.PT_INTERP or not 0 < segment.file_size <= len(elf.data) - segment.offset:
        return None
    return bytes(elf.segment_contents(segment)).partition(b"\0")[0]


def show_segments(view: View) -> None:
    elf = view.elf
    if not elf.segments:
        view.print("\nThere are no program headers in this file.")
        return
    if "header" not in view.settings.shown:
        view.print(f"\nElf file type is {words.file_type(elf)}\nEntry point {elf.header['e_entry']:#x}")
        there_are = _there_are(len(elf.segments), "program header")
        view.print(f"{there_are}, starting at offset {elf.header['e_phoff']}")
    view.print(
        "\nProgram Headers:\n  Type           " + SEGMENT_TITLES[elf.wide, view.is_wide or not elf.wide]
    )
    for each in elf.segments:
        view.print(f"  {words.segment_type(elf, each.type):14.14} {_segment_numbers(view, each)}")
        if (path := interpreter(elf, each)) is not None:
            view.print(f"      [Requesting program interpreter: {text_of(path)}]")
    if elf.names_index:
        view.print("\n Section to Segment mapping:\n  Segment Sections...")
        for index, each in enumerate(elf.segments):
            names = [section_name(elf, section) + " " for section in elf.sections_of(each)]
            view.print(f"   {index:02}     {''.join(names)}")


def _segment_numbers(view: View, segment: Segment) -> str:
    addresses = f"0x{view.word(segment.address)} 0x{view.word(segment.load_address)}"
    flags = words.segment_flags(segment.flags)
    if view.elf.wide and not view.is_wide:
        sizes = f"{'':17}0x{segment.file_size:016x} 0x{segment.memory_size:016x}"
        return f"0x{segment.offset:016x} {addresses}\n{sizes}  {flags}    {segment.alignment:#x}"
    digits = 6 if view.elf.wide else 5
    sizes = f"0x{segment.file_size:0{digits}x} 0x{segment.memory_size:0{digits}x}"
    return f"0x{segment.offset:06x} {addresses} {sizes} {flags} {c_hex(segment.alignment)}"
