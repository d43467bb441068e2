#include "target/restart_stub.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/alloc.h"
#include "target/process.h"

/* A thread may be in the stub of another version of rcprobe. All begin with the same word. */
#define SIGNATURE_BYTES 8
#define MAX_SEGMENTS 64
/* Any such stub lies within this much of the end of its page. */
#define TAIL_BYTES 4096

static uint64_t page_start(uint64_t address)
{
	return address & -(uint64_t)getpagesize();
}

static uint64_t page_end(uint64_t address)
{
	return page_start(address) + getpagesize();
}

static size_t stub_size(void)
{
	return (uintptr_t)rc_restart_end - (uintptr_t)rc_restart_start;
}

static bool holds_stub(pid_t thread, uint64_t address, size_t size)
{
	uint8_t live[TAIL_BYTES];

	return rc_thread_read(thread, address, live, size) && !memcmp(live, rc_restart_start, size);
}

bool restart_write(pid_t thread, uint64_t address, const void *bytes, size_t size)
{
	/* Backwards, so that a stub has its signature only once it is whole. */
	for (uint64_t word; size; size -= sizeof(word)) {
		memcpy(&word, (const char *)bytes + size - sizeof(word), sizeof(word));
		if (ptrace(PTRACE_POKEDATA, thread, address + size - sizeof(word), word))
			return false;
	}
	return true;
}

/* The stub's place in a module's last page of code, below the trampoline; or 0. */
static uint64_t find_padding(pid_t thread, uint64_t base, bool is_vdso)
{
	Elf64_Phdr segments[MAX_SEGMENTS];
	Elf64_Ehdr header;
	uint64_t bias = 0;
	uint64_t end = 0;

	if (!rc_thread_read(thread, base, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MAX_SEGMENTS ||
	    !rc_thread_read(thread, base + header.e_phoff, segments,
			    header.e_phnum * sizeof(*segments)))
		return 0;
	for (size_t i = 0; i < header.e_phnum; i++) {
		const Elf64_Phdr *segment = &segments[i];

		if (segment->p_type != PT_LOAD)
			continue;
		if (!segment->p_offset)
			bias = base - segment->p_vaddr;
		if (segment->p_flags & PF_X)
			end = segment->p_vaddr + segment->p_memsz;
		else if (end && page_start(segment->p_vaddr) < end)
			return 0;
	}
	/* It is mapped whole, and debuggers read its section headers. */
	if (is_vdso && end < header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr))
		end = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);

	uint64_t stub = page_end(end - 1) - RC_TRAMPOLINE_BYTES - stub_size();

	return end && stub >= end ? bias + stub : 0;
}

uint64_t restart_stub_install(pid_t thread)
{
	/* The modules that are never unloaded. */
	static const int modules[] = { AT_SYSINFO_EHDR, AT_BASE, AT_PHDR };

	for (size_t i = 0; i < RC_LENGTH(modules); i++) {
		uint64_t base = page_start(rc_process_auxiliary(thread, modules[i]));
		uint64_t stub =
			base ? find_padding(thread, base, modules[i] == AT_SYSINFO_EHDR) : 0;
		uint8_t tail[TAIL_BYTES];

		if (!stub ||
		    !rc_thread_read(thread, page_end(stub) - sizeof(tail), tail, sizeof(tail)))
			continue;
		if (!memcmp(tail + stub % sizeof(tail), rc_restart_start, stub_size()))
			return stub;
		if (!memmem(tail, sizeof(tail) - RC_TRAMPOLINE_BYTES, rc_restart_start,
			    SIGNATURE_BYTES) &&
		    restart_write(thread, stub, rc_restart_start, stub_size()))
			return stub;
	}
	return 0;
}

uint64_t restart_stub_address(uint64_t stub, enum restart_place place)
{
	const uint8_t *label = place == BEFORE_CALL ? rc_restart_entry
			       : place == IN_POLL   ? rc_restart_polled
						    : rc_restart_called;

	return stub + ((uintptr_t)label - (uintptr_t)rc_restart_start);
}

enum restart_place restart_stub_place(pid_t thread, uint64_t address)
{
	uint64_t stub = page_end(address) - RC_TRAMPOLINE_BYTES - stub_size();

	for (enum restart_place place = BEFORE_CALL; place <= IN_CALL; place++)
		if (address == restart_stub_address(stub, place) &&
		    holds_stub(thread, stub, stub_size()))
			return place;
	return OUTSIDE_STUB;
}
