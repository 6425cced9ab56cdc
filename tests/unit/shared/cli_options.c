/* Command lines, for a program with two modes that share a letter. */
#include "libformat/cli/options.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	SAMPLING = 1 << 0,
	COUNTING = 1 << 1,
};

static struct settings {
	bool all, data, detailed;
	const char *output;
	uint64_t delay;
	struct cli_words events;
} settings;

#define FIELD(name) offsetof(struct settings, name)

static const struct cli_option rows[] = {
	CLI_HEADING("Options"),
	{ 'a', "all", NULL, ALWAYS, "", cli_set_flag, FIELD(all) },
	{ 'd', "data", NULL, SAMPLING, "", cli_set_flag, FIELD(data) },
	{ 'd', "detailed", NULL, COUNTING, "", cli_set_flag, FIELD(detailed) },
	{ 'o', "output", "FILE", ALWAYS, "", cli_set_text, FIELD(output) },
	{ 'D', "delay", "TIME", ALWAYS, "", cli_set_duration, FIELD(delay) },
	{ 'e', "event", "EVENT", ALWAYS, "", cli_add_word, FIELD(events) },
	{ 0 },
};

static const struct cli_refusal refusals[] = { { 'r', "realtime", ALWAYS, "use chrt" }, { 0 } };
static struct cli_program program = { "try", .options = rows, .refusals = refusals };

static struct cli_line line;
static struct prec_error err;
static char *argv[16];

static int split(const char *text)
{
	static char words[256];
	int argc = 0;

	snprintf(words, sizeof(words), "try %s", text);
	for (char *rest = words; rest;)
		argv[argc++] = strsep(&rest, " ");
	argv[argc] = NULL;
	return argc;
}

static int parse(unsigned mode, const char *text)
{
	return cli_parse(&program, mode, split(text), argv, &settings, &line, &err);
}

TEST(options_and_operands_mix_whatever_the_environment)
{
	setenv("POSIXLY_CORRECT", "1", 1);
	ck_assert_int_eq(parse(SAMPLING, "one -aofile - --del=2ms -e x --event y -q -- -d"), 0);
	ck_assert(settings.all && !settings.data && say_is_quiet && settings.delay == 2000000);
	ck_assert_str_eq(settings.output, "file");
	ck_assert(settings.events.count == 2 && !strcmp(settings.events.at[1], "y"));
	ck_assert_uint_eq(line.operand_count, 3);
	ck_assert_str_eq(line.operands[0], "one");
	ck_assert_str_eq(line.operands[1], "-");
	ck_assert_str_eq(line.operands[2], "-d");
	free(settings.events.at);
}

TEST(another_programs_options_are_left_alone)
{
	program.operand_ends_options = true;
	ck_assert(!cli_has_option(&program, SAMPLING, split("ls --all"), argv, "all"));
	ck_assert(cli_has_option(&program, SAMPLING, split("-r 5 -a ls"), argv, "all"));
	ck_assert_int_eq(parse(SAMPLING, "-d ls -a"), 0);
	ck_assert(settings.data && !settings.all && line.operand_count == 2 && !line.operands[2]);
}

TEST(the_mode_chooses_a_letters_meaning)
{
	ck_assert_int_eq(parse(COUNTING, "-d"), 0);
	ck_assert(settings.detailed && !settings.data && !cli_misplaced(&line, COUNTING));
	ck_assert_int_eq(parse(COUNTING, "-a --data"), 0);
	ck_assert_str_eq(cli_misplaced(&line, COUNTING)->name, "data");
}

TEST(help_ends_the_parse)
{
	ck_assert_int_eq(parse(SAMPLING, "-h --nonsense"), 0);
	ck_assert(line.help && !line.version);
}

TEST(a_mistake_is_a_usage_error_that_names_the_option)
{
	static const char *const mistakes[][2] = {
		{ "-az", "unknown option -z" },
		{ "--de", "unknown option --de" },
		{ "-o", "-o needs a value" },
		{ "--all=1", "--all takes no value" },
		{ "--output=", "-o (--output): the value is empty" },
		{ "-D soon", "-D (--delay): 'soon' is not a time" },
		{ "-r 5", "this program does not have perf's option -r (--realtime)" },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(mistakes); i++) {
		ck_assert_int_eq(parse(SAMPLING, mistakes[i][0]), -1);
		ck_assert_int_eq(err.code, ERROR_USAGE);
		ck_assert_msg(prec_starts_with(err.cause, mistakes[i][1]), "%s", err.cause);
	}
	ck_assert_str_eq(err.remedy, "use chrt");
}
