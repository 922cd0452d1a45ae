/*
 * The image is its own ELF file, mapped flat at WINDOW_START. It has no initialised data, so
 * the running copy never differs from the file, and exec can write it out again as the stub.
 * loader/handover.h knows the order of the segments.
 */
ENTRY(gate_stub)
PHDRS {
	header PT_LOAD FILEHDR PHDRS FLAGS(4);
	text PT_LOAD FLAGS(5);
	rodata PT_LOAD FLAGS(4);
	bss PT_LOAD FLAGS(6);
	stack PT_GNU_STACK FLAGS(6);
}
SECTIONS {
	. = 0x680000000000 + SIZEOF_HEADERS;
	.header : { BYTE(0) } :header
	. = ALIGN(4096);
	.gates : {
		gate_begin = .;
		*(.gate.table) *(.gate)
		gate_end = .;
	} :text =0xcccccccc
	.text gate_end : {
		*(.text .text.*)
		. = ALIGN(4096);
	} :text =0xcccccccc
	.rodata : {
		image_rodata = .;
		*(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got .got.plt)
		. = ALIGN(4096);
	} :rodata
	.data : { *(.data .data.*) }
	. = ALIGN(4096);
	.bss (NOLOAD) : {
		image_bss = .;
		locks_begin = .;
		*(SORT(.locks.*))
		locks_end = .;
		*(SORT_BY_ALIGNMENT(.bss) .bss.* COMMON)
		. = ALIGN(4096);
		image_end = .;
	} :bss
	/DISCARD/ : { *(.note.* .eh_frame .comment) }
}
ASSERT(gate_end + SIZEOF(.text) == image_rodata, "the build scans no code outside .text")
ASSERT(SIZEOF(.data) == 0, "monitor variables must be const or start as zero")
