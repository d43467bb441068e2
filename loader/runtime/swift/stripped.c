/*
 * Finding entry points in a statically linked, stripped program. Candidates come only from the
 * unwind table, so that even a wrong match is the start of an instruction and harms nothing.
 */
#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/swift.h"

#define PREFIX_BYTES 64
#define MAX_PADDING 64
#define WINDOW_BYTES (1U << 20)
#define MAX_MATCHES 4

/* A function of one release of the runtime. contrib/swift-signatures.py makes the table. */
struct signature {
	const char *symbol;
	uint64_t size;	    /* at least: another release may share the prefix and be longer */
	uint64_t relocated; /* a bit for each byte of the prefix that the linker fills in */
	uint64_t hash;	    /* FNV-1a of the prefix, with those bytes as zeros */
};

static const struct signature signatures[] = {
#include "swift_signatures.inc"
};

struct matches {
	struct rc_function functions[MAX_MATCHES];
	size_t count;
};

static bool matches_signature(const struct signature *signature, uint64_t size, const uint8_t *code)
{
	uint64_t hash = 0xcbf29ce484222325;

	if (size - signature->size >= MAX_PADDING)
		return false;
	for (uint64_t i = 0; i < signature->size && i < PREFIX_BYTES; i++)
		hash = (hash ^ (signature->relocated >> i & 1 ? 0 : code[i])) * 0x100000001b3;
	return hash == signature->hash;
}

/* A function of a few instructions could be how many others start. */
static void add_match(struct matches *matches, const struct signature *signature,
		      struct rc_function function)
{
	if (matches->count < MAX_MATCHES &&
	    (signature->size >= PREFIX_BYTES || function.size == signature->size))
		matches->functions[matches->count++] = function;
}

static void scan(const struct rc_module *module, const struct rc_function *all, size_t count,
		 struct matches *matches)
{
	RC_AUTO_FREE uint8_t *window = rc_calloc(1, WINDOW_BYTES);
	uint64_t start = 0;
	uint64_t end = 0;

	for (const struct rc_function *function = all; function < all + count; function++) {
		if (function->address < start || function->address + PREFIX_BYTES > end) {
			start = function->address;
			end = start + rc_module_read(module, start, window, WINDOW_BYTES);
			if (start + PREFIX_BYTES > end)
				return;
		}
		for (size_t i = 0; i < RC_LENGTH(signatures); i++)
			if (matches_signature(&signatures[i], function->size,
					      window + (function->address - start)))
				add_match(&matches[i], &signatures[i],
					  rc_module_without_padding(module, all, function - all));
	}
}

static bool is_taken(const struct rc_function *functions, uint64_t address)
{
	for (size_t i = 0; i < rc_swift_ops.entry_count; i++)
		if (functions[i].address == address)
			return true;
	return false;
}

/* allocObject and bufferAllocate have the same code, and the same meaning; they come in order. */
static void assign(size_t index, const struct matches *matches, struct rc_function *functions)
{
	const struct signature *signature = &signatures[index];
	struct rc_function *function = rc_swift_function_of(functions, signature->symbol);
	size_t same_hash = 0;

	for (size_t i = 0; i < RC_LENGTH(signatures); i++)
		same_hash += signatures[i].hash == signature->hash;
	if (!function || matches->count > same_hash)
		return;
	for (size_t i = 0; i < matches->count && !function->address; i++)
		if (!is_taken(functions, matches->functions[i].address))
			*function = matches->functions[i];
}

bool rc_swift_locate_stripped(struct rc_module *module, struct rc_function *functions)
{
	RC_AUTO_FREE struct rc_function *all = NULL;
	size_t count = rc_module_list_functions(module, &all);
	struct matches matches[RC_LENGTH(signatures)] = { 0 };

	scan(module, all, count, matches);
	for (size_t i = 0; i < RC_LENGTH(signatures); i++)
		assign(i, &matches[i], functions);
	if (functions[RC_RETAIN].address && functions[RC_RELEASE].address)
		return true;
	rc_swift_locate_by_shape(module, all, count, functions);
	return false;
}

size_t rc_swift_find_stripped(struct rc_module *module, const char *symbol,
			      struct rc_function *functions, size_t most)
{
	RC_AUTO_FREE struct rc_function *all = NULL;
	size_t count = rc_module_list_functions(module, &all);
	struct matches matches[RC_LENGTH(signatures)] = { 0 };
	size_t found = 0;

	scan(module, all, count, matches);
	for (size_t i = 0; i < RC_LENGTH(signatures); i++)
		for (size_t j = 0; j < matches[i].count && found < most; j++)
			if (!strcmp(signatures[i].symbol, symbol))
				functions[found++] = matches[i].functions[j];
	return found;
}
