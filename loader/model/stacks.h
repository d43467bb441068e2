/* Call stacks by name, as one tree: stacks that start alike share their outer frames. */
#pragma once

#include "base/index.h"

/* How much of each event's stack a run keeps. */
enum rc_depth {
	RC_TYPES_ONLY,
	RC_SITES,
	RC_STACKS,
};

enum rc_frame_flag {
	RC_FRAME_INLINED = 1 << 0,     /* into its caller */
	RC_FRAME_APPROXIMATE = 1 << 1, /* the instruction has no line; this is the nearest */
	RC_FRAME_GLUE = 1 << 2,	       /* the compiler made the function on its caller's behalf */
	RC_FRAME_OWN = 1 << 3,	       /* the user's code, rather than a library's */
	RC_FRAME_FLAGS = (1 << 4) - 1,
};

/* Its texts come from the profile's pool, and are empty where unknown. */
struct rc_frame {
	const char *function;
	const char *file;
	const char *binary;
	uint32_t line; /* 0 if it has none */
	uint32_t flags;
	const char *module; /* Swift's; null if the function is in none */
			    /* Whole words, whatever a pointer's size, as this is a key. */
} __attribute__((aligned(8)));

/* The empty stack: that of events whose stack was lost, and the caller of outermost frames. */
#define RC_NO_STACK 0
#define RC_LOST_STACK "<lost stack>"
/* The outermost frame of a stack that does not reach its thread's start. */
#define RC_CUT_SHORT "<cut short>"
/* Frames in a stack, inlined ones included. */
#define RC_MAX_FRAMES 1024

/* A frame, and all that called it. */
struct rc_link {
	uint32_t caller;
	uint32_t frame;
};

struct rc_stack {
	struct rc_link key;
	uint32_t depth;
	/* These number places. A place is a frame and those that it is inlined into. 0 for none. */
	uint32_t place;
	uint32_t site;	   /* where its events are charged */
	uint32_t own_site; /* the same, within the user's own code */
	bool cut_short;
};

struct rc_stacks {
	struct rc_index frames;
	struct rc_index stacks; /* a caller comes before those that it calls */
	struct rc_index places;
	/* If there are any, they decide which frames are the user's own. Borrowed. */
	const char *const *own_globs;
	size_t own_glob_count;
};

void rc_stacks_init(struct rc_stacks *stacks);
void rc_stacks_destroy(struct rc_stacks *stacks);

/* These find or add, and return a number. */
uint32_t rc_stacks_frame(struct rc_stacks *stacks, const struct rc_frame *frame);
uint32_t rc_stacks_push(struct rc_stacks *stacks, uint32_t caller, uint32_t frame);

static inline const struct rc_frame *rc_frame_at(const struct rc_stacks *stacks, uint32_t frame)
{
	return rc_index_at(&stacks->frames, frame);
}

static inline const struct rc_stack *rc_stack_at(const struct rc_stacks *stacks, uint32_t stack)
{
	return rc_index_at(&stacks->stacks, stack);
}

/* A stack's innermost frame. */
static inline const struct rc_frame *rc_stack_frame(const struct rc_stacks *stacks, uint32_t stack)
{
	return rc_frame_at(stacks, rc_stack_at(stacks, stack)->key.frame);
}

/* The frame with no name is that of a stack that was lost. */
static inline const char *rc_frame_function(const struct rc_frame *frame)
{
	return *frame->function ? frame->function : RC_LOST_STACK;
}

/* Place 0 has a frame too, with no name. */
static inline const struct rc_link *rc_place_at(const struct rc_stacks *stacks, uint32_t place)
{
	return rc_index_at(&stacks->places, place);
}

static inline const struct rc_frame *rc_place_frame(const struct rc_stacks *stacks, uint32_t place)
{
	return rc_frame_at(stacks, rc_place_at(stacks, place)->frame);
}

/* Whether --own's glob names the frame's module or, if it has none, its binary. */
bool rc_frame_is_in(const struct rc_frame *frame, const char *glob);
/* For each place, the first that has the same function, file and line. Free it. */
uint32_t *rc_stacks_own_lines(const struct rc_stacks *stacks);

/* By their texts, so that an order does not depend on which was seen first. */
int rc_frames_compare(const struct rc_frame *left, const struct rc_frame *right);
int rc_places_compare(const struct rc_stacks *stacks, uint32_t left, uint32_t right);

/* "/src/main.swift:12", or "" if it has no line. */
char *rc_location_text(const char *file, uint32_t line);
