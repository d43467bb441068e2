#include "target/lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/order.h"

#define DEEPEST_NESTING 128
#define MOST_ROWS_TRIED 256

struct span {
	uint64_t start;
	uint64_t end;
	Dwarf_Die die;
	size_t unit;
	const char *module;
};

struct spans {
	struct span *items;
	size_t count;
};

/* libdw finds a unit only through .debug_aranges, which Swift omits, and a function by a scan. */
struct rc_lines {
	const struct rc_module *module;
	struct rc_debug_search search;
	bool opened;
	Dwarf *dwarf;
	struct rc_module *shared_file; /* what dwz moved out of it */
	Dwarf *shared;
	struct spans units;
	struct spans *functions; /* for each unit */
	size_t unit_count;
};

struct rc_lines *rc_lines_new(const struct rc_module *module, const struct rc_debug_search *search)
{
	struct rc_lines *lines = rc_calloc(1, sizeof(*lines));

	lines->module = module;
	lines->search = *search;
	return lines;
}

void rc_lines_free(struct rc_lines *lines)
{
	for (size_t i = 0; i < lines->unit_count; i++)
		free(lines->functions[i].items);
	free(lines->functions);
	free(lines->units.items);
	dwarf_end(lines->dwarf);
	dwarf_end(lines->shared);
	if (lines->shared_file)
		rc_module_close(lines->shared_file);
	free(lines);
}

static void add_spans(struct spans *spans, Dwarf_Die *die, size_t unit, const char *module)
{
	Dwarf_Addr base, start, end;

	/* Code that the linker dropped is left at address 0. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start && start < end)
			RC_PUSH(spans->items, spans->count,
				(struct span){ start, end, *die, unit, module });
}

static void sort_spans(struct spans *spans)
{
	spans->items = spans->items ?: rc_calloc(1, sizeof(*spans->items));
	qsort(spans->items, spans->count, sizeof(*spans->items), rc_compare_addresses);
}

static struct span *span_at(const struct spans *spans, uint64_t address)
{
	struct span *span = rc_last_up_to(address, spans->items, spans->count, sizeof(*span));

	return span && address < span->end ? span : NULL;
}

/* Left to itself, libdw would open whatever path the file names. */
static bool open_shared(struct rc_lines *lines)
{
	const char *path;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &path, &id);

	if (size <= 0)
		return !size;

	RC_AUTO_FREE char *build_id = rc_build_id_text(id, size);

	lines->shared_file = rc_find_by_build_id(&lines->search, build_id, path);
	if (lines->shared_file)
		lines->shared = dwarf_begin_elf(lines->shared_file->elf, DWARF_C_READ, NULL);
	dwarf_setalt(lines->dwarf, lines->shared);
	return lines->shared;
}

static void open_units(struct rc_lines *lines)
{
	Dwarf_Die die;

	lines->opened = true;
	lines->dwarf = dwarf_begin_elf(lines->module->elf, DWARF_C_READ, NULL);
	if (!lines->dwarf || !open_shared(lines))
		return;
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &die, NULL);)
		add_spans(&lines->units, &die, lines->unit_count++, NULL);
	sort_spans(&lines->units);
	lines->functions = rc_calloc(lines->unit_count, sizeof(*lines->functions));
}

static void add_functions(struct spans *functions, Dwarf_Die *parent, const char *module, int depth)
{
	Dwarf_Die die;

	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			add_spans(functions, &die, 0, module);
		if (tag != DW_TAG_inlined_subroutine && depth < DEEPEST_NESTING)
			add_functions(functions, &die,
				      tag == DW_TAG_module ? dwarf_diename(&die) : module,
				      depth + 1);
	}
}

static struct span *unit_at(struct rc_lines *lines, uint64_t address)
{
	if (!lines->opened)
		open_units(lines);
	return span_at(&lines->units, address);
}

static struct span *function_at(struct rc_lines *lines, struct span *unit, uint64_t address)
{
	struct spans *functions = &lines->functions[unit->unit];

	if (!functions->items) {
		add_functions(functions, &unit->die, NULL, 0);
		sort_spans(functions);
	}
	return span_at(functions, address);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/* Not "<compiler-generated>", nor a library's interface, which the user cannot edit. */
static bool is_real(const char *file, uint64_t line)
{
	return line && file && *basename(file) != '<' && fnmatch("*.swiftinterface", file, 0) != 0;
}

static void place(struct rc_source_frame *frame, struct span *unit, const char *file, uint64_t line)
{
	frame->directory = text_of(&unit->die, DW_AT_comp_dir);
	frame->file = is_real(file, line) ? file : NULL;
	frame->line = frame->file ? line : 0;
}

static void enter(struct rc_source *source, Dwarf_Die *die)
{
	source->frames[source->count++] = (struct rc_source_frame){
		.function = text_of(die, DW_AT_linkage_name) ?: text_of(die, DW_AT_name),
		.scope = dwarf_dieoffset(die),
	};
}

static bool descend(Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die die;

	for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&die, address) > 0) {
			*scope = die;
			return true;
		}
	}
	return false;
}

