#include "assembly.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "mnemonics.h"

#define SEPARATORS " ,[]{}!"

/* Each name is as long as the first. */
#define CONDITIONS "eq ne hs lo mi pl vs vc hi ls ge lt gt le al nv "
#define SHIFTS "lsl lsr asr ror "
#define EXTENSIONS "uxtb uxth uxtw uxtx sxtb sxth sxtw sxtx "
#define OPERATIONS "add clr eor set sma smi uma umi "

/* What is not simply a field of the instruction. */
struct operands {
	struct {
		uint8_t number;
		bool is_64_bit;
	} registers[4];
	size_t register_count;
	uint64_t numbers[4];
	size_t number_count;
	unsigned vector_bytes; /* of the last vector register */
	size_t vector_count;
	bool is_scalable;
};

/* Which of the names the text starts with, or -1. */
static int position(const char *names, const char *text)
{
	size_t length = strcspn(names, " ");

	for (int i = 0; names[i * (length + 1)]; i++)
		if (!strncmp(names + i * (length + 1), text, length))
			return i;
	return -1;
}

static uint8_t general_register(const char *word, size_t length)
{
	if ((length == 2 && !strncmp(word, "sp", 2)) || !strncmp(word, "wsp", 3))
		return A64_STACK_POINTER;
	if (*word != 'x' && *word != 'w')
		return A64_NONE;
	return word[1] == 'z'	  ? A64_ZERO
	       : isdigit(word[1]) ? strtoul(word + 1, NULL, 10)
				  : A64_NONE;
}

/* Of "q1", "v1.4s" or "v1.s"; with `one_lane`, as if the second were the third. */
static unsigned vector_bytes(const char *word, size_t length, bool one_lane)
{
	const char *dot = memchr(word, '.', length);
	unsigned lanes = dot && !one_lane ? strtoul(dot + 1, NULL, 10) ?: 1 : 1;

	return lanes << (position("b h s d q ", dot ? word + length - 1 : word) & 7);
}

static bool parse_keyword(struct a64_instruction *in, const char *word, size_t length)
{
	int shift = length == 3 ? position(SHIFTS, word) : -1;
	int extension = length == 4 ? position(EXTENSIONS, word) : -1;

	if (length == 2 && position(CONDITIONS, word) >= 0)
		in->condition = position(CONDITIONS, word);
	if (shift >= 0 || extension >= 0)
		in->modifier = shift >= 0 ? A64_LSL + shift : A64_UXTB + extension;
	return shift >= 0 || extension >= 0;
}

static struct operands parse_operands(struct a64_instruction *in, const char *text, bool one_lane)
{
	const char *address = strstr(text, "[x") ?: strstr(text, "[s") ?: strchr(text, 0);
	struct operands found = { 0 };
	bool follows_modifier = false;
	size_t length;

	for (const char *word = text; *(word += strspn(word, SEPARATORS)); word += length) {
		length = strcspn(word, SEPARATORS);

		uint8_t number = general_register(word, length);
		bool is_numbered =
			isdigit(word[1]) &&
			strchr("./" SEPARATORS, word[1 + strspn(word + 1, "0123456789")]);

		if (*word == '#' && follows_modifier) {
			in->shift = strtoul(word + 1, NULL, 0);
		} else if (*word == '#' && word > address) {
			in->offset = (int64_t)strtoull(word + 1, NULL, 0);
		} else if (*word == '#') {
			found.numbers[found.number_count++] = strtoull(word + 1, NULL, 0);
		} else if (number != A64_NONE && word > address) {
			*(in->base == A64_NONE ? &in->base : &in->index) = number;
		} else if (number != A64_NONE) {
			found.registers[found.register_count].number = number;
			found.registers[found.register_count++].is_64_bit = *word != 'w';
		} else if (is_numbered && strchr("bhsdqv", *word)) {
			found.vector_bytes = vector_bytes(word, length, one_lane);
			found.vector_count++;
		} else if ((is_numbered && strchr("zp", *word)) || !strncmp(word, "za", 2)) {
			found.is_scalable = true;
		} else {
			follows_modifier = parse_keyword(in, word, length);
		}
	}
	in->writeback = strchr(address, '!')	? A64_PRE_INDEX
			: strstr(address, "],") ? A64_POST_INDEX
						: A64_NO_WRITEBACK;
	return found;
}

