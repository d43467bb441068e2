#pragma once

#include "output/html/document.h"

void html_write_heap(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
		     const char *kind, size_t most_bytes);
