/* Constants of arm64. See x86_64/cpu.h for their meanings. */
#pragma once

#define RC_ENTRY_RULE ((struct rc_rule){ .flags = RC_RULE_LINKED })
#define SWIFT_POINTER_MASK 0x0ffffffffffffff8ULL
#define RED_ZONE_BYTES 0

#define JUMP_BYTES 4
#define INSTRUCTION_ALIGNMENT 4
#define JUMP_REACH 0x7fffffcULL
#define DATA_REACH 0xfffff000ULL
#define REGION_BYTES 131072
#define WIPED_BYTES 65536
#define RC_FRAME_BYTES 320
#define DETOUR_HOSTS                                                                               \
	"bsearch", "lfind", "g_cclosure_marshal_BOOLEAN__FLAGS", "GSLanguagesFromLocale"

#define RC_TRAMPOLINE_BYTES 160
