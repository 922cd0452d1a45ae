/* It starts at STUB_TEXT; see layout.h. */
ENTRY(gate_helper)
PHDRS {
	text PT_LOAD FLAGS(5);
	bss PT_LOAD FLAGS(6);
	stack PT_GNU_STACK FLAGS(6);
}
SECTIONS {
	. = 0x67ff00001000;
	.text : { *(.text .text.* .rodata .rodata.* .data.rel.ro* .got*) } :text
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
