/* A thread's registers, as roots of a heap. arch/CPU/registers.c implements it. */
#pragma once

#include <sys/procfs.h>

#include "cpu.h"
#include "target/sleep.h"
#include "target/space.h"

/* From the form that ptrace and core files share. */
struct rc_thread_state rc_thread_state_of(pid_t id, const elf_gregset_t registers);

/* Of a thread that is not stopped, only the arguments of its call are known. */
struct rc_thread_state rc_thread_state_asleep(pid_t id, const struct rc_sleep *sleep);

bool rc_thread_is_in_system_call(struct rc_space *space, const struct rc_thread_state *thread);
/* Which call that is, and its second or a later argument, counted from 0. */
uint64_t rc_thread_system_call(const struct rc_thread_state *thread);
uint64_t rc_thread_call_argument(const struct rc_thread_state *thread, unsigned index);

/* The NT_ number of the set that starts with the thread pointer, or 0 if the general one has it. */
extern const int rc_arch_thread_pointer_set;
/* About where the thread pointer is, by glibc's control block in the stack; else the stack's end.
 */
uint64_t rc_arch_find_thread_pointer(struct rc_space *space, struct rc_span stack);
/* Whether thread-local variables lie below the thread pointer, and the control block above. */
extern const bool rc_arch_thread_locals_are_below;
/* How many registers a call leaves as they were, which so may hold a caller's only pointer. */
extern const uint32_t rc_arch_preserved_registers;
/* The NT_ number of the vector registers. */
extern const int rc_arch_vector_registers;
/* A bit for each word of those that a call leaves as it was. */
extern const uint64_t rc_arch_preserved_vector_words;
/* The bits of a pointer in which malloc may put a tag, which the CPU compares with the memory's. */
extern const uint64_t rc_arch_tag_bits;

/* Whether the address follows the C library's `exit(main(...))`. */
bool rc_arch_exits_after_main(struct rc_space *space, uint64_t return_address);
