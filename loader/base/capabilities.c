#include "base/capabilities.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/alloc.h"

static const struct {
	uint64_t bit;
	const char *name;
} used[] = {
	{ RC_CAP(BPF), "CAP_BPF" },
	{ RC_CAP(PERFMON), "CAP_PERFMON" },
	{ RC_CAP(SYS_PTRACE), "CAP_SYS_PTRACE" },
	{ RC_CAP(DAC_READ_SEARCH),
	  "CAP_DAC_READ_SEARCH (in its place, --engine inline needs CAP_DAC_OVERRIDE)" },
	{ RC_CAP(DAC_OVERRIDE), "CAP_DAC_OVERRIDE" },
	{ RC_CAP(CHECKPOINT_RESTORE), "CAP_CHECKPOINT_RESTORE" },
	{ RC_CAP(SETUID), "CAP_SETUID" },
	{ RC_CAP(SETGID), "CAP_SETGID" },
	{ RC_CAP(KILL), "CAP_KILL" },
	{ RC_CAP(SYS_NICE), "CAP_SYS_NICE" },
	{ RC_CAP(SYS_ADMIN), "CAP_SYS_ADMIN" },
};

/* The kernel's form: 32 capabilities to an element. */
struct sets {
	struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3];
};

static bool transfer(long call, struct sets *sets)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };

	return !syscall(call, &header, sets->halves);
}

bool rc_capabilities_held(uint64_t set)
{
	struct sets sets = { 0 };

	transfer(SYS_capget, &sets);
	return !(set & ~((uint64_t)sets.halves[1].effective << 32 | sets.halves[0].effective));
}

struct rc_remedy rc_remedy_grant(uint64_t needed)
{
	struct rc_remedy remedy = {
		"rcprobe has the capabilities for this, so something else refuses it: a security "
		"module, seccomp, lockdown or a user namespace (in a container, try "
		"--security-opt seccomp=unconfined)"
	};
	RC_AUTO_FREE char *missing = NULL;

	for (size_t i = 0; i < RC_LENGTH(used); i++)
		if (!rc_capabilities_held(needed & used[i].bit))
			rc_append(&missing, "%s%s", missing ? " and " : "", used[i].name);
	if (missing)
		snprintf(remedy.text, sizeof(remedy.text),
			 "%sgrant %s (in a container, %swith --cap-add)",
			 geteuid() ? "run it with sudo, or " : "", missing,
			 geteuid() ? "as root and " : "");
	return remedy;
}

void rc_capabilities_allow_self_inspection(void)
{
	/* This exposes us to nobody: a tracer needs every capability that we have. */
	if (getuid() == geteuid() && getgid() == getegid())
		prctl(PR_SET_DUMPABLE, 1);
}

bool rc_capabilities_drop(void)
{
	struct sets sets = { 0 };

	if (!geteuid())
		return true;
	if (!transfer(SYS_capget, &sets))
		return false;
	for (size_t i = 0; i < RC_LENGTH(used); i++) {
		for (size_t half = 0; half < RC_LENGTH(sets.halves); half++) {
			uint32_t kept = ~(used[i].bit >> 32 * half);

			sets.halves[half].effective &= kept;
			sets.halves[half].permitted &= kept;
			sets.halves[half].inheritable &= kept;
		}
	}
	return transfer(SYS_capset, &sets);
}
