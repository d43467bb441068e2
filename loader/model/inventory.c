#include "model/inventory.h"

void rc_inventory_init(struct rc_inventory *inventory)
{
	*inventory = (struct rc_inventory){
		.threads = RC_INDEX_OF(struct rc_listed_thread),
		.modules = RC_SET_OF(struct rc_listed_module),
		.declared = RC_SET_OF(struct rc_declared_type),
		.definitions = RC_SET_OF(struct rc_definition),
		.origins = RC_INDEX_OF(struct rc_origin),
	};
}

void rc_inventory_destroy(struct rc_inventory *inventory)
{
	rc_index_clear(&inventory->threads);
	rc_index_clear(&inventory->modules);
	rc_index_clear(&inventory->declared);
	rc_index_clear(&inventory->definitions);
	rc_index_clear(&inventory->origins);
}
