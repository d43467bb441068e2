#include "target/module.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "target/arch.h"

int rc_open_regular(int handle)
{
	struct stat status;

	if (handle < 0 || fstat(handle, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
		return -1;
	}

	RC_AUTO_FREE char *path = rc_format("/proc/self/fd/%d", handle);

	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool read_headers(struct rc_module *module)
{
	GElf_Ehdr header;
	size_t count;

	elf_version(EV_CURRENT);
	module->elf = elf_begin(module->fd, ELF_C_READ, NULL);
	if (!gelf_getehdr(module->elf, &header) || header.e_machine != rc_arch_elf_machine ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || elf_getphdrnum(module->elf, &count) ||
	    count >= PN_XNUM)
		return false;
	module->segments = rc_calloc(count, sizeof(*module->segments));
	for (; module->segment_count < count; module->segment_count++)
		if (!gelf_getphdr(module->elf, (int)module->segment_count,
				  &module->segments[module->segment_count]))
			return false;
	return true;
}

struct rc_module *rc_module_open(int fd, const char *path)
{
	struct rc_module *module = rc_calloc(1, sizeof(*module));
	struct stat status;

	module->fd = fd;
	module->path = rc_strdup(path);
	snprintf(module->fd_path, sizeof(module->fd_path), "/proc/self/fd/%d", fd);
	if (fstat(fd, &status) || !read_headers(module)) {
		rc_module_close(module);
		return NULL;
	}
	module->device = status.st_dev;
	module->inode = status.st_ino;
	return module;
}

void rc_module_empty(struct rc_module *module)
{
	free(module->relocations);
	elf_end(module->elf);
	rc_close_at(&module->fd);
	free(module->segments);
	*module = (struct rc_module){ .path = module->path, .fd = -1, .unmapped = true };
}

void rc_module_close(struct rc_module *module)
{
	rc_module_empty(module);
	free(module->path);
	free(module);
}

bool rc_module_place(struct rc_module *module, uint64_t start, uint64_t end, uint64_t offset)
{
	for (size_t i = 0; i < module->segment_count; i++) {
		const GElf_Phdr *segment = &module->segments[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    segment->p_offset < offset + (end - start) &&
		    offset < segment->p_offset + segment->p_filesz) {
			module->bias = start - offset + segment->p_offset - segment->p_vaddr;
			return true;
		}
	}
	return false;
}

struct rc_span rc_module_extent(const struct rc_module *module)
{
	struct rc_span extent = { UINT64_MAX, 0 };

	for (size_t i = 0; i < module->segment_count; i++) {
		const GElf_Phdr *segment = &module->segments[i];
		uint64_t start = module->bias + segment->p_vaddr;

		if (segment->p_type != PT_LOAD)
			continue;
		extent.start = MIN(extent.start, start);
		extent.end = MAX(extent.end, start + segment->p_memsz);
	}
	return extent;
}

bool rc_modules_overlap(const struct rc_module *left, const struct rc_module *right)
{
	struct rc_span one = rc_module_extent(left);
	struct rc_span other = rc_module_extent(right);

	return one.start < other.end && other.start < one.end;
}

const GElf_Phdr *rc_module_find_segment(const struct rc_module *module, uint32_t type)
{
	for (size_t i = 0; i < module->segment_count; i++)
		if (module->segments[i].p_type == type)
			return &module->segments[i];
	return NULL;
}

const GElf_Phdr *rc_module_segment_at(const struct rc_module *module, uint64_t address)
{
	for (size_t i = 0; i < module->segment_count; i++) {
		const GElf_Phdr *segment = &module->segments[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

struct rc_module *rc_modules_at(struct rc_module *const *modules, size_t count, uint64_t address,
				uint32_t flags)
{
	/* The latest first, as it may have taken the place of one that was unloaded. */
	for (size_t i = count; i--;) {
		const GElf_Phdr *segment =
			rc_module_segment_at(modules[i], address - modules[i]->bias);

		if (segment && (segment->p_flags & flags) == flags)
			return modules[i];
	}
	return NULL;
}

bool rc_module_section(const struct rc_module *module, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(module->elf, &names))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
		const char *found = gelf_getshdr(section, header)
					    ? elf_strptr(module->elf, names, header->sh_name)
					    : NULL;

		if (found && !strcmp(found, name))
			return true;
	}
	return false;
}

Elf_Scn *rc_module_next_section(const struct rc_module *module, Elf_Scn *previous, uint32_t type,
				GElf_Shdr *header)
{
	for (Elf_Scn *section = previous; (section = elf_nextscn(module->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	return NULL;
}

Elf_Data *rc_module_symbols(const struct rc_module *module, uint32_t type, size_t *strings)
{
	GElf_Shdr header = { 0 };
	Elf_Scn *section = rc_module_next_section(module, NULL, type, &header);

	*strings = header.sh_link;
	return elf_getdata(section, NULL);
}

size_t rc_module_read(const struct rc_module *module, uint64_t address, void *buffer, size_t size)
{
	const GElf_Phdr *segment = rc_module_segment_at(module, address);

	if (!segment)
		return 0;

	uint64_t into = address - segment->p_vaddr;
	uint64_t left = segment->p_filesz - into;
	ssize_t length = pread(module->fd, buffer, size < left ? size : left,
			       (off_t)(segment->p_offset + into));

	return length < 0 ? 0 : length;
}

/* Steps through the dynamic section's entries with one tag. `strings` is its string table. */
static bool next_dynamic(const struct rc_module *module, int64_t tag, int *index, uint64_t *value,
			 size_t *strings)
{
	GElf_Shdr header = { 0 };
	Elf_Data *data =
		elf_getdata(rc_module_next_section(module, NULL, SHT_DYNAMIC, &header), NULL);

	for (GElf_Dyn entry; gelf_getdyn(data, (*index)++, &entry) && entry.d_tag != DT_NULL;) {
		if (entry.d_tag == tag) {
			*value = entry.d_un.d_val;
			*strings = header.sh_link;
			return true;
		}
	}
	return false;
}

struct library_name {
	char text[NAME_MAX + 1];
};

static bool next_name(const struct rc_module *module, int64_t tag, int *index,
		      struct library_name *name)
{
	uint64_t offset;
	size_t strings;
	GElf_Shdr table;

	*name = (struct library_name){ 0 };
	if (!next_dynamic(module, tag, index, &offset, &strings))
		return false;
	/* Not elf_strptr, which would read megabytes of symbol names. */
	if (gelf_getshdr(elf_getscn(module->elf, strings), &table))
		rc_module_read(module, table.sh_addr + offset, name->text, sizeof(name->text) - 1);
	return true;
}

bool rc_module_needs(const struct rc_module *module, const char *prefix)
{
	struct library_name name;

	for (int index = 0; next_name(module, DT_NEEDED, &index, &name);)
		if (!strncmp(name.text, prefix, strlen(prefix)))
			return true;
	return false;
}

void rc_modules_find_permanent(struct rc_module *const *modules, size_t count, bool *permanent)
{
	RC_AUTO_FREE struct library_name *names = rc_calloc(count, sizeof(*names));
	RC_AUTO_FREE size_t *queue = rc_calloc(count, sizeof(*queue));
	struct library_name needed;
	size_t queued = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t flags = 0;

		if (!next_name(modules[i], DT_SONAME, &(int){ 0 }, &names[i]))
			snprintf(names[i].text, sizeof(names[i].text), "%s",
				 basename(modules[i]->path));
		next_dynamic(modules[i], DT_FLAGS_1, &(int){ 0 }, &flags, &(size_t){ 0 });
		permanent[i] |= (flags & DF_1_NODELETE) != 0;
		if (permanent[i])
			queue[queued++] = i;
	}
	for (size_t next = 0; next < queued; next++)
		for (int index = 0; next_name(modules[queue[next]], DT_NEEDED, &index, &needed);)
			for (size_t i = 0; i < count; i++)
				if (!permanent[i] && !strcmp(names[i].text, needed.text))
					permanent[queue[queued++] = i] = true;
}

uint64_t rc_module_first_code(const struct rc_module *module)
{
	GElf_Ehdr header;
	uint64_t address;
	size_t strings;
	int index = 0;

	if (!gelf_getehdr(module->elf, &header))
		return 0;
	if (header.e_type != ET_EXEC && !rc_module_find_segment(module, PT_INTERP) &&
	    next_dynamic(module, DT_INIT, &index, &address, &strings))
		return address;
	return header.e_entry;
}
