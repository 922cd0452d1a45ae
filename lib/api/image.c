/* Maps the monitor from this library's file. It copies itself if that file could change. */
#include <asm/hwcap2.h>
#include <elf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/rseq.h>

#include "api/image.h"
#include "gate/layout.h"
#include "loader/handover.h"

#define RSEQ_AREA_MIN 32

__asm__(".pushsection .rodata\n"
	".balign 4096\n"
	".globl monitor_image\n"
	".hidden monitor_image\n"
	"monitor_image: .incbin \"" MONITOR_IMAGE "\"\n"
	".popsection");

__attribute__((target("fsgsbase"))) bool image_is_running(void)
{
	return (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) &&
	       __builtin_ia32_rdgsbase64() - WINDOW_START < WINDOW_END - WINDOW_START;
}

const char *image_start(struct start_request *request)
{
	const Elf64_Phdr *segments = (const Elf64_Phdr *)(monitor_image + 1);
	size_t size = segments[IMAGE_BSS].p_vaddr + segments[IMAGE_BSS].p_memsz - WINDOW_START;
	size_t file_size = segments[IMAGE_RODATA].p_offset + segments[IMAGE_RODATA].p_filesz;
	char *window = mmap((void *)WINDOW_START, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	const char *why = "memory cannot be made executable; allow that for this process";

	if (window == MAP_FAILED)
		return "the monitor's addresses are in use or memory is short; start Jenny earlier";

	request->signal_frame_size = getauxval(AT_MINSIGSTKSZ);
	request->hardware = getauxval(AT_HWCAP2);
	if (__rseq_size) {
		request->rseq = (char *)__builtin_thread_pointer() + __rseq_offset;
		request->rseq_size = __rseq_size < RSEQ_AREA_MIN ? RSEQ_AREA_MIN : __rseq_size;
		request->rseq_signature = RSEQ_SIG;
	}
	if (mremap((void *)monitor_image, file_size, file_size,
		   MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, window) != window)
		why = "this kernel cannot move the monitor into place; use Linux 6.12 or later";
	else if (!mprotect(window, file_size, PROT_READ | PROT_EXEC))
		why = ((start_function *)GATE_START)(request);
	if (why) {
		static char kept[256];

		why = strncpy(kept, why, sizeof(kept) - 1);
		munmap(window, size);
	}
	return why;
}
