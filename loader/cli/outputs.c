#include "cli/outputs.h"

#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "cli/overwrite.h"

static struct rc_error *add(struct rc_output *output, const char *path)
{
	RC_TRY(rc_destination_open(&output->destination, path));
	output->sink.stream = output->destination.stream;
	return NULL;
}

/* The flag chooses the format, whatever the name says. */
static void warn_of_extension(enum rc_export kind, const char *path)
{
	static const struct {
		const char *extension;
		enum rc_export kind;
		const char *remedy;
	} formats[] = {
		{ ".csv", RC_EXPORT_CSV, "--csv writes that" },
		{ ".json", RC_EXPORT_JSON, "--json writes that" },
		{ ".svg", RC_EXPORT_FLAMEGRAPH,
		  "--flamegraph writes that, and Graphviz makes it of --dot" },
		{ ".hprof", RC_EXPORT_HPROF, "--hprof writes that" },
		{ ".rcp", RC_EXPORT_RECORDING, "-o writes that" },
		{ ".png", RC_EXPORT_KINDS, "convert it afterwards" },
		{ ".pdf", RC_EXPORT_KINDS, "convert it afterwards" },
	};
	const char *extension = strrchr(path, '.') ?: "";

	for (size_t i = 0; i < RC_LENGTH(formats); i++)
		if (kind != formats[i].kind && !strcasecmp(extension, formats[i].extension))
			rc_log("rcprobe: notice: %s will not be in the format of its name; %s",
			       path, formats[i].remedy);
}

static struct rc_error *add_all(struct rc_outputs *outputs, const struct rc_options *options)
{
	for (size_t kind = 0; kind < RC_EXPORT_TABLE; kind++) {
		if (!options->exports[kind])
			continue;
		RC_TRY(add(&outputs->items[kind], options->exports[kind]));
		outputs->stdout_taken |= outputs->items[kind].destination.fd == STDOUT_FILENO;
	}
	outputs->items[RC_EXPORT_TABLE].sink.style = rc_style_detect(options->top);
	return outputs->stdout_taken ? NULL : add(&outputs->items[RC_EXPORT_TABLE], "-");
}

static struct rc_error *check_paths(const struct rc_outputs *outputs,
				    const struct rc_options *options)
{
	for (size_t kind = 0; kind < RC_EXPORT_KINDS; kind++) {
		const struct rc_destination *destination = &outputs->items[kind].destination;
		bool binary = kind == RC_EXPORT_PPROF || kind == RC_EXPORT_HPROF ||
			      kind == RC_EXPORT_RECORDING;

		if (!destination->stream)
			continue;
		if (binary && isatty(destination->fd))
			return rc_error_new(0, "give a file, or redirect it",
					    "will not write binary data to a terminal");
		RC_TRY(rc_check_overwrite(options, destination, kind));
		for (size_t other = 0; other < kind; other++)
			if (outputs->items[other].sink.stream &&
			    rc_destination_same(destination, &outputs->items[other].destination))
				return rc_error_new(0, "give each export a file of its own",
						    "two exports go to %s", destination->label);
	}
	return NULL;
}

static void do_nothing(int number RC_UNUSED)
{
}

/* The write then fails with an error. Unlike SIG_IGN, a handler is not passed on to a command. */
static void survive(int number)
{
	struct sigaction before;

	if (!sigaction(number, NULL, &before) && before.sa_handler == SIG_DFL)
		sigaction(number,
			  &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = SA_RESTART },
			  NULL);
}

/* A reader that has gone, as `head` does, ends us in silence only if nothing is lost by that. */
static void survive_failed_writes(const struct rc_options *options)
{
	bool has_more = options->target.command;

	for (size_t kind = 0; kind < RC_EXPORT_KINDS; kind++)
		has_more |= options->exports[kind] && strcmp(options->exports[kind], "-") != 0;
	if (has_more)
		survive(SIGPIPE);
	survive(SIGXFSZ);
}

int rc_outputs_open(struct rc_outputs *outputs, const struct rc_options *options)
{
	*outputs = (struct rc_outputs){ 0 };
	survive_failed_writes(options);

	int status = rc_status_of(add_all(outputs, options), RC_FAILURE)
			     ?: rc_status_of(check_paths(outputs, options), RC_USAGE);

	for (size_t kind = 0; !status && kind < RC_EXPORT_TABLE; kind++)
		warn_of_extension(kind, options->exports[kind] ?: "");
	return status;
}

struct rc_sink *rc_outputs_sink(struct rc_outputs *outputs, enum rc_export kind)
{
	struct rc_output *output = &outputs->items[kind];

	return output->sink.stream && !output->failed ? &output->sink : NULL;
}

bool rc_outputs_remain(struct rc_outputs *outputs)
{
	for (size_t kind = 0; kind < RC_EXPORT_KINDS; kind++)
		if (rc_outputs_sink(outputs, kind))
			return true;
	return false;
}

static void perform(struct rc_outputs *outputs, enum rc_export kind,
		    struct rc_error *(*step)(struct rc_destination *destination))
{
	struct rc_output *output = &outputs->items[kind];

	if (rc_outputs_sink(outputs, kind) && rc_status_of(step(&output->destination), RC_FAILURE))
		output->failed = outputs->failed = true;
}

bool rc_outputs_flush(struct rc_outputs *outputs)
{
	bool sent = true;

	for (size_t kind = 0; kind < RC_EXPORT_KINDS; kind++) {
		perform(outputs, kind, rc_destination_flush);
		sent &= !rc_outputs_sink(outputs, kind) ||
			!rc_destination_backed_up(&outputs->items[kind].destination);
	}
	return sent;
}

/* A command may since have built its program at that path. */
static void check_again(struct rc_outputs *outputs, enum rc_export kind)
{
	struct rc_output *output = &outputs->items[kind];

	if (rc_outputs_sink(outputs, kind) &&
	    rc_status_of(rc_check_contents(&output->destination, kind), RC_FAILURE))
		output->failed = outputs->failed = true;
}

void rc_outputs_publish(struct rc_outputs *outputs, enum rc_export kind)
{
	check_again(outputs, kind);
	if (outputs->items[kind].destination.path)
		perform(outputs, kind, rc_destination_commit);
}

void rc_outputs_replace(struct rc_outputs *outputs, enum rc_export kind)
{
	check_again(outputs, kind);
	perform(outputs, kind, rc_destination_replace);
}

void rc_outputs_commit(struct rc_outputs *outputs)
{
	rc_progress_clear();
	rc_outputs_flush(outputs);
	/* Files first: a reader can keep us waiting for ever. */
	for (size_t kind = 0; kind < RC_EXPORT_KINDS; kind++)
		rc_outputs_publish(outputs, kind);
	for (size_t kind = 0; kind < RC_EXPORT_KINDS; kind++)
		if (!outputs->items[kind].destination.path)
			perform(outputs, kind, rc_destination_commit);
}

void rc_outputs_close(struct rc_outputs *outputs)
{
	for (size_t kind = 0; kind < RC_EXPORT_KINDS; kind++)
		rc_destination_close(&outputs->items[kind].destination);
}
