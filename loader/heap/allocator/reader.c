#include "heap/allocator/reader.h"

#include "base/order.h"

void rc_reader_add_region(struct rc_allocator_reader *reader, struct rc_span region)
{
	RC_PUSH(reader->found.regions, reader->found.region_count, region);
}

uint64_t rc_reader_next_page(const struct rc_allocator_reader *reader, uint64_t page)
{
	const struct rc_space *space = reader->space;

	for (size_t run; (run = rc_space_run_from(space, page)) < space->run_count;) {
		page = rc_greater(page, space->runs[run].start);

		const struct rc_span *taken = rc_last_up_to(page + RC_MIN_PAGE - 1, reader->taken,
							    reader->taken_count, sizeof(*taken));

		if (taken && taken->end > page)
			page = rc_round_up(taken->end, RC_MIN_PAGE);
		else if (rc_space_mapping_at(space, page))
			return page;
		else
			page += RC_MIN_PAGE;
	}
	return UINT64_MAX;
}
