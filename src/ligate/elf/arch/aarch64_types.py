"""AArch64's relocation types, after Arm's "ELF for the Arm 64-bit Architecture".

Most of them put some bits of a value into an instruction. An address usually takes two: `adrp` yields
the 4 KiB page, counted from the instruction's own, and an `add`, load or store supplies the low twelve
bits. Those do not change when the program moves, so they count as a distance from zero.
"""

from ligate.elf.arch import base as r

# How bits go into an instruction
(
    MARK,  # they do not: the relocation only identifies the instruction
    ADR,
    ADD,
    ACCESS,  # a load or store, whose offset is scaled by its size
    MOVE,
    SIGNED_MOVE,  # movz, or movn for a negative value
    NEAR,  # a conditional branch, a test or a literal load
    BRANCH,
) = range(8)

# A field is a form, the lowest bit of the value that it takes, how many, and how the value is checked.
Field = tuple[int, int, int, int]

NO_BITS = MARK, 0, 0, r.UNCHECKED
ADR_21 = ADR, 0, 21, r.SIGNED
PAGE_21, PAGE_21_NC = (ADR, 12, 21, r.SIGNED), (ADR, 12, 21, r.UNCHECKED)
HI12, LO12, LO12_NC = (ADD, 12, 12, r.UNSIGNED), (ADD, 0, 12, r.UNSIGNED), (ADD, 0, 12, r.UNCHECKED)
LO15 = ACCESS, 3, 12, r.UNSIGNED
NEAR_14, NEAR_19 = (NEAR, 2, 14, r.SIGNED), (NEAR, 2, 19, r.SIGNED)
BRANCH_26 = BRANCH, 2, 26, r.SIGNED


