/* What happened to a library, and where. The loader's lists are the library's to forge. */
#include <link.h>
#include <linux/limits.h>
#include <stdlib.h>

#include "sandbox/sandbox.h"

#define OBJECTS_MAX 1024
#define TAGS_MAX 256
#define SYMBOLS_MAX BIT(18)
#define NAME_SHOWN 100

static bool find_object(jenny_lib *lib, unsigned long address, struct link_map *found)
{
	const struct link_map *at = lib->report.objects;
	struct link_map each;

	/* An object's code lies between its start and its dynamic section. */
	for (int i = 0; i < OBJECTS_MAX && access_read(lib, &each, at, sizeof(each)); i++) {
		if (each.l_addr <= address && address < (unsigned long)each.l_ld) {
			*found = each;
			return true;
		}
		at = each.l_next;
	}
	return false;
}

static unsigned long dynamic_value(jenny_lib *lib, const struct link_map *object, long tag)
{
	Elf64_Dyn entry;

	for (int i = 0; i < TAGS_MAX && access_read(lib, &entry, object->l_ld + i, sizeof(entry)) &&
			entry.d_tag != DT_NULL;
	     i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_ptr;
	return 0;
}

/* Linkers put the strings right after the symbols, whose number nothing else gives. */
static void name_symbol(jenny_lib *lib, const struct link_map *object, unsigned long offset,
			char *text, size_t size)
{
	unsigned long table = dynamic_value(lib, object, DT_SYMTAB);
	unsigned long strings = dynamic_value(lib, object, DT_STRTAB);
	size_t count = (strings - table) / sizeof(Elf64_Sym);
	Elf64_Sym *symbols = count && count <= SYMBOLS_MAX ? calloc(count, sizeof(*symbols)) : NULL;
	char name[NAME_SHOWN];

	if (!symbols || !access_read(lib, symbols, (void *)table, count * sizeof(*symbols)))
		count = 0;
	for (const Elf64_Sym *each = symbols; count--; each++) {
		if (ELF64_ST_TYPE(each->st_info) == STT_FUNC &&
		    offset - each->st_value < each->st_size &&
		    access_string(lib, name, (char *)strings + each->st_name, sizeof(name)) !=
			    -EFAULT) {
			format(text, size, " (%s+0x%lx)", name, offset - each->st_value);
			break;
		}
	}
	free(symbols);
}

static void locate(jenny_lib *lib, unsigned long address, char *text, size_t size)
{
	struct link_map object;
	char path[PATH_MAX];
	size_t used;

	if (!find_object(lib, address, &object) ||
	    access_string(lib, path, object.l_name, sizeof(path)) <= 0) {
		format(text, size, " at 0x%lx", address);
		return;
	}
	used = format(text, size, " at %.*s+0x%lx", NAME_SHOWN, basename(path),
		      address - object.l_addr);
	name_symbol(lib, &object, address - object.l_addr, text + used, size - used);
}

static size_t say_signal(const struct guest_failure *failure, char *text, size_t size)
{
	const char *name = sigdescr_np(failure->value) ?: "real-time";
	bool has_address = failure->is_fault && failure->rsp &&
			   (failure->value == SIGSEGV || failure->value == SIGBUS);

	if (failure->value == SIGABRT)
		return format(text, size, "aborted");
	if (!failure->is_fault)
		return format(text, size, "raised signal %d (%s)", failure->value, name);
	if (has_address && failure->address - failure->rsp + PAGE_SIZE < GUEST_GUARD_SIZE)
		return format(text, size, "overflowed its stack");
	if (has_address)
		return format(text, size, "crashed (%s, address 0x%lx)", name, failure->address);
	return format(text, size, "crashed (%s)", name);
}

static size_t say_cause(const jenny_lib *lib, const struct guest_failure *failure, char *text,
			size_t size)
{
	switch (failure->cause) {
	case GUEST_SIGNAL:
		return say_signal(failure, text, size);
	case GUEST_EXIT:
		return format(text, size, "exited with status %d", failure->value);
	case GUEST_TIME:
		return format(text, size, "ran past its time limit of %u ms", lib->time_limit_ms);
	case GUEST_MEMORY:
		return format(text, size, "went past its memory limit of %zu bytes",
			      lib->options.memory_limit);
	case GUEST_MAPPINGS:
		return format(text, size, "made more than %d mappings", failure->value);
	case GUEST_TRESPASS:
		return format(text, size, "%s",
			      failure->value ? "called back from a thread of its own" :
					       "called an entry point that it was not given");
	case GUEST_FORK:
		return format(text, size, "was in use by another thread during fork()");
	case GUEST_NO_THREAD:
		return format(text, size, "had no memory for another thread");
	case GUEST_LOST:
		return format(text, size, "lost its process, which was killed or did not answer");
	case GUEST_LEFT:
		return format(text, size, "was left in the middle of a call");
	case GUEST_STAYED:
		return format(text, size, "stayed with the parent after fork()");
	default:
		return format(text, size, "was stopped for a reset that has not finished");
	}
}

void explain(jenny_lib *lib, const struct guest_failure *failure, char *text, size_t size)
{
	size_t used = format(text, size, "%.*s ", NAME_SHOWN, basename(lib->name));

	used += say_cause(lib, failure, text + used, size - used);
	if (failure->rsp && failure->cause != GUEST_TRESPASS)
		locate(lib, failure->rip, text + used, size - used);
}
