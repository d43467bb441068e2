/* Looking for runtimes in a watched image, and starting to count it. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "session/state.h"

#define PROCESSES_ANNOUNCED 20

void session_account_cpu(struct rc_session *session, struct watched *watched)
{
	if (!watched->counted || session->stopped)
		return;

	double used = rc_image_cpu_seconds(watched->image);

	if (used > watched->cpu_seconds) {
		session->profile->cpu_seconds += used - watched->cpu_seconds;
		watched->cpu_seconds = used;
	}
}

void session_tolerate(struct rc_session *session, struct rc_error *error)
{
	if (error && error->code != ESRCH)
		rc_profile_warn_of_gap(session->profile, "not counted: %s%s%s", error->message,
				       error->remedy ? "; " : "", error->remedy ?: "");
	rc_error_free(error);
}

void session_warn_of_new_runtimes(struct rc_session *session, const struct watched *watched,
				  const char *effect)
{
	const struct rc_image *image = watched->image;

	for (size_t i = watched->modules_examined; i < image->module_count; i++)
		if (rc_runtime_in(image->modules[i]))
			rc_profile_warn_of_gap(session->profile, "process %d loaded %s, %s",
					       image->pid, basename(image->modules[i]->path),
					       effect);
}

void session_warn_of_lost_leader(struct rc_session *session, pid_t pid)
{
	rc_profile_warn_of_gap(
		session->profile,
		"the main thread of process %d has exited: runtimes that it loads from now on "
		"are missed, and with perf-event uprobes (see `rcprobe doctor`) so is all else",
		pid);
}

static bool is_same_file(const struct rc_module *left, const struct rc_module *right)
{
	return left->device == right->device && left->inode == right->inode;
}

/* Not so iconv's modules, which come and go by the dozen. */
static bool calls_a_runtime(const struct rc_module *module)
{
	for (size_t runtime = 0; runtime < rc_runtime_count; runtime++)
		for (size_t i = 0; i < rc_runtimes[runtime]->entry_count; i++)
			if (rc_module_imports(module, rc_runtimes[runtime]->entries[i].symbol))
				return true;
	return false;
}

/* Types and sites are known by their addresses, which the new library may share with the old. */
static void warn_if_in_its_place(struct rc_profile *profile, const struct rc_module *old,
				 const struct rc_module *later)
{
	if ((is_same_file(old, later) && old->bias == later->bias) ||
	    !rc_modules_overlap(old, later))
		return;

	bool types = rc_runtime_types_in(old);

	profile->has_gaps |= types;
	if (types || (profile->depth && (calls_a_runtime(old) || calls_a_runtime(later))))
		rc_profile_warn(
			profile,
			"%s was loaded where %s had been: the %s of each may be counted under "
			"the other's names",
			basename(later->path), basename(old->path),
			types ? "types and sites" : "sites");
}

void session_warn_of_replacements(struct rc_session *session, struct watched *watched)
{
	const struct rc_image *image = watched->image;

	for (size_t later = watched->modules_compared;
	     watched->counted && later < image->module_count; later++)
		for (size_t old = 0; old < later; old++)
			warn_if_in_its_place(session->profile, image->modules[old],
					     image->modules[later]);
	watched->modules_compared = image->module_count;
}

/* Probes belong to a file, so they already cover a second mapping of it. */
static bool is_repeat(const struct rc_image *image, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (is_same_file(image->modules[i], image->modules[index]))
			return true;
	return false;
}

static void announce(struct rc_session *session, struct watched *watched,
		     const struct rc_runtime_copy *copies, size_t count)
{
	const struct rc_image *image = watched->image;
	RC_AUTO_FREE char *runtimes = NULL;

	if (!session->started) {
		session->started = rc_now();
		gettimeofday(&session->profile->started, NULL);
	}
	if (!watched->counted) {
		watched->counted = true;
		session->profile->attached++;
		watched->cpu_seconds = rc_image_cpu_seconds(image);
		rc_profile_add_process(session->profile, image->pid, basename(image->executable));
	}
	for (const struct rc_runtime_copy *copy = copies; copy < copies + count; copy++) {
		RC_AUTO_FREE char *missing = rc_runtime_describe_missing(copy);

		if (copy->located.gap)
			rc_profile_warn_of_gap(session->profile, "%s", missing);
		else if (missing)
			rc_profile_warn(session->profile, "%s", missing);
		rc_profile_add_runtime(session->profile, rc_runtimes[copy->runtime]->name);
		rc_append(&runtimes, "%s%zu %s entry points in %s", runtimes ? ", " : "",
			  rc_runtime_found_count(copy), rc_runtimes[copy->runtime]->title,
			  basename(copy->module->path));
	}
	if (!image->followed || session->profile->process_count <= PROCESSES_ANNOUNCED)
		rc_log("Tracing %s (pid %d): %s", basename(image->executable), image->pid,
		       runtimes);
	else if (session->profile->process_count == PROCESSES_ANNOUNCED + 1)
		rc_log("Tracing more processes; --json lists them all");
}

/* Moves the usable copies to the front. One that is not costs the others nothing. */
static struct rc_error *keep_usable(struct rc_session *session, struct rc_runtime_copy *copies,
				    size_t *count)
{
	for (size_t i = *count; i--;) {
		struct rc_error *error = rc_runtime_check_usable(&copies[i]);
		struct rc_runtime_copy unusable = copies[i];

		if (!error)
			continue;
		if (*count == 1)
			return error;
		session_tolerate(session, error);
		copies[i] = copies[--*count];
		copies[*count] = unusable;
	}
	return NULL;
}

static struct rc_error *attach(struct rc_session *session, struct watched *watched,
			       struct rc_runtime_copy *copies, size_t count)
{
	RC_TRY(keep_usable(session, copies, &count));
	RC_TRY(session->engine->ops->attach(session->engine, watched->image, copies, count));
	session_list_threads(session, watched);
	announce(session, watched, copies, count);
	return NULL;
}

struct rc_error *session_examine(struct rc_session *session, struct watched *watched)
{
	const struct rc_image *image = watched->image;
	RC_AUTO_FREE struct rc_runtime_copy *copies = NULL;
	struct rc_runtime_copy copy;
	size_t count = 0;

	session_warn_of_replacements(session, watched);
	for (; watched->modules_examined < image->module_count; watched->modules_examined++)
		for (size_t runtime = 0; runtime < rc_runtime_count; runtime++)
			if (!(session->engine->ops->probes_files &&
			      is_repeat(image, watched->modules_examined)) &&
			    rc_runtime_locate(runtime, image->modules[watched->modules_examined],
					      &copy))
				RC_PUSH(copies, count, copy);

	struct rc_error *error = count ? attach(session, watched, copies, count) : NULL;

	for (size_t i = 0; i < count; i++)
		free(copies[i].located.functions);
	return error;
}
