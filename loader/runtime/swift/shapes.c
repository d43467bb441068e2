/*
 * Finding the commonest entry points in a stripped program whose runtime has no signatures here. A
 * class's metadata leads to some. The others come from the same source file, and so lie near those,
 * where they are known by what they do. One that is in doubt is left out.
 */
#include "base/alloc.h"
#include "base/order.h"
#include "runtime/swift/swift.h"
#include "swift_abi.h"
#include "target/flow.h"
#include "target/relocations.h"

#define WITNESS_BYTES 64
#define CLASS_DESTRUCTOR (-16)
/* Functions on each side of swift_retain. Its source file has about 70. */
#define NEIGHBOURS 80
#define MAX_CALLEES 8
#define MAX_CLASSES 64

/* The counts of a new object, and of one on the stack. */
#define NEW_COUNT 3
#define STACK_COUNT 5
#define ONE_REFERENCE (1LL << SWIFT_STRONG_SHIFT)

struct shape {
	struct rc_function function;
	uint64_t callees[MAX_CALLEES]; /* the first few; also of jumps out of it */
	size_t callee_count;
	uint64_t last_callee;
	uint64_t tail_callee; /* if it jumps to only one function */
	bool has_atomic;
	bool has_branch;
	bool has_hook; /* it goes through a pointer, by which a tool may replace it */
	bool has_new_count, has_stack_count, has_one_reference;
};

struct search {
	struct rc_module *module;
	const struct rc_function *all;
	size_t count;
	struct shape *neighbours; /* by address */
	size_t neighbour_count;
};

static uint64_t read_pointer(struct rc_module *module, uint64_t address)
{
	struct rc_relocated word;

	return rc_module_relocated_word(module, address, &word) && !word.symbol ? word.value : 0;
}

/* The descriptor of some class that is not generic, and so has its metadata in the file. */
static uint64_t find_plain_class(const struct rc_module *module)
{
	GElf_Shdr records;
	int32_t offset;
	uint32_t flags;

	if (!rc_module_section(module, "swift5_type_metadata", &records))
		return 0;
	for (uint64_t record = records.sh_addr; record - records.sh_addr < records.sh_size;
	     record += sizeof(offset)) {
		if (rc_module_read(module, record, &offset, sizeof(offset)) != sizeof(offset))
			return 0;
		if (offset % 4 == 0 && rc_module_read(module, record + offset, &flags, 4) == 4 &&
		    SWIFT_CONTEXT_KIND(flags) == SWIFT_CONTEXT_CLASS &&
		    !(flags & (SWIFT_CONTEXT_GENERIC | SWIFT_CLASS_RESILIENT_SUPERCLASS)))
			return record + offset;
	}
	return 0;
}

static uint64_t find_class_witnesses(struct rc_module *module)
{
	uint64_t descriptor = find_plain_class(module);
	GElf_Shdr data;

	if (!descriptor || !rc_module_section(module, ".data", &data))
		return 0;
	for (uint64_t word = data.sh_addr;
	     word - data.sh_addr < data.sh_size && rc_module_segment_at(module, word); word += 8)
		if (read_pointer(module, word) == descriptor &&
		    read_pointer(module, word - SWIFT_CLASS_DESCRIPTOR) == SWIFT_CLASS)
			return read_pointer(module,
					    word - SWIFT_CLASS_DESCRIPTOR + SWIFT_WITNESSES);
	return 0;
}

static struct rc_function function_at(const struct search *search, uint64_t address)
{
	const struct rc_function *found =
		rc_last_up_to(address, search->all, search->count, sizeof(*found));

	return found && found->address == address
		       ? rc_module_without_padding(search->module, search->all, found - search->all)
		       : (struct rc_function){ 0 };
}

/* In any release, destroying a class reference calls release, and copying one calls retain. */
static void follow_witnesses(const struct search *search, uint64_t table,
			     struct rc_function *functions)
{
	static const uint64_t slots[] = { [RC_RELEASE] = 8, [RC_RETAIN] = 16 };

	for (size_t entry = 0; entry < RC_LENGTH(slots); entry++) {
		uint64_t witness = read_pointer(search->module, table + slots[entry]);
		uint8_t code[WITNESS_BYTES];
		size_t size = rc_module_read(search->module, witness, code, sizeof(code));

		if (!functions[entry].address)
			functions[entry] =
				function_at(search, rc_first_callee(code, size, witness));
	}
}

static void note_constant(struct shape *shape, int64_t value)
{
	shape->has_new_count |= value == NEW_COUNT;
	shape->has_stack_count |= value == STACK_COUNT;
	shape->has_one_reference |= value == ONE_REFERENCE || value == -ONE_REFERENCE;
}

static struct shape shape_of(const struct rc_module *module, struct rc_function function)
{
	struct shape shape = { .function = function };
	bool jumps_to_several = false;
	struct rc_code code;

	rc_module_code(module, function, &code);

	RC_AUTO_OPERATIONS struct rc_operations listing =
		rc_list_operations(module, code.bytes, code.size, code.address);

	for (size_t i = 0; i < listing.count; i++) {
		const struct rc_operation *at = &listing.items[i];

		shape.has_atomic |= at->kind == RC_OP_SWAP || at->kind == RC_OP_UPDATE;
		if (at->kind == RC_OP_COPY && at->left.kind == RC_CONSTANT)
			note_constant(&shape, at->left.value);
		if (at->kind < RC_OP_CALL || at->kind == RC_OP_RETURN)
			continue;
		shape.has_branch = true;
		shape.has_hook |= !rc_is_direct(at);
		if (!rc_is_direct(at) || rc_destination_of(&listing, at))
			continue;
		shape.last_callee = at->right.value;
		if (shape.callee_count < MAX_CALLEES)
			shape.callees[shape.callee_count++] = shape.last_callee;
		if (at->kind == RC_OP_CALL)
			continue;
		jumps_to_several |= shape.tail_callee && shape.tail_callee != shape.last_callee;
		shape.tail_callee = jumps_to_several ? 0 : shape.last_callee;
	}
	return shape;
}

