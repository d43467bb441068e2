/* Recordings of counts and of samples: a profile, one interval at a time. */
#pragma once

#include "model/profile.h"
#include "record/chunks.h"

/* Each interval defines only what is new in it. */
struct rc_recorder {
	struct rc_chunk_writer writer;
	size_t processes, threads, modules, declared, definitions, runtimes;
	size_t types, origins, frames, stacks, warnings, gaps;
};

void rc_recorder_start(struct rc_recorder *recorder, FILE *stream,
		       const struct rc_profile *profile);
/* Writes the types, stacks and so on that are new, for records that will refer to them. */
void rc_recorder_define(struct rc_recorder *recorder, const struct rc_profile *profile);
/* Writes what has been counted since the profile's mark. */
void rc_recorder_interval(struct rc_recorder *recorder, const struct rc_profile *profile);
/* Ends the recording, with the warnings that came after its last interval. */
void rc_recorder_finish(struct rc_recorder *recorder, const struct rc_profile *profile);

/* A whole record. */
void rc_put_thread(struct rc_chunk_writer *writer, const char *tag,
		   const struct rc_listed_thread *thread);

/* Called with the profile as it was at the end of each interval. */
typedef void rc_interval_hook(void *context);

/* Adds a recording to the profile, which may hold others: types and stacks merge by name. */
RC_MUST_CHECK struct rc_error *rc_recording_load(struct rc_chunk_reader *reader,
						 struct rc_profile *profile, rc_interval_hook *hook,
						 void *context);
/* Reads a recording for its sampling rate alone. 0 if it has counts, or is damaged. */
uint32_t rc_recording_frequency(struct rc_chunk_reader *reader);
