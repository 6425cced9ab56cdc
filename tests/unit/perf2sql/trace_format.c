/* Formats and payloads come from the recording, so neither may lead a read astray. */
#include "converter/details/tracepoints/trace_format.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/unit.h"

static const char format_text[] =
	"name: demo\nID: 7\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
	"\tfield:char comm[TASK_COMM_LEN];\toffset:8;\tsize:16;\tsigned:1;\n"
	"\tfield:const char * name;\toffset:24;\tsize:8;\tsigned:0;\n"
	"\tfield:__data_loc unsigned long[] words;\toffset:32;\tsize:4;\tsigned:0;\n"
	"\tfield:__rel_loc char[] path;\toffset:36;\tsize:4;\tsigned:1;\n"
	"\tfield:__u8 saddr[sizeof(struct in6_addr)];\toffset:40;\tsize:16;\tsigned:0;\n"
	"\tfield:u32 tail[];\toffset:56;\tsize:0;\tsigned:0;\n\n"
	"print fmt: \"%s\", REC->comm\n";

TEST_LOOP(fields_get_their_types, 2)
{
	size_t long_size = _i ? 8 : 4;
	struct trace_format format;
	struct prec_error err;

	ck_assert_int_eq(trace_format_init(&format, format_text, false, long_size, &err), 1);
	ck_assert_uint_eq(format.count, 7);
	ck_assert_ptr_nonnull(trace_format_find(&format, "comm", TRACE_STRING));
	ck_assert_ptr_nonnull(trace_format_find(&format, "name", TRACE_INTEGER));
	ck_assert_ptr_nonnull(trace_format_find(&format, "saddr", TRACE_BYTES));
	ck_assert_uint_eq(trace_format_find(&format, "words", TRACE_ARRAY)->width, long_size);
	ck_assert_int_eq(trace_format_find(&format, "path", TRACE_STRING)->place, TRACE_REL_LOC);
	ck_assert_int_eq(trace_format_find(&format, "tail", TRACE_ARRAY)->place, TRACE_TAIL);
	trace_format_deinit(&format);
}

static const struct {
	const char *declaration;
	unsigned size;
	enum trace_type type;
	unsigned width;
} arrays[] = {
	{ "char x[32 + 1]", 33, TRACE_STRING, 1 }, { "char x[4 + 4]", 8, TRACE_STRING, 1 },
	{ "u8 x[2 * 21]", 42, TRACE_BYTES, 1 },	   { "u16 x[1 << 2]", 8, TRACE_ARRAY, 2 },
	{ "u32 x[2][2]", 16, TRACE_ARRAY, 4 },	   { "unsigned long x[1 + 2]", 12, TRACE_BYTES, 8 },
	{ "pid_t x[3]", 12, TRACE_ARRAY, 4 },	   { "pid_t x[ 0x10U ]", 64, TRACE_ARRAY, 4 },
};

TEST_LOOP(only_a_plain_length_gives_the_size_of_an_element, PREC_COUNT_OF(arrays))
{
	struct trace_format format;
	struct prec_error err;
	char text[256];

	snprintf(text, sizeof(text),
		 "name: demo\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\n\n"
		 "\tfield:%s;\toffset:8;\tsize:%u;\n\n",
		 arrays[_i].declaration, arrays[_i].size);
	ck_assert_int_eq(trace_format_init(&format, text, false, 8, &err), 1);
	ck_assert_int_eq(format.fields->type, arrays[_i].type);
	ck_assert_uint_eq(format.fields->width, arrays[_i].width);
	trace_format_deinit(&format);
}

static void check_values_stay_inside(const struct trace_format *format, uint64_t *seed)
{
	size_t size = 1 + unit_random(seed) % 80;
	uint8_t *payload = malloc(size);

	ck_assert_ptr_nonnull(payload);
	for (size_t i = 0; i < size; i++)
		payload[i] = i % 2 ? 0 : unit_random(seed) % 64;
	for (size_t i = 0; i < format->count; i++) {
		struct value value =
			trace_field_value(&format->fields[i], (struct prec_bytes){ payload, size });
		const uint8_t *data = value.data;

		if (value.type == VALUE_BYTES || value.type == VALUE_BLOB)
			ck_assert(data >= payload && data + value.size <= payload + size);
	}
	free(payload);
}

TEST_LOOP(damaged_formats_are_refused_or_safe, 4)
{
	static const char replacements[] = "[]();:*-/%\"' \t\n09x_\xff";
	uint64_t seed = _i;

	for (int round = 0; round < 2000; round++) {
		char text[sizeof(format_text)];
		struct trace_format format;
		struct prec_error err;

		memcpy(text, format_text, sizeof(text));
		for (int i = 0; i < 1 + round % 3; i++)
			text[unit_random(&seed) % (sizeof(text) - 1)] =
				replacements[unit_random(&seed) % sizeof(replacements)];
		ck_assert_int_ge(trace_format_init(&format, text, round % 2, 8, &err), 0);
		check_values_stay_inside(&format, &seed);
		trace_format_deinit(&format);
	}
}
