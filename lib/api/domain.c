/* Domains, keys, dcalls and filters: thin wrappers of the monitor's requests. */
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>

#include "api/api.h"
#include "base/base.h"

/* Room for the TLS of libraries that are loaded later, as glibc leaves it. */
#define TLS_SURPLUS 4096

static int add_tls(struct dl_phdr_info *object, size_t size, void *total)
{
	(void)size;
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_TLS)
			*(size_t *)total +=
				object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
	return 0;
}

/* The loader's read-only data holds the pointer guard, and no compiled code needs it. */
static int share_object(struct dl_phdr_info *object, size_t size, void *loads_seen)
{
	(void)size;
	if (object->dlpi_adds == *(unsigned long long *)loads_seen)
		return 1;
	((unsigned long long *)loads_seen)[1] = object->dlpi_adds;
	if (object->dlpi_addr && object->dlpi_addr == getauxval(AT_BASE))
		return 0;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		unsigned long start = object->dlpi_addr + segment->p_vaddr,
			      end = start + segment->p_memsz;

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
			end = round_up(end, PAGE_SIZE);
		else if (segment->p_type != PT_GNU_RELRO)
			continue;
		api_request(REQUEST_share_constants, (long)round_down(start, PAGE_SIZE),
			    (long)round_down(end, PAGE_SIZE), 0);
	}
	return 0;
}

/* Compiled code needs its constants, whichever domain it runs in. */
static void share_constants(void)
{
	static unsigned long long loads_shared;
	unsigned long long loads[2];

	if (jenny_domain_current() != JENNY_ROOT)
		return;
	loads[0] = loads[1] = READ_ONCE(loads_shared);
	dl_iterate_phdr(share_object, loads);
	WRITE_ONCE(loads_shared, loads[1]);
}

int api_attach(int guards)
{
	size_t tls_size = TLS_SURPLUS;

	dl_iterate_phdr(add_tls, &tls_size);
	return (int)api_request(REQUEST_attach, (long)tls_size,
				(char *)&errno - (char *)__builtin_thread_pointer(), guards);
}

static void *pointer_or_null(long result)
{
	return result == -1 ? NULL : (void *)result;
}

int jenny_domain_create(unsigned int flags)
{
	share_constants();
	return (int)api_request(REQUEST_domain_create, flags, 0, 0);
}

int jenny_domain_free(int domain)
{
	return (int)api_request(REQUEST_domain_free, domain, 0, 0);
}

int jenny_domain_release_child(int domain)
{
	return (int)api_request(REQUEST_domain_release, domain, 0, 0);
}

int jenny_domain_current(void)
{
	return (int)api_request(REQUEST_domain_current, 0, 0, 0);
}

int jenny_domain_caller(void)
{
	return (int)api_request(REQUEST_domain_caller, 0, 0, 0);
}

int jenny_fd_give(int fd, int domain)
{
	return (int)api_request(REQUEST_fd_give, fd, domain, 0);
}

void *jenny_mmap(int domain, size_t size, int prot)
{
	return pointer_or_null(api_request(REQUEST_mmap, domain, (long)size, prot));
}

int jenny_mprotect(void *memory, size_t size, int prot)
{
	return (int)api_request(REQUEST_mprotect, (long)memory, (long)size, prot);
}

int jenny_munmap(void *memory, size_t size)
{
	return (int)api_request(REQUEST_munmap, (long)memory, (long)size, 0);
}

int jenny_key_alloc(void)
{
	return (int)api_request(REQUEST_key_alloc, 0, 0, 0);
}

int jenny_key_free(int key)
{
	return (int)api_request(REQUEST_key_free, key, 0, 0);
}

int jenny_key_give(int key, int domain, enum jenny_key_access access)
{
	return (int)api_request(REQUEST_key_give, key, domain, access);
}

void *jenny_key_mmap(int key, size_t size, int prot)
{
	return pointer_or_null(api_request(REQUEST_key_mmap, key, (long)size, prot));
}

void *jenny_dcall_create(int domain, void *function, const char *signature)
{
	share_constants();
	return pointer_or_null(
		api_request(REQUEST_dcall_create, domain, (long)function, (long)signature));
}

int jenny_dcall_allow(void *dcall, int caller)
{
	return (int)api_request(REQUEST_dcall_permit, (long)dcall, caller, true);
}

int jenny_dcall_deny(void *dcall, int caller)
{
	return (int)api_request(REQUEST_dcall_permit, (long)dcall, caller, false);
}

int jenny_dcall_failed(void)
{
	return (int)api_request(REQUEST_dcall_failed, 0, 0, 0);
}

int jenny_sysfilter_domain(int domain, long nr, jenny_filter filter)
{
	return (int)api_request(REQUEST_filter, domain, nr, (long)filter);
}

int jenny_signal_forward(int number, const siginfo_t *info)
{
	return (int)api_request(REQUEST_signal_forward, number, (long)info, 0);
}
