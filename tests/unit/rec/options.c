/* The command line: values, the two meanings of a letter, and what is refused. */
#include "recorder/options/options.h"

#include <time.h>
#include <unistd.h>

#include "libformat/base/bytes.h"
#include "libformat/base/error.h"
#include "recorder/options/table.h"
#include "tests/unit/unit.h"

static struct rec_options options;
static struct prec_error err;

/* Parse a command line whose words are separated by spaces. */
static int parse(const char *line)
{
	static char words[512], *argv[64];
	char *rest = words;
	int argc = 0;

	options_deinit(&options);
	snprintf(words, sizeof(words), "rec %s", line);
	while (rest)
		argv[argc++] = strsep(&rest, " ");
	argv[argc] = NULL;
	return options_parse(&options, argc, argv, &err);
}

TEST(the_command_keeps_its_own_options)
{
	ck_assert_int_eq(parse("-gd -F99 ls -a --stat"), 0);
	ck_assert(options.data && !options.all_cpus && !options.stat);
	ck_assert_uint_eq(options.frequency, 99);
	ck_assert_str_eq(options.command[2], "--stat");
	ck_assert(options_target_is_command(&options));
}
END_TEST

TEST(stat_changes_letters_that_come_before_it)
{
	ck_assert_int_eq(parse("-I 100 -dd -g --stat -a"), 0);
	ck_assert_uint_eq(options.interval_ms, 100);
	ck_assert_uint_eq(options.detail, 2);
	ck_assert(options.group && !options.data && !options.intr_regs);

	ck_assert_int_eq(parse("-I -d ls"), 0);
	ck_assert(options.intr_regs && options.data && !options.interval_ms);
}
END_TEST

TEST(values_have_perfs_units)
{
	ck_assert_int_eq(
		parse("-m 3M --switch-output=5m,5M --max-size 1G --duration 0.25 -z9 -k CLOCK_BOOTTIME "
		      "--call-graph dwarf,1001 -j any_call,u -p 7,8,7 -D -1 --control fifo:c,a"),
		0);
	ck_assert_uint_eq(options.ring_pages * sysconf(_SC_PAGESIZE), 4 << 20);
	ck_assert_uint_eq(options.switch_output_ns, 300000000000);
	ck_assert_uint_eq(options.switch_output_bytes, 5 << 20);
	ck_assert_uint_eq(options.max_bytes, 1 << 30);
	ck_assert_uint_eq(options.duration_ns, 250000000);
	ck_assert_int_eq(options.compression_level, 9);
	ck_assert_int_eq(options.clockid, CLOCK_BOOTTIME);
	ck_assert_uint_eq(options.call_graph.stack_bytes, 1008);
	ck_assert_uint_eq(options.branch_sample_type, 0x11);
	ck_assert_uint_eq(options.pids.count, 2);
	ck_assert_int_eq(options.delay_ms, DELAY_UNTIL_ENABLED);
	ck_assert_str_eq(options.control_fifo, "c");
	ck_assert_str_eq(options.ack_fifo, "a");
}
END_TEST

static const char *const refusals[][2] = {
	{ "-F 0 ls", "-F (--freq): '0' is not a whole number" },
	{ "-c -5 ls", "'-5' is not a whole number" },
	{ "-F 9 -c 9 ls", "-F and -c" },
	{ "-m 8, ls", "-m" },
	{ "-m 8,8,8 ls", "-m" },
	{ "-m ,8G ls", "at most 4 GiB" },
	{ "-Sx ls", "-S" },
	{ "-m 8X ls", "is not a size" },
	{ "--duration nan -a", "is not a time" },
	{ "--switch-output=5 ls", "'5' is not 'signal'" },
	{ "--call-graph dwarf,70000 ls", "from 8 to 65528" },
	{ "--call-graph frames ls", "not pruned, fp, dwarf, lbr or none" },
	{ "--user-regs=sp,zz ls", "'zz' is not one of the registers" },
	{ "-p 1,,2", "'' is not a whole number" },
	{ "-C 3-1", "is not a list" },
	{ "-C 0,", "is not a list" },
	{ "--control pipe:x ls", "is not fifo:" },
	{ "-D -1 ls", "needs --control" },
	{ "-a -p 1", "-a cannot go with" },
	{ "-A -a", "-A (--no-aggr) needs --stat" },
	{ "-F 99 --stat ls", "is for sampling" },
	{ "--stat -A ls", "-A needs -a" },
	{ "-n --stat ls", "perf's option -n (--null)" },
	{ "-r 5 --stat -a", "-r needs a command" },
	{ "-o", "-o needs a value" },
	{ "--embed=1 ls", "--embed takes no value" },
	{ "--frobnicate ls", "unknown option --frobnicate" },
	{ "-gY ls", "unknown option -Y" },
	{ "-q", "nothing to record" },
};

TEST_LOOP(bad_usage_names_its_cause, PREC_COUNT_OF(refusals))
{
	ck_assert_int_eq(parse(refusals[_i][0]), -1);
	ck_assert_msg(strstr(err.cause, refusals[_i][1]), "%s", err.cause);
}
END_TEST

TEST(each_option_that_rec_lacks_is_refused_by_name)
{
	for (const struct cli_refusal *row = rec_refusals; row->modes; row++) {
		char option[64], line[128];

		if (row->name)
			snprintf(option, sizeof(option), "--%s", row->name);
		else
			snprintf(option, sizeof(option), "-%c", row->letter);
		snprintf(line, sizeof(line), "%s %s ls",
			 row->modes == WHEN_COUNTING ? "--stat" : "-q", option);
		ck_assert_msg(parse(line) && strstr(err.cause, "perf's option") &&
				      strstr(err.cause, option),
			      "%s: %s", line, err.cause);
	}
}
END_TEST
