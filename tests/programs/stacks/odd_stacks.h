/* Ways to call a function on a stack that is hard to walk. */
#pragma once

/* Retains and releases the object once, which no optimiser can pair off. */
extern void *touched;
void touch(void);

typedef void odd_work(void);

/* The frame above the work has each kind of wrong frame pointer and return address in turn. */
void with_corrupt_frames(odd_work *work);
/* For an async function to call: its context, or its caller's, is in turn each kind of bad pointer.
 */
void with_corrupt_contexts(odd_work *work);
/* On a stack between two pages that cannot be read, with a corrupt frame or without. */
void in_coroutine(odd_work *work, int corrupt);
void in_signal_handler(odd_work *work, int corrupt);
/* On the smallest stack that a thread may have, with only this much of it left. */
void in_small_thread(odd_work *work, int bytes_left, int corrupt);
