#include "converter/options.h"

#include "converter/traces/traces.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	MAX_JOBS = 256,
};

CLI_HANDLER(struct convert_options, set_instructions)
{
	int choice = parse_choice(text, "hot|all|none", err);

	options->instructions = choice;
	return choice < 0 ? -1 : 0;
}

CLI_HANDLER(struct convert_options, set_jobs)
{
	return parse_count(text, MAX_JOBS, field, err);
}

CLI_HANDLER(struct convert_options, add_label)
{
	size_t key_length = strcspn(text, "=");

	if (!key_length || !text[key_length])
		return refuse(err, "'%s' is not KEY=VALUE", text);
	for (size_t i = 0; i < options->labels.count; i++)
		if (!strncmp(options->labels.at[i], text, key_length + 1))
			return refuse(err, "the label '%.*s' is given twice", (int)key_length,
				      text);
	return cli_add_word(options, field, text, err);
}

CLI_HANDLER(struct convert_options, set_itrace)
{
	return itrace_parse(text, field, err);
}

#define AT(member) offsetof(struct convert_options, member)

static const struct cli_option option_table[] = {
	CLI_HEADING("Input and output"),
	{ 'i', "input", "FILE", ALWAYS, "an INPUT, as perf spells it", cli_add_word, AT(inputs) },
	{ 'o', "output", "FILE", ALWAYS,
	  "the database (default perf.db; a previous one is kept as FILE.old)", cli_set_text,
	  AT(output) },
	{ 0, "append", NULL, ALWAYS,
	  "add to the database; a recording that is there is not added again", cli_set_flag,
	  AT(append) },
	{ 0, "drop", "RECORDING", ALWAYS,
	  "remove the recording with this id or path from the database; may be repeated",
	  cli_add_word, AT(dropped) },
	{ 0, "replace", NULL, ALWAYS, "replace the database even if it has been appended to",
	  cli_set_flag, AT(replace) },
	{ 0, "label", "KEY=VALUE", ALWAYS, "label these recordings; may be repeated", add_label,
	  AT(labels) },
	{ 0, "strict", NULL, ALWAYS, "fail if an input is cut or damaged", cli_set_flag,
	  AT(strict) },
	CLI_HEADING("Names"),
	{ 0, "debug-dir", "DIR", ALWAYS,
	  "look for binaries and debug files under DIR; may be repeated", cli_add_word,
	  AT(debug_dirs) },
	{ 0, "symfs", "DIR", ALWAYS, "the recorded machine's root folder", cli_set_text,
	  AT(symbols.symfs) },
	{ 0, "kallsyms", "FILE", ALWAYS, "the recorded kernel's /proc/kallsyms", cli_set_text,
	  AT(symbols.kallsyms) },
	{ 0, "vmlinux", "FILE", ALWAYS, "the recorded kernel's image", cli_set_text,
	  AT(symbols.vmlinux) },
	{ 0, "debuginfod", NULL, ALWAYS,
	  "fetch what is missing from the servers in $DEBUGINFOD_URLS", cli_set_flag,
	  AT(symbols.debuginfod) },
	{ 0, "debuginfod-timeout", "SECONDS", ALWAYS, "for all requests together (default 60)",
	  cli_set_seconds, AT(symbols.debuginfod_seconds) },
	{ 0, "no-inline", NULL, ALWAYS, "leave out inlined frames", cli_set_flag,
	  AT(symbols.no_inline) },
	{ 0, "no-lines", NULL, ALWAYS, "leave out source files and lines", cli_set_flag,
	  AT(symbols.no_lines) },
	{ 0, "instructions", "WHICH", ALWAYS,
	  "list those of hot functions (default), of all, or store no code: none", set_instructions,
	  0 },
	CLI_HEADING("Other"),
	{ 0, "itrace", "[=LETTERS]", ALWAYS,
	  "decode a hardware trace: i[PERIOD] samples, b branches, c calls, M memory", set_itrace,
	  AT(itrace) },
	{ 0, "raw-chains", NULL, ALWAYS, "keep call chains as the kernel gave them, even if false",
	  cli_set_flag, AT(raw_chains) },
	{ 'j', "jobs", "N", ALWAYS, "threads to use (default: one for each CPU)", set_jobs,
	  AT(jobs) },
	{ 0, "plain-inserts", NULL, ALWAYS,
	  "let SQLite write every row: slower, with the same result", cli_set_flag,
	  AT(plain_inserts) },
	{ 0 },
};

