#include "session/find.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/capabilities.h"
#include "base/log.h"
#include "runtime/runtime.h"
#include "target/process.h"

static bool has_runtime(const struct rc_image *image)
{
	for (size_t i = 0; i < image->module_count; i++)
		if (rc_runtime_in(image->modules[i]))
			return true;
	return false;
}

static bool has_allocator(const struct rc_image *image)
{
	for (size_t i = 0; i < image->module_count; i++)
		if (rc_runtime_hooks_in(image->modules[i], RC_HOOKS_ALLOCS))
			return true;
	return false;
}

/* What -p means by one of these is the program that it started. */
static bool only_starts_others(const struct rc_image *image)
{
	static const char *const starters[] = { "sh",	"bash", "dash",	   "zsh",  "fish",
						"sudo", "time", "timeout", "tini", NULL };

	return rc_matches_any(basename(image->executable), starters) ||
	       rc_role_is_tool(rc_runtime_role(image->executable));
}

static struct rc_error *consider(const struct rc_target_options *target, pid_t pid,
				 struct rc_found *found)
{
	struct rc_image *image;

	RC_TRY(rc_image_open(pid, &image));
	if (has_runtime(image) || (target->any_program && has_allocator(image) &&
				   (target->exe || !only_starts_others(image))))
		RC_PUSH(found->images, found->count, image);
	else
		rc_image_close(image);
	return NULL;
}

static bool is_wanted(pid_t pid, const char *glob)
{
	if (glob)
		return rc_process_matches(pid, glob);

	RC_AUTO_FREE char *executable = rc_process_executable(pid);

	return executable && !rc_role_is_tool(rc_runtime_role(executable));
}

static struct rc_error *ambiguous(pid_t pid, const struct rc_found *found)
{
	RC_AUTO_FREE char *list = NULL;

	for (size_t i = 0; i < found->count; i++)
		rc_append(&list, "%s%s (pid %d)", i ? ", " : "",
			  basename(found->images[i]->executable), found->images[i]->pid);
	return rc_error_new(
		0, "choose one with -p, or all of one name by adding --exe NAME",
		"process %d has no runtime itself, and several of its descendants do: %s", pid,
		list);
}

/* Whether those from `first` on are all workers of the process. */
static bool are_workers_of(pid_t pid, const struct rc_found *found, size_t first)
{
	RC_AUTO_FREE pid_t *workers = NULL;
	size_t count = first < found->count ? rc_process_workers(pid, &workers) : 0;
	size_t matches = 0;

	for (size_t i = first; i < found->count; i++)
		for (size_t j = 0; j < count; j++)
			matches += found->images[i]->pid == workers[j];
	return matches == found->count - first;
}

struct rc_error *rc_find_targets(const struct rc_target_options *target, rc_skip_process *skip,
				 void *context, struct rc_found *found)
{
	struct rc_process_status status = { 0 };

	*found = (struct rc_found){ 0 };
	/* A thread's id stands for its process. */
	if (target->pid && !rc_process_status(target->pid, &status))
		return rc_process_missing(target->pid);
	if (target->pid && (!target->exe || rc_process_matches(status.pid, target->exe)) &&
	    !(skip && skip(context, status.pid)))
		RC_TRY(consider(target, status.pid, found));
	if (found->count && !target->exe)
		return NULL;

	RC_AUTO_FREE pid_t *pids = NULL;
	size_t count = rc_process_list(status.pid, &pids);

	for (size_t i = 0; i < count; i++) {
		if ((skip && skip(context, pids[i])) || !is_wanted(pids[i], target->exe) ||
		    rc_process_shares_memory_with_parent(pids[i]))
			continue;

		struct rc_error *error = consider(target, pids[i], found);

		if (error && error->code != ESRCH)
			return error;
		rc_error_free(error);
	}
	if (target->exe || !found->count)
		return NULL;
	found->are_workers = !target->no_follow && are_workers_of(status.pid, found, 0);
	if (found->are_workers)
		return NULL;
	if (!are_workers_of(found->images[0]->pid, found, 1))
		return ambiguous(status.pid, found);
	while (found->count > 1)
		rc_image_close(found->images[--found->count]);
	rc_log("rcprobe: process %d has no runtime itself; taking its descendant %s (pid %d)",
	       status.pid, basename(found->images[0]->executable), found->images[0]->pid);
	return NULL;
}

void rc_found_destroy(struct rc_found *found)
{
	for (size_t i = 0; i < found->count; i++)
		rc_image_close(found->images[i]);
	free(found->images);
	*found = (struct rc_found){ 0 };
}

struct rc_error *rc_no_target_error(const struct rc_target_options *target, bool offer_wait)
{
	RC_AUTO_FREE char *runtimes = rc_runtime_titles();

	if (target->any_program && target->exe)
		return rc_error_new(0, "check the name; other users' processes need sudo",
				    "found no process named '%s'", target->exe);
	if (target->any_program)
		return rc_error_new(
			0, "check the process id; a static program needs its symbols",
			"process %d only starts other programs, or has no malloc that can be found",
			target->pid);
	if (target->exe && !rc_capabilities_held(RC_CAP(SYS_PTRACE)))
		return rc_error_new(
			0,
			"check the name; to see other users' processes, run it with sudo, or grant CAP_SYS_PTRACE",
			"found no process named '%s' with a %s runtime", target->exe, runtimes);
	if (target->exe)
		return rc_error_new(
			0,
			offer_wait ? "check the name, or add --wait if it is yet to start"
				   : "--exe takes the name of the executable, or a glob",
			"found no process named '%s' with a %s runtime", target->exe, runtimes);

	RC_AUTO_FREE char *executable = rc_process_executable(target->pid);

	return rc_error_new(0,
			    offer_wait
				    ? "check the process id, or add --wait if it is still starting"
				    : "check the process id",
			    "there is no %s runtime in process %d (%s) or its descendants",
			    runtimes, target->pid, executable ? basename(executable) : "gone");
}
