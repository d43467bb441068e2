#include "cli/outputs.h"

#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "cli/heap_flags.h"
#include "cli/overwrite.h"

static struct rc_error *add(struct rc_output *output, const char *path)
{
	RC_TRY(rc_destination_open(&output->destination, path));
	output->sink.stream = output->destination.stream;
	return NULL;
}

/* The flag chooses the format, whatever the name says. */
static void warn_of_extension(enum rc_format_id id, const char *path)
{
	const char *extension = strrchr(path, '.') ?: "";
	RC_AUTO_FREE char *remedy = NULL;

	for (size_t other = 0; other < RC_MAX_FORMATS; other++) {
		const struct rc_format *format = &rc_formats[other];

		if (other != id && format->extension && !strcasecmp(extension, format->extension))
			remedy = format->letter ? rc_format("-%c writes that", format->letter)
						: rc_format("--%s writes that", format->flag);
	}
	if (remedy && !strcasecmp(extension, ".svg"))
		rc_append(&remedy, ", and Graphviz makes it of --dot");
	if (!strcasecmp(extension, ".png") || !strcasecmp(extension, ".pdf"))
		rc_append(&remedy, "convert it afterwards");
	if (remedy)
		rc_log("rcprobe: notice: %s will not be in the format of its name; %s", path,
		       remedy);
}

static struct rc_error *add_all(struct rc_outputs *outputs, const struct rc_options *options)
{
	for (size_t id = 0; id < RC_FORMAT_TABLE; id++) {
		if (!options->exports[id])
			continue;
		RC_TRY(add(&outputs->items[id], options->exports[id]));
		outputs->stdout_taken |= outputs->items[id].destination.fd == STDOUT_FILENO;
	}
	outputs->items[RC_FORMAT_TABLE].sink.style = rc_style_detect(options->top, options->width);
	return outputs->stdout_taken ? NULL : add(&outputs->items[RC_FORMAT_TABLE], "-");
}

static struct rc_error *check_paths(const struct rc_outputs *outputs,
				    const struct rc_options *options)
{
	for (size_t id = 0; id < RC_MAX_FORMATS; id++) {
		const struct rc_destination *destination = &outputs->items[id].destination;

		if (!destination->stream)
			continue;
		if (rc_formats[id].binary && isatty(destination->fd))
			return rc_error_new(0, "give a file, or redirect it",
					    "will not write binary data to a terminal");
		RC_TRY(rc_check_overwrite(options, destination, id));
		for (size_t other = 0; other < id; other++)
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
static void catch_signal(int number)
{
	struct sigaction before;

	if (!sigaction(number, NULL, &before) && before.sa_handler == SIG_DFL)
		sigaction(number,
			  &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = SA_RESTART },
			  NULL);
}

/* SIGPIPE, as after `| head`, may kill us only if there is no file to finish and no command. */
static void catch_write_signals(const struct rc_options *options)
{
	bool has_more = options->target.command;

	for (size_t id = 0; id < RC_MAX_FORMATS; id++)
		has_more |= options->exports[id] && strcmp(options->exports[id], "-") != 0;
	if (has_more)
		catch_signal(SIGPIPE);
	catch_signal(SIGXFSZ);
}

int rc_outputs_open(struct rc_outputs *outputs, const struct rc_options *options, unsigned parts)
{
	*outputs = (struct rc_outputs){ 0 };
	outputs->items[RC_FORMAT_HTML].sink.page = &outputs->page;
	catch_write_signals(options);

	int status = rc_status_of(add_all(outputs, options), RC_FAILURE)
			     ?: rc_status_of(check_paths(outputs, options), RC_USAGE);

	for (size_t id = 0; !status && id < RC_FORMAT_TABLE; id++)
		warn_of_extension(id, options->exports[id] ?: "");
	/* With --values, any output of a heap can show dictionary keys in its paths. */
	for (size_t id = 0; (parts & RC_PART_HEAP) && id < RC_MAX_FORMATS; id++)
		outputs->items[id].destination.secret =
			options->heap.values || id == RC_FORMAT_RECORDING ||
			(rc_lists_objects(options, id) && !options->heap.no_values);
	return status;
}

struct rc_sink *rc_outputs_sink(struct rc_outputs *outputs, enum rc_format_id id)
{
	struct rc_output *output = &outputs->items[id];

	return output->sink.stream && !output->failed ? &output->sink : NULL;
}

bool rc_outputs_remain(struct rc_outputs *outputs)
{
	for (size_t id = 0; id < RC_MAX_FORMATS; id++)
		if (rc_outputs_sink(outputs, id))
			return true;
	return false;
}

static void perform(struct rc_outputs *outputs, enum rc_format_id id,
		    struct rc_error *(*step)(struct rc_destination *destination))
{
	struct rc_output *output = &outputs->items[id];

	if (rc_outputs_sink(outputs, id) && rc_status_of(step(&output->destination), RC_FAILURE))
		output->failed = outputs->failed = true;
}

bool rc_outputs_flush(struct rc_outputs *outputs)
{
	bool sent = true;

	for (size_t id = 0; id < RC_MAX_FORMATS; id++) {
		perform(outputs, id, rc_destination_flush);
		sent &= !rc_outputs_sink(outputs, id) ||
			!rc_destination_backed_up(&outputs->items[id].destination);
	}
	return sent;
}

/* A command may since have built its program at that path. */
static void check_again(struct rc_outputs *outputs, enum rc_format_id id)
{
	struct rc_output *output = &outputs->items[id];

	if (rc_outputs_sink(outputs, id) &&
	    rc_status_of(rc_check_contents(&output->destination, id), RC_FAILURE))
		output->failed = outputs->failed = true;
}

void rc_outputs_publish(struct rc_outputs *outputs, enum rc_format_id id)
{
	check_again(outputs, id);
	if (outputs->items[id].destination.path)
		perform(outputs, id, rc_destination_commit);
}

void rc_outputs_replace(struct rc_outputs *outputs, enum rc_format_id id)
{
	check_again(outputs, id);
	perform(outputs, id, rc_destination_replace);
}

void rc_outputs_commit(struct rc_outputs *outputs)
{
	rc_progress_clear();
	rc_outputs_flush(outputs);
	/* Files first: a reader can keep us waiting for ever. */
	for (size_t id = 0; id < RC_MAX_FORMATS; id++)
		rc_outputs_publish(outputs, id);
	for (size_t id = 0; id < RC_MAX_FORMATS; id++)
		if (!outputs->items[id].destination.path)
			perform(outputs, id, rc_destination_commit);
}

void rc_outputs_close(struct rc_outputs *outputs)
{
	for (size_t id = 0; id < RC_MAX_FORMATS; id++)
		rc_destination_close(&outputs->items[id].destination);
	html_intervals_clear(&outputs->page.intervals);
}
