#include "base/caller.h"

#include <stdlib.h>
#include <unistd.h>

static bool read_id(const char *variable, id_t *id)
{
	const char *text = getenv(variable);
	char *end;

	if (!text || !*text)
		return false;
	*id = strtoul(text, &end, 10);
	return !*end;
}

bool rc_sudo_caller(uid_t *uid, gid_t *gid)
{
	return geteuid() == 0 && read_id("SUDO_UID", uid) && read_id("SUDO_GID", gid);
}
