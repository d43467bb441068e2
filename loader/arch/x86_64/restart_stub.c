#include "arch/x86_64/restart_stub.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "base/alloc.h"
#include "target/process.h"

/* A thread may be in the stub of another version of rcprobe. All begin with the same word. */
#define SIGNATURE_BYTES 8
#define MAX_SEGMENTS 64

#define AT(member) "i"(offsetof(struct restart_frame, member))

extern const uint8_t rc_stub_start[], rc_stub_entry[], rc_stub_polled[], rc_stub_called[],
	rc_stub_end[];

/* Never called: only a function can hand offsets to the assembler. */
__attribute__((used)) static void define_stub(void)
{
	__asm__(".pushsection .rodata\n"
		".macro load_arguments from\n"
		"	mov \\from+8(%%rsp), %%rdi\n"
		"	mov \\from+16(%%rsp), %%rsi\n"
		"	mov \\from+24(%%rsp), %%rdx\n"
		"	mov \\from+32(%%rsp), %%r10\n"
		"	mov \\from+40(%%rsp), %%r8\n"
		"	mov \\from+48(%%rsp), %%r9\n"
		".endm\n"
		".balign 8\n"
		"rc_stub_start:\n"
		"	.ascii \"rcprobe\\0\"\n"
		/* The kernel restarts a call by going back two bytes. */
		"	.byte 0xeb, .Lwait - rc_stub_entry\n"
		"rc_stub_entry:\n"
		".Lfinish:\n"
		"	mov %c[done](%%rsp), %%rdx\n"
		"	test %%rdx, %%rdx\n"
		"	jz 1f\n"
		"	test %%rax, %%rax\n"
		"	lea (%%rax, %%rdx), %%rax\n"
		"	cmovs %%rdx, %%rax\n"
		"1:	load_arguments %c[original]\n"
		"	mov (%%rsp), %%r11\n"
		"	mov %c[back](%%rsp), %%rcx\n"
		"	popfq\n"
		"	lea %c[size] - 8(%%rsp), %%rsp\n"
		"	notrack jmp *%%rcx\n"

		".Lwait:\n"
		"	cmpl $0, %c[polls](%%rsp)\n"
		"	je .Lcall\n"
		"	lea %c[polled](%%rsp), %%rdi\n"
		"	mov $1, %%esi\n"
		"	lea %c[left](%%rsp), %%rdx\n"
		"	xor %%r10d, %%r10d\n"
		"	mov %[ppoll], %%eax\n"
		"	syscall\n"
		"rc_stub_polled:\n"
		"	decl %c[polls](%%rsp)\n"
		"	test %%rax, %%rax\n"
		"	jg 4f\n"
		"	cmovz %c[expired](%%rsp), %%rax\n"
		"	jz .Lfinish\n"
		"	cmpb $0, %c[outlasts](%%rsp)\n"
		"	je .Lfinish\n"
		/* With bytes moved, leave a broken connection to the next call. */
		"4:	cmpq $0, %c[done](%%rsp)\n"
		"	je .Lcall\n"
		"	movzwl %c[seen](%%rsp), %%eax\n"
		"	and %[broken], %%eax\n"
		"	sub %[broken], %%eax\n"
		"	jz .Lfinish\n"

		".Lcall:\n"
		"	load_arguments %c[call]\n"
		"	mov %c[call](%%rsp), %%rax\n"
		"	syscall\n"
		"rc_stub_called:\n"
		"	cmp %[again], %%rax\n"
		"	jne 2f\n"
		"	cmpb $0, %c[nonblocking](%%rsp)\n"
		"	je .Lfinish\n"
		/* Another thread was first. In the end, better to be late than to spin. */
		"	decl %c[retries](%%rsp)\n"
		"	jns .Lwait\n"
		"	movb $0, %c[nonblocking](%%rsp)\n"
		"	movzbl %c[flags](%%rsp), %%eax\n"
		"	andb %[waiting], %c[call] + 8(%%rsp, %%rax, 8)\n"
		"	jmp .Lcall\n"
		"2:	mov %c[cursor](%%rsp), %%rsi\n"
		"	test %%rsi, %%rsi\n"
		"	jz .Lfinish\n"
		"	test %%rax, %%rax\n"
		"	jle .Lfinish\n"
		"	add %%rax, %c[done](%%rsp)\n"
		"	add %%rax, (%%rsi)\n"
		"	sub %%rax, 8(%%rsi)\n"
		"	mov $0, %%eax\n"
		"	jz 3f\n"
		"	cmpb $0, %c[nonblocking](%%rsp)\n"
		"	jne .Lwait\n"
		"	jmp .Lfinish\n"
		"3:	decq %c[count](%%rsp)\n"
		"	js .Lfinish\n"
		"	mov %c[next](%%rsp), %%rdi\n"
		"	addq $16, %c[next](%%rsp)\n"
		"	mov (%%rdi), %%rdx\n"
		"	mov %%rdx, (%%rsi)\n"
		"	mov 8(%%rdi), %%rdx\n"
		"	mov %%rdx, 8(%%rsi)\n"
		"	test %%rdx, %%rdx\n"
		"	jz 3b\n"
		"	jmp .Lwait\n"
		".balign 8\n"
		"rc_stub_end:\n"
		".popsection\n"
		:
		: [done] AT(done), [original] AT(original), [back] AT(return_address),
		  [call] AT(call), [polls] AT(polls), [polled] AT(polled), [left] AT(left),
		  [expired] AT(expired), [outlasts] AT(outlasts_handlers), [cursor] AT(cursor),
		  [nonblocking] AT(nonblocking), [flags] AT(flags_argument), [retries] AT(retries),
		  [count] AT(iovecs_left), [next] AT(next_iovec),
		  [size] "i"(sizeof(struct restart_frame) + RED_ZONE_BYTES), [ppoll] "i"(SYS_ppoll),
		  [seen] AT(polled.revents), [broken] "i"(POLLERR | POLLHUP), [again] "i"(-EAGAIN),
		  [waiting] "i"(~MSG_DONTWAIT));
}

