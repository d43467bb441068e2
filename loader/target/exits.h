/* Where a function's result can be seen. exits_ARCH.c implements it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The addresses of its return instructions. None if the code cannot all be decoded. */
size_t rc_list_exits(const uint8_t *code, size_t size, uint64_t address, uint64_t **exits);
