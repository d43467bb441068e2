/* Swift's entry points, and how to tell its runtime and its tools. */
#include "runtime/swift/swift.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "swift_abi.h"
#include "target/arch.h"
#include "target/maps.h"

/*
 * Every function that changes a strong count itself, inlined or not. Those that call or jump to one
 * of these are left out, or they would count twice: the bridgeObject and error variants of retain
 * and release, deallocClassInstance, deallocError.
 */
static const struct rc_entry entries[] = {
	[RC_RETAIN] = { "swift_retain", .point = { .events = RC_RETAINS } },
	[RC_RELEASE] = { "swift_release", .point = { .events = RC_RELEASES } },
	{ "swift_retain_n", .point = { .events = RC_RETAINS, .weighted = true } },
	{ "swift_release_n", .point = { .events = RC_RELEASES, .weighted = true } },
	{ "swift_nonatomic_retain", .point = { .events = RC_RETAINS } },
	{ "swift_nonatomic_release", .point = { .events = RC_RELEASES } },
	{ "swift_nonatomic_retain_n", .point = { .events = RC_RETAINS, .weighted = true } },
	{ "swift_nonatomic_release_n", .point = { .events = RC_RELEASES, .weighted = true } },

	{ "swift_allocObject", .point = { .events = RC_ALLOCS, .subject = RC_SUBJECT_TYPE } },
	{ "swift_bufferAllocate", .point = { .events = RC_ALLOCS, .subject = RC_SUBJECT_TYPE } },
	{ "swift_initStackObject", .point = { .events = RC_ALLOCS,
					      .subject = RC_SUBJECT_TYPE,
					      .on_stack = true,
					      .born_in_argument = 2 } },
	{ "swift_allocBox",
	  .point = { .events = RC_ALLOCS, .subject = RC_SUBJECT_TYPE, .form = RC_SWIFT_BOX_OF } },
	/* It calls allocObject, which cannot yet see the error's type and so counts no alloc. */
	{ "swift_allocError",
	  .point = { .events = RC_ALLOCS, .subject = RC_SUBJECT_TYPE, .form = RC_SWIFT_ERROR_OF },
	  .helper = true },
	/* It retains a singleton. */
	{ "swift_allocEmptyBox", .point = { .events = RC_RETAINS,
					    .subject = RC_SUBJECT_NONE,
					    .form = RC_SWIFT_EMPTY_BOX } },

	{ "swift_unownedRetainStrong",
	  .point = { .events = RC_RETAINS, .guard = RC_UNLESS_DYING } },
	{ "swift_unownedRetainStrongAndRelease",
	  .point = { .events = RC_RETAINS, .guard = RC_UNLESS_DYING } },
	{ "swift_nonatomic_unownedRetainStrong",
	  .point = { .events = RC_RETAINS, .guard = RC_UNLESS_DYING } },
	{ "swift_nonatomic_unownedRetainStrongAndRelease",
	  .point = { .events = RC_RETAINS, .guard = RC_UNLESS_DYING } },
	{ "swift_tryRetain", .point = { .events = RC_RETAINS, .guard = RC_UNLESS_DYING } },
	{ "swift_weakLoadStrong",
	  .point = { .events = RC_RETAINS, .subject = RC_SUBJECT_WEAK_SLOT } },
	{ "swift_weakTakeStrong",
	  .point = { .events = RC_RETAINS, .subject = RC_SUBJECT_WEAK_SLOT } },

	{ "swift_makeBoxUnique", .point = { .events = RC_RELEASES,
					    .subject = RC_SUBJECT_OBJECT_SLOT,
					    .guard = RC_IF_SHARED } },
	{ "swift_setDeallocating", .point = { .events = RC_RELEASES } },
	{ "swift_deallocPartialClassInstance", .point = { .events = RC_RELEASES } },
	{ "swift_deallocBox", .point = { .events = RC_RELEASES } },
	/* The only one that frees without going through deallocObject. */
	{ "swift_deallocUninitializedObject", .point = { .events = RC_RELEASES | RC_FREES } },
	{ "swift_deallocObject", .point = { .events = RC_FREES } },
};

