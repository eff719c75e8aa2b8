/* Most of the script language. */
ENTRY(_start)
EXTERN(value)
SEARCH_DIR(".")
MEMORY {
    rom (rx) : ORIGIN = 0x10000, LENGTH = 64K
    ram (rw!x) : ORIGIN = 0x40000, LENGTH = 1M
}
REGION_ALIAS("code", rom);
PHDRS { text PT_LOAD FLAGS(5); data PT_LOAD; tls PT_TLS; }
SECTIONS {
    .text : ALIGN(16) { KEEP(*(.text._start)) *(SORT_BY_NAME(.text*)) *(.rodata .rodata.*) } > code :text =0x90
    .table : SUBALIGN(8) { BYTE(1) SHORT(2) LONG(value) QUAD(SIZEOF(.text)) FILL(0xff) . += 8; ASCIZ "x" } > rom
    .data : { data = .; *(EXCLUDE_FILE(*other.o) .data*) . = ALIGN(8); } > ram AT> rom :data
    .init_array : { PROVIDE_HIDDEN(first = .); KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) } > ram
    .tdata : { *(.tdata*) } > ram :data :tls
    .bss (NOLOAD) : { *(.bss* COMMON) } > ram :data
    stored = LOADADDR(.data) + (DEFINED(data) ? 1 << 2 : MAX(3, 4) % 5) - ORIGIN(rom) / 2;
    ASSERT(SIZEOF(.bss) < LENGTH(ram), "no room")
    /DISCARD/ : { *(.eh_frame) }
}
