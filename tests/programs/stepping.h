/*
 * Raising SIGTRAP some instructions into a call, on arm64. A program there cannot single-step
 * itself, so a child does it, and stops tracing before the signal arrives.
 */
#pragma once

#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

struct step_request {
	pid_t thread;
	int steps;
	void *entry;
};

static void serve_steps(struct step_request request, int answers)
{
	struct user_regs_struct registers = { 0 };

	/* rcprobe holds a thread for a moment when it has forked. */
	while (ptrace(PTRACE_SEIZE, request.thread, NULL, NULL))
		if (kill(request.thread, 0))
			_exit(1);
	ptrace(PTRACE_INTERRUPT, request.thread, NULL, NULL);
	if (waitpid(request.thread, NULL, __WALL) < 0 || write(answers, "", 1) != 1)
		_exit(1);
	while (request.entry || request.steps--) {
		ptrace(PTRACE_SINGLESTEP, request.thread, NULL, NULL);
		waitpid(request.thread, NULL, __WALL);
		if (ptrace(PTRACE_GETREGSET, request.thread, NT_PRSTATUS,
			   &(struct iovec){ &registers, sizeof(registers) }))
			_exit(1);
		if ((void *)registers.pc == request.entry)
			request.entry = NULL;
	}
	ptrace(PTRACE_DETACH, request.thread, NULL, SIGTRAP);
}

/* For one thread at a time. It must call `entry` next. */
static void trap_after(void *entry, int steps)
{
	static int requests[2], answers[2];
	static pid_t child;
	struct step_request request = { gettid(), steps, entry };

	if (!child && (pipe(requests) || pipe(answers) || !(child = fork()))) {
		close(requests[1]);
		while (read(requests[0], &request, sizeof(request)) == sizeof(request))
			serve_steps(request, answers[1]);
		_exit(0);
	}
	prctl(PR_SET_PTRACER, child);
	if (write(requests[1], &request, sizeof(request)) != sizeof(request))
		abort();
	/* The C library's read may use an exclusive pair, which never ends if it is stepped. */
	while (syscall(SYS_read, answers[0], &request, 1) != 1)
		;
}
