/* Looking for runtimes in a watched image, and starting to count it. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "session/state.h"
#include "target/process.h"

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
	if (!rc_modules_overlap(old, later))
		return;

	bool types = rc_runtime_types_in(old);

	if (types || (profile->depth && (calls_a_runtime(old) || calls_a_runtime(later))))
		rc_profile_warn_of_gap(
			profile,
			"%s was loaded where %s had been before rcprobe saw that one go: the %s of "
			"each may be counted under the other's names",
			basename(later->path), basename(old->path),
			types ? "types and sites" : "sites");
}

static void unload(struct rc_session *session, struct watched *watched, size_t index)
{
	struct rc_image *image = watched->image;
	struct rc_module *module = image->modules[index];
	struct rc_engine *engine = session->engine;

	session_take_inventory(session, watched);
	if (watched->counted && !session->stopped &&
	    (session->profile->depth || engine->ops->samples || rc_runtime_types_in(module) ||
	     rc_runtime_in(module) || calls_a_runtime(module)))
		engine->ops->unload(engine, image, module);
	rc_image_drop(image, module);
}

void session_note_unloads(struct rc_session *session, struct watched *watched)
{
	const struct rc_image *image = watched->image;

	for (size_t old = 0; old < image->module_count; old++) {
		if (!image->modules[old]->unmapped || !image->modules[old]->elf)
			continue;
		for (size_t later = old + 1; watched->counted && later < image->module_count;
		     later++)
			warn_if_in_its_place(session->profile, image->modules[old],
					     image->modules[later]);
		unload(session, watched, old);
	}
}

void session_start_clock(struct rc_session *session)
{
	session->started = rc_now();
	gettimeofday(&session->profile->started, NULL);
}

static void announce(struct rc_session *session, struct watched *watched,
		     const struct rc_runtime_copy *copies, size_t count)
{
	const struct rc_image *image = watched->image;
	RC_AUTO_FREE char *runtimes = NULL;

	if (!session->started)
		session_start_clock(session);
	if (!watched->counted) {
		watched->counted = true;
		session->profile->attached++;
		watched->cpu_seconds = rc_image_cpu_seconds(image);
		rc_profile_add_process(session->profile, image->pid, basename(image->executable));
	}
	for (const struct rc_runtime_copy *copy = copies; copy < copies + count; copy++) {
		RC_AUTO_FREE char *missing = rc_runtime_describe_missing(copy);

		if (missing && (copy->located.gap || copy->located.unknown_release))
			rc_profile_warn_of_gap(session->profile, "%s", missing);
		else if (missing)
			rc_profile_warn(session->profile, "%s", missing);
		rc_profile_add_runtime(session->profile, rc_runtimes[copy->runtime]->name);
		rc_append(&runtimes, "%s%zu %s entry points in %s", runtimes ? ", " : "",
			  rc_runtime_found_count(copy), rc_runtimes[copy->runtime]->title,
			  basename(copy->module->path));
	}

	size_t number = session->profile->process_count;
	char *line = NULL;

	if (number <= PROCESSES_ANNOUNCED || (!image->followed && !watched->is_worker))
		line = rc_format("Tracing %s (pid %d): %s", basename(image->executable), image->pid,
				 runtimes);
	else if (number == PROCESSES_ANNOUNCED + 1)
		line = rc_strdup("Tracing more processes; --json lists them all");
	if (line)
		RC_PUSH(session->announcements, session->announcement_count, line);
	if (image->followed)
		session_announce(session);
}

void session_announce(struct rc_session *session)
{
	for (size_t i = 0; i < session->announcement_count; i++) {
		rc_log("%s", session->announcements[i]);
		free(session->announcements[i]);
	}
	free(session->announcements);
	session->announcements = NULL;
	session->announcement_count = 0;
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

	session_note_unloads(session, watched);
	for (; watched->modules_examined < image->module_count; watched->modules_examined++) {
		struct rc_module *module = image->modules[watched->modules_examined];

		for (size_t runtime = 0; !module->unmapped && runtime < rc_runtime_table_count;
		     runtime++)
			if (rc_runtimes[runtime]->hooks == rc_engine_hooks(&session->options) &&
			    rc_runtime_locate(runtime, module, &copy))
				RC_PUSH(copies, count, copy);
	}

	struct rc_error *error = count ? attach(session, watched, copies, count) : NULL;

	/* That code excuses a process that has ended, whatever failed, and no other. */
	if (error && (!rc_image_alive(image) || rc_process_is_ending(image->pid)))
		error->code = ESRCH;
	else if (error && error->code == ESRCH)
		error->code = 0;
	for (size_t i = 0; i < count; i++)
		free(copies[i].located.functions);
	return error;
}
