/*
 * A return goes where an unwinder looks, so the function returns to a BLR in a host function, whose
 * register is one that callees keep. We put our own address in it. For the unwinder, the stack has
 * frames of the host's shape, each returning to the same BLR. The outermost one has the caller's
 * registers. So those in the others do not matter, and their slots hold the counter's event.
 */
#include "arch/aarch64/detour.h"

#include <sys/auxv.h>

#include "base/alloc.h"
#include "engine/inline/stub_offsets.h"
#include "target/process.h"

#define SP A64_STACK_POINTER
#define KEPT_BY_CALLEES 0x1ff80000 /* x19 to x28 */
#define HWCAP_GUARDED_STACK (1ULL << 32)
#define RECORD_BYTES 16
#define SMALLEST_FRAME 48
/* The event moves in pieces, through vector registers that hold no argument or result. */
#define PIECE_BYTES 16
#define FIRST_PIECE (offsetof(struct rc_inline_frame, run) / PIECE_BYTES)
#define PIECES ((RC_FRAME_END + PIECE_BYTES - 1) / PIECE_BYTES - FIRST_PIECE)
#define STORE_PIECE(piece, place) (0x3d800000 | (uint32_t)(place) << 10 | SP << 5 | (16 + (piece)))
#define LOAD_PIECE(piece, place) (STORE_PIECE(piece, place) | 0x00400000)

bool stubs_has_shadow_stack(pid_t pid)
{
	RC_AUTO_FREE char *maps =
		getauxval(AT_HWCAP) & HWCAP_GUARDED_STACK ? rc_proc_text(pid, "smaps") : NULL;

	return maps && strstr(maps, " ss ");
}

/* stp x29, x30, [sp, #-BYTES]! */
static bool starts_frame(const struct a64_instruction *push)
{
	return push->kind == A64_STORE && push->writeback == A64_PRE_INDEX && push->base == SP &&
	       push->data == A64_FRAME_POINTER && push->data2 == A64_LINK && push->is_64_bit &&
	       push->offset <= -SMALLEST_FRAME && push->offset % RECORD_BYTES == 0;
}

/* Whether it saves, in the frame, a register that is not among `written`. */
static bool saves(const struct a64_instruction *store, a64_registers written, uint32_t bytes)
{
	return store->kind == A64_STORE && store->base == SP && store->index == A64_NONE &&
	       !store->writeback && store->is_64_bit && store->offset >= RECORD_BYTES &&
	       store->offset + (store->is_pair ? 16 : 8) <= bytes &&
	       (store->reads & KEPT_BY_CALLEES & ~written);
}

/* Whether the function restores only what we have seen it save. An unwinder does the same. */
static bool restores_no_more(const struct rc_disassembly *listing, const uint32_t *offsets)
{
	for (size_t i = 0; i < listing->count; i++) {
		struct a64_instruction at = instruction_at(listing, i);

		if (at.kind == A64_LOAD && at.base == SP &&
		    (at.is_vector ||
		     ((a64_bit(at.data) & KEPT_BY_CALLEES) && offsets[at.data] != at.offset) ||
		     ((a64_bit(at.data2) & KEPT_BY_CALLEES) && offsets[at.data2] != at.offset + 8)))
			return false;
	}
	return true;
}

