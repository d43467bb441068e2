#include "cli/outputs.h"

#include "base/log.h"

static struct rc_error *add(struct rc_outputs *outputs, rc_format_writer *write, const char *path,
			    const struct rc_options *options)
{
	struct rc_output *output = &outputs->items[outputs->count++];

	output->write = write;
	output->view = options->view;
	if (write == rc_write_table)
		output->sink.style = rc_style_detect(options->top);
	else
		output->view.grouping = RC_BY_TYPE;
	RC_TRY(rc_destination_open(&output->destination, path));
	output->sink.stream = output->destination.stream;
	return NULL;
}

static struct rc_error *add_all(struct rc_outputs *outputs, const struct rc_options *options)
{
	static rc_format_writer *const writers[RC_EXPORT_KINDS] = {
		[RC_EXPORT_CSV] = rc_write_csv,
		[RC_EXPORT_JSON] = rc_write_json,
	};

	for (size_t kind = 0; kind < RC_EXPORT_KINDS; kind++)
		if (options->exports[kind])
			RC_TRY(add(outputs, writers[kind], options->exports[kind], options));
	for (size_t i = 0; i < outputs->count; i++)
		outputs->stdout_taken |= outputs->items[i].destination.fd == STDOUT_FILENO;
	return outputs->stdout_taken ? NULL : add(outputs, rc_write_table, "-", options);
}

static struct rc_error *check_distinct(const struct rc_outputs *outputs)
{
	for (size_t i = 0; i < outputs->count; i++)
		for (size_t j = 0; j < i; j++)
			if (rc_destination_same(&outputs->items[i].destination,
						&outputs->items[j].destination))
				return rc_error_new(0, "give each export a file of its own",
						    "two exports go to %s",
						    outputs->items[i].destination.label);
	return NULL;
}

int rc_outputs_open(struct rc_outputs *outputs, const struct rc_options *options)
{
	*outputs = (struct rc_outputs){ 0 };

	struct rc_error *failure = add_all(outputs, options);
	struct rc_error *error = failure ?: check_distinct(outputs);

	if (!error)
		return RC_SUCCESS;
	rc_error_report(error);
	return failure ? RC_FAILURE : RC_USAGE;
}

static void check(struct rc_outputs *outputs, struct rc_output *output, struct rc_error *error)
{
	if (error) {
		rc_error_report(error);
		output->failed = outputs->failed = true;
	}
}

bool rc_outputs_flush(struct rc_outputs *outputs)
{
	bool sent = true;

	for (struct rc_output *output = outputs->items; output < outputs->items + outputs->count;
	     output++) {
		if (!output->failed)
			check(outputs, output, rc_destination_flush(&output->destination));
		sent &= output->failed || !rc_destination_backed_up(&output->destination);
	}
	return sent;
}

static void commit(struct rc_outputs *outputs, bool files)
{
	for (struct rc_output *output = outputs->items; output < outputs->items + outputs->count;
	     output++)
		if (!output->failed && (output->destination.path != NULL) == files)
			check(outputs, output, rc_destination_commit(&output->destination));
}

void rc_outputs_write(struct rc_outputs *outputs, const struct rc_profile *profile,
		      enum rc_span span)
{
	rc_progress_clear();
	for (struct rc_output *output = outputs->items; output < outputs->items + outputs->count;
	     output++) {
		struct rc_view view;

		rc_view_build(&view, profile, &output->view, span);
		output->write(&output->sink, &view);
		rc_view_destroy(&view);
		output->sink.intervals += span == RC_LAST_INTERVAL;
	}
	rc_outputs_flush(outputs);
	if (span == RC_WHOLE_RUN) {
		/* Files first: a reader can keep us waiting for ever. */
		commit(outputs, true);
		commit(outputs, false);
	}
}

void rc_outputs_close(struct rc_outputs *outputs)
{
	for (size_t i = 0; i < outputs->count; i++)
		rc_destination_close(&outputs->items[i].destination);
}
