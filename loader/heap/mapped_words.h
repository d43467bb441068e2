/* Pointers in the writable mappings that a snapshot does not copy: shared memory, and files. */
#pragma once

#include "target/space.h"

/* Notes the mapping in the space, unless it is a device's or one of rcprobe's own. */
void rc_note_uncopied_mapping(struct rc_space *space, struct rc_span span, const char *path,
			      bool shared);
/* Call it while the process is stopped. If there is too much to read, the space says so. */
void rc_add_mapped_words(struct rc_space *space, pid_t thread);
/* Reads what was too much for the pause. Though of no one instant, it saves blocks from being lost.
 */
void rc_add_later_mapped_words(struct rc_space *space, pid_t thread);
