/*
 * An ELF file that a process has mapped. Addresses here are the file's own; add `bias` for the
 * process's. The file is read, never mapped, so that truncating it cannot crash us.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct rc_module {
	char *path;	  /* as the process sees it; only for messages */
	char fd_path[32]; /* names the file that is mapped, even once it is replaced or deleted */
	int fd;
	dev_t device;
	ino_t inode;
	uint64_t bias;
	bool unmapped;
	Elf *elf;
	GElf_Phdr *segments;
	size_t segment_count;
	GElf_Rela *relocations; /* by address; null until relocations.c has loaded them */
	size_t relocation_count;
};

/* Opens what an O_PATH handle names, if it is a regular file: opening a device can have effects. */
int rc_open_regular(int handle);

/* Takes over `fd`. Null unless it is an ELF file for this machine. */
struct rc_module *rc_module_open(int fd, const char *path);
void rc_module_close(struct rc_module *module);
/* Closes the file. What is left has a path, but no segments, sections or symbols. */
void rc_module_empty(struct rc_module *module);

static inline bool rc_modules_same_file(const struct rc_module *left, const struct rc_module *right)
{
	return left->device == right->device && left->inode == right->inode;
}

/* Addresses in the process. */
struct rc_span {
	uint64_t start;
	uint64_t end;
};

static inline bool rc_span_has(struct rc_span span, uint64_t address)
{
	return address >= span.start && address < span.end;
}

/* From its first loadable segment to the end of its last. */
struct rc_span rc_module_extent(const struct rc_module *module);

/* Sets `bias` from one of the file's executable mappings. */
bool rc_module_place(struct rc_module *module, uint64_t start, uint64_t end, uint64_t offset);

/* Whether their extents do. */
bool rc_modules_overlap(const struct rc_module *left, const struct rc_module *right);

const GElf_Phdr *rc_module_find_segment(const struct rc_module *module, uint32_t type);
/* The loadable segment that has bytes in the file for `address`, or null. */
const GElf_Phdr *rc_module_segment_at(const struct rc_module *module, uint64_t address);
/* Of a process's modules, the one that has its address in such a segment with these PF_ flags. */
struct rc_module *rc_modules_at(struct rc_module *const *modules, size_t count, uint64_t address,
				uint32_t flags);
bool rc_module_section(const struct rc_module *module, const char *name, GElf_Shdr *header);
/* The section of that type after `previous`, or the first if that is null. */
Elf_Scn *rc_module_next_section(const struct rc_module *module, Elf_Scn *previous, uint32_t type,
				GElf_Shdr *header);
/* The entries of its SHT_SYMTAB or SHT_DYNSYM, or null; and the section that has their names. */
Elf_Data *rc_module_symbols(const struct rc_module *module, uint32_t type, size_t *strings);

/* Reads up to the end of a segment, without relocations. Returns the number of bytes read. */
size_t rc_module_read(const struct rc_module *module, uint64_t address, void *buffer, size_t size);

/* Whether it is linked against a library whose name starts with `prefix`. */
bool rc_module_needs(const struct rc_module *module, const char *prefix);

/* Code of the file that runs once for each exec, before the rest of it; or 0. */
uint64_t rc_module_first_code(const struct rc_module *module);

/* Adds to `permanent` the modules that the dynamic loader never unloads while those stay. */
void rc_modules_find_permanent(struct rc_module *const *modules, size_t count, bool *permanent);
