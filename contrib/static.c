/*
 * Only for `make static`, whose linker sends these calls here. A static glibc would still load the
 * server's NSS and character-set modules, which are built for the server's glibc and crash another.
 */
#include <grp.h>
#include <langinfo.h>
#include <locale.h>
#include <pwd.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"

struct passwd *user_by_name(const char *name) __asm__("__wrap_getpwnam");
struct passwd *user_by_id(uid_t id) __asm__("__wrap_getpwuid");
int join_groups(const char *user, gid_t primary) __asm__("__wrap_initgroups");
char *choose_locale(int category, const char *name) __asm__("__wrap_setlocale");
char *libc_setlocale(int category, const char *name) __asm__("__real_setlocale");

static struct passwd *find_user(const char *name, uid_t id)
{
	RC_AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");

	for (struct passwd *entry; file && (entry = fgetpwent(file));)
		if (name ? !strcmp(entry->pw_name, name) : entry->pw_uid == id)
			return entry;
	/* A number is looked up again, as an id. */
	if (!name || name[strspn(name, "0123456789")])
		rc_log("rcprobe: notice: that user is not in /etc/passwd, and this static build asks "
		       "no directory service for a home or groups");
	return NULL;
}

struct passwd *user_by_name(const char *name)
{
	return find_user(name, 0);
}

struct passwd *user_by_id(uid_t id)
{
	return find_user(NULL, id);
}

int join_groups(const char *user, gid_t primary)
{
	RC_AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");
	RC_AUTO_FREE gid_t *groups = NULL;
	size_t count = 0;

	RC_PUSH(groups, count, primary);
	for (const struct group *entry; file && (entry = fgetgrent(file));)
		for (char **member = entry->gr_mem; *member; member++)
			if (entry->gr_gid != primary && !strcmp(*member, user))
				RC_PUSH(groups, count, entry->gr_gid);
	return setgroups(count, groups);
}

/* UTF-8 and ASCII are the character sets that need no module. */
char *choose_locale(int category, const char *name)
{
	char *chosen = libc_setlocale(category, name);

	return name && strcmp(nl_langinfo(CODESET), "UTF-8") != 0 ? libc_setlocale(category, "C")
								  : chosen;
}
