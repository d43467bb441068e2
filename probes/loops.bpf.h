#pragma once

#include <linux/types.h>

/*
 * The verifier must know a loop's counter to see that the loop ends. One of 32 bits may be spilled
 * to half a stack slot, and Linux 6.1 forgets it when the other half is written.
 */
typedef __u64 loop_counter;
