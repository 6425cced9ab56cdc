/*
 * Command lines. A program has one table of options, which drives getopt_long, --help and the
 * refusals. Every program also has -q, -h and -V.
 */
#pragma once

#include "libformat/cli/values.h"

/*
 * A program's modes are bits of its own choosing: rec samples or counts, and the others have
 * commands. Two options of different modes may share a letter.
 */
#define ALWAYS (~0u)

enum {
	CLI_MAX_OPTIONS = 256
};

/* @field is the member of @options that the row names. @text is NULL if there is no value. */
typedef int cli_handler(void *options, void *field, const char *text, struct prec_error *err);

/* Defines a handler that sees the program's options as a @type. Few need all the parameters. */
#define CLI_HANDLER(type, name)                                                               \
	static inline int name##_in(__typeof__(type) *, void *, const char *,                 \
				    struct prec_error *);                                     \
	static int name(void *options, void *field, const char *text, struct prec_error *err) \
	{                                                                                     \
		return name##_in(options, field, text, err);                                  \
	}                                                                                     \
	static inline int name##_in(__attribute__((unused)) __typeof__(type) *options,        \
				    __attribute__((unused)) void *field,                      \
				    __attribute__((unused)) const char *text,                 \
				    __attribute__((unused)) struct prec_error *err)

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered as the help reads. */
struct cli_option {
	char letter;
	const char *name;
	const char *value; /* Its name in the help. In brackets if it may be left out. */
	unsigned modes;	   /* 0 ends a table. */
	const char *help;
	cli_handler *handle;
	size_t field;
};

#define CLI_HEADING(text)                       \
	{                                       \
		.modes = ALWAYS, .help = (text) \
	}

/* An option of perf's that the program lacks, so that it is refused by name. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered as cli_option is. */
struct cli_refusal {
	char letter;
	const char *name;
	unsigned modes;	    /* 0 ends a table. */
	const char *advice; /* Or NULL. */
};

struct cli_program {
	const char *name;
	const char *before_options, *after_options; /* The rest of the help. */
	const struct cli_option *options;
	const struct cli_refusal *refusals; /* Or NULL. */
	bool operand_ends_options;	    /* What follows is another program's command line. */
};

/* Words of argv: those of an option that may be repeated. The program frees `at`. */
struct cli_words {
	const char **at;
	size_t count, capacity;
};

struct cli_line {
	const struct cli_program *program;
	bool help, version;
	char **operands; /* Gathered in argv. After a failure, those that came before it. */
	size_t operand_count;
	bool given[CLI_MAX_OPTIONS]; /* By row. */
};

/* Handlers for a bool, a string that is not empty, a struct cli_words, and a uint64_t. */
cli_handler cli_set_flag, cli_set_text, cli_add_word, cli_set_duration;

/* An unsigned number of whole seconds, up to a day. */
cli_handler cli_set_seconds;

/* Run the handlers on @options. A letter that two rows share has the meaning of @mode. */
int cli_parse(const struct cli_program *program, unsigned mode, int argc, char **argv,
	      void *options, struct cli_line *ret, struct prec_error *err);

/* Whether cli_parse() would meet the long option @name. Runs no handler. */
bool cli_has_option(const struct cli_program *program, unsigned mode, int argc, char **argv,
		    const char *name);

/* How many of @words the options in the first take: 1 or 2; or 0 unless the program has them. */
int cli_option_words(const struct cli_program *program, unsigned mode, int count, char **words);

/* An option that was given and has none of the bits of @mode; or NULL. */
const struct cli_option *cli_misplaced(const struct cli_line *line, unsigned mode);

/* As messages name an option: "-F (--freq)". */
struct cli_spelling {
	char text[64];
};

struct cli_spelling cli_spell(char letter, const char *name);

/* Print the help or the version, as @line asks. */
int cli_print_about(const struct cli_line *line, struct prec_error *err);

/* Append the help on the options that have a bit of @mode. */
void cli_put_options(struct prec_buf *out, const struct cli_program *program, unsigned mode);
