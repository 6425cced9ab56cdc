/* Sets of code, and which of them a pid had at a time. */
#include "recorder/prune/images.h"

#include <stdio.h>

#include "recorder/system/clock.h"
#include "tests/unit/unit.h"

#define PAGE 4096ULL
#define SHELL 0x555500000000
#define TOOL 0x560000000000
#define PLUGIN 0x7f0000000000

static struct process_images images;
static struct code_hints hints;
static struct prec_error err;

static void follow(uint32_t type, uint16_t misc, uint64_t time, struct prec_sideband body)
{
	struct prec_record record = {
		.type = type, .misc = misc, .sample.time = time, .sideband = body
	};

	ck_assert_int_eq(images_follow(&images, &record, &err), 0);
}

static void forks(uint64_t time, int32_t parent, int32_t pid, int32_t tid)
{
	follow(PERF_RECORD_FORK, 0, time,
	       (struct prec_sideband){ .pid = pid, .tid = tid, .ppid = parent });
}

static void exits(uint64_t time, int32_t pid, int32_t tid)
{
	follow(PERF_RECORD_EXIT, 0, time, (struct prec_sideband){ .pid = pid, .tid = tid });
}

static void maps(uint64_t time, int32_t pid, uint64_t address)
{
	follow(PERF_RECORD_MMAP2, 0, time,
	       (struct prec_sideband){ .pid = pid, .address = address, .length = PAGE });
}

static void execs(uint64_t time, int32_t pid, uint64_t address)
{
	follow(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, time,
	       (struct prec_sideband){ .pid = pid, .tid = pid });
	maps(time + 1, pid, address);
}

/* With no @address, /proc did not show its mappings. */
static void is_described(uint64_t time, int32_t pid, uint64_t address)
{
	follow(PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, time,
	       (struct prec_sideband){ .pid = pid, .tid = pid, .ppid = 1 });
	if (address)
		maps(time, pid, address);
}

static struct known_code code_of(int32_t pid, uint64_t time)
{
	struct known_code code;

	ck_assert_int_eq(images_find(&images, pid, time, &code, &err), 0);
	return code;
}

/* A letter for each of the three that it has, and "?" for doubt. */
static const char *seen(int32_t pid, uint64_t time)
{
	static char text[5];
	struct known_code code = code_of(pid, time);

	snprintf(text, sizeof(text), "%s%s%s%s", code_set_has(code.set, SHELL, &hints) ? "s" : "",
		 code_set_has(code.set, TOOL, &hints) ? "t" : "",
		 code_set_has(code.set, PLUGIN, &hints) ? "p" : "", code.in_doubt ? "?" : "");
	return text;
}

#define SEES(pid, time, expected) ck_assert_str_eq(seen(pid, time), expected)

TEST_LOOP(a_set_holds_just_what_was_added_to_it, 50)
{
	enum {
		PAGES = 400
	};
	/* Far enough apart that the bitmap wraps. */
	const uint64_t unit = _i % 2 ? PAGE : 300 * PAGE;
	struct code_set *sets[2] = { 0 };
	bool is_code[2][PAGES + 8] = { 0 };
	uint64_t seed = _i;

	for (int i = 0; i < 80; i++) {
		size_t which = unit_random(&seed) % 2, first = unit_random(&seed) % PAGES;
		size_t count = unit_random(&seed) % 8;

		ck_assert(code_set_add(&sets[which], TOOL + first * unit,
				       TOOL + (first + count) * unit));
		memset(&is_code[which][first], true, count);
		if (i != 30)
			continue;
		code_set_release(sets[1]);
		sets[1] = code_set_share(sets[0]);
		memcpy(is_code[1], is_code[0], sizeof(is_code[0]));
	}
	for (size_t i = 0; i < 2 * PREC_COUNT_OF(is_code[0]); i++) {
		uint64_t start = TOOL + i / 2 * unit;

		ck_assert(code_set_has(sets[i % 2], start, &hints) == is_code[i % 2][i / 2]);
		ck_assert(code_set_has(sets[i % 2], start + unit - 1, &hints) ==
			  is_code[i % 2][i / 2]);
	}
	code_set_release(sets[0]);
	code_set_release(sets[1]);
}
END_TEST

TEST(a_large_set_is_not_copied_for_each_child_that_adds_to_it)
{
	struct code_set *parent = NULL;

	for (uint64_t i = 0; i < 1000; i++) {
		uint64_t page = PLUGIN - 2 * i * PAGE;
		struct code_set *child = code_set_share(parent);

		ck_assert(code_set_add(&parent, page, page + PAGE));
		ck_assert(code_set_add(&child, TOOL, TOOL + PAGE));
		ck_assert(code_set_has(child, TOOL, &hints) && !code_set_has(parent, TOOL, &hints));
		ck_assert(code_set_has(parent, page, &hints) && !code_set_has(child, page, &hints));
		ck_assert(code_set_has(child, PLUGIN, &hints) == (i > 0));
		ck_assert(i > 300 || child->count < 70);
		ck_assert_uint_le(parent->depth, 4);
		code_set_release(child);
	}
	for (uint64_t i = 0; i < 2000; i++)
		ck_assert(code_set_has(parent, PLUGIN - i * PAGE, &hints) == (i % 2 == 0));
	code_set_release(parent);
}
END_TEST

