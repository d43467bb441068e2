#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>

#include "channels.h"

#define BYTES 1000000
#define CALL(number, ...) call(number, (long[6]){ __VA_ARGS__ })
#define AT(pointer) ((long)(pointer))

extern char data[BYTES];
/* How long every call should take. */
extern struct timespec timeout;
extern double seconds;
extern atomic_int started;
extern _Thread_local double took;

/* call.c */
double now(void);
/* Makes the call that is being tested, and sets `took`. */
long call(long number, const long arguments[6]);
void forbid(int number);

/* transfers.c */
long received(struct channel *channel, bool parts);
long transfer(const char *name);
long wait_unstoppably(const char *name);

/* waits.c */
long wait_on_socket(const char *name);
long wait_in_kernel(const char *name);
long end_by_handler(const char *name);
long share_socket(const char *name);
long wait_behind_another(const char *name);
