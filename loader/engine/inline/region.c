#include "engine/inline/region.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "target/process.h"

#define TABLE_NAME "rcprobe-"
#define LOWEST_ADDRESS 0x100000
/* Other threads take the top of a gap first, and may do so before we have stopped them. */
#define CLEARANCE (64ULL << 20)

/* The addresses that a region may start at, and the middle of the code that it serves. */
struct reach {
	uint64_t lowest;
	uint64_t highest;
	uint64_t middle;
};

/* Keeps every byte of the region within `distance` of every byte from `start` to `end`. */
static void narrow(struct reach *reach, uint64_t start, uint64_t end, uint64_t distance)
{
	uint64_t lowest = end > distance ? WHOLE_PAGES(end - distance) : 0;
	uint64_t highest = (start + distance - REGION_BYTES) / WIPED_BYTES * WIPED_BYTES;

	reach->lowest = lowest > reach->lowest ? lowest : reach->lowest;
	reach->highest = highest < reach->highest ? highest : reach->highest;
}

static void reach_function(struct reach *reach, uint64_t bias, struct rc_function function)
{
	if (!function.address)
		return;
	reach->middle = bias + function.address;
	narrow(reach, reach->middle, reach->middle + function.size, JUMP_REACH);
}

/* A program may be far larger than a jump's reach. Displaced instructions use any of its data. */
static struct reach reach_of(const struct rc_runtime_copy *copy)
{
	const struct rc_module *module = copy->module;
	struct reach reach = { .highest = UINT64_MAX };

	for (size_t i = 0; i < module->segment_count; i++) {
		const GElf_Phdr *segment = &module->segments[i];
		uint64_t start = module->bias + segment->p_vaddr;

		if (segment->p_type == PT_LOAD)
			narrow(&reach, start, start + segment->p_memsz, DATA_REACH);
	}
	for (size_t i = 0; i < copy->located.inner_count; i++)
		reach_function(&reach, module->bias, copy->located.inner[i].function);
	for (size_t i = 0; i < rc_runtimes[copy->runtime]->entry_count; i++)
		reach_function(&reach, module->bias, copy->located.functions[i]);
	return reach;
}

bool region_in_reach(const struct rc_runtime_copy *copy, uint64_t address)
{
	struct reach reach = reach_of(copy);

	return address >= reach.lowest && address <= reach.highest;
}

/* The best comes last. */
enum placing {
	NOWHERE,
	IN_ANY_GAP,
	FAR_BELOW_STACK,
	NEAR_TOP_OF_GAP,
};

struct choice {
	enum placing placing;
	uint64_t address;
};

static uint64_t distance(uint64_t left, uint64_t right)
{
	return left > right ? left - right : right - left;
}

/*
 * The heap grows up, so we stay as near to the top of a gap as the reach allows. The stack grows
 * down, so we take only the bottom of its gap, and only if that is large.
 */
static void consider_gap(uint64_t start, uint64_t end, bool below_stack, struct reach reach,
			 struct choice *best)
{
	if (end < start + (below_stack ? CLEARANCE : REGION_BYTES))
		return;

	uint64_t last = below_stack ? start : end - REGION_BYTES;
	uint64_t wanted = last - (last - start > 2 * CLEARANCE - REGION_BYTES ? CLEARANCE : 0);
	uint64_t address = wanted < reach.lowest    ? reach.lowest
			   : wanted > reach.highest ? reach.highest
						    : wanted;
	enum placing placing = below_stack	   ? FAR_BELOW_STACK
			       : address == wanted ? NEAR_TOP_OF_GAP
						   : IN_ANY_GAP;

	if (address < start || address > last || reach.lowest > reach.highest)
		return;
	if (placing > best->placing ||
	    (placing == best->placing &&
	     distance(address, reach.middle) < distance(best->address, reach.middle)))
		*best = (struct choice){ placing, address };
}

/* Regions are put at the top of a gap, so the next goes below those. */
static uint64_t end_of_gap(uint64_t start, uint64_t end, const uint64_t *planned, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (planned[i] >= start && planned[i] < end)
			end = planned[i];
	return end;
}

/* In the stack's gap they are put at the bottom, so the next goes above those. */
static uint64_t start_of_gap(uint64_t start, uint64_t end, const uint64_t *planned, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (planned[i] >= start && planned[i] < end)
			start = planned[i] + REGION_BYTES;
	return start;
}