static void assign(struct a64_instruction *in, char role, uint8_t number)
{
	bool is_loaded =
		strchr("de", role) && (in->kind == A64_LOAD || in->kind == A64_LOAD_EXCLUSIVE);

	in->result = strchr("rm", role) ? number : in->result;
	in->first = role == 'f' ? number : in->first;
	in->second = role == 's' ? number : in->second;
	in->data = role == 'd' ? number : in->data;
	in->data2 = role == 'e' ? number : in->data2;
	in->writes |= is_loaded || strchr("rmy", role) ? a64_bit(number) : 0;
	in->reads |= is_loaded || role == 'r' ? 0 : a64_bit(number);
}

static void assign_registers(struct a64_instruction *in, const char *roles,
			     const struct operands *found)
{
	size_t used = 0;

	for (; *roles; roles++)
		if (isupper(*roles))
			assign(in, tolower(*roles), A64_ZERO);
		else if (used < found->register_count)
			assign(in, *roles, found->registers[used++].number);
	in->is_64_bit = found->registers[in->kind == A64_STORE_EXCLUSIVE].is_64_bit;
	in->reads |= a64_bit(in->base) | a64_bit(in->index);
	in->writes |= in->writeback ? a64_bit(in->base) : 0;
}

static void parse_ordering(struct a64_instruction *in, const char *mnemonic)
{
	if (in->kind == A64_ATOMIC || in->kind == A64_COMPARE_SWAP) {
		int operation = position(OPERATIONS, mnemonic + 2);
		const char *suffix = mnemonic + (operation < 0	 ? 3 + in->is_pair
						 : operation < 4 ? 5
								 : 6);

		if (in->kind == A64_ATOMIC)
			in->operation = operation < 0 ? A64_ATOMIC_SWAP : operation;
		in->acquires = *suffix == 'a' && (in->kind != A64_ATOMIC || in->result != A64_ZERO);
		in->releases = strchr(suffix, 'l');
	} else {
		in->acquires = position("lda ldl ", mnemonic) >= 0;
		in->releases = !strncmp(mnemonic, "stl", 3);
		in->extends_sign = strstr(mnemonic, "rs") || strstr(mnemonic, "psw");
	}
}

static void parse_access(struct a64_instruction *in, const char *mnemonic,
			 const struct operands *found)
{
	int narrow = in->authenticates ? -1 : position("b h w ", strchr(mnemonic, 0) - 1);

	in->is_vector = found->vector_count;
	if (in->is_vector)
		in->size = found->vector_bytes * (in->is_pair ? 1 : found->vector_count);
	else
		in->size = narrow >= 0 ? 1 << narrow : in->is_64_bit ? 8 : 4;
	parse_ordering(in, mnemonic);
}

/* Tells apart what one mnemonic stands for. */
static enum a64_kind refined_kind(const struct a64_instruction *in, const struct operands *found)
{
	if ((in->kind == A64_LOAD || in->kind == A64_PREFETCH) && in->base == A64_NONE)
		return A64_LOAD_LITERAL;
	if (found->number_count &&
	    (in->kind == A64_MOVE || (in->kind == A64_OR && in->first == A64_ZERO)))
		return A64_MOVE_IMMEDIATE;
	if (in->kind == A64_BITFIELD && in->second != A64_NONE)
		return A64_COMPUTE;
	/* MSR also sets the processor's state from a constant. */
	return in->kind == A64_WRITE_SYSTEM && in->first == A64_NONE ? A64_UNKNOWN : in->kind;
}

/* Turns an alias's position and width back into the two numbers of the instruction. */
static void parse_bitfield(struct a64_instruction *in, const char *mnemonic,
			   const uint64_t *numbers)
{
	unsigned top = in->is_64_bit ? 63 : 31;

	in->extends_sign = *mnemonic == 's' || *mnemonic == 'a';
	if (strstr(mnemonic, "xt")) {
		in->immediate = (8 << position("b h w ", mnemonic + 3)) - 1;
	} else if (strchr(mnemonic, 'x') || strchr(mnemonic, 'r')) {
		in->shift = numbers[0];
		in->immediate = numbers[1] ? numbers[0] + numbers[1] - 1 : top;
	} else {
		in->shift = -numbers[0] & top;
		in->immediate = numbers[1] ? numbers[1] - 1 : top - numbers[0];
	}
}

