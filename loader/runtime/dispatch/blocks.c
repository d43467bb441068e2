/* C blocks, in which Dispatch keeps closures. They have reference counts of their own. */
#include "runtime/dispatch/state.h"
#include "runtime/swift/swift.h"

/* The header, as the Blocks ABI has it, with the count of Swift's libBlocksRuntime. */
#define BLOCK_FLAGS 8
#define BLOCK_INVOKE 16
#define BLOCK_DESCRIPTOR 24
#define BLOCK_CAPTURES 32
#define DESCRIPTOR_SIZE 8
#define IS_DEALLOCATING 1
#define COUNT_BITS 0xfffe /* it stays there once it gets there */
#define IS_ON_HEAP (1U << 24)
#define OWNS_CAPTURES (1U << 25)
#define HAS_CXX_CAPTURES (1U << 26)
/* The 32 bits after the flags are unused, but Swift retains some blocks as if they were objects. */
#define MAX_RESERVED 0xff
#define MAX_BLOCK (1 << 20)

/* What dispatch_block_create, and so DispatchWorkItem, wraps a block in. */
#define WRAPPER_MAGIC 0xd159b10c
#define WRAPPER_BLOCK 72
#define WRAPPER_GROUP 80

#define CLOSURE_BYTES 16

/* Swift's blocks runtime counts in twos. In any other, the same count means two holders. */
static bool is_counted_by_swift(struct dispatch_heap *heap, uint64_t class)
{
	uint64_t known;

	if (rc_words_get(&heap->block_classes, class, &known))
		return known;

	const struct rc_module *module = rc_program_module(&heap->context->program, class);

	if (!module)
		return false;
	known = rc_swift_has_blocks_runtime(module);
	rc_words_put(&heap->block_classes, class, known);
	return known;
}

static uint64_t block_size(struct rc_space *space, uint64_t block)
{
	return rc_space_word(space,
			     rc_space_word(space, block + BLOCK_DESCRIPTOR) + DESCRIPTOR_SIZE);
}

bool dispatch_identify_block(struct dispatch_heap *heap, const uint8_t *header,
			     struct rc_block block, struct rc_node *node)
{
	uint64_t flags = rc_load_word(header + BLOCK_FLAGS);

	if (flags >> 32 > MAX_RESERVED || (flags & (IS_ON_HEAP | IS_DEALLOCATING)) != IS_ON_HEAP ||
	    !(flags & COUNT_BITS) || !is_counted_by_swift(heap, rc_load_word(header)) ||
	    !rc_space_module_at(heap->space, dispatch_word(heap, node->address + BLOCK_INVOKE),
				PF_X))
		return false;

	uint64_t size = block_size(heap->space, node->address);

	if (size < BLOCK_CAPTURES || size > (block.size ?: MAX_BLOCK))
		return false;
	node->size = size;
	node->strong = (flags & COUNT_BITS) / 2;
	node->flags = (flags & COUNT_BITS) == COUNT_BITS ? RC_NODE_PINNED : 0;
	return true;
}

/* A block from C owns only other blocks and __block variables: never just code and an object. */
uint64_t rc_dispatch_closure_in(struct rc_space *space, uint64_t block)
{
	uint64_t flags = rc_space_word(space, block + BLOCK_FLAGS);

	return (flags & (IS_ON_HEAP | OWNS_CAPTURES | HAS_CXX_CAPTURES)) ==
				       (IS_ON_HEAP | OWNS_CAPTURES) &&
			       block_size(space, block) == BLOCK_CAPTURES + CLOSURE_BYTES &&
			       rc_space_module_at(
				       space, rc_space_word(space, block + BLOCK_CAPTURES), PF_X)
		       ? block + BLOCK_CAPTURES
		       : 0;
}

uint64_t dispatch_work_of_item(const struct dispatch_heap *heap, uint64_t block)
{
	return dispatch_u32(heap, block + BLOCK_FLAGS) & HAS_CXX_CAPTURES &&
			       block_size(heap->space, block) >= WRAPPER_GROUP + 8 &&
			       dispatch_word(heap, block + BLOCK_CAPTURES) == WRAPPER_MAGIC
		       ? dispatch_word(heap, block + WRAPPER_BLOCK)
		       : 0;
}

static void describe_work_item(struct dispatch_heap *heap, uint32_t node, uint64_t block)
{
	uint64_t address = dispatch_word(heap, block + WRAPPER_GROUP);
	uint32_t group = dispatch_add_field(heap, node, "group", address);

	dispatch_add_field(heap, node, "work", dispatch_word(heap, block + WRAPPER_BLOCK));
	/* The group retains itself until it is left, which only running this item does. */
	if (group != RC_NONE && heap->graph->nodes[group].type == heap->types[DISPATCH_GROUP])
		heap->graph->nodes[group].strong = dispatch_external_count(heap, address) ?: 1;
}

void dispatch_describe_block(struct dispatch_heap *heap, uint32_t node)
{
	const struct rc_node block = heap->graph->nodes[node];
	uint64_t closure = rc_dispatch_closure_in(heap->space, block.address);

	if (closure)
		dispatch_add_edge(heap, (struct rc_edge){ node, .kind = RC_EDGE_CAPTURE },
				  dispatch_word(heap, closure + 8));
	else if (dispatch_work_of_item(heap, block.address))
		describe_work_item(heap, node, block.address);
	else
		heap->context->set_words(heap->context, node, RC_WORDS_MAY_OWN);
}
