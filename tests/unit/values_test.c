#include <criterion/criterion.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/values.h"

Test(duration, takes_what_people_type)
{
	static const struct {
		const char *text;
		double seconds;
	} cases[] = {
		{ "10", 10 },	  { "10s", 10 },   { "10S", 10 },	 { "1.5m", 90 },
		{ "500ms", 0.5 }, { "500MS", .5 }, { "2h", 7200 },	 { ".5", 0.5 },
		{ " 10 s ", 10 }, { "1m30s", 90 }, { "2 Minutes", 120 }, { "1d", 86400 },
		{ "010", 10 },	  { "5.", 5 },	   { "1h 1min", 3660 },	 { "3sec\r\n", 3 },
	};

	for (size_t i = 0; i < RC_LENGTH(cases); i++) {
		double seconds;

		cr_assert_null(rc_parse_duration(cases[i].text, &seconds), "%s", cases[i].text);
		cr_assert_float_eq(seconds, cases[i].seconds, 1e-9, "%s", cases[i].text);
	}
}

Test(duration, refuses_the_rest)
{
	static const char *const cases[] = {
		"",    "s",   "-1",   "0",     "1e3",  "0x10", "inf",
		"nan", "10x", "1..2", "1.2.3", "1m30", ".",    "999d"
	};
	double seconds;

	for (size_t i = 0; i < RC_LENGTH(cases); i++)
		cr_assert_not_null(rc_parse_duration(cases[i], &seconds), "%s", cases[i]);
	cr_assert(strstr(rc_parse_duration("1,500", &seconds), "decimals or thousands"));
	cr_assert(strstr(rc_parse_duration("1:30", &seconds), "hours and minutes"));
}

Test(count, is_digits_within_a_limit)
{
	uint64_t count;

	cr_assert_null(rc_parse_count("  042\n", 42, &count));
	cr_assert_eq(count, 42);
	cr_assert_not_null(rc_parse_count("43", 42, &count));
	cr_assert_not_null(rc_parse_count("-1", UINT64_MAX, &count));
	cr_assert_not_null(rc_parse_count("1 2", UINT64_MAX, &count));
	cr_assert_not_null(rc_parse_count("99999999999999999999", UINT64_MAX, &count));
}

Test(word, ignores_case_and_plurals_but_takes_no_prefix)
{
	static const char *const words[] = { "retains", "module" };

	cr_assert_eq(rc_find_word("Retain", words, 2), 0);
	cr_assert_eq(rc_find_word("MODULES", words, 2), 1);
	cr_assert_eq(rc_find_word("mod", words, 2), -1);
}

Test(frequency, takes_a_prefix_and_a_unit)
{
	uint64_t hertz;

	cr_assert(!rc_parse_frequency("997", 100000, &hertz) && hertz == 997);
	cr_assert(!rc_parse_frequency("1.5 KHz", 100000, &hertz) && hertz == 1500);
	cr_assert_not_null(rc_parse_frequency("101k", 100000, &hertz));
	cr_assert_not_null(rc_parse_frequency("5m", 100000, &hertz));
}

Test(values, sizes_take_decimal_and_binary_units_in_any_case)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} sizes[] = {
		{ "0", 0 },	     { "4096", 4096 },	   { "4,096 bytes", 4096 },
		{ "512k", 512000 },  { "1.5MB", 1500000 }, { " 1.5 mb ", 1500000 },
		{ "1GiB", 1 << 30 }, { "2kib", 2048 },	   { "1Mi", 1 << 20 },
		{ "10B", 10 },
	};
	static const char *const wrong[] = { "",    "k",   "-1",  "1.5",   "1,5k",
					     "1e3", "1kk", "1iB", "1 k 2", "99999999T" };
	uint64_t bytes;

	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
		cr_assert_null(rc_parse_size(sizes[i].text, &bytes), "%s", sizes[i].text);
		cr_assert_eq(bytes, sizes[i].bytes, "%s", sizes[i].text);
	}
	for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++)
		cr_assert_not_null(rc_parse_size(wrong[i], &bytes), "%s", wrong[i]);
}
