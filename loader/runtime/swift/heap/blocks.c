/*
 * C blocks, such as the one in which a DispatchWorkItem keeps its closure. They have reference
 * counts but are not nodes. So a block is followed only while it has a single holder, which is then
 * taken to own its captures.
 */
#include <string.h>

#include "runtime/swift/heap/state.h"
#include "runtime/swift/swift.h"
#include "target/maps.h"

/* The header, as the Blocks ABI has it, with the count of Swift's libBlocksRuntime. */
#define BLOCK_FLAGS 8
#define BLOCK_DESCRIPTOR 24
#define BLOCK_CAPTURES 32
#define DESCRIPTOR_SIZE 8
#define COUNT_BITS 0xffff
#define COUNT_OF_ONE 2
#define IS_ON_HEAP (1U << 24)
#define OWNS_CAPTURES (1U << 25)
#define HAS_CXX_CAPTURES (1U << 26)

/* What dispatch_block_create wraps a block in. */
#define WRAPPER_MAGIC 0xd159b10c
#define WRAPPER_BLOCK 72

#define CLOSURE_BYTES (2ULL * SWIFT_WORD)

/* Swift's blocks runtime counts in twos. In any other, the same count means two holders. */
static bool is_counted_by_swift(const struct swift_heap *heap, uint64_t block)
{
	const struct rc_module *module =
		rc_program_module(&heap->context->program, swift_word(heap, block));

	return module && (rc_mapped_name_is(basename(module->path), "libBlocksRuntime.so") ||
			  rc_swift_ops.detect(module));
}

static bool is_unshared(const struct swift_heap *heap, uint64_t block, uint32_t cxx)
{
	return (swift_u32(heap, block + BLOCK_FLAGS) &
		(COUNT_BITS | IS_ON_HEAP | OWNS_CAPTURES | HAS_CXX_CAPTURES)) ==
		       (COUNT_OF_ONE | IS_ON_HEAP | OWNS_CAPTURES | cxx) &&
	       is_counted_by_swift(heap, block);
}

/* A block from C owns only other blocks and __block variables: never just code and an object. */
const uint8_t *swift_closure_in_block(struct swift_heap *heap, uint64_t block)
{
	if (is_unshared(heap, block, HAS_CXX_CAPTURES) &&
	    swift_word(heap, block + BLOCK_CAPTURES) == WRAPPER_MAGIC)
		block = swift_word(heap, block + WRAPPER_BLOCK);

	uint64_t size =
		swift_word(heap, swift_word(heap, block + BLOCK_DESCRIPTOR) + DESCRIPTOR_SIZE);

	return is_unshared(heap, block, 0) && size == BLOCK_CAPTURES + CLOSURE_BYTES &&
			       swift_is_code(heap, swift_word(heap, block + BLOCK_CAPTURES))
		       ? rc_space_at(heap->space, block + BLOCK_CAPTURES, CLOSURE_BYTES)
		       : NULL;
}
