/* recfile's command line, and the files around a command. A command refuses another's options. */
#include "libformat/cli/signals.h"
#include "tools/recfile/recfile.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
	INFO = 1 << 0,
	DUMP = 1 << 1,
	VERIFY = 1 << 2,
	CONVERT = 1 << 3,
	PACK = 1 << 4,
	WRITERS = CONVERT | PACK,
};

static const struct recfile_command {
	const char *name;
	unsigned mode;
	recfile_step *each; /* For each recording, */
	recfile_step *once; /* or else for the whole input. */
} commands[] = {
	{ "info", INFO, .each = info_recording },
	{ "dump", DUMP, .each = dump_recording },
	{ "verify", VERIFY, .each = verify_recording },
	{ "convert", CONVERT, .each = convert_recording },
	{ "pack", PACK, .once = pack_input },
};

CLI_HANDLER(struct recfile_job, set_format)
{
	int choice = parse_choice(text, "rec|perf", err);

	options->to_perf = choice == 1;
	return choice < 0 ? -1 : 0;
}

#define FIELD(name) offsetof(struct recfile_job, name)

enum {
	OPTION_TO = 2
};

static const struct cli_option options[] = {
	CLI_HEADING("Options"),
	{ 'o', "output", "FILE", WRITERS, "the file to write; a previous one is kept as FILE.old",
	  cli_set_text, FIELD(output_path) },
	[OPTION_TO] = { 0, "to", "rec|perf", CONVERT, "the format that convert writes", set_format,
			0 },
	{ 0, "json", NULL, DUMP, "dump as JSON Lines", cli_set_flag, FIELD(json) },
	{ 0, "debug-dir", "DIR", PACK, "let pack search DIR, in any layout, by build id",
	  cli_add_word, FIELD(debug_dirs) },
	{ 0, "symfs", "DIR", PACK, "let pack look for the target's files under DIR", cli_set_text,
	  FIELD(symbols.symfs) },
	{ 0, "kallsyms", "FILE", PACK, "let pack add the recorded kernel's /proc/kallsyms",
	  cli_set_text, FIELD(symbols.kallsyms) },
	{ 0, "vmlinux", "FILE", PACK, "let pack add the recorded kernel's image", cli_set_text,
	  FIELD(symbols.vmlinux) },
	{ 0, "debuginfod", NULL, PACK, "let pack fetch from the servers in $DEBUGINFOD_URLS",
	  cli_set_flag, FIELD(symbols.debuginfod) },
	{ 0, "debuginfod-timeout", "SECONDS", PACK, "for all requests together (default 60)",
	  cli_set_seconds, FIELD(symbols.debuginfod_seconds) },
	{ 0 },
};

static const struct cli_program program = {
	.name = "recfile",
	.before_options =
		"Usage: recfile info FILE\n"
		"       recfile dump [--json] FILE\n"
		"       recfile verify FILE\n"
		"       recfile convert INPUT -o OUTPUT --to rec|perf\n"
		"       recfile pack INPUT -o OUTPUT [OPTIONS]\n\n"
		"Inspect, check and convert recordings: rec's, and any perf.data. "
		"\"-\" is stdin or stdout.\n\n"
		"Commands:\n"
		"  info      the host, events, time span, sizes, losses and build ids\n"
		"  dump      each record, decoded, in time order\n"
		"  verify    exit with 1, and say where, if the file is cut or damaged\n"
		"  convert   rewrite as rec's container, or as a perf.data that perf 6.1 reads\n"
		"  pack      add the binaries and debug files, for converting on another machine\n",
	.options = options,
	.after_options =
		"Examples:\n"
		"  recfile info perf.rec\n"
		"  recfile dump --json perf.data | jq 'select(.type == \"MMAP2\") | .filename'\n"
		"  recfile convert perf.rec -o perf.data --to perf && perf report\n"
		"  recfile pack perf.rec -o to-send.rec --debug-dir build/\n",
};

static int check_line(const struct cli_line *line, const struct recfile_command *command,
		      const struct recfile_job *job, struct prec_error *err)
{
	const struct cli_option *misplaced = cli_misplaced(line, command->mode);

	if (line->operand_count != 2)
		return refuse(err, "%s takes one recording", command->name);
	if (misplaced)
		return refuse(err, "%s is not an option of %s",
			      cli_spell(misplaced->letter, misplaced->name).text, command->name);
	if (command->mode & WRITERS && !job->output_path)
		return refuse(err, "%s needs -o OUTPUT", command->name);
	if (command->mode == CONVERT && !line->given[OPTION_TO])
		return refuse(err, "convert needs --to rec or --to perf");
	return 0;
}

static int run_command(const struct recfile_command *command, struct recfile_job *job,
		       struct prec_error *err)
{
	bool writes = command->mode & WRITERS;
	struct stat st;

	if (prec_reader_open(job->input, NULL, &job->reader, err) || protect_input(job->input, err))
		return -1;
	if (writes && output_open(&job->output, job->output_path, OUTPUT_RECORDING, err))
		return -1;
	if (command->each ? each_recording(job, command->each, err) : command->once(job, err))
		return -1;
	if (!writes)
		return 0;
	if (output_commit(&job->output, err))
		return -1;
	if (fstat(job->output.fd, &st) == 0 && S_ISREG(st.st_mode))
		say("wrote %s (%s)", job->output_path, size_text(st.st_size).text);
	return 0;
}

static int run(int argc, char **argv, struct recfile_job *job, struct prec_error *err)
{
	const char *names = "info, dump, verify, convert or pack";
	struct cli_line line;

	if (cli_parse(&program, ALWAYS, argc, argv, job, &line, err))
		return -1;
	if (line.help || line.version)
		return cli_print_about(&line, err);
	if (!line.operand_count)
		return refuse(err, "name a command: %s", names);
	for (size_t i = 0; i < PREC_COUNT_OF(commands); i++) {
		if (strcmp(line.operands[0], commands[i].name) != 0)
			continue;
		if (check_line(&line, &commands[i], job, err))
			return -1;
		job->input = line.operands[1];
		return run_command(&commands[i], job, err);
	}
	return refuse(err, "'%s' is not a command: use %s", line.operands[0], names);
}

int main(int argc, char **argv)
{
	struct recfile_job job = { 0 };
	struct prec_error err = { 0 };

	signals_init();
	signals_explain_bus_errors();
	int status = run(argc, argv, &job, &err) ? say_failure(&err) : job.found_fault;

	output_close(&job.output);
	prec_reader_destroy(job.reader);
	prec_buf_free(&job.text);
	free(job.debug_dirs.at);
	return status;
}
