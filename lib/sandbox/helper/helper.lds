/* The stub takes the monitor's place, so that one guest program runs under either. */
ENTRY(gate_helper)
PHDRS {
	text PT_LOAD FLAGS(5);
	bss PT_LOAD FLAGS(6);
	stack PT_GNU_STACK FLAGS(6);
}
SECTIONS {
	. = 0x680000001000;
	.text : { *(.gate.table) *(.text .text.* .rodata .rodata.* .data.rel.ro* .got*) } :text
	.data : { *(.data .data.*) }
	. = ALIGN(4096);
	.bss (NOLOAD) : {
		*(.bss .bss.* COMMON)
		. = ALIGN(4096);
		image_end = .;
	} :bss
	/DISCARD/ : { *(.note.* .eh_frame .comment) }
}
ASSERT(SIZEOF(.data) == 0, "the stub's variables must be const or start as zero")
