/* Holding a command's process when it loads a library, to count a runtime from its start. */
#include <string.h>

#include "base/clock.h"
#include "session/command.h"

/* Without BPF, system calls are watched instead. That costs about 50 µs each, and a program starts
 * with a few hundred. */
#define STOPS_WATCHED 6000
/* After a runtime, until libraries have stopped coming: they may hold another, or its names. */
#define QUIET_STOPS_WATCHED 400
#define LATE_LOOK_SECONDS 0.25

static void hold_at(struct rc_session *session, struct watched *watched,
		    const struct rc_module *module, struct rc_function hook)
{
	struct command *command = session->source_state;

	if (!command->hooks_tried)
		session->hooks = rc_hooks_open(RC_HOOKS_FOLLOW);
	command->hooks_tried = true;
	if (session->hooks)
		rc_hooks_hold_follower(session->hooks, &watched->hooked, watched->image->pid,
				       module, hook);
}

/* The dynamic loader calls its debugger hook when libraries are mapped, before they run. */
static void hold_at_library_loads(struct rc_session *session, struct member *member)
{
	static const char *const hook_name = "_dl_debug_state";
	struct watched *watched = member->watched;
	const struct rc_image *image = watched->image;

	member->is_dynamic = false;
	for (size_t i = 0; i < image->module_count; i++) {
		const struct rc_module *module = image->modules[i];
		struct rc_function hook = { 0 };

		if (rc_module_find_segment(module, PT_INTERP))
			member->is_dynamic = true;
		else if (!rc_module_needs(module, ""))
			rc_module_find_functions(module, &hook_name, 1, &hook);
		if (hook.address) {
			hold_at(session, watched, module, hook);
			return;
		}
	}
}

void loads_begin(struct rc_session *session, struct member *member)
{
	member->stops = member->quiet_stops = 0;
	hold_at_library_loads(session, member);
	session_tolerate(session, session_examine(session, member->watched));
}

static void examine_new_libraries(const struct command *command, struct watched *watched)
{
	struct rc_session *session = command->session;

	session_tolerate(session,
			 rc_image_refresh(watched->image) ?: session_examine(session, watched));
	if (!watched->counted)
		return;

	/* Their unwind rules and anchors before their code runs, and the names of their types
	 * before they are unmapped. A lone process loses none of its -d to that. */
	double start = rc_now();

	session->engine->ops->sync(session->engine, RC_SYNC_NAMES);
	session->started += session->profile->process_count == 1 ? rc_now() - start : 0;
}

void loads_on_held(void *context, pid_t pid, pid_t thread)
{
	const struct command *command = context;
	struct watched *watched = find_watched(command, pid);

	if (!watched || !watched->hooked.sees_loads)
		return;
	watched->image->held_thread = thread;
	examine_new_libraries(command, watched);
}

/* Only while it starts; but for as long as it has no runtime if --exe has asked for this one. */
static bool is_watching_loads(const struct command *command, pid_t pid)
{
	const struct watched *watched = find_watched(command, pid);
	const struct member *member = find_member(command, pid);
	const struct rc_session *session = command->session;

	if (!watched || watched->hooked.sees_loads ||
	    (!member->is_dynamic && !session->engine->ops->needs_hold))
		return false;
	if (watched->counted)
		return member->quiet_stops < QUIET_STOPS_WATCHED;
	return member->stops < STOPS_WATCHED || session->target->exe;
}

bool loads_are_watched(void *context, pid_t pid)
{
	bool watching = is_watching_loads(context, pid);
	struct member *member = find_member(context, pid);

	if (watching && member->stops < STOPS_WATCHED)
		member->stops++;
	if (watching && member->quiet_stops < QUIET_STOPS_WATCHED)
		member->quiet_stops++;
	return watching;
}

void loads_look_late(const struct command *command, pid_t pid)
{
	struct rc_session *session = command->session;
	struct watched *watched = find_watched(command, pid);

	if (!watched || watched->hooked.sees_loads || is_watching_loads(command, pid))
		return;
	rc_error_free(rc_image_refresh(watched->image));
	if (!session->engine->ops->needs_hold) {
		if (!session->engine->ops->samples)
			session_warn_of_new_runtimes(session, watched,
						     "whose first moments are not counted");
		session_tolerate(session, session_examine(session, watched));
		return;
	}
	session_note_unloads(session, watched);
	session_warn_of_new_runtimes(
		session, watched,
		watched->counted ? "a second runtime, which takes CAP_BPF and CAP_PERFMON to count"
				 : "too late to be counted; name the process with --exe");
	watched->modules_examined = watched->image->module_count;
}

void loads_look_at_all(struct rc_session *session)
{
	struct command *command = session->source_state;

	for (const struct member *member = command->members; member; member = member->hh.next) {
		struct watched *watched = find_watched(command, member->pid);

		/* The thread that took the main one's place may have been on its way out too. */
		if (watched) {
			rc_image_check_thread(watched->image, 0);
			rc_links_keep(&watched->hooked.links, watched->image);
		}
		loads_look_late(command, member->pid);
	}
	command->next_late_look = rc_now() + LATE_LOOK_SECONDS;
}

void loads_on_mapped_code(void *context, pid_t pid, pid_t thread)
{
	if (!is_watching_loads(context, pid))
		return;

	struct watched *watched = find_watched(context, pid);

	find_member(context, pid)->quiet_stops = 0;
	watched->image->held_thread = thread;
	examine_new_libraries(context, watched);
}