void region_scan_maps(pid_t pid, const struct rc_runtime_copy *copy, const uint64_t *planned,
		      size_t planned_count, struct address_space *space)
{
	static const char prefix[] = "/memfd:" TABLE_NAME;
	RC_AUTO_MAPS struct rc_maps maps = rc_maps_open(pid);
	uint64_t gap_start = LOWEST_ADDRESS;
	struct reach reach = reach_of(copy);
	struct choice choice = { NOWHERE, 0 };

	*space = (struct address_space){ 0 };
	for (struct rc_mapping mapping; rc_maps_next(&maps, &mapping);) {
		if (!strncmp(mapping.path, prefix, strlen(prefix)) &&
		    mapping.end - mapping.start >= TABLE_BYTES)
			RC_PUSH(space->regions, space->region_count,
				(struct region){ strtoull(mapping.path + strlen(prefix), NULL, 16),
						 mapping.start, mapping.end - mapping.start });
		if (strcmp(mapping.path, "[stack]") != 0)
			consider_gap(gap_start,
				     end_of_gap(gap_start, mapping.start, planned, planned_count),
				     false, reach, &choice);
		else
			consider_gap(start_of_gap(gap_start, mapping.start, planned, planned_count),
				     mapping.start, true, reach, &choice);
		gap_start = mapping.end;
	}
	space->free_address = choice.address;
}

const struct region *region_at(const struct address_space *space, uint64_t address)
{
	for (size_t i = 0; i < space->region_count; i++)
		if (address && address - space->regions[i].address < CODE_BYTES)
			return &space->regions[i];
	return NULL;
}

static long map_code(const struct rc_remote *remote, uint64_t address)
{
	const uint64_t private = MAP_PRIVATE | MAP_ANONYMOUS;
	uint64_t control = address + WIPED_OFFSET;
	long result = RC_REMOTE(remote, SYS_mmap, address, REGION_BYTES, PROT_READ | PROT_EXEC,
				private | MAP_FIXED_NOREPLACE, -1);

	if (result < 0)
		return result;
	/* The target only reads the control page; we write it as we do code. */
	result = RC_REMOTE(remote, SYS_madvise, control, WIPED_BYTES, MADV_WIPEONFORK);
	if (result < 0)
		RC_REMOTE(remote, SYS_munmap, address, REGION_BYTES);
	return result;
}

/* Sealed, so that neither side can make the other fault by shrinking it. */
static int adopt_table(pid_t thread, long remote_fd, uint64_t bytes)
{
	RC_AUTO_FREE char *path = rc_format("/proc/%d/fd/%ld", thread, remote_fd);
	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd >= 0 && !ftruncate(fd, (off_t)bytes) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return fd;

	int code = errno;

	rc_close_at(&fd);
	return -code;
}

/*
 * After mlockall(MCL_FUTURE), mmap would lock and populate the whole table, or exceed the target's
 * RLIMIT_MEMLOCK. So we map one page, unlock it and grow it. An earlier table is replaced in one
 * call.
 */
static long map_unlocked(const struct rc_remote *remote, const struct region *region, long fd)
{
	uint64_t address = region->table;
	long page = RC_REMOTE(remote, SYS_mmap, 0, getpagesize(), PROT_READ | PROT_WRITE,
			      MAP_SHARED, fd);

	if (page < 0)
		return page;

	long result =
		RC_REMOTE(remote, SYS_munlock, page, getpagesize())
			?: RC_REMOTE(remote, SYS_mremap, page, getpagesize(), region->table_bytes,
				     MREMAP_MAYMOVE | (address ? MREMAP_FIXED : 0), address);

	if (result < 0)
		RC_REMOTE(remote, SYS_munmap, page, getpagesize());
	return result;
}

static long map_table(const struct rc_remote *remote, struct region *region, int *table_fd)
{
	long fd =
		RC_REMOTE(remote, SYS_memfd_create, remote->text, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return fd;

	long result = *table_fd = adopt_table(remote->thread, fd, region->table_bytes);

	/* Under MCL_FUTURE, at least the region that we have mapped is locked. */
	if (result >= 0 && rc_proc_number(remote->thread, "status", "\nVmLck:", 10))
		result = map_unlocked(remote, region, fd);
	else if (result >= 0)
		result = RC_REMOTE(remote, SYS_mmap, region->table, region->table_bytes,
				   PROT_READ | PROT_WRITE,
				   MAP_SHARED | (region->table ? MAP_FIXED : 0), fd);
	RC_REMOTE(remote, SYS_close, fd);
	if (result < 0)
		return result;
	region->table = result;
	/* A core dump would make every page of it real. */
	RC_REMOTE(remote, SYS_madvise, region->table, region->table_bytes, MADV_DONTDUMP);
	return result;
}

struct rc_error *region_map(struct rc_remote *remote, struct region *region, int *table_fd)
{
	RC_AUTO_FREE char *name = rc_format(TABLE_NAME "%" PRIx64, region->address);
	bool fresh = !region->table;

	RC_TRY(rc_remote_begin(remote, name));

	long result = fresh ? map_code(remote, region->address) : 0;

	if (result >= 0) {
		result = map_table(remote, region, table_fd);
		if (result < 0 && fresh)
			RC_REMOTE(remote, SYS_munmap, region->address, REGION_BYTES);
	}
	rc_remote_end(remote);
	if (result >= 0)
		return NULL;
	return rc_error_new((int)-result, RC_REMEDY_UPROBE, "cannot map the counter in process %d",
			    remote->image->pid);
}

void region_empty_table(int table_fd, uint64_t bytes)
{
	fallocate(table_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)bytes);
}
