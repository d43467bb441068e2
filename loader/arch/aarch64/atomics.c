#include "arch/aarch64/atomics.h"

#include "base/alloc.h"
#include "target/symbols.h"

#define NOT_EQUAL 1
#define LONGEST_LOOP 5

static void decode_all(const uint8_t *code, size_t size, uint64_t address,
		       struct a64_instruction *listing, size_t count)
{
	for (size_t i = 0, at = 0; i < count; i++, at += A64_BYTES)
		listing[i] =
			a64_decode(at + A64_BYTES <= size ? a64_word(code + at) : 0, address + at);
}

/* In libgcc and in compiler-rt: [bti c;] adrp x16; ldrb w16, HAS_LSE; cbz w16; ATOMIC; ret */
bool a64_outline_atomic(const struct rc_module *module, uint64_t address,
			struct a64_instruction *atomic)
{
	struct a64_instruction listing[6];
	uint8_t code[RC_LENGTH(listing) * A64_BYTES];

	decode_all(code, rc_module_read(module, address, code, sizeof(code)), address, listing,
		   RC_LENGTH(listing));

	const struct a64_instruction *at = listing + (listing->kind == A64_BTI);

	*atomic = at[3];
	/* A linker that works around a fault of the Cortex-A53 may make the ADRP an ADR. */
	return (at[0].kind == A64_ADRP || at[0].kind == A64_ADR) && at[1].kind == A64_LOAD &&
	       at[1].size == 1 && at[2].kind == A64_BRANCH_IF_ZERO && at[2].first == at[1].data &&
	       (at[3].kind == A64_ATOMIC || at[3].kind == A64_COMPARE_SWAP) &&
	       at[4].kind == A64_RETURN;
}

/* The other register that a CMP of this one has, or A64_NONE. */
static uint8_t compared_with(const struct a64_instruction *compare, uint8_t number)
{
	if (compare->kind != A64_SUB || compare->result != A64_ZERO || compare->shift)
		return A64_NONE;
	if (compare->first == number)
		return compare->second;
	return compare->second == number ? compare->first : A64_NONE;
}

/* Between the load and the store: cmp OLD, EXPECTED; b.ne OUT */
static bool is_swap(const struct a64_instruction *load, const struct a64_instruction *store,
		    struct a64_instruction *atomic)
{
	atomic->kind = A64_COMPARE_SWAP;
	atomic->first = compared_with(load + 1, load->data);
	atomic->data = store->data;
	return store == load + 3 && atomic->first != A64_NONE && load[2].kind == A64_BRANCH_IF &&
	       load[2].condition == NOT_EQUAL;
}

/* Nothing, or one instruction. Only the operations that a zero makes harmless are of interest. */
static bool is_update(const struct a64_instruction *load, const struct a64_instruction *store,
		      struct a64_instruction *atomic)
{
	const struct a64_instruction *change = load + 1;

	atomic->kind = A64_ATOMIC;
	atomic->operation = change->kind == A64_OR ? A64_ATOMIC_SET : A64_ATOMIC_ADD;
	atomic->data = A64_ZERO;
	if (store == change)
		return store->data == load->data;
	if (store != change + 1 || change->result != store->data || change->first != load->data)
		return false;
	if (change->kind == A64_MOVE)
		return true;
	if (change->second != A64_NONE || change->immediate)
		atomic->data = change->second;
	return change->kind == A64_ADD || (change->kind == A64_OR && !change->inverts);
}

size_t a64_exclusive_loop(const uint8_t *code, size_t size, uint64_t address,
			  struct a64_instruction *atomic)
{
	struct a64_instruction load[LONGEST_LOOP];
	const struct a64_instruction *store = load + 1;

	decode_all(code, size, address, load, LONGEST_LOOP);
	while (store + 2 < load + LONGEST_LOOP && store->kind != A64_STORE_EXCLUSIVE)
		store++;
	if (load->kind != A64_LOAD_EXCLUSIVE || load->is_pair ||
	    store->kind != A64_STORE_EXCLUSIVE || store->base != load->base ||
	    store[1].kind != A64_BRANCH_IF_ZERO || store[1].first != store->result)
		return 0;
	*atomic = *load;
	atomic->result = load->data;
	return is_swap(load, store, atomic) || is_update(load, store, atomic) ? store + 2 - load
									      : 0;
}
