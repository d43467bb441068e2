/* The provenance table: for each metadata pointer, where its type came from. */
#include <string.h>

#include "base/order.h"
#include "output/fields.h"
#include "output/graph/sections.h"

enum column {
	ADDRESS,
	KIND,
	NAME,
	MANGLED,
	LABEL,
	MODULE,
	BINARY,
	LOCATION,
	COLUMNS
};

static const char *const columns[COLUMNS] = { "address", "kind",   "name",   "mangled",
					      "label",	 "module", "binary", "location" };

struct row {
	const struct rc_origin *origin;
	char *texts[COLUMNS];
};

static int compare_rows(const void *left_row, const void *right_row)
{
	const struct row *left = left_row;
	const struct row *right = right_row;

	return strcmp(left->texts[NAME], right->texts[NAME])
		       ?: RC_ASCENDING(left->origin, right->origin);
}

static size_t list_rows(const struct rc_view *view, struct row **rows)
{
	const struct rc_index *origins = &view->profile->inventory.origins;
	size_t count = 0;

	*rows = rc_calloc(origins->count, sizeof(**rows));
	for (size_t i = 0; i < origins->count; i++) {
		const struct rc_origin *origin = rc_index_at(origins, i);

		if (view->selected[origin->type->number])
			(*rows)[count++] =
				(struct row){ origin,
					      { rc_format("0x%llx", origin->key.type.type),
						(char *)origin->kind, (char *)origin->type->name,
						(char *)origin->mangled, (char *)origin->label,
						(char *)origin->type->module,
						(char *)origin->binary,
						rc_location_text(origin->file, origin->line) } };
	}
	qsort(*rows, count, sizeof(**rows), compare_rows);
	return count;
}

static void write_rows(const struct rc_sink *sink, const struct rc_view *view,
		       void (*write)(const struct rc_sink *sink, const struct row *row, bool first))
{
	RC_AUTO_FREE struct row *rows = NULL;
	size_t count = list_rows(view, &rows);

	for (size_t i = 0; i < count; i++) {
		write(sink, &rows[i], !i);
		free(rows[i].texts[ADDRESS]);
		free(rows[i].texts[LOCATION]);
	}
}

/* A paragraph for each, as seven long texts fit in no terminal's columns. */
static void write_paragraph(const struct rc_sink *sink, const struct row *row, bool first)
{
	fputs(first ? "" : "\n", sink->stream);
	rc_draw_text(sink, RC_STRONG, "%s", row->texts[NAME]);
	heap_item(sink, RC_PLAIN, "  metadata ", "%s in process %u", row->texts[ADDRESS],
		  row->origin->pid);
	for (int column = KIND; column < COLUMNS; column++) {
		RC_AUTO_FREE char *lead = rc_format("  %-9s", columns[column]);

		if (column != NAME && *row->texts[column])
			heap_item(sink, RC_PLAIN, lead, "%s", row->texts[column]);
	}
}

void rc_write_provenance_table(const struct rc_sink *sink, const struct rc_view *view)
{
	write_rows(sink, view, write_paragraph);
}

static void write_csv_row(const struct rc_sink *sink, const struct row *row, bool first RC_UNUSED)
{
	fprintf(sink->stream, "%u,%s", row->origin->pid, row->origin->type->runtime);
	for (int column = 0; column < COLUMNS; column++) {
		putc(',', sink->stream);
		rc_csv_field(sink->stream, row->texts[column]);
	}
	fputs("\r\n", sink->stream);
}

void rc_write_provenance_csv(const struct rc_sink *sink, const struct rc_view *view)
{
	fputs("pid,runtime", sink->stream);
	for (int column = 0; column < COLUMNS; column++)
		fprintf(sink->stream, ",%s", columns[column]);
	fputs("\r\n", sink->stream);
	write_rows(sink, view, write_csv_row);
}

static void write_json_row(const struct rc_sink *sink, const struct row *row, bool first)
{
	json_object *object = rc_json_object();

	rc_json_count(object, "pid", row->origin->pid);
	rc_json_text(object, "runtime", row->origin->type->runtime);
	for (int column = 0; column < COLUMNS; column++)
		rc_json_text(object, columns[column], row->texts[column]);
	rc_json_write_element(sink->stream, object, first);
}

static json_object *list_modules(const struct rc_index *modules)
{
	json_object *list = rc_json_array();

	for (size_t i = 0; i < modules->count; i++) {
		const struct rc_listed_module *module = rc_index_at(modules, i);
		json_object *object = rc_json_object();

		rc_json_text(object, "path", module->path);
		rc_json_text(object, "build_id", module->build_id);
		json_object_array_add(list, object);
	}
	return list;
}

static json_object *list_threads(const struct rc_index *threads)
{
	json_object *list = rc_json_array();

	for (size_t i = 0; i < threads->count; i++) {
		const struct rc_listed_thread *thread = rc_index_at(threads, i);
		json_object *object = rc_json_object();

		rc_json_count(object, "pid", thread->key.pid);
		rc_json_count(object, "id", thread->key.id);
		rc_json_text(object, "name", thread->name);
		json_object_array_add(list, object);
	}
	return list;
}

void rc_write_provenance_json(const struct rc_sink *sink, const struct rc_view *view)
{
	const struct rc_profile *profile = view->profile;
	json_object *members = rc_json_document(rc_profile_pid(profile));

	rc_json_warnings(members, &profile->warnings);
	json_object_object_add(members, "threads", list_threads(&profile->inventory.threads));
	json_object_object_add(members, "binaries", list_modules(&profile->inventory.modules));
	putc('{', sink->stream);
	rc_json_write_members(sink->stream, members);
	fputs("\"provenance\":[", sink->stream);
	write_rows(sink, view, write_json_row);
	fputs("]}\n", sink->stream);
}
