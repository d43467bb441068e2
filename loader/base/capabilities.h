/* Running without root: which capabilities are missing, and who must not inherit them. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define RC_CAP(name) (1ULL << CAP_##name)

struct rc_remedy {
	char text[384];
};

bool rc_capabilities_held(uint64_t set);

/* For a call that was refused: names those of `needed` that we lack. Leaves errno alone. */
struct rc_remedy rc_remedy_grant(uint64_t needed);

/* A program that got capabilities from its file may not at first inspect itself or its forks. */
void rc_capabilities_allow_self_inspection(void);

/* Unless we are root, gives up every capability that rcprobe has a use for. */
bool rc_capabilities_drop(void);
