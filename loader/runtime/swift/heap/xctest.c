/* XCTest ties each test to its run in a cycle, which users cannot fix, and keeps both for good. */
#include "runtime/swift/heap/state.h"

/* Until a test has stopped, its tearDown may yet break a cycle. */
void swift_describe_test_run(struct swift_heap *heap, const struct swift_shape *shape,
			     uint32_t node)
{
	const struct swift_member *test = swift_field_named(heap, shape, "test");
	const struct swift_member *stop = swift_field_named(heap, shape, "stopDate");
	const uint8_t *run =
		swift_bytes_to_walk(heap, heap->graph->nodes[node].address, shape->body->size);

	heap->graph->nodes[node].flags |= RC_NODE_PINNED;
	rc_graph_add_root(
		heap->graph,
		(struct rc_root){ node, rc_graph_intern(heap->graph, "XCTest"), RC_ROOT_RUNTIME });
	if (!run || !test || !stop || test->layout->form != FORM_REFERENCE ||
	    stop->layout->form != FORM_ONE_PAYLOAD ||
	    swift_enum_case(stop->layout, run + stop->offset) != 0)
		return;

	uint32_t fixture = heap->context->node_at(heap->context, rc_load_word(run + test->offset));

	if (fixture != RC_NONE)
		heap->graph->nodes[fixture].flags |= RC_NODE_FIXTURE;
}
