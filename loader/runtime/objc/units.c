/*
 * The classes and methods that a file defines, from the record that GCC makes for each source file.
 * Stripping keeps those. They are read from the file, as the runtime rewrites them in memory.
 */
#include <string.h>

#include "base/alloc.h"
#include "objc_abi.h"
#include "runtime/objc/objc.h"
#include "target/relocations.h"

/* A unit starts with the version of its format and its own size. */
#define UNIT_VERSION 8
#define UNIT_BYTES 32
#define UNIT_TABLE 24
#define TABLE_COUNTS 16 /* 16 bits for the classes, then 16 for the categories */
#define TABLE_DEFINITIONS 24
#define CATEGORY_CLASS_NAME 8
#define CATEGORY_METHODS 16 /* those of instances, then those of the class */
#define LIST_COUNT 8
#define LIST_METHODS 16
#define METHOD_BYTES 24
#define METHOD_CODE 16

#define LARGEST_DATA (256U << 20)
/* The most reads for one file. GNUstep Base takes about 50,000. */
#define EFFORT 4000000

struct walk {
	struct rc_module *file;
	int64_t effort;
	void (*on_class)(struct walk *walk, uint64_t class);
	void (*on_category)(struct walk *walk, uint64_t category);
	void *context;
};

static uint64_t word_at(struct walk *walk, uint64_t address)
{
	struct rc_relocated word;

	return walk->effort-- > 0 && rc_module_relocated_word(walk->file, address, &word) &&
			       !word.symbol
		       ? word.value
		       : 0;
}

/* The text that the word at the address points to; or empty. */
static const char *text_at(struct walk *walk, uint64_t address, char text[static RC_LONGEST_NAME])
{
	uint64_t start = word_at(walk, address);

	text[start ? rc_module_read(walk->file, start, text, RC_LONGEST_NAME - 1) : 0] = '\0';
	return text;
}

static void walk_unit(struct walk *walk, uint64_t unit)
{
	uint64_t table = word_at(walk, unit + UNIT_TABLE);
	uint64_t counts = table ? word_at(walk, table + TABLE_COUNTS) : 0;
	uint64_t classes = counts & UINT16_MAX;
	uint64_t all = classes + (walk->on_category ? counts >> 16 & UINT16_MAX : 0);

	for (uint64_t i = 0; i < all && walk->effort > 0; i++)
		(i < classes ? walk->on_class : walk->on_category)(
			walk, word_at(walk, table + TABLE_DEFINITIONS + 8 * i));
}

static void walk_file(struct walk *walk)
{
	GElf_Shdr data;

	if (!rc_module_needs(walk->file, OBJC_LIBRARY) ||
	    !rc_module_section(walk->file, ".data", &data) || data.sh_size > LARGEST_DATA)
		return;

	RC_AUTO_FREE uint64_t *words = rc_calloc(data.sh_size / 8 + 1, 8);
	uint64_t start = data.sh_addr & ~7ULL;
	size_t count = rc_module_read(walk->file, start, words, data.sh_size) / 8;

	walk->effort = EFFORT;
	for (size_t i = 0; i + 1 < count; i++)
		if (words[i] == UNIT_VERSION && words[i + 1] == UNIT_BYTES)
			walk_unit(walk, start + 8 * i);
}

struct declaring {
	rc_declared_visitor *visit;
	void *context;
};

static void declare(struct walk *walk, uint64_t class)
{
	const struct declaring *declaring = walk->context;
	RC_AUTO_FREE char *module = rc_objc_module_name(walk->file);
	char name[RC_LONGEST_NAME];

	if (*text_at(walk, class + OBJC_CLASS_NAME, name))
		declaring->visit(declaring->context, name, module);
}

void rc_objc_list_types(const struct rc_module *module, const struct rc_memory *memory RC_UNUSED,
			rc_declared_visitor *visit, void *context)
{
	/* All that changes in the module is its cache of relocations. */
	walk_file(&(struct walk){ .file = (struct rc_module *)module,
				  .on_class = declare,
				  .context = &(struct declaring){ visit, context } });
}

/* Until the runtime links a class, its superclass is a name. */
static void define(struct walk *walk, uint64_t class)
{
	const struct declaring *declaring = walk->context;
	char name[RC_LONGEST_NAME];
	char superclass[RC_LONGEST_NAME];

	if (*text_at(walk, class + OBJC_CLASS_NAME, name))
		declaring->visit(declaring->context, name,
				 text_at(walk, class + OBJC_CLASS_SUPER, superclass));
}

void rc_objc_list_definitions(const struct rc_module *module,
			      const struct rc_memory *memory RC_UNUSED,
			      rc_definition_visitor *visit, void *context)
{
	walk_file(&(struct walk){ .file = (struct rc_module *)module,
				  .on_class = define,
				  .context = &(struct declaring){ visit, context } });
}

struct recovery {
	struct rc_binary *binary;
	struct rc_symbol *symbols;
	size_t count;
};

static void add_methods(struct walk *walk, char sign, const char *owner, uint64_t list)
{
	struct recovery *recovery = walk->context;
	uint32_t count = list ? word_at(walk, list + LIST_COUNT) : 0;
	char selector[RC_LONGEST_NAME];

	for (uint64_t i = 0; i < count && walk->effort > 0; i++) {
		uint64_t method = list + LIST_METHODS + METHOD_BYTES * i;
		uint64_t code = word_at(walk, method + METHOD_CODE);
		struct rc_function function = rc_binary_function_at(recovery->binary, code);

		if (!code || function.address != code || !*text_at(walk, method, selector))
			continue;
		RC_PUSH(recovery->symbols, recovery->count,
			(struct rc_symbol){ code, function.size,
					    rc_format("%c[%s %s]", sign, owner, selector), true });
		/* Long names use up the budget, so that they cannot fill our memory. */
		walk->effort -= (int64_t)(strlen(owner) + strlen(selector)) / 16;
	}
}

static void add_class(struct walk *walk, uint64_t class)
{
	char name[RC_LONGEST_NAME];

	text_at(walk, class + OBJC_CLASS_NAME, name);
	add_methods(walk, '-', name, word_at(walk, class + OBJC_CLASS_METHODS));
	add_methods(walk, '+', name,
		    word_at(walk, word_at(walk, class + OBJC_CLASS_META) + OBJC_CLASS_METHODS));
}

static void add_category(struct walk *walk, uint64_t category)
{
	char class[RC_LONGEST_NAME];
	char name[RC_LONGEST_NAME];
	RC_AUTO_FREE char *owner =
		rc_format("%s(%s)", text_at(walk, category + CATEGORY_CLASS_NAME, class),
			  text_at(walk, category, name));

	add_methods(walk, '-', owner, word_at(walk, category + CATEGORY_METHODS));
	add_methods(walk, '+', owner, word_at(walk, category + CATEGORY_METHODS + 8));
}

void rc_objc_recover_symbols(struct rc_binary *binary)
{
	struct recovery recovery = { .binary = binary };

	walk_file(&(struct walk){ .file = binary->file,
				  .on_class = add_class,
				  .on_category = add_category,
				  .context = &recovery });
	if (recovery.count)
		rc_binary_add_symbols(binary, recovery.symbols, recovery.count);
	for (size_t i = 0; i < recovery.count; i++)
		free((char *)recovery.symbols[i].name);
	free(recovery.symbols);
}
