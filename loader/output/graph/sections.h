/* The parts of the terminal's reports on a heap. */
#pragma once

#include "output/graph/formats.h"
#include "output/graph/words.h"
#include "output/histogram.h"

/* Draws `lead`, then any text, wrapped so that it hangs under its own start. */
void heap_item(const struct rc_sink *sink, enum rc_emphasis emphasis, const char *lead,
	       const char *format, ...) __attribute__((format(printf, 4, 5)));
void heap_heading(const struct rc_sink *sink, const char *heading);
/* How many of `count` items to show: as --top says, but no more than `most` unless it says all. */
size_t heap_shown(const struct rc_sink *sink, size_t count, size_t most);
char *heap_process_names(const struct rc_graph *graph);

void heap_memory(const struct rc_sink *sink, const struct rc_heap_analysis *analysis);
void heap_memory_growth(const struct rc_sink *sink, const struct rc_growth *growth);
/* The holders, cycles and lost groups that have much of the heap, ranked together. */
void heap_largest(const struct rc_sink *sink, const struct rc_heap_analysis *analysis);
void heap_leaks(const struct rc_sink *sink, const struct rc_heap_analysis *analysis);
void heap_why(const struct rc_sink *sink, const struct rc_heap_analysis *analysis);
