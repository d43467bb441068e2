#include "cli/sections.h"

#include <string.h>
#include <sys/stat.h>

#include "cli/load.h"
#include "record/counts.h"

static bool asks_only_for_page(const struct rc_options *options)
{
	for (size_t id = 0; id < RC_MAX_FORMATS; id++)
		if (!options->exports[id] == (id == RC_FORMAT_HTML))
			return false;
	return !options->budget_count && !options->heap.caps_lost && !options->provenance;
}

/* 0 if it cannot be read twice, as a pipe cannot, or at all. Loading it then says why. */
static unsigned peek(const char *path, uint32_t *frequency)
{
	struct rc_chunk_reader reader;
	struct stat file;

	if (!strcmp(path, "-") || stat(path, &file) || !S_ISREG(file.st_mode))
		return 0;

	struct rc_error *error = rc_recording_open(&reader, path);
	unsigned part = error ? 0 : rc_recording_part(&reader);

	if (part == RC_PART_COUNTS)
		*frequency = rc_recording_frequency(&reader);
	rc_error_free(error);
	rc_chunks_close(&reader);
	return part;
}

unsigned rc_parts_in_sections(const struct rc_options *options)
{
	unsigned parts = 0;
	size_t alike = 0; /* runs that add up with the first */
	size_t heaps = 0;
	uint32_t first = 0;

	if (options->file_count == 1 || !asks_only_for_page(options))
		return 0;
	for (size_t i = 0; i < options->file_count; i++) {
		uint32_t frequency = 0;
		unsigned part = peek(options->files[i], &frequency);

		if (!part)
			return 0;
		parts |= part;
		first = alike ? first : frequency;
		alike += part == RC_PART_COUNTS && frequency == first;
		heaps += part == RC_PART_HEAP;
	}
	return alike > 1 && heaps <= 1 && alike + heaps == options->file_count ? 0 : parts;
}
