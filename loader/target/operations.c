#include "target/operations.h"

#include <stdlib.h>

#include "base/order.h"

void rc_operations_free(struct rc_operations *listing)
{
	free(listing->items);
}

const struct rc_operation *rc_operation_at(const struct rc_operations *listing, uint64_t address)
{
	return listing->count ? bsearch(&address, listing->items, listing->count,
					sizeof(*listing->items), rc_compare_addresses)
			      : NULL;
}

const struct rc_operation *rc_destination_of(const struct rc_operations *listing,
					     const struct rc_operation *jump)
{
	return rc_is_direct(jump) ? rc_operation_at(listing, jump->right.value) : NULL;
}

bool rc_leads_into(const struct rc_operations *listing, uint64_t first, uint64_t last)
{
	for (size_t i = 0; i < listing->count; i++) {
		uint64_t target = listing->items[i].right.value;

		if (rc_is_direct(&listing->items[i]) && target >= first && target <= last)
			return true;
	}
	return false;
}
