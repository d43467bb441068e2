#include "heap/core.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/order.h"
#include "base/progress.h"
#include "heap/outside.h"
#include "heap/pages.h"
#include "target/arch.h"
#include "target/process.h"
#include "target/registers.h"

#define MAX_SEGMENTS (1 << 22)
#define MAX_NOTES (256 << 20)
#define MAX_MODULES 4096
#define BYTES_AT_ONCE (1 << 20)
#define RESERVE_STEP (64 << 20)
#define DELETED " (deleted)"

/* An entry of the NT_FILE note. */
struct mapped_file {
	uint64_t start;
	uint64_t end;
	uint64_t page;
};

struct loader {
	const char *path;
	int fd;
	struct rc_core *core;
	struct rc_graph *graph;
	Elf64_Phdr *segments;
	size_t segment_count;
	struct mapped_file *files; /* ascending */
	size_t file_count;
	uint64_t entry; /* the program's entry point */
	struct rc_progress_step progress;
};

static struct rc_error *damaged(const struct loader *loader)
{
	return rc_error_new(0, "write it again, with room on the disk and `ulimit -c unlimited`",
			    "the core file %s is cut short or damaged", loader->path);
}

static bool read_at(int fd, uint64_t offset, void *buffer, size_t size)
{
	return pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

static int open_regular(const char *path)
{
	RC_AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);

	return rc_open_regular(handle);
}

static struct rc_error *read_segments(struct loader *loader, uint64_t file_size)
{
	Elf64_Ehdr header;
	Elf64_Shdr first = { 0 };

	if (!read_at(loader->fd, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_CORE)
		return rc_error_new(
			0,
			"write one with `gcore PID`, unpack a compressed one, or give a "
			"recording to `rcprobe report`",
			"%s is not a core file", loader->path);
	if (header.e_machine != rc_arch_elf_machine || header.e_ident[EI_CLASS] != ELFCLASS64)
		return rc_error_new(0, "read it on a machine of that kind",
				    "%s is the core of a program for another CPU", loader->path);
	if (header.e_phnum == PN_XNUM &&
	    !read_at(loader->fd, header.e_shoff, &first, sizeof(first)))
		return damaged(loader);

	size_t count = header.e_phnum == PN_XNUM ? first.sh_info : header.e_phnum;

	if (count > MAX_SEGMENTS)
		return damaged(loader);
	loader->segments = rc_calloc(count, sizeof(Elf64_Phdr));
	loader->segment_count = count;
	if (!read_at(loader->fd, header.e_phoff, loader->segments,
		     loader->segment_count * sizeof(Elf64_Phdr)))
		return damaged(loader);

	uint64_t total = 0;

	for (size_t i = 0; i < loader->segment_count; i++) {
		const Elf64_Phdr *segment = &loader->segments[i];

		total += segment->p_filesz;
		if (segment->p_filesz > file_size || total > file_size ||
		    (segment->p_filesz && segment->p_offset > file_size - segment->p_filesz))
			return damaged(loader);
	}
	return NULL;
}

/* Cores keep the first page of each ELF file, which has its headers and its build id. */
static bool read_first_page(const struct loader *loader, uint64_t start, uint8_t page[RC_MIN_PAGE])
{
	for (size_t i = 0; i < loader->segment_count; i++) {
		const Elf64_Phdr *segment = &loader->segments[i];

		if (segment->p_type == PT_LOAD && segment->p_vaddr == start &&
		    segment->p_filesz >= RC_MIN_PAGE && !(segment->p_flags & PF_W))
			return read_at(loader->fd, segment->p_offset, page, RC_MIN_PAGE);
	}
	return false;
}

static bool is_same_file(const struct loader *loader, uint64_t start, int fd)
{
	uint8_t ours[RC_MIN_PAGE] = { 0 };
	uint8_t theirs[RC_MIN_PAGE];
	/* Stripping a file changes its ELF header, and nothing else that is loaded. */
	const size_t skip = sizeof(Elf64_Ehdr);

	return !read_first_page(loader, start, theirs) ||
	       (pread(fd, ours, RC_MIN_PAGE, 0) > 0 &&
		!memcmp(ours + skip, theirs + skip, RC_MIN_PAGE - skip));
}

static bool is_program_or_library(const struct loader *loader, const struct mapped_file *file,
				  const char *path)
{
	uint8_t page[RC_MIN_PAGE];

	if (read_first_page(loader, file->start, page))
		return !memcmp(page, ELFMAG, SELFMAG);
	return !fnmatch("*.so", path, 0) || !fnmatch("*.so.[0-9]*", path, 0) ||
	       file == loader->files;
}

static struct rc_error *add_module(struct loader *loader, const struct mapped_file *file,
				   const char *recorded)
{
	struct rc_core *core = loader->core;
	const char *deleted = strstr(recorded, DELETED);
	RC_AUTO_FREE char *path = rc_format(
		"%.*s", (int)(deleted ? (size_t)(deleted - recorded) : strlen(recorded)), recorded);
	int fd = open_regular(path);

	if (fd < 0 && is_program_or_library(loader, file, path))
		return rc_error_new(errno, "put the program and its libraries where they were",
				    "cannot open %s, which the core file needs", path);

	struct rc_module *module = fd < 0 ? NULL : rc_module_open(fd, path);
	const GElf_Phdr *first = module ? rc_module_find_segment(module, PT_LOAD) : NULL;

	if (module)
		RC_PUSH(core->modules, core->module_count, module);
	if (!first)
		return NULL;
	if (!is_same_file(loader, file->start, module->fd))
		return rc_error_new(0, "put back the very build that was running",
				    "%s has changed since the core file was written", path);
	module->bias = file->start - (first->p_vaddr - first->p_offset);
	if (rc_module_segment_at(module, loader->entry - module->bias))
		loader->graph->process = rc_graph_intern(loader->graph, basename(path));
	return NULL;
}

/* A count, a page size, the entries, and their paths. */
static struct rc_error *read_files(struct loader *loader, const uint8_t *note, size_t size)
{
	uint64_t count = size >= 16 ? rc_load_word(note) : 0;

