#include <criterion/criterion.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "seeded.h"

Test(text, escapes_what_would_steer_a_terminal)
{
	RC_AUTO_FREE char *printable = rc_text_printable("é\n\033\xc2\x9b\xe2\x80\xae\xff猫");
	RC_AUTO_FREE char *valid = rc_text_valid("é\n\xed\xa0\x80\xc0\xaf\xe7\x8c");

	cr_assert_str_eq(printable, "é\\x0a\\x1b\\xc2\\x9b\\xe2\\x80\\xae\\xff猫");
	cr_assert_str_eq(valid, "é\n\\xed\\xa0\\x80\\xc0\\xaf\\xe7\\x8c");
}

Test(text, shortens_in_the_middle)
{
	RC_AUTO_FREE char *plain = rc_text_shorten("abcdefghij", 7, "…");
	RC_AUTO_FREE char *wide = rc_text_shorten("猫猫猫猫猫", 6, "…");

	cr_assert_str_eq(plain, "abc…hij");
	cr_assert_str_eq(wide, "猫…猫");
	cr_assert_eq(rc_text_columns("e\xcc\x81猫"), 3);
}

Test(text, any_bytes_become_printable_and_fit)
{
	uint64_t seed = 1;

	for (int round = 0; round < 5000; round++) {
		char raw[24] = { 0 };
		int columns = (int)(next_random(&seed) % 40);

		for (size_t i = 0; i < sizeof(raw) - 1; i++)
			raw[i] = (char)next_random(&seed);

		RC_AUTO_FREE char *printable = rc_text_printable(raw);
		RC_AUTO_FREE char *fitted = rc_text_shorten(printable, columns, "...");
		RC_AUTO_FREE char *again = rc_text_printable(fitted);

		cr_assert_str_eq(again, fitted);
		cr_assert_leq(rc_text_columns(fitted), columns);
	}
}

Test(numbers, are_readable)
{
	static const struct {
		double value;
		const char *text;
	} rates[] = { { 0, "0.0" },	  { 27, "27.0" },    { 999.4, "999" },
		      { 999.6, "1.00k" }, { 99960, "100k" }, { 1234567, "1.23M" } };
	struct rc_number largest = rc_grouped(UINT64_MAX);
	struct rc_number small = rc_grouped(999);

	cr_assert_str_eq(largest.text, "18,446,744,073,709,551,615");
	cr_assert_str_eq(small.text, "999");
	for (size_t i = 0; i < RC_LENGTH(rates); i++) {
		struct rc_number rate = rc_scaled(rates[i].value);

		cr_assert_str_eq(rate.text, rates[i].text);
	}
}
