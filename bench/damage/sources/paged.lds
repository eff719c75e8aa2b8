OUTPUT_FORMAT("elf64-x86-64")
SECTIONS {
    . = SEGMENT_START("text-segment", 0x400000) + SIZEOF_HEADERS;
    .text : { *(.text .text.*) }
    .rodata ALIGN(0x100) : ONLY_IF_RO { INPUT_SECTION_FLAGS(SHF_ALLOC & !SHF_WRITE) *(.rodata*) }
    . = DATA_SEGMENT_ALIGN(CONSTANT(MAXPAGESIZE), CONSTANT(COMMONPAGESIZE));
    .got : { *(.got) }
    . = DATA_SEGMENT_RELRO_END(0, .);
    .data : AT(ADDR(.data)) { *(SORT_BY_ALIGNMENT(.data*)) HIDDEN(end = ABSOLUTE(.)); }
    OVERLAY : NOCROSSREFS { .one { *(.bss*) } .two { LONG(LOG2CEIL(9)) } }
    . = DATA_SEGMENT_END(NEXT(8));
    size = ~ALIGNOF(.text) & -3 | !0;
    size *= 2;
}
INCLUDE inserted.lds