	if (!count || count > (size - 16) / sizeof(struct mapped_file) || loader->files)
		return damaged(loader);
	loader->files = rc_calloc(count, sizeof(*loader->files));
	loader->file_count = count;
	memcpy(loader->files, note + 16, count * sizeof(*loader->files));

	const char *path = (const char *)note + 16 + count * sizeof(*loader->files);
	const char *end = (const char *)note + size;
	const char *previous = "";
	const struct mapped_file *first = NULL; /* the previous entry, if a file starts with it */

	for (size_t i = 0; i < count; previous = path, path += strlen(path) + 1, i++) {
		if (!memchr(path, 0, end - path) || loader->core->module_count > MAX_MODULES)
			return damaged(loader);

		bool continues = !strcmp(path, previous);

		/* A loaded file has several mappings. With one, even an ELF file is only data. */
		if (first && continues)
			RC_TRY(add_module(loader, first, path));
		/* The segments of a small file can all start in its first page. */
		first = continues || loader->files[i].page ? NULL : &loader->files[i];
		/*
		 * Anonymous memory that has a path. Empty the entry, so that no segment matches it.
		 */
		if (rc_path_is_anonymous(path)) {
			loader->files[i] = (struct mapped_file){ 0 };
			first = NULL;
		}
	}
	qsort(loader->files, count, sizeof(*loader->files), rc_compare_addresses);
	return NULL;
}

static struct rc_error *read_process_note(struct loader *loader, uint32_t type, const uint8_t *note,
					  size_t size)
{
	struct rc_space *space = &loader->core->space;
	struct elf_prpsinfo process;

	if (type == NT_PRPSINFO && size >= sizeof(process)) {
		memcpy(&process, note, sizeof(process));
		loader->graph->pid = process.pr_pid;
		space->has_all_threads = !(process.pr_flag & RC_FORKED_WITHOUT_EXEC);
	}
	for (size_t at = 0; type == NT_AUXV && at + 16 <= size; at += 16) {
		uint64_t key = rc_load_word(note + at);
		uint64_t value = rc_load_word(note + at + 8);

		if (key == AT_ENTRY)
			loader->entry = value;
		if (key == AT_PAGESZ && value >= RC_MIN_PAGE && value <= RC_MAX_PAGE &&
		    !(value & (value - 1)))
			space->page_size = value;
	}
	return type == NT_FILE ? read_files(loader, note, size) : NULL;
}

/* A thread's other registers follow its general ones. */
static struct rc_error *read_thread_note(struct loader *loader, uint32_t type, const uint8_t *note,
					 size_t size)
{
	struct rc_space *space = &loader->core->space;
	struct rc_thread_state *last =
		space->thread_count ? &space->threads[space->thread_count - 1] : NULL;
	struct elf_prstatus thread;

	if (type == NT_PRSTATUS && size >= sizeof(thread)) {
		memcpy(&thread, note, sizeof(thread));
		RC_PUSH(space->threads, space->thread_count,
			rc_thread_state_of(thread.pr_pid, thread.pr_reg));
	} else if (last && type && (int)type == rc_arch_thread_pointer_set && size >= 8) {
		last->thread_pointer = rc_load_word(note);
	} else if (last && (int)type == rc_arch_vector_registers) {
		rc_add_vector_registers(space, last, note, size);
	}
	return NULL;
}

typedef struct rc_error *note_reader(struct loader *loader, uint32_t type, const uint8_t *note,
				     size_t size);

static bool is_named(const uint8_t *name, size_t size, const char *expected)
{
	return size == strlen(expected) + 1 && !memcmp(name, expected, size);
}

static struct rc_error *read_notes_of(struct loader *loader, const Elf64_Phdr *segment,
				      note_reader *read_note)
{
	size_t size = segment->p_filesz;
	RC_AUTO_FREE uint8_t *notes = size <= MAX_NOTES ? rc_calloc(size, 1) : NULL;
	Elf64_Nhdr header;

	if (!notes || !read_at(loader->fd, segment->p_offset, notes, size))
		return damaged(loader);
	for (uint64_t at = 0; at + sizeof(header) <= size;) {
		memcpy(&header, notes + at, sizeof(header));

		uint64_t name = at + sizeof(header);
		uint64_t body = name + rc_round_up(header.n_namesz, 4);

		if (body + header.n_descsz > size)
			return damaged(loader);
		if (is_named(notes + name, header.n_namesz, "CORE") ||
		    is_named(notes + name, header.n_namesz, "LINUX"))
			RC_TRY(read_note(loader, header.n_type, notes + body, header.n_descsz));
		at = body + rc_round_up(header.n_descsz, 4);
	}
	return NULL;
}

static struct rc_error *read_notes(struct loader *loader, note_reader *read_note)
{
	for (size_t i = 0; i < loader->segment_count; i++)
		if (loader->segments[i].p_type == PT_NOTE)
			RC_TRY(read_notes_of(loader, &loader->segments[i], read_note));
	return NULL;
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

static struct rc_error *grow_buffer(struct loader *loader)
{
	struct rc_space *space = &loader->core->space;

