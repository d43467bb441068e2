/* The unwind rules of a binary: one for each return address that frame pointers would get wrong. */
#pragma once

#include "target/calls.h"

struct rc_call_rule {
	uint64_t address;
	struct rc_rule rule;
};

/* As rc_classify, by an address in the function. */
unsigned rc_classify_at(struct rc_binary *binary, uint64_t address);

/* Sites need rules only for forwarders and glue. The first list made is cached in the binary. */
size_t rc_list_rules(struct rc_binary *binary, bool whole_stacks,
		     const struct rc_call_rule **rules);
