#include "runtime/swift/hooks.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/mangling/tree.h"
#include "runtime/swift/swift.h"
#include "runtime/swift/types.h"
#include "swift_abi.h"
#include "target/callees.h"

#define EFFORT_PER_BUFFER 10000
#define EFFORT_PER_SYMBOL 200000
#define LARGEST_THUNK 256
/* Both have two words of their own before their contents. */
#define STORAGE_HEADER_BYTES 32

static const struct rc_entry alloc_entries[] = {
	{ "swift_allocObject", .point = { .hook = RC_HOOKED_OBJECT, .arguments = 3 } },
	{ "swift_allocBox",
	  .point = { .hook = RC_HOOKED_BOX, .arguments = 1, .form = RC_SWIFT_BOX_OF } },
	{ "swift_bufferAllocate", .point = { .hook = RC_HOOKED_OBJECT, .arguments = 3 } },
	{ "swift_allocError", .point = { .hook = RC_HOOKED_DETAIL, .arguments = 4 } },
};

#define FIRST_CHECK 1

static const struct rc_entry copy_entries[] = {
	{ "swift_allocObject", .point = { .hook = RC_HOOKED_COPY_OBJECT, .arguments = 3 } },
	[FIRST_CHECK] = { "swift_isUniquelyReferenced_nonNull_native",
			  .point = { .hook = RC_HOOKED_CHECK, .arguments = 1 } },
	{ "swift_isUniquelyReferenced_nonNull",
	  .point = { .hook = RC_HOOKED_CHECK, .arguments = 1 } },
	{ "swift_isUniquelyReferencedNonObjC_nonNull",
	  .point = { .hook = RC_HOOKED_CHECK, .arguments = 1 } },
	{ "swift_isUniquelyReferenced_native",
	  .point = { .hook = RC_HOOKED_CHECK, .arguments = 1 } },
	{ "swift_isUniquelyReferenced", .point = { .hook = RC_HOOKED_CHECK, .arguments = 1 } },
	{ "swift_isUniquelyReferencedNonObjC",
	  .point = { .hook = RC_HOOKED_CHECK, .arguments = 1 } },
};

static bool detect(const struct rc_module *module)
{
	return rc_swift_ops.detect(module);
}

/* Takes the functions that are entry points too from those, which need no symbols. */
static void find_entry_points(const struct rc_runtime_ops *ops, struct rc_module *module,
			      struct rc_located *located)
{
	RC_AUTO_FREE struct rc_function *functions =
		rc_calloc(rc_swift_ops.entry_count, sizeof(*functions));
	struct rc_located all = { .functions = functions };

	rc_swift_ops.locate(module, &all);
	for (size_t i = 0; i < ops->entry_count; i++)
		for (size_t j = 0; j < rc_swift_ops.entry_count; j++)
			if (!strcmp(ops->entries[i].symbol, rc_swift_ops.entries[j].symbol))
				located->functions[i] = functions[j];
	located->detail_type = all.detail_type;
	located->guessed = all.guessed;
}

static void locate_for_allocs(struct rc_module *module, struct rc_located *located)
{
	find_entry_points(&rc_swift_alloc_hooks, module, located);
}

static void locate_for_copies(struct rc_module *module, struct rc_located *located)
{
	const size_t count = RC_LENGTH(copy_entries) - FIRST_CHECK;
	struct rc_function *checks = located->functions + FIRST_CHECK;
	const char *names[RC_LENGTH(copy_entries)];

	find_entry_points(&rc_swift_copy_hooks, module, located);
	for (size_t i = 0; i < count; i++)
		names[i] = copy_entries[FIRST_CHECK + i].symbol;
	rc_module_find_functions(module, names, count, checks);
	if (!checks->address)
		rc_swift_find_stripped(module, *names, checks, count);
}

/* The sum of the strides of a class's first generic arguments. */
static uint64_t strides_of(const struct rc_memory *memory, uint64_t metadata, size_t arguments)
{
	struct swift_reader reader;
	uint64_t sum = 0;

	swift_reader_init(&reader, memory, EFFORT_PER_BUFFER);

	uint64_t slots = swift_arguments_address(&reader, metadata,
						 swift_nominal_descriptor(&reader, metadata));

	for (size_t i = 0; i < arguments; i++) {
		uint64_t type = swift_read(&reader, slots + 8 * i, 8);

		sum += swift_read(
			&reader,
			swift_read(&reader, type + SWIFT_WITNESSES, 8) + SWIFT_WITNESS_STRIDE, 8);
	}
	if (reader.incomplete)
		sum = 0;
	swift_reader_destroy(&reader);
	return sum;
}

static void describe_buffer(const struct rc_memory *memory, const struct rc_type_key *key,
			    const char *name, struct rc_buffer_layout *layout)
{
	static const struct {
		const char *prefix;
		enum rc_buffer_kind kind;
		size_t arguments;
	} known[] = {
		{ "Swift._ContiguousArrayStorage<", RC_BUFFER_ELEMENTS, 1 },
		{ "Swift._DictionaryStorage<", RC_BUFFER_ELEMENTS, 2 },
		{ "Swift._SetStorage<", RC_BUFFER_ELEMENTS, 1 },
		{ "Swift.__StringStorage", RC_BUFFER_TEXT, 0 },
		{ "FoundationEssentials.__DataStorage", RC_BUFFER_BLOCK, 0 },
		{ "Foundation.__DataStorage", RC_BUFFER_BLOCK, 0 },
	};
	static const char *const discarders[] = { "*removeAll(keepingCapacity:*",
						  "*removeAll(isUnique:*", "*_StringGuts.clear(*",
						  "*Storage.allocate(capacity:*", NULL };
	static const char *const makers[] = { "*Storage.allocate(*",
					      "*Buffer.init(_uninitializedCount:*", NULL };

	*layout = (struct rc_buffer_layout){ RC_BUFFER_OBJECT, .header = SWIFT_HEADER_BYTES };
	for (size_t i = 0; i < RC_LENGTH(known); i++) {
		if (strncmp(name, known[i].prefix, strlen(known[i].prefix)) != 0)
			continue;
		*layout =
			(struct rc_buffer_layout){ known[i].kind, STORAGE_HEADER_BYTES,
						   strides_of(memory, key->type,
							      known[i].arguments),
						   discarders, known[i].arguments ? makers : NULL };
		if (layout->kind == RC_BUFFER_ELEMENTS && !layout->stride)
			layout->kind = RC_BUFFER_OBJECT;
	}
}