	if (space->length + BYTES_AT_ONCE <= space->capacity)
		return NULL;
	return rc_space_reserve(space, space->capacity + RESERVE_STEP);
}

/* Allocators reserve gigabytes that they never touch, and gcore writes them all. */
static struct rc_error *load_pages(struct loader *loader, const Elf64_Phdr *segment, bool anonymous)
{
	struct rc_space *space = &loader->core->space;
	uint64_t page_size = rc_space_page_size(space);
	uint64_t whole = segment->p_filesz - segment->p_filesz % RC_MIN_PAGE;

	for (uint64_t done = 0; done < whole; done += BYTES_AT_ONCE) {
		size_t size = rc_lesser(whole - done, BYTES_AT_ONCE);

		RC_TRY(grow_buffer(loader));

		const uint8_t *pages = space->buffer + space->length;

		if (!read_at(loader->fd, segment->p_offset + done, space->buffer + space->length,
			     size))
			return damaged(loader);
		for (size_t at = 0; at < size; at += page_size) {
			uint64_t address = segment->p_vaddr + done + at;
			size_t part = rc_lesser(size - at, page_size);

			if (anonymous && is_zero(pages + at, part))
				continue;
			memmove(space->buffer + space->length, pages + at, part);
			rc_space_add_run(space, address, address + part);
		}
		rc_space_note_writes(space, size);
		rc_progress_show(&loader->progress, segment->p_offset + done);
	}
	return NULL;
}

static struct rc_error *load_memory(struct loader *loader)
{
	struct rc_space *space = &loader->core->space;
	uint64_t loaded = 0;

