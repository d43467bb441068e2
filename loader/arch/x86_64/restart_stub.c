#include "target/restart_stub.h"

#include <errno.h>
#include <sys/syscall.h>

#define AT(member) "i"(offsetof(struct restart_frame, member))

/* Never called: only a function can hand offsets to the assembler. */
__attribute__((used)) static void define_stub(void)
{
	__asm__(".pushsection .rodata\n"
		".globl rc_restart_start, rc_restart_entry, rc_restart_polled\n"
		".globl rc_restart_called, rc_restart_end\n"
		".macro load_arguments from\n"
		"	mov \\from+8(%%rsp), %%rdi\n"
		"	mov \\from+16(%%rsp), %%rsi\n"
		"	mov \\from+24(%%rsp), %%rdx\n"
		"	mov \\from+32(%%rsp), %%r10\n"
		"	mov \\from+40(%%rsp), %%r8\n"
		"	mov \\from+48(%%rsp), %%r9\n"
		".endm\n"
		".balign 8\n"
		"rc_restart_start:\n"
		"	.ascii \"rcprobe\\0\"\n"
		/* The kernel restarts a call by going back two bytes. */
		"	.byte 0xeb, .Lwait - rc_restart_entry\n"
		"rc_restart_entry:\n"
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
		"rc_restart_polled:\n"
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
		"rc_restart_called:\n"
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
		"rc_restart_end:\n"
		".popsection\n"
		:
		: [done] AT(done), [original] AT(original), [back] AT(return_address),
		  [call] AT(call), [polls] AT(polls), [polled] AT(polled), [left] AT(left),
		  [expired] AT(expired), [outlasts] AT(outlasts_handlers), [cursor] AT(cursor),
		  [nonblocking] AT(nonblocking), [flags] AT(flags_argument), [retries] AT(retries),
		  [count] AT(iovecs_left), [next] AT(next_iovec), [size] "i"(RESTART_FRAME_DEPTH),
		  [ppoll] "i"(SYS_ppoll), [seen] AT(polled.revents),
		  [broken] "i"(POLLERR | POLLHUP), [again] "i"(-EAGAIN),
		  [waiting] "i"(~MSG_DONTWAIT));
}
