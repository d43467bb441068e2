#include "runtime/malloc/malloc.h"

#include <string.h>

#include "base/alloc.h"
#include "target/binary.h"
#include "target/flow.h"

#define LARGEST_SEARCHED (256U << 20)

#define HOOK(kind, subject, count)                                                                 \
	.point = { .hook = RC_HOOKED_##kind, .argument = (subject), .arguments = (count) }

/*
 * Each name that allocates or frees without passing through another of them. One that does no
 * harm: an allocation inside another is left out, and a block can be freed only once.
 */
static const struct rc_entry entries[] = {
	{ "malloc", HOOK(MALLOC, 0, 1) },
	{ "free", HOOK(FREE, 0, 1) },
	{ "calloc", HOOK(ALLOCATE_ARRAY, 0, 2) },
	{ "realloc", HOOK(REALLOCATE, 1, 2) },
	{ "posix_memalign", HOOK(ALLOCATE_INTO, 2, 3) },
	{ "aligned_alloc", HOOK(ALLOCATE, 1, 2) },
	{ "memalign", HOOK(ALLOCATE, 1, 2) },
	{ "valloc", HOOK(ALLOCATE, 0, 1) },
	{ "pvalloc", HOOK(ALLOCATE, 0, 1) },
	{ "free_sized", HOOK(FREE, 0, 2) },
	{ "free_aligned_sized", HOOK(FREE, 0, 3) },

	/* C++'s, where the allocator has its own. libstdc++'s call the functions above. */
	{ "_Znwm", HOOK(NEW, 0, 1) },
	{ "_Znam", HOOK(NEW, 0, 1) },
	{ "_ZnwmRKSt9nothrow_t", HOOK(NEW, 0, 2) },
	{ "_ZnamRKSt9nothrow_t", HOOK(NEW, 0, 2) },
	{ "_ZdlPv", HOOK(FREE, 0, 1) },
	{ "_ZdaPv", HOOK(FREE, 0, 1) },
	{ "_ZdlPvm", HOOK(FREE, 0, 2) },
	{ "_ZdaPvm", HOOK(FREE, 0, 2) },
	{ "_ZdlPvmSt11align_val_t", HOOK(FREE, 0, 3) },
	{ "_ZdaPvmSt11align_val_t", HOOK(FREE, 0, 3) },

	{ "mallocx", HOOK(ALLOCATE, 0, 2) },
	{ "rallocx", HOOK(REALLOCATE, 1, 3) },
	{ "dallocx", HOOK(FREE, 0, 2) },
	{ "sdallocx", HOOK(FREE, 0, 3) },

	{ "mi_malloc_small", HOOK(ALLOCATE, 0, 1) },
	{ "mi_zalloc", HOOK(ALLOCATE, 0, 1) },
	{ "mi_zalloc_small", HOOK(ALLOCATE, 0, 1) },
	{ "mi_mallocn", HOOK(ALLOCATE_ARRAY, 0, 2) },
	{ "mi_malloc_aligned", HOOK(ALLOCATE, 0, 2) },
	{ "mi_zalloc_aligned", HOOK(ALLOCATE, 0, 2) },
	{ "mi_calloc_aligned", HOOK(ALLOCATE_ARRAY, 0, 3) },
	{ "mi_reallocn", HOOK(REALLOCATE_ARRAY, 1, 3) },
	{ "mi_realloc_aligned", HOOK(REALLOCATE, 1, 3) },
	{ "mi_posix_memalign", HOOK(ALLOCATE_INTO, 2, 3) },
	{ "mi_memalign", HOOK(ALLOCATE, 1, 2) },
	{ "mi_aligned_alloc", HOOK(ALLOCATE, 1, 2) },
	{ "mi_new_nothrow", HOOK(NEW, 0, 1) },
	/* Its later versions replace the C library's, and do not call malloc. */
	{ "mi_strdup", HOOK(DUPLICATE, 0, 1) },
	{ "mi_strndup", HOOK(DUPLICATE, 0, 2) },
};

static const struct rc_entry copy_entries[] = {
	{ "malloc", HOOK(COPY_BLOCK, 0, 1) },
	{ "calloc", HOOK(COPY_BLOCK_ARRAY, 0, 2) },
	{ "posix_memalign", HOOK(COPY_BLOCK, 2, 3) },
	{ "mi_posix_memalign", HOOK(COPY_BLOCK, 2, 3) },
};

/* They lead to an entry, and stacks look through them. */
static const struct rc_related related[] = {
	{ "reallocarray", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
	{ "_ZnwmSt11align_val_t", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
	{ "_ZnamSt11align_val_t", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
	{ "_ZnwmSt11align_val_tRKSt9nothrow_t", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
	{ "_ZnamSt11align_val_tRKSt9nothrow_t", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
	{ "mi_new_aligned", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
	{ "mi_new_aligned_nothrow", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
	{ "mi_reallocarray", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
};

enum allocator {
	GLIBC,
	JEMALLOC,
	MIMALLOC,
	OTHER,
};

/* Only an executable that is linked statically can have an allocator without exporting it. */
static struct rc_function find(const struct rc_module *module, const char *name)
{
	struct rc_function function = rc_module_exported_function(module, name);

	if (!function.address && !rc_module_needs(module, ""))
		rc_module_find_functions(module, &name, 1, &function);
	return function;
}

/* A dynamic loader has a malloc of its own for its first steps. */
static bool detect(const struct rc_module *module)
{
	return find(module, "malloc").address && find(module, "free").address &&
	       strncmp(basename(module->path), "ld-linux", strlen("ld-linux")) != 0;
}

/* For an allocator inside a program, which exports only the names that it shares with libc. */
static bool has_text(const struct rc_module *module, const char *text)
{
	GElf_Shdr header;

	if (!rc_module_section(module, ".rodata", &header) || header.sh_size > LARGEST_SEARCHED)
		return false;

	RC_AUTO_FREE char *bytes = rc_calloc(header.sh_size + 1, 1);

	return memmem(bytes, rc_module_read(module, header.sh_addr, bytes, header.sh_size), text,
		      strlen(text));
}

static enum allocator allocator_in(const struct rc_module *module)
{
	/* The second is for a static program, which has only the functions that it calls. */
	if (rc_module_exported_function(module, "gnu_get_libc_version").address ||
	    find(module, "_int_malloc").address)
		return GLIBC;
	if (has_text(module, "<jemalloc>: "))
		return JEMALLOC;
	return has_text(module, "mimalloc: ") ? MIMALLOC : OTHER;
}

/* Where a function that does nothing but jump leads, or 0. */
static uint64_t destination_of(const struct rc_module *module, struct rc_function function)
{
	uint8_t code[16];

	if (function.size > sizeof(code))
		return 0;
	return rc_forwards_to(code, rc_module_read(module, function.address, code, function.size),
			      function.address);
}

/*
 * A jump cannot be hooked. Most lead to another entry, perhaps through the PLT, but glibc's
 * memalign leads to a private function, which is hooked in its place.
 */
static struct rc_function private_function(const struct rc_module *module, uint64_t address,
					   const struct rc_function *listed, size_t count)
{
	GElf_Shdr text;
	bool is_private =
		rc_module_section(module, ".text", &text) && address - text.sh_addr < text.sh_size;

	for (size_t i = 0; i < count; i++)
		is_private &= listed[i].address != address;

	struct rc_binaries binaries = { 0 };
	struct rc_binary *binary = is_private ? rc_binary_of(&binaries, 0, module) : NULL;
	struct rc_function function = { 0 };

	if (binary && rc_binary_function_at(binary, address).address == address)
		function = rc_binary_function_at(binary, address);
	rc_binaries_destroy(&binaries);
	return function;
}

static void find_entries(const struct rc_runtime_ops *ops, const struct rc_module *module,
			 struct rc_located *located)
{
	enum allocator allocator = allocator_in(module);
	const char *names[RC_LENGTH(entries)];
	struct rc_function listed[RC_LENGTH(entries)];

	for (size_t i = 0; i < ops->entry_count; i++)
		names[i] = ops->entries[i].symbol;
	rc_module_find_functions(module, names, ops->entry_count, listed);
	if (allocator == OTHER)
		located->refusal = "has a malloc that is not glibc's, jemalloc's or mimalloc's";
	for (size_t i = 0; i < ops->entry_count; i++) {
		struct rc_function exported = rc_module_exported_function(module, names[i]);

		if (exported.address)
			listed[i] = exported;
	}
	for (size_t i = 0; i < ops->entry_count; i++) {
		bool is_cxx = ops->entries[i].symbol[0] == '_';
		/* The first two must be there. */
		uint64_t destination = i < 2 ? 0 : destination_of(module, listed[i]);

		if (is_cxx && allocator == GLIBC)
			continue;
		located->functions[i] = destination ? private_function(module, destination, listed,
								       ops->entry_count)
						    : listed[i];
	}
}

static void locate(struct rc_module *module, struct rc_located *located)
{
	find_entries(&rc_malloc_hooks, module, located);
}

static void locate_for_copies(struct rc_module *module, struct rc_located *located)
{
	find_entries(&rc_malloc_copy_hooks, module, located);
}

const struct rc_runtime_ops rc_malloc_hooks = {
	.name = "malloc",
	.title = "malloc",
	.entries = entries,
	.entry_count = RC_LENGTH(entries),
	.related = related,
	.related_count = RC_LENGTH(related),
	.detect = detect,
	.locate = locate,
	.hooks = RC_HOOKS_ALLOCS,
	.required = true,
};

const struct rc_runtime_ops rc_malloc_copy_hooks = {
	.name = "malloc",
	.title = "malloc",
	.entries = copy_entries,
	.entry_count = RC_LENGTH(copy_entries),
	.detect = detect,
	.locate = locate_for_copies,
	.hooks = RC_HOOKS_COPIES,
	.required = true,
};
