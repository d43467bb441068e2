/*
 * Shares exact counts out among the stacks that were sampled. So the counts by stack add up to
 * their type's, and each is right within a margin.
 */
#pragma once

#include "engine/naming.h"

/* Calls that count alike. */
struct call_kind {
	uint32_t type; /* its number in the profile */
	uint8_t runtime;
	uint8_t entry;
	uint16_t immortal;
};

struct estimates {
	struct rc_index pools;
	struct rc_index samples;
};

void estimates_init(struct estimates *estimates);
void estimates_destroy(struct estimates *estimates);

/* Events that were counted, and whose stacks were left to chance. */
void estimates_add_events(struct estimates *estimates, struct call_kind kind, uint64_t weight);
/* One call in `gap`. If that is 1, the call is counted already, and only a hint at later ones. */
void estimates_add_sample(struct estimates *estimates, struct call_kind kind, uint32_t stack,
			  uint32_t weight, uint32_t gap);
/* Adds the events since the last time to the profile. */
void estimates_settle(struct estimates *estimates, struct rc_profile *profile);

void count_kind(struct rc_profile *profile, struct call_kind kind, uint32_t stack, uint64_t weight);
