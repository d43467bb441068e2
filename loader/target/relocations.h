/* What the dynamic loader wrote into a file's data, worked out without the process. */
#pragma once

#include "target/module.h"

struct rc_relocated {
	uint64_t value;	    /* the file's word, or the addend */
	bool relative;	    /* add the module's bias */
	const char *symbol; /* if not null, add this symbol's address */
};

bool rc_module_relocated_word(struct rc_module *module, uint64_t address,
			      struct rc_relocated *word);
