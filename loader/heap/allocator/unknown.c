/* Memory of an allocator whose layout is unknown: any aligned address may start a block. */
#include "heap/allocator/allocator.h"

/* An object that is found is not skipped over, since one false positive could hide thousands. */
void rc_visit_possible_blocks(struct rc_block_search *search, struct rc_span span)
{
	for (uint64_t page = span.start; page < span.end; page += RC_MIN_PAGE) {
		uint64_t size = rc_lesser(RC_MIN_PAGE, span.end - page);
		const uint8_t *bytes = rc_space_at(search->space, page, size);

		for (uint64_t at = 0; bytes && at < size; at += RC_OBJECT_ALIGNMENT)
			if (rc_load_word(bytes + at))
				search->visit(search, page + at, (struct rc_block){ 0 });
	}
}

static uint64_t visit_page(struct rc_block_search *search, uint64_t page)
{
	rc_visit_possible_blocks(search, (struct rc_span){ page, page + RC_MIN_PAGE });
	return page + RC_MIN_PAGE;
}

const struct rc_allocator_ops rc_unknown_allocator = { .visit_region = visit_page };
