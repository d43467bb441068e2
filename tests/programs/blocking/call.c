#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "blocking.h"

atomic_int started;
_Thread_local double took;

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Compilers rely on the arguments' registers being unchanged afterwards. */
long call(long number, const long arguments[6])
{
	double start = now();

	started++;
#ifdef __x86_64__
	register long r10 __asm__("r10") = arguments[3];
	register long r8 __asm__("r8") = arguments[4];
	register long r9 __asm__("r9") = arguments[5];
	long rdi = arguments[0], rsi = arguments[1], rdx = arguments[2], result = number;

	__asm__ volatile("syscall"
			 : "+a"(result), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+r"(r10), "+r"(r8),
			   "+r"(r9)
			 :
			 : "rcx", "r11", "memory");
	if (memcmp(arguments, (long[6]){ rdi, rsi, rdx, r10, r8, r9 }, sizeof(long[6])) != 0)
		abort();
#else
	register long x0 __asm__("x0") = arguments[0], x1 __asm__("x1") = arguments[1];
	register long x2 __asm__("x2") = arguments[2], x3 __asm__("x3") = arguments[3];
	register long x4 __asm__("x4") = arguments[4], x5 __asm__("x5") = arguments[5];
	register long x8 __asm__("x8") = number;

	__asm__ volatile("svc 0"
			 : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3), "+r"(x4), "+r"(x5), "+r"(x8)
			 :
			 : "memory");

	long result = x0;

	if (x8 != number ||
	    memcmp(arguments + 1, (long[5]){ x1, x2, x3, x4, x5 }, sizeof(long[5])) != 0)
		abort();
#endif
	took = now() - start;
	return result;
}

void forbid(int number)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }))
		abort();
}