def _access(bits: int, check: int = r.UNCHECKED) -> Field:
    scale = (bits // 8).bit_length() - 1
    return ACCESS, scale, 12 - scale, check


def _move(suffix: str, is_signed: bool) -> Field:
    """For a suffix such as `G1` or `G0_NC`."""
    low = 16 * int(suffix[1])
    if suffix.endswith("_NC"):
        return MOVE, low, 16, r.UNCHECKED
    return (SIGNED_MOVE, low, 16, r.WRAPS) if is_signed else (MOVE, low, 16, r.UNSIGNED)


Row = tuple[int, str, int, int, Field]  # number, name, kind, base and field


def _moves(first: int, stem: str, suffixes: str, kind: int, base: int, is_signed: bool = True) -> list[Row]:
    return [
        (number, f"{stem}_{suffix}", kind, base, _move(suffix, is_signed))
        for number, suffix in enumerate(suffixes.split(), first)
    ]


def _block_offsets(first: int, first_of_128: int, model: str, origin: str, kind: int) -> list[Row]:
    """Local dynamic and local exec have the same family of types."""
    rows = _moves(first, f"{model}_MOVW_{origin}", "G2 G1 G1_NC G0 G0_NC", kind, r.ZERO)
    for number, (suffix, field) in enumerate(
        {"HI12": HI12, "LO12": LO12, "LO12_NC": LO12_NC}.items(), first + 5
    ):
        rows.append((number, f"{model}_ADD_{origin}_{suffix}", kind, r.ZERO, field))
    for bits, number in {
        8: first + 8,
        16: first + 10,
        32: first + 12,
        64: first + 14,
        128: first_of_128,
    }.items():
        name = f"{model}_LDST{bits}_{origin}_LO12"
        rows.append((number, name, kind, r.ZERO, _access(bits, r.UNSIGNED)))
        rows.append((number + 1, name + "_NC", kind, r.ZERO, _access(bits)))
    return rows


def _pairs(first: int, model: str, kind: int) -> list[Row]:
    """So have general and local dynamic, to find their GOT entries."""
    return [
        (first, f"{model}_ADR_PREL21", kind, r.PLACE, ADR_21),
        (first + 1, f"{model}_ADR_PAGE21", kind, r.PAGE, PAGE_21),
        (first + 2, f"{model}_ADD_LO12_NC", kind, r.ZERO, LO12_NC),
        *_moves(first + 3, f"{model}_MOVW", "G1 G0_NC", kind, r.GOT),
    ]


DATA = [
    # number, name, kind, base, bits, check
    (0, "NONE", r.NONE, r.ZERO, 0, r.EITHER),
    (256, "NONE", r.NONE, r.ZERO, 0, r.EITHER),
    (257, "ABS64", r.POINTER, r.ZERO, 64, r.EITHER),
    (258, "ABS32", r.ADDRESS, r.ZERO, 32, r.EITHER),
    (259, "ABS16", r.ADDRESS, r.ZERO, 16, r.EITHER),
    (260, "PREL64", r.DISTANCE, r.PLACE, 64, r.EITHER),
    (261, "PREL32", r.DISTANCE, r.PLACE, 32, r.EITHER),
    (262, "PREL16", r.DISTANCE, r.PLACE, 16, r.EITHER),
    (307, "GOTREL64", r.DISTANCE, r.GOT, 64, r.EITHER),
    (308, "GOTREL32", r.DISTANCE, r.GOT, 32, r.SIGNED),
    (314, "PLT32", r.CALL, r.PLACE, 32, r.SIGNED),
    (315, "GOTPCREL32", r.GOT_ENTRY, r.PLACE, 32, r.SIGNED),
    (1029, "TLS_DTPREL64", r.DTP_OFFSET, r.ZERO, 64, r.EITHER),
]

TLSDESC_ADR_PREL21, TLSDESC_ADD_LO12, TLSDESC_ADD, TLSDESC_CALL = 561, 564, 568, 569
EVERY_GROUP = "G0 G0_NC G1 G1_NC G2 G2_NC G3"

INSTRUCTIONS: list[Row] = [
    *_moves(263, "MOVW_UABS", EVERY_GROUP, r.ADDRESS, r.ZERO, is_signed=False),
    *_moves(270, "MOVW_SABS", "G0 G1 G2", r.ADDRESS, r.ZERO),
    (273, "LD_PREL_LO19", r.DISTANCE, r.PLACE, NEAR_19),
    (274, "ADR_PREL_LO21", r.DISTANCE, r.PLACE, ADR_21),
    (275, "ADR_PREL_PG_HI21", r.DISTANCE, r.PAGE, PAGE_21),
    (276, "ADR_PREL_PG_HI21_NC", r.DISTANCE, r.PAGE, PAGE_21_NC),
    (277, "ADD_ABS_LO12_NC", r.DISTANCE, r.ZERO, LO12_NC),
    (278, "LDST8_ABS_LO12_NC", r.DISTANCE, r.ZERO, _access(8)),
    (279, "TSTBR14", r.BRANCH, r.PLACE, NEAR_14),
    (280, "CONDBR19", r.BRANCH, r.PLACE, NEAR_19),
    (282, "JUMP26", r.BRANCH, r.PLACE, BRANCH_26),
    (283, "CALL26", r.BRANCH, r.PLACE, BRANCH_26),
    (284, "LDST16_ABS_LO12_NC", r.DISTANCE, r.ZERO, _access(16)),
    (285, "LDST32_ABS_LO12_NC", r.DISTANCE, r.ZERO, _access(32)),
    (286, "LDST64_ABS_LO12_NC", r.DISTANCE, r.ZERO, _access(64)),
    *_moves(287, "MOVW_PREL", EVERY_GROUP, r.DISTANCE, r.PLACE),
    (299, "LDST128_ABS_LO12_NC", r.DISTANCE, r.ZERO, _access(128)),
    *_moves(300, "MOVW_GOTOFF", EVERY_GROUP, r.GOT_ENTRY, r.GOT),
    (309, "GOT_LD_PREL19", r.GOT_ENTRY, r.PLACE, NEAR_19),
    (310, "LD64_GOTOFF_LO15", r.GOT_ENTRY, r.GOT, LO15),
    (311, "ADR_GOT_PAGE", r.GOT_ENTRY, r.PAGE, PAGE_21),
    (312, "LD64_GOT_LO12_NC", r.GOT_ENTRY, r.ZERO, _access(64)),
    (313, "LD64_GOTPAGE_LO15", r.GOT_ENTRY, r.GOT_PAGE, LO15),
    *_pairs(512, "TLSGD", r.TLS_PAIR),
    *_pairs(517, "TLSLD", r.MODULE_PAIR),
    (522, "TLSLD_LD_PREL19", r.MODULE_PAIR, r.PLACE, NEAR_19),
    *_block_offsets(523, 572, "TLSLD", "DTPREL", r.DTP_OFFSET),
    *_moves(539, "TLSIE_MOVW_GOTTPREL", "G1 G0_NC", r.TP_SLOT, r.GOT),
    (541, "TLSIE_ADR_GOTTPREL_PAGE21", r.TP_SLOT, r.PAGE, PAGE_21),
    (542, "TLSIE_LD64_GOTTPREL_LO12_NC", r.TP_SLOT, r.ZERO, _access(64)),
    (543, "TLSIE_LD_GOTTPREL_PREL19", r.TP_SLOT, r.PLACE, NEAR_19),
    *_block_offsets(544, 570, "TLSLE", "TPREL", r.TP_OFFSET),
    (560, "TLSDESC_LD_PREL19", r.DESCRIPTOR, r.PLACE, NEAR_19),
    (TLSDESC_ADR_PREL21, "TLSDESC_ADR_PREL21", r.DESCRIPTOR, r.PLACE, ADR_21),
    (562, "TLSDESC_ADR_PAGE21", r.DESCRIPTOR, r.PAGE, PAGE_21),
    (563, "TLSDESC_LD64_LO12", r.DESCRIPTOR, r.ZERO, _access(64)),
    (TLSDESC_ADD_LO12, "TLSDESC_ADD_LO12", r.DESCRIPTOR, r.ZERO, LO12_NC),
    *_moves(565, "TLSDESC_OFF", "G1 G0_NC", r.DESCRIPTOR, r.GOT),
    (567, "TLSDESC_LDR", r.DESCRIPTOR_CALL, r.ZERO, NO_BITS),
    (TLSDESC_ADD, "TLSDESC_ADD", r.DESCRIPTOR_CALL, r.ZERO, NO_BITS),
    (TLSDESC_CALL, "TLSDESC_CALL", r.DESCRIPTOR_CALL, r.ZERO, NO_BITS),
]
