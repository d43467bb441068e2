/*
 * check-snapshot PID COUNT: takes live snapshots, and compares each with a stopped copy taken in
 * its last pause. The linker sends the end of every pause here.
 */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "heap/pages.h"
#include "heap/snapshot.h"
#include "target/threads.h"

static struct rc_image *image;
static struct rc_space stopped;
static int pauses;

static void must(struct rc_error *error)
{
	if (!error)
		return;
	rc_error_report(error);
	_exit(EXIT_FAILURE);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
bool __real_rc_threads_stayed_asleep(const struct rc_threads *threads);
bool __wrap_rc_threads_stayed_asleep(const struct rc_threads *threads);

bool __wrap_rc_threads_stayed_asleep(const struct rc_threads *threads)
{
	size_t too_big;
	uint64_t lost;

	pauses++;
	must(rc_pages_list(image, &stopped, &too_big));
	must(rc_space_reserve(&stopped, stopped.length));
	must(rc_pages_copy(image->thread, &stopped, &lost));
	return __real_rc_threads_stayed_asleep(threads);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void require(bool holds, const char *what, uint64_t address)
{
	if (!holds)
		must(rc_error_new(0, NULL, "%s at %#" PRIx64, what, address));
}

/* A page of a module that has been discarded may be in one copy, and in its file for the other. */
static void compare_pages(struct rc_space *one, struct rc_space *other)
{
	uint8_t bytes[RC_MIN_PAGE];

	for (const struct rc_run *run = one->runs; run < one->runs + one->run_count; run++) {
		require(run == one->runs || run[-1].end < run->start, "runs touch", run->start);
		for (uint64_t page = run->start; page < run->end; page += RC_MIN_PAGE) {
			require(rc_space_at(other, page, RC_MIN_PAGE) ||
					!rc_space_mapping_at(one, page),
				"one copy lacks the page", page);
			require(rc_space_read(other, page, bytes, RC_MIN_PAGE) &&
					!memcmp(bytes, rc_space_at(one, page, RC_MIN_PAGE),
						RC_MIN_PAGE),
				"the bytes differ", page);
		}
	}
}

static void compare(struct rc_space *live)
{
	compare_pages(live, &stopped);
	compare_pages(&stopped, live);
	require(live->anonymous_count == stopped.anonymous_count &&
			!memcmp(live->anonymous, stopped.anonymous,
				live->anonymous_count * sizeof(*live->anonymous)),
		"the mappings differ", 0);
}

int main(int count, char **words)
{
	if (count != 3)
		return EXIT_FAILURE;
	must(rc_image_open((pid_t)strtol(words[1], NULL, 10), &image));
	for (long left = strtol(words[2], NULL, 10); left; left--) {
		struct rc_space live = { 0 };
		struct rc_graph graph;

		pauses = 0;
		rc_graph_init(&graph, RC_CONTENTS_NONE);
		must(rc_snapshot_running(image, RC_SNAPSHOT_LIVE, &live, &graph));
		compare(&live);
		printf("%zu bytes, %d pauses, in %s\n", stopped.length, pauses,
		       live.in_file ? "a file" : "memory");
		rc_space_destroy(&live);
		rc_graph_destroy(&graph);
	}
	return EXIT_SUCCESS;
}
