/* What a checkpoint restates, as seen at the start of a rotated file. */
#include "tests/unit/libformat/drafts.h"

#include <stdlib.h>

static struct draft draft;
static uint64_t now;

static void add(uint32_t type, uint16_t misc, struct prec_sideband body)
{
	if (!draft.writer)
		draft = draft_begin((struct prec_writer_opts){ .block_bytes = 2000 }, 0);
	draft_sideband(&draft, ++now, type, misc, body);
}

static void execute(int32_t pid, const char *name)
{
	add(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC,
	    (struct prec_sideband){ .pid = pid, .tid = pid, .name = name });
}

static void map(int32_t pid, uint64_t address, uint64_t length, const char *name)
{
	add(PERF_RECORD_MMAP2, 0,
	    (struct prec_sideband){
		    .pid = pid, .tid = pid, .address = address, .length = length, .name = name });
}

static void task(uint32_t type, int32_t pid, int32_t tid, int32_t parent)
{
	add(type, 0,
	    (struct prec_sideband){ .pid = pid, .tid = tid, .ppid = parent, .ptid = parent });
}

/* Rotate, and compare the new file's records of @pid with @expected. */
static void check_rotated(int32_t pid, const char *expected)
{
	struct prec_buf seen = { 0 };

	draft_rotate(&draft);
	const struct memory_file file = draft_end(&draft);
	struct prec_reader *reader = open_reader(&file, (struct prec_reader_opts){ 0 });

	for (const struct prec_record *record; (record = next_record(reader));) {
		const struct prec_sideband *body = &record->sideband;

		if (body->pid != pid)
			continue;
		if (record->type == PERF_RECORD_FORK)
			prec_buf_printf(&seen, "%d<%d ", body->tid, body->ppid);
		else
			prec_buf_printf(&seen, "%s%s ", record->restated ? "" : "+", body->name);
	}
	ck_assert_str_eq(prec_buf_cstr(&seen), expected);
	prec_buf_free(&seen);
	prec_reader_destroy(reader);
	draft.writer = NULL;
}

static void check_start(uint64_t watermark, int32_t pid, const char *expected)
{
	draft_flush(&draft, watermark);
	check_rotated(pid, expected);
}

TEST(a_change_at_the_watermark_counts_though_it_came_after_the_advance)
{
	execute(1, "shell");
	draft_flush(&draft, now + 1);
	execute(1, "app");
	check_rotated(1, "1<0 app ");
}

TEST(a_child_inherits_its_parents_name_and_mappings)
{
	execute(1, "shell");
	map(1, 0x1000, 0x1000, "before");
	task(PERF_RECORD_FORK, 2, 2, 1);
	map(1, 0x2000, 0x1000, "after");
	map(2, 0x3000, 0x1000, "own");
	task(PERF_RECORD_EXIT, 1, 1, 0);
	check_start(now, 2, "2<1 shell before own ");
}

TEST(exec_forgets_threads_and_mappings)
{
	execute(1, "shell");
	map(1, 0x1000, 0x1000, "old");
	task(PERF_RECORD_FORK, 1, 5, 1);
	execute(1, "app");
	map(1, 0x5000, 0x1000, "new");
	check_start(now, 1, "1<0 app new ");
}

TEST_LOOP(a_process_lives_as_long_as_its_last_thread, 2)
{
	execute(1, "app");
	map(1, 0x1000, 0x1000, "code");
	task(PERF_RECORD_FORK, 1, 5, 1);
	task(PERF_RECORD_EXIT, 1, 1, 0);
	task(PERF_RECORD_EXIT, 9, 9, 0);
	if (_i)
		task(PERF_RECORD_EXIT, 1, 5, 0);
	check_start(now, 1, _i ? "" : "1<0 5<1 app code ");
}

TEST(a_reused_pid_starts_afresh)
{
	execute(2, "dead");
	map(2, 0x1000, 0x1000, "stale");
	task(PERF_RECORD_FORK, 2, 2, 1);
	check_start(now, 2, "2<1 ");
}

TEST(covered_mappings_are_dropped_and_the_rest_keep_their_order)
{
	map(1, 0x1000, 0x8000, "large");
	for (int i = 0; i < 500; i++)
		map(1, 0x2000, 0x1000, "covered");
	map(1, 0x2000, 0x2000, "inner");
	map(1, UINT64_MAX - 5, 0x1000, "wraps");
	map(1, 0, 0x1800, "overlaps");
	check_start(now, 1, "1<0 large inner wraps overlaps ");
}

TEST(changes_past_the_watermark_are_replayed)
{
	execute(1, "app");
	map(1, 0x1000, 0x1000, "early");
	map(1, 0x2000, 0x1000, "late");
	check_start(now - 1, 1, "1<0 app early +late ");
}

TEST(changes_apply_by_time_and_not_by_arrival)
{
	now = 10;
	map(1, 0x1000, 0x1000, "kept");
	now = 0;
	execute(1, "app");
	check_start(20, 1, "1<0 app kept ");
}

TEST(kernel_symbols_and_cgroups_are_restated_while_they_last)
{
	add(PERF_RECORD_KSYMBOL, 0, (struct prec_sideband){ .address = 1, .name = "gone" });
	add(PERF_RECORD_KSYMBOL, 0, (struct prec_sideband){ .address = 2, .name = "bpf" });
	add(PERF_RECORD_KSYMBOL, 0,
	    (struct prec_sideband){
		    .address = 1, .name = "gone", .flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER });
	add(PERF_RECORD_CGROUP, 0, (struct prec_sideband){ .id = 4, .name = "/group" });
	check_start(now, 0, "bpf /group ");
}

TEST(nothing_from_before_a_hole_is_restated)
{
	execute(1, "app");
	map(1, 0x1000, 0x1000, "doubtful");
	add(PREC_RECORD_GAP_BEGIN, 0, (struct prec_sideband){ .time = now + 1 });
	add(PREC_RECORD_GAP_END, 0, (struct prec_sideband){ .time = now + 1 });
	map(1, 0x2000, 0x1000, "sure");
	check_start(now, 1, "1<0 sure ");
}

TEST(a_large_checkpoint_has_several_parts)
{
	struct prec_buf expected = { 0 };

	prec_buf_text(&expected, "1<0 ");
	for (uint64_t i = 1; i <= 200; i++) {
		map(1, i << 12, 0x1000, "file");
		prec_buf_text(&expected, "file ");
	}
	check_start(now, 1, prec_buf_cstr(&expected));
	prec_buf_free(&expected);
}
