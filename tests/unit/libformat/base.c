/* Cursors, escaping, hash tables and the heap. */
#include "libformat/base/heap.h"
#include "libformat/base/map.h"
#include "libformat/base/text.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static void check_escape(void (*escape)(struct prec_buf *, const void *, size_t), const char *text,
			 const char *expected)
{
	struct prec_buf out = { 0 };

	escape(&out, text, strlen(text));
	ck_assert_str_eq(prec_buf_cstr(&out), expected);
	prec_buf_free(&out);
}

TEST(a_cursor_over_nothing_gives_nothing_and_no_more)
{
	struct prec_cursor c = prec_cursor_over(NULL, 0, false);

	ck_assert_ptr_nonnull(prec_cursor_take(&c, 0));
	ck_assert(!c.failed);
	ck_assert_ptr_null(prec_cursor_take(&c, 1));
	ck_assert(c.failed);
}

TEST(only_valid_utf8_is_kept)
{
	static const char *const cases[][2] = {
		{ "é€\xf0\x9f\x94\xa5\n\\n\\", "é€\xf0\x9f\x94\xa5\n\\n\\" },
		{ "\\x41", "\\x5cx41" },
		{ "\xc0\xaf", "\\xc0\\xaf" },			/* Overlong */
		{ "\xe0\x80\x80", "\\xe0\\x80\\x80" },		/* Likewise */
		{ "\xf0\x80\x80\x80", "\\xf0\\x80\\x80\\x80" }, /* Likewise */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },		/* A surrogate */
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, /* Past U+10FFFF */
		{ "\xe2\x82z\xff\xe2\x82", "\\xe2\\x82z\\xff\\xe2\\x82" },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(cases); i++)
		check_escape(prec_text_utf8, cases[i][0], cases[i][1]);
}

TEST(controls_reach_neither_a_terminal_nor_json)
{
	check_escape(prec_text_printable, "\x1b[2J\x7f\xc2\x9b©", "\\x1b[2J\\x7f\\xc2\\x9b©");
	check_escape(prec_text_json, "\"\\\n\xc2\x9b\xff", "\"\\\"\\\\\\u000a\\u009b\\\\xff\"");
}

TEST(words_are_quoted_as_a_shell_needs)
{
	static const char *const words[] = { "rec", "", "a b", "it's" };
	struct prec_buf out = { 0 };

	for (size_t i = 0; i < PREC_COUNT_OF(words); i++)
		prec_text_shell_word(&out, words[i]);
	ck_assert_str_eq(prec_buf_cstr(&out), "rec '' 'a b' 'it'\\''s'");
	prec_buf_free(&out);
}

TEST_LOOP(a_map_behaves_as_an_array_does, 10)
{
	uint64_t seed = _i, model[200] = { 0 }, sum = 0;
	struct prec_map map = { 0 };
	const struct prec_map_slot *slot;

	for (uint64_t step = 1; step < 3000; step++) {
		uint64_t key = unit_random(&seed) % PREC_COUNT_OF(model);
		const uint64_t *found = prec_map_find(&map, key);

		ck_assert_uint_eq(found ? *found : 0, model[key]);
		sum -= model[key];
		sum += model[key] = unit_random(&seed) % 2 ? step : 0;
		if (model[key])
			*prec_map_insert(&map, key) = step;
		else
			prec_map_remove(&map, key);
	}
	for (size_t i = 0; (slot = prec_map_next(&map, &i)); sum -= slot->value)
		ck_assert_uint_eq(slot->value, model[slot->key]);
	ck_assert_uint_eq(sum, 0);
	prec_map_clear(&map);
	ck_assert(!prec_map_find(&map, 0) && !prec_map_next(&map, &(size_t){ 0 }));
	prec_map_free(&map);
}

TEST(strings_are_numbered_as_they_first_arrive)
{
	struct prec_intern set = { 0 };

	ck_assert_int_eq(prec_intern_find(&set, "", 0), -1);
	for (int64_t i = 0; i < 1000; i++)
		ck_assert_int_eq(prec_intern_add(&set, &(int64_t){ i % 300 }, sizeof(i)), i % 300);
	ck_assert_ptr_eq(prec_intern_text(&set, "text"), prec_intern_text(&set, "text"));
	ck_assert_int_eq(prec_intern_find(&set, "text", 4), 300);
	prec_intern_free(&set);
}

TEST_LOOP(a_heap_gives_its_least_first, 10)
{
	struct prec_heap heap = { 0 };
	struct prec_heap_key last = { 0 };
	uint64_t seed = _i, popped = 0;

	for (uint64_t i = 1; i <= 300; i++)
		ck_assert(prec_heap_push(
			&heap, (struct prec_heap_key){ unit_random(&seed) % 50, i }, NULL));
	if (_i % 2)
		prec_heap_sort(&heap);
	while (heap.count) {
		ck_assert(prec_key_before(last, heap.items[0].key));
		last = heap.items[0].key;
		if (unit_random(&seed) % 3 == 0) {
			prec_heap_postpone(&heap,
					   (struct prec_heap_key){ last.time + 9, last.order });
			continue;
		}
		prec_heap_pop(&heap);
		popped++;
	}
	ck_assert_uint_eq(popped, 300);
	free(heap.items);
}
