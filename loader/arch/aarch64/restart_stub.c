#include "target/restart_stub.h"

#include <errno.h>
#include <sys/syscall.h>

#define AT(member) "i"(offsetof(struct restart_frame, member))

/*
 * Never called: only a function can hand offsets to the assembler. The stub changes no register but
 * x0 and x17, which holds A64_STUB_MARK until the stub returns by it.
 */
__attribute__((used)) static void define_stub(void)
{
	__asm__(".pushsection .rodata\n"
		".globl rc_restart_start, rc_restart_entry, rc_restart_polled\n"
		".globl rc_restart_called, rc_restart_end\n"
		".macro load_later_arguments from\n"
		"	ldr x8, [sp, \\from]\n"
		"	ldp x1, x2, [sp, \\from + 16]\n"
		"	ldp x3, x4, [sp, \\from + 32]\n"
		"	ldr x5, [sp, \\from + 48]\n"
		".endm\n"
		".balign 8\n"
		"rc_restart_start:\n"
		"	.ascii \"rcprobe\\0\"\n"
		/*
		 * A handler's frame would have overwritten the copy of the return address. On an
		 * alternate stack, it would have left our x29 and x30 at the address in x3.
		 */
		"rc_restart_entry:\n"
		"	ldur x0, [sp, -16]\n"
		"	cbz x3, 1f\n"
		"	ldp x3, x4, [x3]\n"
		"	cmp x3, x29\n"
		"	ccmp x4, x30, 0, eq\n"
		"	csel x0, xzr, x0, eq\n"
		"1:	ldr x2, [sp, %c[back]]\n"
		"	ldrb w1, [sp, %c[outlasts]]\n"
		"	cmp x0, x2\n"
		"	ccmp w1, 0, 0, ne\n"
		"	mov x0, %c[interrupted]\n"
		"	b.eq .Lfinish\n"
		"	ldrb w1, [sp, %c[repeats]]\n"
		"	cbz w1, .Lwait\n"
		"	ldr x0, [sp, %c[original] + 8]\n"
		"	sub x17, x2, 4\n"
		"	b .Lreturn\n"

		".Lfinish:\n"
		"	ldr x17, [sp, %c[back]]\n"
		"	ldr x1, [sp, %c[done]]\n"
		"	cbz x1, .Lreturn\n"
		"	bic x0, x0, x0, asr 63\n"
		"	add x0, x0, x1\n"
		".Lreturn:\n"
		"	ldr x1, [sp]\n"
		"	and x1, x1, 0xf0000000\n"
		"	msr nzcv, x1\n"
		"	load_later_arguments %c[original]\n"
		"	add sp, sp, %c[size]\n"
		/* Unlike BR, it needs no landing pad. */
		"	ret x17\n"

		".Lwait:\n"
		"	ldr w1, [sp, %c[polls]]\n"
		"	cbz w1, .Lcall\n"
		"	add x0, sp, %c[polled]\n"
		"	mov x1, 1\n"
		"	add x2, sp, %c[left]\n"
		"	mov x3, 0\n"
		"	mov x8, %c[ppoll]\n"
		"	svc 0\n"
		"rc_restart_polled:\n"
		"	ldr w1, [sp, %c[polls]]\n"
		"	sub w1, w1, 1\n"
		"	str w1, [sp, %c[polls]]\n"
		"	ldr x1, [sp, %c[expired]]\n"
		"	cmp x0, 0\n"
		"	b.gt 4f\n"
		"	csel x0, x1, x0, eq\n"
		"	b.eq .Lfinish\n"
		"	ldrb w1, [sp, %c[outlasts]]\n"
		"	cbz w1, .Lfinish\n"
		/* With bytes moved, leave a broken connection to the next call. */
		"4:	ldr x1, [sp, %c[done]]\n"
		"	cbz x1, .Lcall\n"
		"	ldrh w1, [sp, %c[seen]]\n"
		"	mov x0, %c[broken]\n"
		"	bics x0, x0, x1\n"
		"	b.eq .Lfinish\n"

		".Lcall:\n"
		"	ldr x0, [sp, %c[call] + 8]\n"
		"	load_later_arguments %c[call]\n"
		"	svc 0\n"
		"rc_restart_called:\n"
		"	ldrb w5, [sp, %c[nonblocking]]\n"
		"	cmn x0, %c[again]\n"
		"	b.ne 2f\n"
		"	cbz w5, .Lfinish\n"
		/* Another thread was first. In the end, better to be late than to spin. */
		"	ldr w1, [sp, %c[retries]]\n"
		"	subs w1, w1, 1\n"
		"	str w1, [sp, %c[retries]]\n"
		"	b.pl .Lwait\n"
		"	strb wzr, [sp, %c[nonblocking]]\n"
		"	ldrb w1, [sp, %c[flags]]\n"
		"	add x1, sp, x1, lsl 3\n"
		"	ldr x2, [x1, %c[call] + 8]\n"
		"	and x2, x2, %c[waiting]\n"
		"	str x2, [x1, %c[call] + 8]\n"
		"	b .Lcall\n"
		"2:	ldr x4, [sp, %c[cursor]]\n"
		"	cbz x4, .Lfinish\n"
		"	cmp x0, 0\n"
		"	b.le .Lfinish\n"
		"	ldr x1, [sp, %c[done]]\n"
		"	add x1, x1, x0\n"
		"	str x1, [sp, %c[done]]\n"
		"	ldp x1, x2, [x4]\n"
		"	add x1, x1, x0\n"
		"	sub x2, x2, x0\n"
		"	stp x1, x2, [x4]\n"
		"	mov x0, 0\n"
		"	cbz x2, 3f\n"
		"	cbnz w5, .Lwait\n"
		"	b .Lfinish\n"
		"3:	ldr x1, [sp, %c[count]]\n"
		"	subs x1, x1, 1\n"
		"	str x1, [sp, %c[count]]\n"
		"	b.mi .Lfinish\n"
		"	ldr x3, [sp, %c[next]]\n"
		"	ldp x1, x2, [x3], 16\n"
		"	str x3, [sp, %c[next]]\n"
		"	stp x1, x2, [x4]\n"
		"	cbz x2, 3b\n"
		"	b .Lwait\n"
		".balign 8\n"
		"rc_restart_end:\n"
		".popsection\n"
		:
		: [done] AT(done), [original] AT(original), [back] AT(return_address),
		  [call] AT(call), [polls] AT(polls), [polled] AT(polled), [left] AT(left),
		  [expired] AT(expired), [outlasts] AT(outlasts_handlers), [cursor] AT(cursor),
		  [nonblocking] AT(nonblocking), [flags] AT(flags_argument), [retries] AT(retries),
		  [count] AT(iovecs_left), [next] AT(next_iovec), [repeats] AT(repeats),
		  [size] "i"(RESTART_FRAME_DEPTH), [ppoll] "i"(SYS_ppoll),
		  [seen] AT(polled.revents), [broken] "i"(POLLERR | POLLHUP), [again] "i"(EAGAIN),
		  [interrupted] "i"(-EINTR), [waiting] "i"(~MSG_DONTWAIT));
}
