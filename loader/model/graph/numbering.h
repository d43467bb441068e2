/* Gives each distinct key a number, counting from 0 in the order of first sight. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rc_numbering {
	struct rc_numbered *items;
	struct rc_numbered *last;
	uint32_t count;
};

/* Keys are compared as bytes, so they must have no padding. */
uint32_t rc_number_of(struct rc_numbering *numbering, const void *key, size_t size);
void rc_numbering_destroy(struct rc_numbering *numbering);

#define RC_AUTO_NUMBERING __attribute__((cleanup(rc_numbering_destroy)))