/* False if the chain exceeds RC_MAX_INLINED; its last frame then has its line. */
static bool follow_inlining(struct span *unit, Dwarf_Die scope, uint64_t address,
			    struct rc_source *source)
{
	Dwarf_Files *files = NULL;

	dwarf_getsrcfiles(&unit->die, &files, NULL);
	enter(source, &scope);
	for (int depth = 0; depth < 4 * DEEPEST_NESTING && descend(&scope, address); depth++) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		place(&source->frames[source->count - 1], unit,
		      dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), NULL, NULL),
		      number_of(&scope, DW_AT_call_line));
		if (source->count == RC_MAX_INLINED)
			return false;
		enter(source, &scope);
	}
	return true;
}

static bool has_line(const struct rc_source *source, size_t count)
{
	while (count && !source->frames[count - 1].line)
		count--;
	return count;
}

struct row {
	uint64_t address;
	const char *file;
	int line;
};

static struct row row_of(Dwarf_Line *line)
{
	struct row row = { .file = dwarf_linesrc(line, NULL, NULL) };

	dwarf_lineaddr(line, &row.address);
	dwarf_lineno(line, &row.line);
	return row;
}

bool rc_lines_at(struct rc_lines *lines, uint64_t address, struct rc_source *source)
{
	struct span *unit = unit_at(lines, address);
	struct span *function = unit ? function_at(lines, unit, address) : NULL;

	source->frames[0] = (struct rc_source_frame){ 0 };
	source->count = !function;
	source->approximate = false;
	if (unit && (!function || follow_inlining(unit, function->die, address, source))) {
		struct row row = row_of(dwarf_getsrc_die(&unit->die, address));

		place(&source->frames[source->count - 1], unit, row.file, row.line);
	}
	source->frames[0].module = function ? function->module : NULL;
	return has_line(source, source->count);
}

/*
 * The neighbour may be in a call that was inlined and has returned by now. The line of that call is
 * the better answer, where it has one.
 */
static bool borrow(struct rc_lines *lines, uint64_t neighbour, struct rc_source *source)
{
	struct rc_source near;
	size_t shared = 1;

	if (!rc_lines_at(lines, neighbour, &near))
		return false;
	while (shared < near.count && shared < source->count &&
	       near.frames[shared].scope == source->frames[shared].scope)
		shared++;
	near.count = has_line(&near, shared) ? shared : near.count;
	near.approximate = true;
	*source = near;
	return true;
}

static size_t rows_up_to(Dwarf_Lines *rows, size_t count, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (row_of(dwarf_onesrcline(rows, middle)).address <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

bool rc_lines_near(struct rc_lines *lines, uint64_t address, struct rc_function function,
		   struct rc_source *source)
{
	struct span *unit = unit_at(lines, address);
	Dwarf_Lines *rows;
	size_t count;

	if (rc_lines_at(lines, address, source))
		return true;
	if (!unit || dwarf_getsrclines(&unit->die, &rows, &count))
		return false;

	size_t before = rows_up_to(rows, count, address);

	for (int step = -1; step <= 1; step += 2) {
		size_t index = before - (step < 0);

		for (int tried = 0; index < count && tried < MOST_ROWS_TRIED;
		     tried++, index += step) {
			struct row row = row_of(dwarf_onesrcline(rows, index));

			if (row.address - function.address >= function.size)
				break;
			if (borrow(lines, row.address, source))
				return true;
		}
	}

	struct rc_source_frame named = source->frames[0];

	source->approximate = rc_lines_declaration(lines, address, &source->frames[0]);
	source->frames[0].function = named.function;
	source->frames[0].module = named.module;
	return source->approximate;
}

Dwarf_Die *rc_lines_unit(struct rc_lines *lines, uint64_t address)
{
	struct span *unit = unit_at(lines, address);

	return unit ? &unit->die : NULL;
}

bool rc_lines_declaration(struct rc_lines *lines, uint64_t address, struct rc_source_frame *frame)
{
	struct span *unit = unit_at(lines, address);
	struct span *function = unit ? function_at(lines, unit, address) : NULL;
	int line = 0;

	*frame = (struct rc_source_frame){ 0 };
	if (function && !dwarf_decl_line(&function->die, &line))
		place(frame, unit, dwarf_decl_file(&function->die), line);
	return frame->line;
}

char *rc_source_path(const struct rc_source_frame *frame)
{
	const char *file = frame->file ?: "";

	if (!*file || *file == '/' || !frame->directory || *frame->directory != '/')
		return rc_strdup(file);
	return rc_format("%s/%s", frame->directory, file + (strncmp(file, "./", 2) ? 0 : 2));
}