static void parse_numbers(struct a64_instruction *in, const char *mnemonic, struct operands *found)
{
	if (a64_is_relative(in)) {
		in->target = found->numbers[--found->number_count];
		in->immediate = in->kind == A64_BRANCH_IF_BIT ? found->numbers[0] : 0;
	} else if (in->kind == A64_BITFIELD) {
		parse_bitfield(in, mnemonic, found->numbers);
	} else if (in->kind == A64_MOVE_KEEP || in->kind == A64_SYSTEM_CALL ||
		   in->kind == A64_TRAP) {
		in->immediate = found->numbers[0];
	} else if (found->number_count && in->kind >= A64_MOVE && in->kind <= A64_XOR) {
		uint64_t value = found->numbers[0] << in->shift;

		in->immediate = (strcmp(mnemonic, "movn") ? value : ~value) &
				(in->is_64_bit ? UINT64_MAX : UINT32_MAX);
		in->shift = 0;
		in->first = in->kind == A64_MOVE_IMMEDIATE ? A64_NONE : in->first;
	}
}

static void parse_specials(struct a64_instruction *in, const char *mnemonic, const char *text)
{
	if (in->kind == A64_BRANCH_IF)
		in->condition = position(CONDITIONS, strchr(mnemonic, '.') + 1);
	else if (a64_is_conditional(in))
		in->condition = mnemonic[2] == 'n';
	if (in->kind == A64_BTI)
		in->immediate = (strchr(text, 'c') ? 1 : 0) | (strchr(text, 'j') ? 2 : 0);
	if (in->kind == A64_SYSTEM_CALL) {
		in->reads = 0x13f;
		in->writes = 1;
	}
	if (in->kind == A64_READ_SYSTEM) {
		in->reads_flags = strcasestr(text, "nzcv");
		in->sets_flags = strcasestr(text, "rndr");
	}
	if (in->kind == A64_WRITE_SYSTEM)
		in->sets_flags = strcasestr(text, "nzcv");
	/* Capstone and objdump write unallocated system instructions as moves of such registers. */
	if (!strncmp(text, "s0_", 3) || strstr(text, " s0_"))
		in->kind = A64_UNKNOWN;
}

/* For floating point and Advanced SIMD, where the first operand is the one written. */
static struct syntax vector_syntax(const char *mnemonic, const char *text)
{
	bool compares_if = !strncmp(mnemonic, "fccmp", 5);
	bool reads = compares_if || !strcmp(mnemonic, "fcsel");
	bool sets = compares_if || !strncmp(mnemonic, "fcmp", 4) || !strcmp(mnemonic, "fjcvtzs");

	return (struct syntax){ .kind = A64_VECTOR,
				.roles = strchr("wx", *text) ? "r" : "f",
				.traits = (reads ? READS_FLAGS : 0) | (sets ? SETS_FLAGS : 0) };
}

struct a64_instruction parse_assembly(const char *mnemonic, const char *text)
{
	const struct syntax *row = syntax_of(mnemonic);
	struct syntax syntax = row ? *row : (struct syntax){ 0 };
	struct a64_instruction in = { .result = A64_NONE,
				      .first = A64_NONE,
				      .second = A64_NONE,
				      .base = A64_NONE,
				      .index = A64_NONE,
				      .data = A64_NONE,
				      .data2 = A64_NONE,
				      .condition = A64_ALWAYS };
	struct operands found = parse_operands(&in, *text ? text : syntax.implied ?: "",
					       isdigit(mnemonic[2]) && mnemonic[3] == 'r');

	if (found.vector_count && in.base == A64_NONE && syntax.kind != A64_LOAD)
		syntax = vector_syntax(mnemonic, text);
	in.kind = found.is_scalable ? A64_UNKNOWN : syntax.kind;
	in.reads_flags = syntax.traits & READS_FLAGS;
	in.sets_flags = syntax.traits & SETS_FLAGS;
	in.inverts = syntax.traits & INVERTS;
	in.authenticates = syntax.traits & AUTHENTICATES;
	in.is_pair = syntax.traits & PAIR;
	in.writes = syntax.traits & LINKS ? a64_bit(A64_LINK) : 0;
	assign_registers(&in, syntax.roles ?: "", &found);
	if (a64_accesses_memory(&in))
		parse_access(&in, mnemonic, &found);
	in.kind = refined_kind(&in, &found);
	parse_numbers(&in, mnemonic, &found);
	parse_specials(&in, mnemonic, text);
	return in;
}
