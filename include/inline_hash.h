/* Where a thread's private entry is. The counter in C and the stubs in assembly must agree. */
#pragma once

/*
 * A private entry's offset is owner + (owner >> RC_OWNER_FOLD) + 8 * type + (the sum of its site's
 * addresses << RC_SITE_SHIFT), masked.
 * The runtime's atomic instruction waits for our store, so a multiplication's latency would show.
 */
#define RC_OWNER_FOLD 11
#define RC_SITE_SHIFT 6
#define RC_ENTRY_OFFSET_MASK 0x3fffc0