static const struct cli_program program = {
	.name = "perf2sql",
	.before_options =
		"Usage: perf2sql [OPTIONS] [INPUT...]\n\n"
		"Converts recordings, made by rec or by perf record, into an SQLite database.\n"
		"With no INPUT it reads perf.rec, or else perf.data. \"-\" is standard input.\n",
	.after_options =
		"Examples:\n"
		"  rec ./app && perf2sql\n"
		"  sqlite3 perf.db 'SELECT event, function, self_percent FROM profile ORDER BY 3 DESC LIMIT 10'\n"
		"  perf2sql perf.data --debug-dir build/\n"
		"  perf2sql new.rec -o all.db --append --label version=2.1\n"
		"  ssh host rec -o - -a --duration 10 | perf2sql -\n",
	.options = option_table,
};

static unsigned default_jobs(void)
{
	cpu_set_t cpus;

	/* It fails only where there are more CPUs than the set can hold. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > MAX_JOBS)
		return MAX_JOBS;
	return (unsigned)CPU_COUNT(&cpus);
}

static bool is_newer(const char *path, const char *other)
{
	struct stat a, b;

	return !stat(path, &a) && !stat(other, &b) && a.st_mtime > b.st_mtime;
}

static int add_default_input(struct convert_options *options, struct prec_error *err)
{
	const char *input = access("perf.rec", F_OK) ? "perf.data" : "perf.rec";

	if (access(input, F_OK)) {
		prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
			       "there is no perf.rec or perf.data in this folder");
		return advise(err, "name a recording, or make one with: rec COMMAND");
	}
	if (is_newer("perf.data", input))
		say("warning: reading perf.rec, though perf.data is newer; "
		    "for that one, run: perf2sql perf.data");
	return cli_add_word(options, &options->inputs, input, err);
}

static int print_about(const struct cli_line *line, struct prec_error *err)
{
	struct prec_buf decoders = { 0 };

	if (!line->help)
		traces_describe_build(&decoders);
	bool failed = cli_print_about(line, err) || print_buf(&decoders, err);

	prec_buf_free(&decoders);
	return failed ? -1 : 0;
}

/* The word after a bare --itrace, if it spells letters and no file has that name; or NULL. */
static const char *find_loose_letters(int argc, char **argv)
{
	struct itrace_options letters;
	struct prec_error ignored;
	struct stat file;

	for (int i = 1; i + 1 < argc && strcmp(argv[i], "--") != 0; i++)
		if (!strcmp(argv[i], "--itrace") && *argv[i + 1] &&
		    !itrace_parse(argv[i + 1], &letters, &ignored) && lstat(argv[i + 1], &file))
			return argv[i + 1];
	return NULL;
}

int options_parse(struct convert_options *options, int argc, char **argv, struct prec_error *err)
{
	const char *letters = find_loose_letters(argc, argv);
	struct cli_line line;

	*options = (struct convert_options){ .output = "perf.db",
					     .itrace = itrace_defaults(),
					     .jobs = default_jobs() };
	if (cli_parse(&program, ALWAYS, argc, argv, options, &line, err))
		return -1;
	if (line.help || line.version)
		return print_about(&line, err) ? -1 : 1;
	options->symbols.debug_dirs = options->debug_dirs.at;
	options->symbols.debug_dir_count = options->debug_dirs.count;
	for (size_t i = 0; i < line.operand_count; i++)
		if (line.operands[i] == letters && options->itrace.is_asked
			    ? itrace_parse(letters, &options->itrace, err)
			    : cli_add_word(options, &options->inputs, line.operands[i], err))
			return -1;
	options->append |= options->dropped.count > 0;
	if (options->append && options->replace)
		return refuse(err, "--replace goes with neither --append nor --drop");
	return options->inputs.count || options->dropped.count ? 0
							       : add_default_input(options, err);
}

void options_free(struct convert_options *options)
{
	free(options->inputs.at);
	free(options->labels.at);
	free(options->dropped.at);
	free(options->debug_dirs.at);
}
