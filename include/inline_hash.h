/* Where the counter finds things. The code in C and the stubs in assembly must agree. */
#pragma once

/*
 * A private entry's offset is tag + (thread pointer >> 8) + 8 * type + (the sum of its site's
 * addresses << RC_SITE_SHIFT), masked.
 * The runtime's atomic instruction waits for our store, so a multiplication's latency would show.
 */
#define RC_THREAD_BYTE 1
#define RC_SITE_SHIFT 6
#define RC_ENTRY_OFFSET_MASK 0x3fffc0

/*
 * A step is a return address with its rule in the top 16 bits, which are 0 if it is a site. It is
 * kept at the index of its low 16 bits, so that a stub can look through glue with one load a frame.
 */
#define RC_STEPS 0x10000
#define RC_STEP_SHIFT 48
#define RC_STEP_WORDS 0xff /* of its frame */
#define RC_STEP_SLOT_SHIFT 8
#define RC_STEP_SLOT 0x3f	  /* of the caller's frame pointer */
#define RC_STEP_FROM_FRAME 0x4000 /* the usual rule of a frame pointer */
#define RC_STEP_GLUE 0x8000
/*
 * With a link register, the slot is the return address's, and a frame of either kind has its words.
 * They are even, so this bit is free to say that the frame pointer is in the slot below.
 */
#define RC_STEP_RECORD 1
