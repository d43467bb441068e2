#include "functions.h"

#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The version and the encodings that linkers give .eh_frame_hdr. */
#define USUAL_TABLE "\x01\x1b\x03\x3b"

struct unwinding_table {
	char format[4];
	int32_t frames;
	uint32_t count;
	struct {
		int32_t start, description; /* from the table's own start */
	} rows[];
};

/* The start of a frame description entry. */
struct description {
	uint32_t length, common;
	int32_t start;
	uint32_t size;
};

static const Elf64_Ehdr *map_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *file = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);

	if (file == MAP_FAILED)
		errx(1, "cannot read %s", path);
	close(fd);
	return file;
}

static const void *at_offset(const Elf64_Ehdr *file, uint64_t offset)
{
	return (const uint8_t *)file + offset;
}

static const void *at_address(const Elf64_Ehdr *file, uint64_t address)
{
	const Elf64_Phdr *segment = at_offset(file, file->e_phoff);

	for (int i = 0; i < file->e_phnum; i++, segment++)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return at_offset(file, segment->p_offset + address - segment->p_vaddr);
	errx(1, "the file has nothing at %#lx", address);
}

static uint64_t table_address(const Elf64_Ehdr *file)
{
	const Elf64_Phdr *segment = at_offset(file, file->e_phoff);

	for (int i = 0; i < file->e_phnum; i++, segment++)
		if (segment->p_type == PT_GNU_EH_FRAME &&
		    !memcmp(at_address(file, segment->p_vaddr), USUAL_TABLE, 4))
			return segment->p_vaddr;
	errx(1, "the file has no unwinding table of the usual form");
}

static int compare_addresses(const void *address, const void *function)
{
	uint64_t left = *(const uint64_t *)address;
	uint64_t right = ((const struct function *)function)->address;

	return (left > right) - (left < right);
}

static void name_functions(const Elf64_Ehdr *file, struct function *functions, size_t count)
{
	const Elf64_Shdr *sections = at_offset(file, file->e_shoff);

	for (const Elf64_Shdr *table = sections; table < sections + file->e_shnum; table++) {
		if (table->sh_type != SHT_DYNSYM && table->sh_type != SHT_SYMTAB)
			continue;

		const Elf64_Sym *symbol = at_offset(file, table->sh_offset);
		const char *names = at_offset(file, sections[table->sh_link].sh_offset);

		for (size_t i = 0; i < table->sh_size / sizeof(*symbol); i++, symbol++) {
			struct function *named = bsearch(&symbol->st_value, functions, count,
							 sizeof(*functions), compare_addresses);

			if (named && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
				named->name = names + symbol->st_name;
		}
	}
}

size_t for_each_function(const char *elf_path, void (*visit)(const struct function *, void *),
			 void *context)
{
	const Elf64_Ehdr *file = map_file(elf_path);
	uint64_t origin = table_address(file);
	const struct unwinding_table *table = at_address(file, origin);
	struct function *functions = calloc(table->count, sizeof(*functions));

	for (size_t i = 0; i < table->count; i++) {
		uint64_t address = origin + table->rows[i].start;
		const struct description *description =
			at_address(file, origin + table->rows[i].description);

		functions[i] = (struct function){ "", address, at_address(file, address),
						  description->size };
	}
	name_functions(file, functions, table->count);
	for (size_t i = 0; i < table->count; i++)
		visit(&functions[i], context);
	free(functions);
	return table->count;
}
