/* Counting, with pipes in place of counters: they can be multiplexed on any machine. */
#include "recorder/stat/stat.h"

#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#define SECOND 1000000000
#define MS UINT64_C(1000000)

static struct bench {
	struct rec_options options;
	struct event_plan plan;
	struct counter items[4];
	int inputs[4];
	struct counters counters;
	struct stat_collector *collector;
	struct prec_sideband stored[16];
	size_t stored_count;
	FILE *out;
	char *table;
	size_t table_size;
	struct prec_error err;
} b;

static int keep(void *context, const struct prec_sideband *count, struct prec_error *err)
{
	(void)context;
	(void)err;
	b.stored[b.stored_count++] = *count;
	return 0;
}

static struct event *add_event(const char *name, uint64_t config)
{
	struct event *event = event_list_add(&b.plan.events, &b.err);

	ck_assert_int_eq(event_set_text(&event->name, &b.err, "%s", name), 0);
	event->attr.config = config;
	event->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	event->cpu_wide = true;
	return event;
}

static void add_counter(size_t event, int cpu)
{
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);
	b.inputs[b.counters.count] = ends[1];
	b.items[b.counters.count++] =
		(struct counter){ .fd = ends[0], .event = event, .cpu = { cpu }, .tid = -1 };
}

/* What the next read of a counter gives. */
#define WILL_READ(counter, ...)                                                \
	ck_assert_int_gt(write(b.inputs[counter], (uint64_t[]){ __VA_ARGS__ }, \
			       sizeof((uint64_t[]){ __VA_ARGS__ })),           \
			 0)

static void begin(void)
{
	b.options.stat = b.options.all_cpus = true;
	b.options.separator = ";";
	b.plan.options = &b.options;
	b.counters.plan = &b.plan;
	b.counters.items = b.items;
	b.out = open_memstream(&b.table, &b.table_size);
	ck_assert_int_eq(stat_create(&b.counters, 0, b.out, keep, NULL, &b.collector, &b.err), 0);
}

static void end(const char *table)
{
	ck_assert_int_eq(stat_finish(b.collector, 2 * (uint64_t)SECOND, NULL, &b.err), 0);
	fclose(b.out);
	ck_assert_str_eq(b.table, table);
	free(b.table);
	stat_destroy(b.collector);
	plan_deinit(&b.plan);
}

TEST(each_counter_is_scaled_before_they_are_summed)
{
	add_event("cycles", PERF_COUNT_HW_CPU_CYCLES);
	add_counter(0, 0);
	add_counter(0, 2);
	begin();
	WILL_READ(0, 1000, 100, 100);
	WILL_READ(1, 30, 100, 10);
	end("1300;;cycles;110;55.00;;\n");
	ck_assert_uint_eq(b.stored_count, 2);
	ck_assert_int_eq(b.stored[1].cpu, 2);
	ck_assert_uint_eq(b.stored[1].value, 30);
	ck_assert_uint_eq(b.stored[1].running, 10);
}
END_TEST

TEST(intervals_are_differences_but_levels_are_not)
{
	add_event("cycles", PERF_COUNT_HW_CPU_CYCLES);
	add_event("occupancy", 99)->snapshot = true;
	add_counter(0, 0);
	add_counter(1, 0);
	b.options.interval_ms = 1000;
	begin();
	WILL_READ(0, 500, 100, 50);
	WILL_READ(1, 70, 100, 100);
	ck_assert_int_eq(stat_interval(b.collector, SECOND, &b.err), 0);
	WILL_READ(0, 500, 200, 50);
	WILL_READ(1, 60, 200, 200);
	end("1.000000000;1000;;cycles;50;50.00;;\n"
	    "1.000000000;70;;occupancy;100;100.00;;\n"
	    "2.000000000;<not counted>;;cycles;0;0.00;;\n"
	    "2.000000000;60;;occupancy;100;100.00;;\n");
	ck_assert_uint_eq(b.stored[2].enabled, 100);
	ck_assert_uint_eq(b.stored[2].running, 0);
}
END_TEST

TEST(a_group_is_read_once_through_its_leader)
{
	add_event("cycles", PERF_COUNT_HW_CPU_CYCLES)->attr.read_format |=
		PERF_FORMAT_GROUP | PERF_FORMAT_ID;
	add_event("instructions", PERF_COUNT_HW_INSTRUCTIONS)->attr.read_format |=
		PERF_FORMAT_GROUP | PERF_FORMAT_ID;
	b.plan.events.items[1].leader = 0;
	add_counter(0, 0);
	add_counter(1, 0);
	begin();
	WILL_READ(0, 2, 100, 25, 10, 7001, 25, 7002);
	end("40;;cycles;25;25.00;;\n"
	    "100;;instructions;25;25.00;2.500;insn per cycle\n");
}
END_TEST

/* The thread spent 40 ms of its 100 on CPU 1, which is the small core. */
static void count_on_the_small_core(uint64_t running_ms)
{
	struct event *event = add_event("cpu_atom/cycles/", PERF_COUNT_HW_CPU_CYCLES);

	event->cpu_wide = false;
	event->one_core_type = true;
	ck_assert_int_eq(cpu_map_add(&event->reach, (struct cpu){ 1 }, &b.err), 0);
	event = add_event("dummy:u", PERF_COUNT_SW_DUMMY);
	event->attr.type = PERF_TYPE_SOFTWARE;
	event->cpu_wide = false;
	event->is_stopwatch = true;
	add_counter(0, -1);
	add_counter(1, 0);
	add_counter(1, 1);
	b.items[0].tid = b.items[1].tid = b.items[2].tid = 7;
	begin();
	WILL_READ(0, running_ms * 2 * MS, 100 * MS, running_ms * MS);
	WILL_READ(1, 0, 100 * MS, 60 * MS);
	WILL_READ(2, 0, 100 * MS, 40 * MS);
}

TEST(time_on_another_kind_of_core_is_not_made_up_for)
{
	count_on_the_small_core(40);
	end("80000000;;cpu_atom/cycles/;40000000;100.00;2.000;GHz\n");
}
END_TEST

TEST(time_without_a_counter_on_its_own_kind_is)
{
	count_on_the_small_core(10);
	end("80000000;;cpu_atom/cycles/;10000000;25.00;2.000;GHz\n");
}
END_TEST

TEST(a_pinned_counter_that_lost_its_place_is_not_counted)
{
	add_event("cycles:D", PERF_COUNT_HW_CPU_CYCLES);
	add_counter(0, 0);
	begin();
	close(b.inputs[0]);
	end("<not counted>;;cycles:D;0;0.00;;\n");
}
END_TEST