TEST(records_and_samples_may_come_in_any_order)
{
	execs(300, 11, TOOL);
	exits(400, 11, 11);
	forks(500, 10, 11, 11);
	forks(200, 10, 11, 11);
	maps(250, 10, PLUGIN);
	execs(100, 10, SHELL);
	SEES(11, 600, "sp");
	SEES(11, 350, "t");
	SEES(11, 260, "s");
	SEES(11, 450, "t");
	SEES(10, 260, "sp");
	images_deinit(&images);
}
END_TEST

TEST(a_record_waits_for_those_that_led_up_to_it)
{
	execs(100, 10, SHELL);
	forks(300, 10, 11, 11);
	SEES(10, 150, "s");
	maps(200, 10, PLUGIN);
	SEES(11, 400, "sp");
	images_deinit(&images);
}
END_TEST

TEST(a_child_shares_its_parents_code_until_either_adds_some)
{
	execs(100, 10, SHELL);
	forks(200, 10, 11, 11);
	maps(210, 11, SHELL);
	ck_assert_ptr_eq(code_of(11, 300).set, code_of(10, 300).set);
	maps(400, 11, PLUGIN);
	SEES(11, 500, "sp");
	SEES(10, 500, "s");
	images_deinit(&images);
}
END_TEST

TEST(only_a_process_that_is_known_from_its_start_is_beyond_doubt)
{
	is_described(0, 10, SHELL);
	is_described(0, 20, 0);
	maps(100, 20, PLUGIN);
	forks(200, 20, 21, 21);
	execs(400, 21, TOOL);
	forks(200, 30, 31, 31);
	maps(100, 40, PLUGIN);
	execs(100, 0, TOOL);
	SEES(10, 300, "s");
	SEES(20, 300, "p?");
	SEES(21, 300, "p?");
	SEES(21, 500, "t");
	SEES(31, 300, "?");
	SEES(40, 300, "p?");
	SEES(0, 300, "?");
	SEES(-1, 300, "");
	images_deinit(&images);
}
END_TEST

TEST(data_is_not_code)
{
	execs(100, 10, SHELL);
	follow(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_DATA, 200,
	       (struct prec_sideband){ .pid = 10, .address = PLUGIN, .length = PAGE });
	SEES(10, 300, "s");
	images_deinit(&images);
}
END_TEST

TEST(a_loss_brings_doubt_until_a_description_or_an_exec)
{
	execs(100, 10, SHELL);
	execs(100, 20, SHELL);
	execs(250, 30, TOOL);
	ck_assert_int_eq(images_note_loss(&images, 200, 300, &err), 0);
	forks(350, 20, 21, 21);
	execs(400, 21, TOOL);
	SEES(10, 150, "s");
	SEES(10, 350, "s?");
	SEES(30, 350, "t?");
	SEES(21, 360, "s?");
	SEES(21, 450, "t");
	is_described(301, 10, PLUGIN);
	SEES(10, 350, "p");
	SEES(10, 250, "s?");
	images_deinit(&images);
}
END_TEST

TEST(a_process_lasts_as_long_as_any_thread_or_sample)
{
	execs(100, 10, SHELL);
	forks(200, 10, 10, 11);
	forks(200, 10, 10, 11);
	exits(300, 10, 10);
	ck_assert_int_eq(images_advance(&images, 60 * SECOND, &err), 0);
	exits(60 * SECOND, 10, 11);
	for (uint64_t time = 60 * SECOND; time < 65 * SECOND; time += SECOND / 2) {
		ck_assert_int_eq(images_advance(&images, time, &err), 0);
		SEES(10, time, "s");
	}
	ck_assert_int_eq(images_advance(&images, 70 * SECOND, &err), 0);
	ck_assert_uint_eq(images.newest.count, 0);
	images_deinit(&images);
}
END_TEST

TEST(memory_does_not_grow_with_a_run_that_has_no_samples)
{
	execs(100, 10, SHELL);
	for (uint64_t i = 1; i < 20000; i++) {
		uint64_t time = i * 10 * MILLISECOND;
		int32_t pid = 100 + (int32_t)i % 3000;

		forks(time, 10, pid, pid);
		execs(time + 10, pid, TOOL);
		/* Now and then the EXIT is lost. */
		if (i % 50)
			exits(time + 20, pid, pid);
		else
			ck_assert_int_eq(images_note_loss(&images, time + 15, time + 25, &err), 0);
		ck_assert_int_eq(images_advance(&images, time, &err), 0);
		ck_assert_uint_le(images.newest.count, 110);
		ck_assert_uint_le(images.ended.count + images.changes.count, 220);
	}
	images_deinit(&images);
}
END_TEST