static void list_neighbours(struct search *search, uint64_t retain)
{
	const struct rc_function *middle =
		rc_last_up_to(retain, search->all, search->count, sizeof(*middle));
	size_t index = middle ? middle - search->all : 0;

	for (size_t i = index > NEIGHBOURS ? index - NEIGHBOURS : 0;
	     i < search->count && i <= index + NEIGHBOURS; i++)
		RC_PUSH(search->neighbours, search->neighbour_count,
			shape_of(search->module,
				 rc_module_without_padding(search->module, search->all, i)));
}

static const struct shape *neighbour_at(const struct search *search, uint64_t address)
{
	const struct shape *found =
		rc_last_up_to(address, search->neighbours, search->neighbour_count, sizeof(*found));

	return found && found->function.address == address ? found : NULL;
}

typedef bool shape_test(const struct shape *shape, const struct shape *model);

/* It has the slow path of the plain retain or release, and works its amount out. */
static bool is_weighted(const struct shape *shape, const struct shape *plain)
{
	if (!plain->has_one_reference || shape->has_one_reference || !shape->has_atomic ||
	    !shape->has_hook)
		return false;
	for (size_t i = 0; i < shape->callee_count; i++)
		for (size_t j = 0; j < plain->callee_count; j++)
			if (shape->callees[i] == plain->callees[j])
				return true;
	return false;
}

/* It calls the allocator and nothing else, and fills the header in. */
static bool allocates(const struct shape *shape, const struct shape *model RC_UNUSED)
{
	return shape->has_new_count && shape->has_hook && shape->callee_count == 1 &&
	       !shape->tail_callee && !shape->has_atomic;
}

static bool fills_stack_header(const struct shape *shape, const struct shape *model RC_UNUSED)
{
	return shape->has_stack_count && !shape->has_branch;
}

/* Gives the names, up to a null, to the neighbours that pass, unless more pass than that. */
static void name_neighbours(const struct search *search, shape_test *test,
			    const struct shape *model, const char *const *names,
			    struct rc_function *functions)
{
	RC_AUTO_FREE struct rc_function *found = NULL;
	size_t count = 0;

	for (size_t i = 0; i < search->neighbour_count; i++) {
		if (!test(&search->neighbours[i], model))
			continue;
		if (!names[count])
			return;
		RC_PUSH(found, count, search->neighbours[i].function);
	}
	for (size_t i = 0; i < count; i++)
		if (!rc_swift_function_of(functions, names[i])->address)
			*rc_swift_function_of(functions, names[i]) = found[i];
}

/* A class's destructor ends in deallocClassInstance, which checks the count and jumps on. */
static const struct shape *dealloc_of(const struct search *search, struct rc_function destructor)
{
	const struct shape *checker =
		neighbour_at(search, shape_of(search->module, destructor).last_callee);

	if (!checker || checker->has_atomic || checker->has_one_reference)
		return NULL;

	const struct shape *dealloc = neighbour_at(search, checker->tail_callee);

	return dealloc && dealloc->has_atomic && !dealloc->has_one_reference ? dealloc : NULL;
}

/* Every class has these witnesses. Gives what the first few classes agree on. */
static struct rc_function find_dealloc(const struct search *search, uint64_t witnesses)
{
	const struct shape *found = NULL;
	size_t classes = 0;
	GElf_Shdr data = { 0 };

	rc_module_section(search->module, ".data", &data);
	for (uint64_t word = data.sh_addr;
	     word - data.sh_addr < data.sh_size && classes < MAX_CLASSES &&
	     rc_module_segment_at(search->module, word);
	     word += 8) {
		if (read_pointer(search->module, word) != witnesses)
			continue;

		uint64_t destructor =
			read_pointer(search->module, word - SWIFT_WITNESSES + CLASS_DESTRUCTOR);
		const struct shape *dealloc = dealloc_of(search, function_at(search, destructor));

		if (found && dealloc && dealloc != found)
			return (struct rc_function){ 0 };
		found = dealloc ?: found;
		classes++;
	}
	return found ? found->function : (struct rc_function){ 0 };
}

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

void rc_swift_locate_by_shape(struct rc_module *module, const struct rc_function *all, size_t count,
			      struct rc_function *functions)
{
	struct search search = { .module = module, .all = all, .count = count };
	uint64_t witnesses = find_class_witnesses(module);
	struct rc_function *dealloc = rc_swift_function_of(functions, "swift_deallocObject");

	if (witnesses)
		follow_witnesses(&search, witnesses, functions);
	if (!functions[RC_RETAIN].address || !functions[RC_RELEASE].address)
		return;

	struct shape retain = shape_of(module, functions[RC_RETAIN]);
	struct shape release = shape_of(module, functions[RC_RELEASE]);

	list_neighbours(&search, retain.function.address);
	name_neighbours(&search, is_weighted, &retain, NAMES("swift_retain_n"), functions);
	name_neighbours(&search, is_weighted, &release, NAMES("swift_release_n"), functions);
	name_neighbours(&search, allocates, NULL,
			NAMES("swift_allocObject", "swift_bufferAllocate"), functions);
	name_neighbours(&search, fills_stack_header, NULL, NAMES("swift_initStackObject"),
			functions);
	if (!dealloc->address)
		*dealloc = find_dealloc(&search, witnesses);
	free(search.neighbours);
}
