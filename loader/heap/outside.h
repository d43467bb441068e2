/* What a process holds outside its memory: in its threads' registers, and in the kernel. */
#pragma once

#include "target/sleep.h"
#include "target/space.h"

/* Loads what reads the registers of sleeping threads, which would take too long in a pause. */
void rc_prepare_for_sleepers(pid_t pid);

/* Adds a thread that is not stopped. If the kernel refused that, most registers stay unknown. */
void rc_add_sleeping_thread(struct rc_space *space, pid_t thread, const struct rc_sleep *sleep);
/* Adds threads that are in a ptrace stop. */
void rc_add_stopped_threads(struct rc_space *space, const pid_t *threads, size_t count);
void rc_name_threads(struct rc_space *space);

/* Adds their kinds, and the words that epoll and timers keep, often as their only holders. */
void rc_read_descriptors(struct rc_space *space, pid_t pid);
/* `bytes` are the thread's set rc_arch_vector_registers. The space must have its modules. */
void rc_add_vector_registers(struct rc_space *space, const struct rc_thread_state *thread,
			     const uint8_t *bytes, size_t size);
