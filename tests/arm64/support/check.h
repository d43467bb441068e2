/* Assertions that count failures and go on. */
#pragma once

#include <stdbool.h>

/* Prints the first few failures. Evaluates to the condition. */
#define CHECK(condition, ...)                                                                      \
	({                                                                                         \
		bool held = (condition);                                                           \
		if (!held)                                                                         \
			check_fail(__FILE__, __LINE__, __VA_ARGS__);                               \
		held;                                                                              \
	})

void check_fail(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* What main should return. */
int check_status(void);