static size_t stub_size(void)
{
	return (uintptr_t)rc_stub_end - (uintptr_t)rc_stub_start;
}

static bool holds_stub(pid_t thread, uint64_t address, size_t size)
{
	uint8_t live[PAGE_SIZE];

	return rc_thread_read(thread, address, live, size) && !memcmp(live, rc_stub_start, size);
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

/* The stub's place in a module's last page of code, below remote.c's trampoline; or 0. */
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
		else if (end && (segment->p_vaddr & PAGE_MASK) < end)
			return 0;
	}
	/* It is mapped whole, and debuggers read its section headers. */
	if (is_vdso && end < header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr))
		end = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);

	uint64_t stub = ((end + PAGE_SIZE - 1) & PAGE_MASK) - RC_TRAMPOLINE_BYTES - stub_size();

	return end && stub >= end ? bias + stub : 0;
}

uint64_t restart_stub_install(pid_t thread)
{
	/* The modules that are never unloaded. */
	static const int modules[] = { AT_SYSINFO_EHDR, AT_BASE, AT_PHDR };

	for (size_t i = 0; i < RC_LENGTH(modules); i++) {
		uint64_t base = rc_process_auxiliary(thread, modules[i]) & PAGE_MASK;
		uint64_t stub =
			base ? find_padding(thread, base, modules[i] == AT_SYSINFO_EHDR) : 0;
		uint8_t page[PAGE_SIZE];

		if (!stub || !rc_thread_read(thread, stub & PAGE_MASK, page, sizeof(page)))
			continue;
		if (!memcmp(page + stub % PAGE_SIZE, rc_stub_start, stub_size()))
			return stub;
		if (!memmem(page, PAGE_SIZE - RC_TRAMPOLINE_BYTES, rc_stub_start,
			    SIGNATURE_BYTES) &&
		    restart_write(thread, stub, rc_stub_start, stub_size()))
			return stub;
	}
	return 0;
}

uint64_t restart_stub_address(uint64_t stub, enum restart_place place)
{
	const uint8_t *label = place == BEFORE_CALL ? rc_stub_entry
			       : place == IN_POLL   ? rc_stub_polled
						    : rc_stub_called;

	return stub + ((uintptr_t)label - (uintptr_t)rc_stub_start);
}

enum restart_place restart_stub_place(pid_t thread, uint64_t address)
{
	const uint64_t offset = PAGE_SIZE - RC_TRAMPOLINE_BYTES - stub_size();
	uint64_t stub = (address & PAGE_MASK) + offset;

	for (enum restart_place place = BEFORE_CALL; place <= IN_CALL; place++)
		if (address == restart_stub_address(stub, place) &&
		    holds_stub(thread, stub, stub_size()))
			return place;
	return OUTSIDE_STUB;
}
