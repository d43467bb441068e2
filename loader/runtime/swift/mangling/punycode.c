/* Identifiers beyond ASCII: RFC 3492, with _ as the delimiter and A to J for the digits. */
#include <string.h>

#include "runtime/swift/mangling/parser.h"
#include "runtime/text.h"

#define BASE 36
#define MIN_THRESHOLD 1
#define MAX_THRESHOLD 26
#define SKEW 38
#define DAMP 700
#define INITIAL_BIAS 72
#define FIRST_CODE 0x80
#define LAST_CODE 0x10ffff
/* ASCII that a symbol cannot hold, such as a space, is moved up to the surrogates. */
#define MOVED_ASCII 0xd800
#define LAST_SURROGATE 0xdfff

static int adapt(int64_t delta, size_t count, bool first)
{
	int bias = 0;

	delta /= first ? DAMP : 2;
	delta += delta / (int64_t)count;
	for (; delta > (BASE - MIN_THRESHOLD) * MAX_THRESHOLD / 2; bias += BASE)
		delta /= BASE - MIN_THRESHOLD;
	return bias + (BASE - MIN_THRESHOLD + 1) * delta / (delta + SKEW);
}

/* Negative if it is malformed. */
static int64_t read_delta(const char **at, const char *end, int bias)
{
	int64_t delta = 0;

	for (int64_t scale = 1, k = BASE; *at < end && scale <= INT32_MAX; k += BASE) {
		static const char digits[BASE + 1] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJ";
		const char *digit = strchr(digits, *(*at)++);
		int64_t threshold = k <= bias			? MIN_THRESHOLD
				    : k >= bias + MAX_THRESHOLD ? MAX_THRESHOLD
								: k - bias;

		if (!digit)
			break;
		delta += (digit - digits) * scale;
		if (digit - digits < threshold)
			return delta;
		scale *= BASE - threshold;
	}
	return -1;
}

static const char *to_utf8(struct swift_reader *reader, const uint32_t *codes, size_t count)
{
	char *text = swift_allocate(reader, 4 * count + 1, 1);
	char *at = text;

	for (size_t i = 0; i < count; i++) {
		uint32_t code = codes[i] - MOVED_ASCII < 0x80 ? codes[i] - MOVED_ASCII : codes[i];

		if (!code || (code >= MOVED_ASCII && code <= LAST_SURROGATE))
			return NULL;
		at += rc_put_utf8(at, code);
	}
	return text;
}

const char *mangling_punycode(struct swift_reader *reader, const char *text, size_t length)
{
	uint32_t codes[SWIFT_MAX_IDENTIFIER];
	const char *delimiter = memrchr(text, '_', length);
	const char *at = delimiter ? delimiter + 1 : text;
	size_t count = 0;
	int64_t code = FIRST_CODE;
	int64_t place = 0;

	if (length > SWIFT_MAX_IDENTIFIER)
		return NULL;
	for (; delimiter && text + count < delimiter; count++)
		codes[count] = (unsigned char)text[count];
	for (int bias = INITIAL_BIAS; at < text + length;) {
		int64_t delta = read_delta(&at, text + length, bias);

		if (delta < 0)
			return NULL;
		bias = adapt(delta, ++count, !place);
		code += (place + delta) / (int64_t)count;
		place = (place + delta) % (int64_t)count;
		if (code > LAST_CODE)
			return NULL;
		memmove(codes + place + 1, codes + place, (count - 1 - place) * sizeof(*codes));
		codes[place++] = code;
	}
	return to_utf8(reader, codes, count);
}
