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
#define REACH (INT32_MAX - REGION_BYTES)
#define LOWEST_ADDRESS 0x100000
/* Other threads take the top of a gap first, and may do so before we have stopped them. */
#define CLEARANCE (64ULL << 20)

static uint64_t distance(uint64_t left, uint64_t right)
{
	return left > right ? left - right : right - left;
}

/* To the farthest byte of the module, whose data the displaced instructions may use. */
static uint64_t span_from(const struct rc_module *module, uint64_t address)
{
	uint64_t farthest = 0;

	for (size_t i = 0; i < module->segment_count; i++) {
		const GElf_Phdr *segment = &module->segments[i];
		uint64_t start = module->bias + segment->p_vaddr;
		uint64_t span =
			distance(address, address < start ? start + segment->p_memsz : start);

		if (segment->p_type == PT_LOAD && span > farthest)
			farthest = span;
	}
	return farthest;
}

bool region_in_reach(const struct rc_module *module, uint64_t address)
{
	return span_from(module, address) < REACH;
}

static void consider_gap(uint64_t start, uint64_t end, const struct rc_module *module,
			 struct address_space *space)
{
	if (end < start + REGION_BYTES)
		return;

	uint64_t address = end - REGION_BYTES - (end - start > 2 * CLEARANCE ? CLEARANCE : 0);
	uint64_t span = span_from(module, address);

	if (span < REACH && (!space->free_address || span < span_from(module, space->free_address)))
		space->free_address = address;
}

/* Regions are put at the top of a gap, so the next goes below those. */
static uint64_t end_of_gap(uint64_t start, uint64_t end, const uint64_t *planned, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (planned[i] >= start && planned[i] < end)
			end = planned[i];
	return end;
}

void region_scan_maps(pid_t pid, const struct rc_module *module, const uint64_t *planned,
		      size_t planned_count, struct address_space *space)
{
	static const char prefix[] = "/memfd:" TABLE_NAME;
	RC_AUTO_MAPS struct rc_maps maps = rc_maps_open(pid);
	uint64_t gap_start = LOWEST_ADDRESS;

	*space = (struct address_space){ 0 };
	for (struct rc_mapping mapping; rc_maps_next(&maps, &mapping);) {
		if (!strncmp(mapping.path, prefix, strlen(prefix)) &&
		    mapping.end - mapping.start >= TABLE_BYTES)
			RC_PUSH(space->regions, space->region_count,
				(struct region){ strtoull(mapping.path + strlen(prefix), NULL, 16),
						 mapping.start, mapping.end - mapping.start });
		/* The stack grows down into its gap. The heap grows up, and we stay at the top. */
		if (strcmp(mapping.path, "[stack]") != 0)
			consider_gap(gap_start,
				     end_of_gap(gap_start, mapping.start, planned, planned_count),
				     module, space);
		gap_start = mapping.end;
	}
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
	result = RC_REMOTE(remote, SYS_madvise, control, PAGE_SIZE, MADV_WIPEONFORK);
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
	long page =
		RC_REMOTE(remote, SYS_mmap, 0, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd);

	if (page < 0)
		return page;

	long result = RC_REMOTE(remote, SYS_munlock, page, PAGE_SIZE)
			      ?: RC_REMOTE(remote, SYS_mremap, page, PAGE_SIZE, region->table_bytes,
					   MREMAP_MAYMOVE | (address ? MREMAP_FIXED : 0), address);

	if (result < 0)
		RC_REMOTE(remote, SYS_munmap, page, PAGE_SIZE);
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
