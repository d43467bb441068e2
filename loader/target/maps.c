#include "target/maps.h"

#include <string.h>

#include "base/alloc.h"
#include "target/process.h"

struct rc_maps rc_maps_open(pid_t pid)
{
	RC_AUTO_FREE char *path = rc_format("/proc/%d/maps", rc_process_live_thread(pid, 0));

	return (struct rc_maps){ .file = fopen(path, "re") };
}

/* start-end perms offset major:minor inode path */
bool rc_maps_next(struct rc_maps *maps, struct rc_mapping *mapping)
{
	if (!maps->file || getline(&maps->line, &maps->capacity, maps->file) <= 0)
		return false;

	char *cursor = maps->line;

	cursor[strcspn(cursor, "\n")] = '\0';
	mapping->start = strtoull(cursor, &cursor, 16);
	mapping->end = strtoull(cursor + 1, &cursor, 16);
	mapping->readable = cursor[1] == 'r';
	mapping->writable = cursor[2] == 'w';
	mapping->executable = cursor[3] == 'x';
	mapping->shared = cursor[4] == 's';
	mapping->offset = strtoull(cursor + 5, &cursor, 16);
	mapping->inode = strtoull(strchrnul(cursor + 1, ' '), &cursor, 10);
	mapping->path = cursor + strspn(cursor, " ");
	return true;
}

void rc_maps_close(struct rc_maps *maps)
{
	rc_fclose_at(&maps->file);
	free(maps->line);
}

bool rc_mapped_name_is(const char *mapped, const char *name)
{
	size_t length = strlen(name);

	return !strncmp(mapped, name, length) &&
	       (!mapped[length] || !strcmp(mapped + length, " (deleted)"));
}
