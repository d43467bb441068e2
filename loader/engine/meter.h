/*
 * What an engine's probes cost the targets. A call that is timed in rcprobe has warm caches and no
 * rival thread, and can be ten times too cheap. So a timer also samples the targets' threads, and
 * the share of the samples that fall in a probe corrects that figure.
 */
#pragma once

#include "model/profile.h"
#include "target/image.h"

struct rc_meter {
	double timed_cost; /* of one call, in seconds */
	uint64_t calls;	   /* charged so far */
	struct metered_image *images;
	size_t image_count;
	struct thread_timer *timers; /* of this round; none between rounds */
	size_t timer_count;
	bool in_round;
	double next_change; /* when the round, or the pause after it, ends */
	size_t next_thread;
	double most_timers;
	double cpu_before_round;
	/* Over the rounds so far, with less weight for the old ones. */
	struct {
		double samples;
		double probe_samples;
		double cpu_seconds;
		double calls;
	} seen;
};

void rc_meter_init(struct rc_meter *meter, struct rc_profile *profile, double timed_cost);
void rc_meter_destroy(struct rc_meter *meter);

/* A thread whose next instruction is in that range is in a probe, even while in the kernel. */
void rc_meter_add(struct rc_meter *meter, const struct rc_image *image, uint64_t start,
		  uint64_t size);
/* Takes out the range that starts there, or all of the image's if `start` is RC_ALL_RANGES. */
#define RC_ALL_RANGES UINT64_MAX
void rc_meter_remove(struct rc_meter *meter, const struct rc_image *image, uint64_t start);

/* The best estimate so far, in seconds. */
double rc_meter_call_cost(const struct rc_meter *meter);
/* Adds the cost of calls that have just been added to the profile. */
void rc_meter_charge(struct rc_meter *meter, struct rc_profile *profile, uint64_t calls);
/* Starts or ends a round of sampling if that is due. To be called many times a second. */
void rc_meter_rotate(struct rc_meter *meter);
