#include "engine/inline/estimates.h"

#include <math.h>

struct pool {
	struct call_kind key;
	uint64_t events;  /* that have no stack yet */
	uint64_t sampled; /* what the samples make of their number */
	double variance;
	uint64_t passed, given; /* of those two, while they are shared out */
	uint32_t last_stack;
};

struct sample {
	struct {
		uint32_t pool;
		uint32_t stack;
	} key;
	uint64_t events;
};

void estimates_init(struct estimates *estimates)
{
	*estimates = (struct estimates){ RC_INDEX_OF(struct pool), RC_INDEX_OF(struct sample) };
}

void estimates_destroy(struct estimates *estimates)
{
	rc_index_clear(&estimates->pools);
	rc_index_clear(&estimates->samples);
}

void count_kind(struct rc_profile *profile, struct call_kind kind, uint32_t stack, uint64_t weight)
{
	struct rc_counts counts = rc_counts_of_point(
		&rc_runtimes[kind.runtime]->entries[kind.entry].point, weight, kind.immortal);

	rc_profile_count(profile, profile->type_list[kind.type], stack, &counts);
}

void estimates_add_events(struct estimates *estimates, struct call_kind kind, uint64_t weight)
{
	((struct pool *)rc_index_item(&estimates->pools, &kind, NULL))->events += weight;
}

void estimates_add_sample(struct estimates *estimates, struct call_kind kind, uint32_t stack,
			  uint32_t weight, uint32_t gap)
{
	uint32_t number = rc_index_add(&estimates->pools, &kind, NULL);
	struct pool *pool = rc_index_at(&estimates->pools, number);
	uint64_t events = (uint64_t)weight * gap;

	pool->last_stack = stack;
	if (gap == 1 || !events)
		return;
	pool->sampled += events;
	pool->variance += (double)events * (double)(events - weight);

	struct sample *sample =
		rc_index_item(&estimates->samples, (uint32_t[]){ number, stack }, NULL);

	sample->events += events;
}

void estimates_settle(struct estimates *estimates, struct rc_profile *profile)
{
	/* Rounding the running sum loses no event. */
	for (uint32_t i = 0; i < estimates->samples.count; i++) {
		const struct sample *sample = rc_index_at(&estimates->samples, i);
		struct pool *pool = rc_index_at(&estimates->pools, sample->key.pool);
		uint64_t before = pool->given;

		pool->passed += sample->events;
		pool->given = ((unsigned __int128)pool->passed * pool->events + pool->sampled / 2) /
			      pool->sampled;
		count_kind(profile, pool->key, sample->key.stack, pool->given - before);
	}
	rc_index_clear(&estimates->samples);

	for (uint32_t i = 0; i < estimates->pools.count; i++) {
		struct pool *pool = rc_index_at(&estimates->pools, i);
		double events = (double)pool->events;

		/* Too few to have been sampled. The last stack is a guess that may be all wrong. */
		if (!pool->sampled)
			count_kind(profile, pool->key, pool->last_stack, pool->events);
		profile->type_list[pool->key.type]->variance +=
			pool->sampled ? pool->variance * pow(events / (double)pool->sampled, 2)
				      : events * events;
		*pool = (struct pool){ pool->key, .last_stack = pool->last_stack };
	}
}
