/* The objects that were alive at the end, by type and by where they were made. */
#pragma once

#include "analysis/history/balance.h"
#include "analysis/history/suspects.h"

struct rc_survivor_group {
	struct rc_group_key {
		uint32_t type;
		uint32_t place;
		uint64_t born; /* else they are older than the attach, and have no place */
	} key;
	const struct rc_object **objects; /* the oldest first */
	size_t count;
	size_t unsure;
	uint64_t freed; /* others that were made there */
	struct rc_balance balance;
	/* Places that released nearly every freed object of the type, and none of these. */
	uint32_t *missed;
	size_t missed_count;
};

struct rc_survivors {
	struct rc_survivor_group *groups; /* those with suspects first, then the largest */
	size_t group_count;
	struct rc_suspect *suspects; /* the likeliest first */
	size_t suspect_count;
	size_t count;
	size_t older;
	size_t unsure;
};

void rc_survivors_find(struct rc_survivors *survivors, const struct rc_history *history);
void rc_survivors_destroy(struct rc_survivors *survivors);