static bool is_called(struct rc_binary *binary, struct rc_function caller, const uint8_t *code,
		      uint64_t target)
{
	RC_AUTO_FREE uint64_t *returns = NULL;
	struct rc_callee callee;

	for (size_t i = rc_list_returns(binary, caller, code, &returns); i--;)
		if (rc_callee_before(binary, returns[i], &callee) && callee.address == target)
			return true;
	return false;
}

/* Gives the symbol's name to each function without one that it jumps to. */
static void name_tails(struct rc_binary *binary, const struct rc_symbol *symbol,
		       struct rc_symbol **found, size_t *count)
{
	struct rc_function function = { .address = symbol->address, .size = symbol->size };
	RC_AUTO_FREE uint64_t *targets = NULL;
	uint8_t code[LARGEST_THUNK];

	if (function.size > sizeof(code) ||
	    rc_module_read(binary->file, function.address, code, function.size) != function.size)
		return;
	for (size_t i = rc_list_targets(code, function.size, function.address, false, &targets);
	     i--;) {
		struct rc_callee callee;

		if (rc_callee_at(binary, targets[i], &callee) && !callee.symbol &&
		    !is_called(binary, function, code, targets[i]))
			RC_PUSH(*found, *count,
				(struct rc_symbol){ targets[i],
						    rc_binary_function_at(binary, targets[i]).size,
						    symbol->name, true });
	}
}

/* Some distributions strip Swift's libraries, where an exported removeAll jumps to the real one. */
static void name_discarders(struct rc_binary *binary)
{
	RC_AUTO_FREE struct rc_symbol *found = NULL;
	const struct rc_symbol *symbols;
	size_t count = 0;

	if (strncmp(basename(binary->file->path), "libswift", strlen("libswift")) != 0)
		return;
	for (size_t i = 0, all = rc_binary_symbols(binary, &symbols); i < all && !binary->names_all;
	     i++)
		if (symbols[i].is_function &&
		    strstr(symbols[i].name, "9removeAll15keepingCapacity"))
			name_tails(binary, &symbols[i], &found, &count);
	if (count)
		rc_binary_add_symbols(binary, found, count);
}

/* The symbol of a specialised `allocate` has the pointee. */
static char *block_type(const char *symbol)
{
	static const char *const allocators[][2] = {
		{ "$sSp8allocate8capacity", "Swift.UnsafeMutablePointer" },
		{ "$sSr8allocate8capacity", "Swift.UnsafeMutableBufferPointer" },
		{ "$sSv8allocate9byteCount", "Swift.UnsafeMutableRawPointer" },
		{ "$sSw8allocate9byteCount", "Swift.UnsafeMutableRawBufferPointer" },
	};
	const char *pointer = NULL;
	struct swift_reader reader;

	for (size_t i = 0; i < RC_LENGTH(allocators); i++)
		if (!strncmp(symbol, allocators[i][0], strlen(allocators[i][0])))
			pointer = allocators[i][1];
	if (!pointer)
		return NULL;
	swift_reader_init(&reader, NULL, EFFORT_PER_SYMBOL);

	const struct swift_node *tree = swift_parse_symbol(&reader, symbol + 2);

	while (tree && tree->kind == SWIFT_NODE_SPECIALIZATION && tree->count < 2)
		tree = tree->children[0];

	const struct swift_node *list =
		tree && tree->kind == SWIFT_NODE_SPECIALIZATION ? tree->children[1] : NULL;
	const char *pointee =
		list && list->kind == SWIFT_NODE_LIST && list->count == 1
			? swift_tree_type(&reader, list->children[0], (struct swift_arguments){ 0 })
				  .text
			: NULL;
	char *name = pointee ? rc_format("%s<%s>", pointer, pointee) : rc_strdup(pointer);

	swift_reader_destroy(&reader);
	return name;
}

const struct rc_runtime_ops rc_swift_alloc_hooks = {
	.name = "swift",
	.title = "Swift",
	.entries = alloc_entries,
	.entry_count = RC_LENGTH(alloc_entries),
	.detect = detect,
	.locate = locate_for_allocs,
	.hooks = RC_HOOKS_ALLOCS,
	.typed_by = &rc_swift_ops,
	.block_type = block_type,
};

const struct rc_runtime_ops rc_swift_copy_hooks = {
	.name = "swift",
	.title = "Swift",
	.entries = copy_entries,
	.entry_count = RC_LENGTH(copy_entries),
	.detect = detect,
	.locate = locate_for_copies,
	.hooks = RC_HOOKS_COPIES,
	.required = true,
	.typed_by = &rc_swift_ops,
	.describe_buffer = describe_buffer,
	.recover_symbols = name_discarders,
};
