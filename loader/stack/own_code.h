/* The one definition of the user's own code, for stacks, closures and tasks alike. */
#pragma once

#include "runtime/provenance.h"

/* Of a function, inlined or not. `symbol` may be null; `author` is what demangling it gave. */
enum rc_code_owner rc_owner_of_frame(const struct rc_binary *binary, const char *symbol,
				     enum rc_author author, const char *file, uint32_t line);
/* Of the function at an address of the process. */
enum rc_code_owner rc_owner_of_code(const struct rc_program *program, uint64_t address);
