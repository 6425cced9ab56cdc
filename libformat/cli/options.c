/*
 * getopt_long is given every option of every mode, refused ones too, so that each can be turned
 * down by its own name.
 */
#include "libformat/cli/options.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

/* getopt_long returns a letter, or this plus an index in `meanings`. */
#define FIRST_LONG_CODE 256
#define HELP_COLUMN 31

/* The last rows of every program's table. */
enum {
	QUIET,
	HELP,
	VERSION
};
static const struct cli_option common_options[] = {
	[QUIET] = { 'q', "quiet", NULL, ALWAYS, .help = "print no notes or progress" },
	[HELP] = { 'h', "help", NULL, ALWAYS, .help = "show this help" },
	[VERSION] = { 'V', "version", NULL, ALWAYS, .help = "show the version" },
	{ 0 },
};

struct meaning {
	char letter;
	const char *name;
	const struct cli_option *row; /* NULL for an option that is refused, */
	const char *advice;	      /* which may have this. */
};

/* The meanings that hold in one mode come first, and hide those of the others. */
struct syntax {
	struct meaning meanings[CLI_MAX_OPTIONS];
	size_t count;
	struct option longs[CLI_MAX_OPTIONS + 1];
	size_t long_count;
	char letters[3 * CLI_MAX_OPTIONS];
};

static bool has_long(const struct syntax *syntax, const char *name)
{
	for (size_t i = 0; i < syntax->long_count; i++) {
		if (strcmp(syntax->longs[i].name, name) == 0)
			return true;
	}
	return false;
}

static void add_meaning(struct syntax *syntax, struct meaning meaning, int argument)
{
	if (meaning.name && !has_long(syntax, meaning.name))
		syntax->longs[syntax->long_count++] =
			(struct option){ meaning.name, argument, NULL,
					 FIRST_LONG_CODE + (int)syntax->count };
	if (meaning.letter && !strchr(syntax->letters, meaning.letter)) {
		char *end = strchr(syntax->letters, '\0');

		/* One colon for a required argument, and two for an optional one. */
		*end = meaning.letter;
		memset(end + 1, ':',
		       argument == optional_argument ? 2 : argument == required_argument);
	}
	syntax->meanings[syntax->count++] = meaning;
}

static void add_options(struct syntax *syntax, const struct cli_option *row, unsigned mode,
			bool of_this_mode)
{
	for (; row->modes; row++) {
		int argument = !row->value	    ? no_argument
			       : *row->value == '[' ? optional_argument
						    : required_argument;

		if ((row->letter || row->name) && !!(row->modes & mode) == of_this_mode)
			add_meaning(syntax, (struct meaning){ row->letter, row->name, row, NULL },
				    argument);
	}
}

static void add_meanings(struct syntax *syntax, const struct cli_program *program, unsigned mode,
			 bool of_this_mode)
{
	add_options(syntax, program->options, mode, of_this_mode);
	add_options(syntax, common_options, mode, of_this_mode);
	for (const struct cli_refusal *row = program->refusals; row && row->modes; row++) {
		if (!!(row->modes & mode) == of_this_mode)
			add_meaning(syntax,
				    (struct meaning){ row->letter, row->name, NULL, row->advice },
				    optional_argument);
	}
}

/* Also restarts getopt_long. A leading "-" has it hand over operands, whatever the environment. */
static void syntax_init(struct syntax *syntax, const struct cli_program *program, unsigned mode)
{
	*syntax = (struct syntax){ .letters = { program->operand_ends_options ? '+' : '-', ':' } };
	add_meanings(syntax, program, mode, true);
	add_meanings(syntax, program, mode, false);
	optind = 0;
}

/* NULL for the codes that report an operand or an error. */
static const struct meaning *meaning_of(const struct syntax *syntax, int code)
{
	if (code >= FIRST_LONG_CODE)
		return &syntax->meanings[code - FIRST_LONG_CODE];
	for (size_t i = 0; i < syntax->count; i++) {
		if (syntax->meanings[i].letter == code)
			return &syntax->meanings[i];
	}
	return NULL;
}

bool cli_has_option(const struct cli_program *program, unsigned mode, int argc, char **argv,
		    const char *name)
{
	struct syntax syntax;
	int code;

	syntax_init(&syntax, program, mode);
	while ((code = getopt_long(argc, argv, syntax.letters, syntax.longs, NULL)) != -1) {
		const struct meaning *meaning = meaning_of(&syntax, code);

		if (meaning && meaning->name && strcmp(meaning->name, name) == 0)
			return true;
		/* The value of a refused option, such as -r 5, is not yet an operand. */
		if (meaning && !meaning->row && optind < argc && argv[optind][0] != '-')
			optind++;
	}
	return false;
}

int cli_option_words(const struct cli_program *program, unsigned mode, int count, char **words)
{
	char *argv[] = { "", words[0], count > 1 ? words[1] : NULL, NULL };
	struct syntax syntax;

	syntax_init(&syntax, program, mode);
	do {
		const struct meaning *meaning =
			meaning_of(&syntax, getopt_long(count > 1 ? 3 : 2, argv, syntax.letters,
							syntax.longs, NULL));

		if (!meaning || !meaning->row)
			return 0;
	} while (optind < 2);
	return optind - 1;
}

struct cli_spelling cli_spell(char letter, const char *name)
{
	struct cli_spelling spelling;

	if (letter && name)
		snprintf(spelling.text, sizeof(spelling.text), "-%c (--%s)", letter, name);
	else if (letter)
		snprintf(spelling.text, sizeof(spelling.text), "-%c", letter);
	else
		snprintf(spelling.text, sizeof(spelling.text), "--%s", name);
	return spelling;
}

