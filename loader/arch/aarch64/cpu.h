/* Constants of arm64. See x86_64/cpu.h for their meanings. */
#pragma once

#define RC_ENTRY_RULE ((struct rc_rule){ .flags = RC_RULE_LINKED })
#define SWIFT_POINTER_MASK 0x0ffffffffffffff8ULL
#define RED_ZONE_BYTES 0

#define RC_HAS_ALL_RUNTIMES 0
#define RC_CHEAPER_THAN_UPROBES "Keep the run short, with -d."
#define RC_TRAMPOLINE_BYTES 160
