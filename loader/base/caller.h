/* The person behind sudo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False unless we are root by way of sudo. */
bool rc_sudo_caller(uid_t *uid, gid_t *gid);
