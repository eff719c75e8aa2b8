"""What a record says of each kind of reference: the relocation that it came from, and its field's width."""

from ligate.macho import references as ref

RELOCATIONS = {
    ref.POINTER: ("UNSIGNED", 8),
    ref.ABSOLUTE_32: ("UNSIGNED", 4),
    ref.DIFFERENCE_32: ("UNSIGNED", 4),
    ref.DIFFERENCE_64: ("UNSIGNED", 8),
    ref.SUBTRAHEND: ("SUBTRACTOR", 0),  # it has that of the reference before it
    ref.THREAD_OFFSET: ("UNSIGNED", 8),
    ref.IMAGE_OFFSET: ("UNSIGNED", 4),
    ref.RELATIVE: ("SIGNED", 4),
    ref.RELATIVE_1: ("SIGNED_1", 4),
    ref.RELATIVE_2: ("SIGNED_2", 4),
    ref.RELATIVE_4: ("SIGNED_4", 4),
    ref.SHORT_JUMP: ("BRANCH", 1),
    ref.PAGE: ("PAGE21", 4),
    ref.PAGE_OFFSET: ("PAGEOFF12", 4),
    ref.CALL_32: ("BRANCH", 4),
    ref.CALL_26: ("BRANCH26", 4),
    ref.GOT_RELATIVE: ("GOT", 4),
    ref.GOT_DIFFERENCE: ("POINTER_TO_GOT", 4),
    ref.GOT_POINTER: ("POINTER_TO_GOT", 8),
    ref.GOT_LOAD: ("GOT_LOAD", 4),
    ref.GOT_PAGE: ("GOT_LOAD_PAGE21", 4),
    ref.GOT_PAGE_OFFSET: ("GOT_LOAD_PAGEOFF12", 4),
    ref.THREAD_LOAD: ("TLV", 4),
    ref.THREAD_PAGE: ("TLVP_LOAD_PAGE21", 4),
    ref.THREAD_PAGE_OFFSET: ("TLVP_LOAD_PAGEOFF12", 4),
}

METHODS = {
    ref.SUBTRAHEND: b"subtracted from the other address at this place",
    ref.THREAD_OFFSET: b"an offset in the template of thread-local storage",
    ref.IMAGE_OFFSET: b"an offset from the header",
}
