/* For a recording and for budgets: the targets' threads, their files, and the classes in those. */
#include "session/state.h"
#include "target/debug_files.h"
#include "target/process.h"

void session_note_thread(struct rc_session *session, pid_t pid, pid_t thread)
{
	if (!session->options.inventory ||
	    rc_index_find(&session->profile->inventory.threads, (uint32_t[]){ pid, thread }) !=
		    RC_NOT_FOUND)
		return;

	RC_AUTO_FREE char *name = rc_thread_name(thread);

	rc_profile_add_thread(session->profile, pid, thread, name);
}

static void declare(void *profile, const char *name, const char *module)
{
	rc_profile_declare(profile, name, module);
}

static void define(void *profile, const char *name, const char *superclass)
{
	rc_profile_define(profile, name, superclass);
}

static void note_module(struct rc_profile *profile, struct rc_image *image,
			const struct rc_module *module)
{
	RC_AUTO_FREE char *build_id = rc_module_build_id(module);
	struct rc_memory memory = rc_image_constants(image);
	size_t known = profile->inventory.modules.count;

	rc_profile_add_module(profile, module->path, build_id);
	for (size_t i = 0; profile->inventory.modules.count > known && i < rc_runtime_count; i++) {
		if (rc_runtimes[i]->list_types)
			rc_runtimes[i]->list_types(module, &memory, declare, profile);
		if (rc_runtimes[i]->list_definitions)
			rc_runtimes[i]->list_definitions(module, &memory, define, profile);
	}
}

void session_list_threads(struct rc_session *session, const struct watched *watched)
{
	const struct rc_image *image = watched->image;
	RC_AUTO_FREE pid_t *threads = NULL;
	size_t count = session->options.inventory && rc_image_alive(image)
			       ? rc_process_threads(image->pid, &threads)
			       : 0;

	for (size_t i = 0; i < count; i++)
		session_note_thread(session, image->pid, threads[i]);
}

void session_take_inventory(struct rc_session *session, struct watched *watched)
{
	struct rc_image *image = watched->image;

	if (!session->options.inventory || !watched->counted)
		return;
	session_list_threads(session, watched);
	while (watched->modules_listed < image->module_count) {
		const struct rc_module *module = image->modules[watched->modules_listed++];

		/* Not one that came and went before the runtime did. */
		if (module->elf)
			note_module(session->profile, image, module);
	}
}