static int fail_unparsed(int code, const char *word, struct prec_error *err)
{
	if (code == ':')
		return refuse(err, "%s needs a value", word);
	if (optopt >= FIRST_LONG_CODE)
		return refuse(err, "%.*s takes no value", (int)strcspn(word, "="), word);
	if (optopt)
		return refuse(err, "unknown option -%c", optopt);
	return refuse(err, "unknown option %s, or a shortening that fits several", word);
}

static int take_option(const struct meaning *meaning, void *options, struct cli_line *line,
		       struct prec_error *err)
{
	const struct cli_option *row = meaning->row;
	struct cli_spelling spelling = cli_spell(meaning->letter, meaning->name);

	if (!row) {
		(void)refuse(err, "this program does not have perf's option %s", spelling.text);
		return meaning->advice ? advise(err, "%s", meaning->advice) : -1;
	}
	say_is_quiet |= row == &common_options[QUIET];
	line->help |= row == &common_options[HELP];
	line->version |= row == &common_options[VERSION];
	if (!row->handle)
		return 0;
	line->given[row - line->program->options] = true;
	if (row->handle(options, (char *)options + row->field, optarg, err))
		return blame(err, "%s", spelling.text);
	return 0;
}

/*
 * The next file to be opened would take the number of a standard stream that is closed, and then
 * get its messages. What stands in for one fails as it would, and is not passed on to a command.
 */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", (fd ? O_RDONLY : O_WRONLY) | O_CLOEXEC) < 0)
			open("/", O_PATH | O_CLOEXEC);
}

int cli_parse(const struct cli_program *program, unsigned mode, int argc, char **argv,
	      void *options, struct cli_line *ret, struct prec_error *err)
{
	struct syntax syntax;
	int code;

	reserve_standard_streams();
	say_program = program->name;
	*ret = (struct cli_line){ .program = program, .operands = argv + 1 };
	syntax_init(&syntax, program, mode);
	while ((code = getopt_long(argc, argv, syntax.letters, syntax.longs, NULL)) != -1) {
		const struct meaning *meaning = meaning_of(&syntax, code);

		if (code == 1)
			ret->operands[ret->operand_count++] = optarg;
		else if (!meaning)
			return fail_unparsed(code, argv[optind - 1], err);
		else if (take_option(meaning, options, ret, err))
			return -1;
		if (ret->help || ret->version)
			return 0;
	}
	if (program->operand_ends_options)
		ret->operands = argv + optind;
	while (optind < argc)
		ret->operands[ret->operand_count++] = argv[optind++];
	return 0;
}

const struct cli_option *cli_misplaced(const struct cli_line *line, unsigned mode)
{
	const struct cli_option *rows = line->program->options;

	for (size_t i = 0; rows[i].modes; i++) {
		if (line->given[i] && rows[i].modes != ALWAYS && !(rows[i].modes & mode))
			return &rows[i];
	}
	return NULL;
}

static void put_rows(struct prec_buf *out, const struct cli_option *row, unsigned mode)
{
	for (const char *heading = NULL; row->modes; row++) {
		if (!row->letter && !row->name)
			heading = row->help;
		if ((!row->letter && !row->name) || !(row->modes & mode))
			continue;
		if (heading)
			prec_buf_printf(out, "\n%s:\n", heading);
		heading = NULL;
		size_t start = out->size;

		if (row->letter)
			prec_buf_printf(out, "  -%c%s", row->letter, row->name ? ", " : "");
		if (row->name)
			prec_buf_printf(out, "%s--%s", row->letter ? "" : "      ", row->name);
		if (row->value)
			prec_buf_printf(out, "%s%s", row->value[1] == '=' ? "" : " ", row->value);
		int width = (int)(out->size - start);

		prec_buf_printf(out, "%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "",
				row->help);
	}
}

void cli_put_options(struct prec_buf *out, const struct cli_program *program, unsigned mode)
{
	put_rows(out, program->options, mode);
	put_rows(out, common_options, mode);
}

int cli_print_about(const struct cli_line *line, struct prec_error *err)
{
	const struct cli_program *program = line->program;
	struct prec_buf out = { 0 };

	if (line->help) {
		prec_buf_text(&out, program->before_options);
		cli_put_options(&out, program, ALWAYS);
		prec_buf_printf(&out, "\n%s", program->after_options);
	} else {
		prec_buf_printf(&out, "%s " PREC_VERSION "\n", program->name);
	}
	int result = print_buf(&out, err);

	prec_buf_free(&out);
	return result;
}

#define SHARED_HANDLER(name)                                         \
	int name(__attribute__((unused)) void *options, void *field, \
		 __attribute__((unused)) const char *text,           \
		 __attribute__((unused)) struct prec_error *err)

SHARED_HANDLER(cli_set_flag)
{
	*(bool *)field = true;
	return 0;
}

SHARED_HANDLER(cli_set_text)
{
	*(const char **)field = text;
	return *text ? 0 : refuse(err, "the value is empty");
}

SHARED_HANDLER(cli_add_word)
{
	struct cli_words *words = field;

	if (!prec_grow(words->at, words->capacity, words->count + 1))
		return prec_fail_memory(err);
	words->at[words->count++] = text;
	return 0;
}

SHARED_HANDLER(cli_set_duration)
{
	return parse_duration(text, field, err);
}

SHARED_HANDLER(cli_set_seconds)
{
	return parse_count(text, 24 * 60 * 60, field, err);
}
