/* Moving the calls in the ring into the profile, and to an analysis's sink. */
#pragma once

#include "engine/inline/image.h"

/* Returns the number of calls that no table has counted. See ring_take for `last`. */
uint64_t events_collect(struct inline_image *image, bool last);
/* After the image's last call. */
void events_end(struct inline_image *image);
