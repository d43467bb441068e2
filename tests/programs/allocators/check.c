/*
 * Compares the blocks that rcprobe reads with the table of a running `churn`, and prints JSON.
 *   check-blocks PID TABLE SLOTS SNAPSHOTS [STEPS]
 * With STEPS, the process runs that many instructions between two snapshots.
 */
#include <assert.h>
#include <inttypes.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "heap/allocator/reader.h"
#include "heap/snapshot.h"
#include "target/registers.h"

/* Sums over all snapshots. */
static struct {
	uint64_t live, missing, wrong_size, blocks, bytes, mapped, in_transit, unreachable,
		problems;
} sums;

struct marking {
	struct rc_space *space;
	const struct rc_allocations *allocations;
	bool *marked;
	size_t *pending;
	size_t pending_count;
};

static void must(struct rc_error *error)
{
	if (error) {
		rc_error_report(error);
		exit(1);
	}
}

static void mark(void *context, uint64_t slot RC_UNUSED, uint64_t word)
{
	struct marking *marking = context;
	const struct rc_allocation *block = rc_allocation_at(marking->allocations, word);
	size_t index = block ? block - marking->allocations->blocks : 0;

	if (block && !marking->marked[index]) {
		marking->marked[index] = true;
		marking->pending[marking->pending_count++] = index;
	}
}

/* What lies below a stack pointer is stale, and could hide a block that was wrongly listed. */
static void mark_root(void *context, uint64_t slot, uint64_t word)
{
	struct marking *marking = context;

	for (size_t i = 0; i < marking->space->thread_count; i++)
		if (marking->space->threads[i].stack_pointer - RED_ZONE_BYTES - 1 - slot < 1 << 15)
			return;
	mark(context, slot, word);
}

static void count_unreachable(struct rc_space *space, const struct rc_allocations *allocations)
{
	struct marking marking = { space, allocations, rc_calloc(allocations->count, sizeof(bool)),
				   rc_calloc(allocations->count, sizeof(size_t)), 0 };
	uint64_t from = 0;

	for (size_t i = 0; i < allocations->region_count; from = allocations->regions[i++].end)
		rc_visit_words(space, (struct rc_span){ from, allocations->regions[i].start },
			       mark_root, &marking);
	rc_visit_words(space, (struct rc_span){ from, UINT64_MAX }, mark_root, &marking);
	for (size_t i = 0; i < space->thread_count * RC_REGISTERS; i++)
		mark(&marking, 0, space->threads[i / RC_REGISTERS].registers[i % RC_REGISTERS]);
	for (size_t i = 0; i < allocations->count; i++)
		if (allocations->blocks[i].in_transit)
			mark(&marking, 0, allocations->blocks[i].address);
	for (size_t i = 0; i < marking.pending_count; i++) {
		struct rc_allocation block = allocations->blocks[marking.pending[i]];

		rc_visit_words(space, (struct rc_span){ block.address, block.address + block.size },
			       mark, &marking);
	}
	for (size_t i = 0; i < allocations->count; i++)
		if (!marking.marked[i] && sums.unreachable++ < 5)
			fprintf(stderr, "unreachable: %" PRIu64 " bytes at %#" PRIx64 "\n",
				(uint64_t)allocations->blocks[i].size,
				allocations->blocks[i].address);
	free(marking.marked);
	free(marking.pending);
}

static const char *check(struct rc_space *space, uint64_t table, uint64_t slots)
{
	struct rc_allocations allocations;

	rc_allocations_read(&allocations, space, NULL, 0);
	for (uint64_t slot = table; slot < table + slots * 16; slot += 16) {
		uint64_t address = rc_space_word(space, slot);
		uint64_t size = rc_space_word(space, slot + 8);
		const struct rc_allocation *block = rc_allocation_at(&allocations, address);

		sums.live += address != 0;
		if (address && !block && sums.missing++ < 5)
			fprintf(stderr, "missing: %" PRIu64 " bytes at %#" PRIx64 "\n", size,
				address);
		if (block && size && block->address + block->size != address + size &&
		    sums.wrong_size++ < 5)
			fprintf(stderr, "%" PRIu64 " bytes at %#" PRIx64 " read as %" PRIu64 "\n",
				size, address, (uint64_t)block->size);
	}
	for (size_t i = 0; i < allocations.count; i++) {
		sums.bytes += allocations.blocks[i].size;
		sums.mapped += allocations.blocks[i].mapped;
		sums.in_transit += allocations.blocks[i].in_transit;
	}
	sums.blocks += allocations.count;
	if (allocations.problem && sums.problems++ < 5)
		fprintf(stderr, "%s\n", allocations.problem);
	count_unreachable(space, &allocations);

	const char *name = allocations.name;

	rc_allocations_destroy(&allocations);
	return name;
}

static void step(pid_t pid, long count)
{
	for (long i = 0; i < count; i++)
		if (ptrace(PTRACE_SINGLESTEP, pid, 0, 0) || waitpid(pid, NULL, 0) != pid)
			abort();
}

int main(int count, char **arguments)
{
	long numbers[5] = { 0 };
	const char *name = "";
	struct rc_space space = { 0 };
	struct rc_image *image;
	struct rc_graph graph;

	assert(count == 5 || count == 6);
	for (int i = 1; i < count; i++)
		numbers[i - 1] = strtol(arguments[i], NULL, 10);

	pid_t pid = (pid_t)numbers[0];
	long steps = numbers[4];

	rc_graph_init(&graph, RC_CONTENTS_NONE);
	must(rc_image_open(pid, &image));
	if (steps && (ptrace(PTRACE_ATTACH, pid, 0, 0) || waitpid(pid, NULL, 0) != pid))
		abort();
	for (long i = 0; i < numbers[3]; i++) {
		uint64_t faults = sums.unreachable + sums.missing + sums.problems;

		free(space.threads);
		space.threads = NULL;
		space.thread_count = 0;
		if (steps) {
			step(pid, steps);
			rc_snapshot_held_registers(image, &space);
		} else if (i) {
			usleep(1000);
		}
		must(steps ? rc_snapshot_held(image, &space, &graph)
			   : rc_snapshot_running(image, RC_SNAPSHOT_AUTO, &space, &graph));
		name = check(&space, numbers[1], numbers[2]);
		if (faults < 5 && faults != sums.unreachable + sums.missing + sums.problems)
			fprintf(stderr, "in snapshot %ld\n", i);
	}
	printf("{\"allocator\": \"%s\", \"live\": %lu, \"missing\": %lu, \"wrong_size\": %lu, "
	       "\"blocks\": %lu, \"bytes\": %lu, \"mapped\": %lu, \"in_transit\": %lu, "
	       "\"unreachable\": %lu, \"problems\": %lu}\n",
	       name, sums.live, sums.missing, sums.wrong_size, sums.blocks, sums.bytes, sums.mapped,
	       sums.in_transit, sums.unreachable, sums.problems);
	return 0;
}
