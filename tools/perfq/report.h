/* The commands that print rows. */
#pragma once

#include "tools/perfq/catalog.h"
#include "tools/perfq/output.h"
#include "tools/perfq/render/records.h"
#include "tools/perfq/scope.h"

int report_run(const struct options *options, struct error *err); /* Any in the catalog. */
int diff_run(const struct options *options, struct error *err);
int query_run(const struct options *options, struct error *err); /* sql QUERY */

/* What is to be printed: prepared queries, each with its section, or NULL for a user's own. */
struct page {
	const struct options *options;
	const struct scope *scope;
	const char *heading;  /* A line to put before the tables, or NULL. */
	const char *footnote; /* One to put after them. */
	size_t count;
	const struct section *sections[MAX_SECTIONS];
	struct result results[MAX_SECTIONS];
};

/* Run the queries and print their rows, to the output and in the format that the options name. */
int page_print(struct page *page, struct error *err);

/* Print the queries instead, after @preamble, which can be NULL. */
int page_print_sql(const struct page *page, const char *preamble, struct error *err);

/* Finalize the queries. */
void page_free(struct page *page);

/* The report's -n as SQL, in @buffer. */
const char *limit_sql(char buffer[NUMBER_BYTES], const struct options *options,
		      const struct report *report);

/* Give notice if any chosen recording is not whole. */
int notice_incomplete(const struct scope *scope, struct error *err);
