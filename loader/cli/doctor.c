/* `rcprobe doctor`: tries what a run would do, but puts no probe on the target. */
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "cli/flags.h"
#include "engine/kernel/sampler.h"
#include "heap/live/live.h"
#include "session/find.h"
#include "target/process.h"

static __attribute__((format(printf, 3, 4))) void say(const char *verdict, const char *topic,
						      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	RC_AUTO_FREE char *raw = rc_vformat(format, arguments);
	va_end(arguments);

	RC_AUTO_FREE char *text = rc_text_printable(raw);

	printf("%-4s  %-7s  %s\n", verdict, topic, text);
}

/* Frees the error. True if there was none. */
static bool passes(const char *topic, struct rc_error *error)
{
	if (!error)
		return true;
	say("FAIL", topic, "%s", error->message);
	if (error->remedy)
		say("", "", "%s", error->remedy);
	rc_error_free(error);
	return false;
}

static bool check_engine(const struct rc_engine_ops *ops, struct rc_engine_options options)
{
	struct rc_profile profile;
	struct rc_engine *engine;

	rc_profile_init(&profile);

	bool works = passes(ops->name, ops->open(&options, &profile, &engine));

	if (works) {
		if (ops->samples)
			say("ok", ops->name, "%s", engine->method);
		else
			say("ok", ops->name, "%s; a counted call costs about %s ns", engine->method,
			    rc_nanoseconds(profile.call_cost).text);
		ops->close(engine);
	}
	rc_profile_destroy(&profile);
	return works;
}

static bool check_copy(const struct rc_runtime_copy *copy)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];

	if (!passes(ops->name, rc_runtime_check_usable(copy)))
		return false;

	RC_AUTO_FREE char *missing = rc_runtime_describe_missing(copy);

	say("ok", ops->name, "%zu of %zu entry points in %s", rc_runtime_found_count(copy),
	    ops->entry_count, copy->module->path);
	if (missing)
		say("warn", ops->name, "%s", missing);
	return true;
}

/* Frees the error. A heap can be read either way, so this is never a failure. */
static void report_snapshot(struct rc_error *obstacle, const char *otherwise)
{
	if (obstacle)
		say("warn", "heap", "%s; so a snapshot pauses for the whole copy",
		    obstacle->message);
	else
		say("ok", "heap", "%s", otherwise);
	rc_error_free(obstacle);
}

static bool check_image(struct rc_image *image)
{
	bool works = true;

	say("ok", "target", "%s (pid %d)", image->executable, image->pid);
	for (size_t i = 0; i < image->module_count; i++) {
		for (size_t runtime = 0; runtime < rc_runtime_count; runtime++) {
			struct rc_runtime_copy copy;

			if (rc_runtime_locate(runtime, image->modules[i], &copy)) {
				works &= check_copy(&copy);
				free(copy.located.functions);
			}
		}
	}
	report_snapshot(rc_live_check(image), "a live snapshot can copy it while it runs");
	return works;
}

static bool check_target(const struct rc_target_options *target)
{
	struct rc_found found;
	struct rc_error *error = rc_find_targets(target, NULL, NULL, &found);
	bool works = passes("target", error
					      ?: found.count ? NULL
							     : rc_no_target_error(target, false));

	for (size_t i = 0; works && i < found.count; i++)
		works = check_image(found.images[i]);
	rc_found_destroy(&found);
	return works;
}

static int run(const struct rc_options *options)
{
	struct utsname system;

	uname(&system);
	say("", "kernel", "%s %s on %s", system.sysname, system.release, system.machine);

	bool works = passes("/proc", rc_proc_check());

	if (works) {
		/* The first, auto, only switches between the others. */
		for (size_t i = 1; i < rc_engine_count; i++)
			works &= check_engine(rc_engines[i], options->engine_options);
		works &= check_engine(&rc_sampler_ops, options->engine_options);
		if (options->target.pid || options->target.exe)
			works &= check_target(&options->target);
		else
			report_snapshot(rc_live_check(NULL), "this kernel can take live snapshots");
	}

	if (!fflush(stdout))
		return works ? RC_SUCCESS : RC_FAILURE;
	rc_error_report(rc_error_new(errno, NULL, "cannot write standard output"));
	return RC_FAILURE;
}

static struct rc_error *check(struct rc_options *options)
{
	if (options->target.command)
		return rc_error_new(0, "it takes only -p or --exe",
				    "doctor does not take -- COMMAND");
	/* It needs no target, but --no-follow does. */
	return options->target.no_follow ? rc_options_check_target(options) : NULL;
}

const struct rc_command rc_doctor_command = {
	.name = "doctor",
	.summary = "show what works on this kernel and on a target",
	.usage = "[-p PID | --exe GLOB]",
	.description =
		"Try each engine on rcprobe itself. Given a target, also show which runtimes it "
		"has and whether a snapshot can be live, without changing it. A check that fails is followed by its remedy, and makes "
		"the status 1.",
	.examples = {
		{ "sudo rcprobe doctor", "Check this machine." },
		{ "sudo rcprobe doctor -p 1234", "Also check that a process can be traced." },
	},
	.flags = RC_FLAG_LIST(RC_PROCESS_FLAGS),
	.check = check,
	.run = run,
};