bool stubs_find_detour(struct stubs *stubs, const struct rc_code *code, uint64_t bias)
{
	struct rc_disassembly listing =
		rc_disassemble(code->bytes, code->size, bias + code->address);
	struct detour detour = { 0 };
	uint32_t offsets[A64_NONE + 1] = { 0 };
	a64_registers written = 0;
	bool follows = false; /* the instruction before leads here, and is no call */

	for (size_t i = 0; i < listing.count && detour.length < MAX_PROLOGUE; i++) {
		struct a64_instruction at = instruction_at(&listing, i);

		if (!detour.bytes && (at.word == A64_PACIASP || at.word == A64_PACIBSP)) {
			detour.prologue[detour.length++] = at.word;
		} else if (!detour.bytes && starts_frame(&at)) {
			detour.prologue[detour.length++] = at.word;
			detour.bytes = -at.offset;
		} else if (saves(&at, written, detour.bytes)) {
			detour.prologue[detour.length++] = at.word;
			offsets[at.data] = at.offset;
			offsets[at.data2] = at.offset + 8;
		} else if (at.kind == A64_CALL_REGISTER && !at.authenticates && follows &&
			   (a64_bit(at.first) & KEPT_BY_CALLEES) && offsets[at.first]) {
			if (!restores_no_more(&listing, offsets))
				break;
			detour.address = at.address;
			detour.holder = at.first;
			detour.holder_offset = offsets[at.first];
			stubs->detour = detour;
			return true;
		} else if ((at.writes & a64_bit(SP)) || at.kind == A64_SIGN ||
			   at.kind == A64_HINT || at.kind == A64_RETURN) {
			break;
		}
		written |= at.writes;
		follows = a64_falls_through(&at) && !a64_is_call(&at);
	}
	return false;
}

/* Counted in pieces from the stack pointer. Each frame starts with its record. */
static uint32_t place_of(uint32_t piece, uint32_t frame_bytes)
{
	return piece + piece / (frame_bytes / PIECE_BYTES - 1) + 1;
}

void emit_detoured_call(struct stubs *stubs, uint64_t function, int32_t above)
{
	const struct detour *detour = &stubs->detour;
	uint32_t inner_frames =
		place_of(PIECES - 1, detour->bytes) * PIECE_BYTES / detour->bytes + 1;
	uint32_t outermost = inner_frames * detour->bytes;
	size_t push = detour->prologue[0] == A64_PACIASP || detour->prologue[0] == A64_PACIBSP;

	for (uint32_t i = 0; i < PIECES; i++)
		emit_word(stubs, LOAD_PIECE(i, FIRST_PIECE + i));
	emit_stack_move(stubs, above);
	for (uint32_t frame = 0; frame <= inner_frames; frame++) {
		emit(stubs, detour->prologue, (frame ? push + 1 : detour->length) * A64_BYTES);
		emit_word(stubs, A64_ADD_WORD(A64_FRAME_POINTER, SP, 0));
		/* The host may be in any library, and so any distance away. */
		emit_aimed(stubs, A64_LDR_LITERAL(A64_LINK), here(stubs) + 2ULL * A64_BYTES);
		emit_jump(stubs, here(stubs) + A64_BYTES + sizeof(detour->address));
		emit(stubs, &detour->address, sizeof(detour->address));
	}
	for (uint32_t i = 0; i < PIECES; i++)
		emit_word(stubs, STORE_PIECE(i, place_of(i, detour->bytes)));
	emit_aimed(stubs, A64_ADR_WORD(detour->holder), here(stubs) + 2ULL * A64_BYTES);
	emit_jump(stubs, function);

	for (uint32_t i = 0; i < PIECES; i++)
		emit_word(stubs, LOAD_PIECE(i, place_of(i, detour->bytes)));
	emit_word(stubs, A64_LDR(detour->holder, SP, outermost + detour->holder_offset));
	emit_word(stubs, A64_LDR(A64_FRAME_POINTER, SP, outermost));
	emit_word(stubs, A64_LDR(A64_LINK, SP, outermost + 8));
	emit_word(stubs, A64_XPACLRI);
	emit_stack_move(stubs, (int32_t)(outermost + detour->bytes) - above);
	for (uint32_t i = 0; i < PIECES; i++)
		emit_word(stubs, STORE_PIECE(i, FIRST_PIECE + i));

	stubs->rules[stubs->rule_count++] =
		(struct rc_rule_slot){ detour->address,
				       { .end_offset = detour->bytes,
					 .frame_slot = detour->bytes / 8,
					 .return_depth = detour->bytes / 8 - 2,
					 .flags = RC_RULE_HIDDEN } };
}
