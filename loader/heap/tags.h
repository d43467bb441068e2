/* Tagged addresses: with arm64's MTE, malloc gives each block's pointers a tag of their own. */
#pragma once

#include "target/space.h"

/* A Swift object's count word has these bits, and its side table's address shifted right. */
#define RC_SHIFTED_BITS (3ULL << 62)
#define RC_SHIFT 3

/* If the process has such tags, clears them in the copy, so that a pointer equals its address. */
void rc_remove_tags(struct rc_space *space, uint64_t tag_bits);