static const struct rc_related related[] = {
	{ "swift_bridgeObjectRetain", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "swift_bridgeObjectRelease", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "swift_bridgeObjectRetain_n", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "swift_bridgeObjectRelease_n", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "swift_nonatomic_bridgeObjectRetain", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "swift_nonatomic_bridgeObjectRelease", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "swift_nonatomic_bridgeObjectRetain_n", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "swift_nonatomic_bridgeObjectRelease_n", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "swift_errorRetain", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "swift_errorRelease", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "swift_unownedRetain", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	{ "swift_unownedRelease", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	{ "swift_unownedRetain_n", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	{ "swift_unownedRelease_n", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	{ "swift_nonatomic_unownedRetain", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	{ "swift_nonatomic_unownedRelease", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	{ "swift_nonatomic_unownedRetain_n", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	{ "swift_nonatomic_unownedRelease_n", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	{ "swift_unownedCheck", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	{ "swift_weakInit", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "swift_weakAssign", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "swift_weakDestroy", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "swift_weakCopyInit", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "swift_weakTakeInit", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "swift_weakCopyAssign", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "swift_weakTakeAssign", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "swift_deallocClassInstance", RC_IN_ALLOCATION, RC_SUBJECT_OBJECT },
	{ "swift_deallocError", RC_IN_ALLOCATION, RC_SUBJECT_OBJECT },
	{ "swift_slowAlloc", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
	{ "swift_slowDealloc", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
};

struct rc_function *rc_swift_function_of(struct rc_function *functions, const char *symbol)
{
	for (size_t i = 0; i < RC_LENGTH(entries); i++)
		if (!strcmp(entries[i].symbol, symbol))
			return &functions[i];
	return NULL;
}

/* Swift code that does not get its runtime from libswiftCore has it inside. */
static bool detect(const struct rc_module *module)
{
	GElf_Shdr header;

	return rc_module_section(module, "swift5_protocol_conformances", &header) &&
	       header.sh_size && !rc_module_needs(module, "libswiftCore.so");
}

bool rc_swift_has_blocks_runtime(const struct rc_module *module)
{
	return rc_mapped_name_is(basename(module->path), "libBlocksRuntime.so") || detect(module);
}

static void find_functions(struct rc_module *module, struct rc_located *located)
{
	const char *names[RC_LENGTH(entries)];
	GElf_Shdr header;
	size_t found = 0;

	for (size_t i = 0; i < RC_LENGTH(entries); i++)
		names[i] = entries[i].symbol;
	rc_module_find_functions(module, names, RC_LENGTH(entries), located->functions);
	for (size_t i = 0; i < RC_LENGTH(entries); i++)
		found += located->functions[i].address != 0;

	/* A full symbol table that lacks a function proves that it is not there. */
	if (found == RC_LENGTH(entries) || (located->functions[RC_RETAIN].address &&
					    rc_module_section(module, ".symtab", &header)))
		return;
	located->guessed = true;
	located->unknown_release = !rc_swift_locate_stripped(module, located->functions);
}

static void locate(struct rc_module *module, struct rc_located *located)
{
	find_functions(module, located);

	/* Every error has the same metadata, which allocError passes to allocObject. */
	for (size_t i = 0; i < RC_LENGTH(entries); i++) {
		uint64_t address = located->functions[i].address;
		uint8_t code[128];

		if (entries[i].point.form == RC_SWIFT_ERROR_OF && address)
			located->detail_type = rc_arch_first_argument(
				code, rc_module_read(module, address, code, sizeof(code)), address);
	}
}

static enum rc_role role(const char *executable_name)
{
	static const struct {
		const char *glob;
		enum rc_role role;
	} known[] = {
		{ "*.xctest", RC_ROLE_PRODUCT },	 { "*-test-runner", RC_ROLE_PRODUCT },
		{ "swiftly", RC_ROLE_LAUNCHER },	 { "swift-backtrace*", RC_ROLE_LAUNCHER },
		{ "swift", RC_ROLE_BUILD_TOOL },	 { "swiftc", RC_ROLE_BUILD_TOOL },
		{ "swift-driver", RC_ROLE_BUILD_TOOL },	 { "swift-frontend", RC_ROLE_BUILD_TOOL },
		{ "swift-package", RC_ROLE_BUILD_TOOL }, { "swift-build", RC_ROLE_BUILD_TOOL },
		{ "swift-run", RC_ROLE_BUILD_TOOL },	 { "swift-test", RC_ROLE_BUILD_TOOL },
	};

	for (size_t i = 0; i < RC_LENGTH(known); i++)
		if (!fnmatch(known[i].glob, executable_name, 0))
			return known[i].role;
	return RC_ROLE_PROGRAM;
}

static const char *const libraries[] = { "*/libswift*.so",	  "*/libFoundation*.so",
					 "*/lib_Foundation*.so",  "*/libdispatch.so",
					 "*/libBlocksRuntime.so", "*/libXCTest.so",
					 "*/libTesting.so",	  NULL };

const struct rc_runtime_ops rc_swift_ops = {
	.name = "swift",
	.title = "Swift",
	.entries = entries,
	.entry_count = RC_LENGTH(entries),
	.related = related,
	.related_count = RC_LENGTH(related),
	.layout = {
		/* Since 6.3, bridgeObjectRetain passes swift_retain a pointer that is still tagged. */
		.pointer_mask = SWIFT_POINTER_MASK,
		.immortal_bits = SWIFT_COUNT_IMMORTAL,
		.dying_bits = SWIFT_COUNT_DEINITING,
		.shared_bits = ~0ULL << SWIFT_STRONG_SHIFT,
		.side_table_bit = SWIFT_COUNT_SLOW,
		.side_table_shift = SWIFT_SIDE_TABLE_SHIFT,
		.side_table_count_offset = SWIFT_SIDE_TABLE_COUNT,
		.detail_tag = SWIFT_ERROR,
		.detail_offset = 16,
		.capture = RC_CAPTURE_SWIFT,
		.strong_shift = SWIFT_STRONG_SHIFT,
		.strong_mask = SWIFT_STRONG_MASK,
		.strong_bias = 1,
	},
	.detect = detect,
	.locate = locate,
	.name_type = rc_swift_name_type,
	.role = role,
	.type_source = rc_swift_type_source,
	.libraries = libraries,
	.needed_by_types = "libswiftCore.so",
	.list_types = rc_swift_list_types,
	.list_definitions = rc_swift_list_definitions,
	.demangle = rc_swift_display_name,
	.classify = rc_swift_classify,
	.module_of = rc_swift_module_of,
	.causes = rc_swift_causes,
	.glue_library = "libswiftCore.so",
	.executor_library = "libswift_Concurrency.so",
	.heap = &rc_swift_heap_ops,
};
