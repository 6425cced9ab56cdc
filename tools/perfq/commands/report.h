/* The commands that print rows. */
#pragma once

#include "libformat/cli/output.h"
#include "tools/perfq/commands/catalog.h"
#include "tools/perfq/query/scope.h"
#include "tools/perfq/render/records.h"

int report_run(const struct perfq_options *options,
	       struct prec_error *err); /* Any in the catalog. */
int diff_run(const struct perfq_options *options, struct prec_error *err);
int query_run(const struct perfq_options *options, struct prec_error *err); /* sql QUERY */
int schema_run(const struct perfq_options *options, struct prec_error *err);

/* What is to be printed: prepared queries, each with its section, or NULL for a user's own. */
struct report_page {
	const struct perfq_options *options;
	const struct scope *scope;
	const char *heading;  /* A line to put before the tables, or NULL. */
	const char *footnote; /* One to put after them. */
	char *preamble;	      /* SQL that has to run before the queries, or NULL. */
	char *notices[2];     /* To give once the rows are printed: one for each side. */
	size_t count;
	const struct report_section *sections[MAX_SECTIONS];
	struct query_result results[MAX_SECTIONS];
};

/*
 * Run the queries and print their rows, to the output and in the format that the options name.
 * Under --show-sql, print the queries.
 */
int page_print(struct report_page *page, struct prec_error *err);

/* Have page_print() say how many of @scope's stacks are not whole, if that matters. */
int page_note_stacks(struct report_page *page, const struct scope *scope, struct prec_error *err);

/* Finalize the queries, and free the preamble and the notices. */
void page_free(struct report_page *page);

/* The report's -n as SQL, in @buffer. */
const char *limit_sql(char buffer[NUMBER_BYTES], const struct perfq_options *options);
