/*
 * The text of `perf script`: for each sample a heading, a line for each frame, and an empty line.
 * It has no quoting, and its readers split it with patterns. So a byte that one of them would take
 * for structure is written \xNN, as the database writes odd bytes.
 */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "tools/perfq/export/formats.h"
#include "tools/perfq/export/stack_reader.h"
#include "tools/perfq/text/text.h"

#include "tools/perfq/export/script_samples.sql.inc"
#include "tools/perfq/export/script_waits.sql.inc"

#define UNKNOWN "[unknown]"

enum record_column {
	RECORD_COMM,
	RECORD_PID,
	RECORD_TID,
	RECORD_CPU,
	RECORD_TIME,
	RECORD_PERIOD,
	RECORD_EVENT,
	RECORD_STACK,
	RECORD_FIRST_DEPTH,
	RECORD_PREEMPTED, /* NULL for a sample. */
};

/* Whether the byte @at of @text has to be escaped. */
typedef bool structure_test(const char *text, const char *at);

/* A comment starts with #, a frame with a space, and the first number after a space is the pid. */
static bool shapes_heading(const char *comm, const char *at)
{
	if (at == comm)
		return *at == '#' || *at == ' ';
	return *at == ' ' && (!at[1] || isdigit((unsigned char)at[1]) || strchr("-[", at[1]));
}

static bool shapes_symbol(const char *name, const char *at)
{
	return at == name && *at == ' ';
}

static bool shapes_word(const char *word, const char *at)
{
	(void)word;
	return *at == ' ' || *at == '(' || *at == ')';
}

static void write_text(FILE *file, const char *text, structure_test *is_structure)
{
	const char *plain = text, *at = text;

	for (; *at; at++) {
		if (!is_structure(text, at))
			continue;
		text_write(file, plain, at - plain);
		fprintf(file, "\\x%02x", *at);
		plain = at + 1;
	}
	text_write(file, plain, at - plain);
}

static const char *text_at(sqlite3_stmt *row, enum record_column column)
{
	return sqlite3_column_type(row, column) == SQLITE_TEXT
		       ? (const char *)sqlite3_column_text(row, column)
		       : "";
}

static void write_heading(FILE *file, sqlite3_stmt *row)
{
	const char *comm = text_at(row, RECORD_COMM), *event = text_at(row, RECORD_EVENT);
	int pid = sqlite3_column_int(row, RECORD_PID), tid = sqlite3_column_int(row, RECORD_TID);
	uint64_t time_us = MAX(sqlite3_column_int64(row, RECORD_TIME), 0) / 1000;

	if (*comm)
		write_text(file, comm, shapes_heading);
	else
		fprintf(file, ":%d", tid);
	/* Readers take at least two characters for the name, and then a space. */
	fprintf(file, "%s %5d/%-5d ", strlen(comm) == 1 && pid > 9999 ? " " : "", pid, tid);
	if (sqlite3_column_type(row, RECORD_CPU) != SQLITE_NULL)
		fprintf(file, "[%03d] ", sqlite3_column_int(row, RECORD_CPU));
	fprintf(file, "%5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " ", time_us / 1000000,
		time_us % 1000000, (uint64_t)sqlite3_column_int64(row, RECORD_PERIOD));
	write_text(file, *event ? event : UNKNOWN, shapes_word);
	fputs(": \n", file);
}

static void write_frame(FILE *file, const struct export_frame *frame)
{
	const char *name = frame->is_nameless || !*frame->name ? UNKNOWN : frame->name;

	fprintf(file, "\t%16" PRIx64 " ", frame->address);
	if (frame->function_id > 0 && strcmp(name, GAP_NAME) == 0)
		fprintf(file, "\\x%02x", *name++);
	write_text(file, name, shapes_symbol);
	if (frame->function_id > 0 && !frame->is_nameless)
		fprintf(file, "+0x%" PRIx64, frame->offset);
	fputs(" (", file);
	if (frame->is_inlined)
		fputs("inlined", file);
	else
		write_text(file, frame->path && *frame->path ? frame->path : UNKNOWN, shapes_word);
	fputs(")\n", file);
}

static int write_record(FILE *file, sqlite3_stmt *row, struct stack_reader *stack)
{
	uint64_t id = sqlite3_column_int64(row, RECORD_STACK);

	if (sqlite3_column_type(row, RECORD_PREEMPTED) == SQLITE_NULL
		    ? stack_reader_read(stack, id)
		    : stack_reader_read_wait(stack, id, sqlite3_column_int(row, RECORD_FIRST_DEPTH),
					     sqlite3_column_int(row, RECORD_PREEMPTED)))
		return -1;
	write_heading(file, row);
	for (size_t i = 0; i < stack->count; i++)
		write_frame(file, stack->frames[i]);
	putc('\n', file);
	return 0;
}

int script_stream(FILE *file, const struct scope *scope, struct prec_error *err)
{
	bool has_waits = scope->filters.weighing & WEIGHS_WAITS;
	struct stack_reader stack;
	sqlite3_stmt *row = NULL;
	int more =
		stack_reader_open(&stack, scope, err)
			? -1
			: scope_first_row(scope, has_waits ? script_waits_sql : script_samples_sql,
					  NULL, &row, err);

	if (!more)
		more = fail_without_samples(scope, err);
	while (more > 0 && !ferror(file))
		more = write_record(file, row, &stack) ? -1 : scope_step(scope, row, err);
	sqlite3_finalize(row);
	stack_reader_close(&stack);
	return more < 0 ? -1 : 0;
}
