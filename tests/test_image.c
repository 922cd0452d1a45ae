/* The monitor's image depends on nothing that a domain can change. */
#include <Zydis/Zydis.h>

#include "image.h"

static bool in_gates(unsigned long address)
{
	static unsigned long begin, end;

	if (!begin) {
		begin = symbol_address("gate_begin");
		end = symbol_address("gate_end");
	}
	return address >= begin && address < end;
}

static void check_at(unsigned long address, bool good, const char *what)
{
	if (!good)
		dprintf(STDERR_FILENO, "%s at %#lx\n", what, address);
	CHECK(good);
}

static void imports_nothing(void)
{
	for_each_segment(segment)
		CHECK(segment->p_type != PT_DYNAMIC && segment->p_type != PT_INTERP);
	for_each_symbol(symbol)
		check_at(0, symbol->st_shndx != SHN_UNDEF || !symbol->st_name, symbol_name(symbol));
}

static void has_no_relocations(void)
{
	for_each_section(section) {
		if (section->sh_type == SHT_REL || section->sh_type == SHT_RELA ||
		    section->sh_type == SHT_RELR)
			CHECK_EQ(section->sh_size, 0);
	}
}

static void lies_in_the_window_and_is_never_writable_code(void)
{
	for_each_segment(segment) {
		CHECK(segment->p_type != PT_TLS);
		CHECK(!(segment->p_flags & PF_X) || !(segment->p_flags & PF_W));
		if (segment->p_type == PT_LOAD && segment->p_memsz)
			CHECK(in_window(segment->p_vaddr) &&
			      segment->p_vaddr + segment->p_memsz <= WINDOW_HEAP);
	}
}

/* With any prefixes, so this is stricter than the CPU. */
static bool is_wrgsbase(const unsigned char *code)
{
	return code[0] == 0x0f && code[1] == 0xae && (code[2] & 0xf8) == 0xd8;
}

static void changes_rights_only_in_the_gates(void)
{
	int in_gate = 0;

	for_each_segment(segment) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		for (size_t i = 0; i < segment->p_filesz; i++) {
			const unsigned char *code = image_at(segment->p_offset + i);
			unsigned long address = segment->p_vaddr + i;

			check_at(address, !is_wrgsbase(code), "WRGSBASE");
			if (is_wrpkru(code) || is_xrstor(code)) {
				check_at(address, in_gates(address), "WRPKRU or XRSTOR");
				in_gate++;
			}
		}
	}
	CHECK(in_gate > 0);
}

static void check_instruction(unsigned long address, const ZydisDisassembledInstruction *found)
{
	ZydisInstructionCategory category = found->info.meta.category;

	check_at(address, !(found->info.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS), found->text);
	if (in_gates(address))
		return;
	check_at(address, category != ZYDIS_CATEGORY_SYSCALL, found->text);
	check_at(address, category != ZYDIS_CATEGORY_INTERRUPT || found->info.length == 1,
		 found->text);
}

static void uses_no_tls_or_stray_syscalls(void)
{
	int checked = 0;

	for_each_section(section) {
		ZydisDisassembledInstruction found;

		if (!(section->sh_flags & SHF_EXECINSTR))
			continue;
		for (size_t i = 0; i < section->sh_size; i += found.info.length, checked++) {
			ZyanStatus status = ZydisDisassembleIntel(
				ZYDIS_MACHINE_MODE_LONG_64, section->sh_addr + i,
				image_at(section->sh_offset + i), section->sh_size - i, &found);

			check_at(section->sh_addr + i, ZYAN_SUCCESS(status), "no instruction");
			check_instruction(section->sh_addr + i, &found);
		}
	}
	CHECK(checked > 1000);
}

static const struct test_case cases[] = {
	{ CASE(imports_nothing), .flags = ALSO_NATIVE | USER_ONLY },
	{ CASE(has_no_relocations), .flags = ALSO_NATIVE | USER_ONLY },
	{ CASE(lies_in_the_window_and_is_never_writable_code), .flags = ALSO_NATIVE | USER_ONLY },
	{ CASE(changes_rights_only_in_the_gates), .flags = ALSO_NATIVE | USER_ONLY },
	{ CASE(uses_no_tls_or_stray_syscalls), .flags = ALSO_NATIVE | USER_ONLY },
};

TEST_MAIN(cases)