	space->modules = loader->core->modules;
	space->module_count = loader->core->module_count;
	for (size_t i = 0; i < loader->segment_count; i++) {
		const Elf64_Phdr *segment = &loader->segments[i];
		struct rc_span span = { segment->p_vaddr, segment->p_vaddr + segment->p_memsz };

		if (segment->p_type != PT_LOAD)
			continue;
		if (span.start < loaded || span.end < span.start ||
		    (span.start | span.end) % RC_MIN_PAGE || segment->p_filesz > segment->p_memsz)
			return damaged(loader);
		loaded = span.end;

		bool anonymous = !bsearch(&span.start, loader->files, loader->file_count,
					  sizeof(*loader->files), rc_compare_addresses);

		if (anonymous && !(segment->p_flags & PF_W))
			continue;
		if (anonymous)
			RC_PUSH(space->anonymous, space->anonymous_count, span);
		if (anonymous || rc_space_has_module_data(space, span))
			RC_TRY(load_pages(loader, segment, anonymous));
		else if (segment->p_flags & PF_W)
			space->has_unread_mappings = true;
	}
	return NULL;
}

static struct rc_error *load(struct loader *loader)
{
	struct stat status;

	if (loader->fd < 0 || fstat(loader->fd, &status))
		return rc_error_new(errno, "check the path", "cannot read the core file %s",
				    loader->path);
	loader->graph->time = status.st_mtime;
	loader->progress = rc_progress_start("Reading the core file", status.st_size);
	RC_TRY(read_segments(loader, status.st_size));
	RC_TRY(read_notes(loader, read_process_note));
	if (!loader->files)
		return rc_error_new(0, "write one with `gcore PID`",
				    "the core file %s does not list its mapped files",
				    loader->path);
	RC_TRY(load_memory(loader));
	RC_TRY(read_notes(loader, read_thread_note));

	const struct rc_space *space = &loader->core->space;

	for (size_t i = 0; i < space->run_count; i++)
		if (rc_space_mapping_at(space, space->runs[i].start))
			return NULL;
	return rc_error_new(0, "write it again after: echo 0x33 > /proc/PID/coredump_filter",
			    "the core file %s has none of the process's heap", loader->path);
}

struct rc_error *rc_core_load(const char *path, struct rc_core *core, struct rc_graph *graph)
{
	struct loader loader = {
		.path = path, .fd = open_regular(path), .core = core, .graph = graph
	};

	*core = (struct rc_core){ 0 };

	struct rc_error *error = load(&loader);

	rc_close_at(&loader.fd);
	free(loader.segments);
	free(loader.files);
	return error;
}

void rc_core_destroy(struct rc_core *core)
{
	rc_space_destroy(&core->space);
	for (size_t i = 0; i < core->module_count; i++)
		rc_module_close(core->modules[i]);
	free(core->modules);
}
