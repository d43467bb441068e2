/* x86-64 for tests. */
#pragma once

#include <stdint.h>

/* Two arguments: the bytes and their number. */
#define CODE(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })
#define ENDBR64 0xf3, 0x0f, 0x1e, 0xfa
#define TEST_RDI 0x48, 0x85, 0xff
#define PUSH_RBP 0x55
#define POP_RBP 0x5d
#define MOV_RSP_RBP 0x48, 0x89, 0xe5
#define RET 0xc3
