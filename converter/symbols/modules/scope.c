/* A scope: one recording, and the problems met while it is open. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "converter/symbols/kernel/kernel.h"
#include "converter/symbols/modules/module.h"

#define MAX_NOTE_BYTES 1024

int sym_scope_begin(struct sym_store *store, const struct prec_recording *recording,
		    struct sym_scope **ret, struct prec_error *err)
{
	struct sym_scope *scope = calloc(1, sizeof(*scope));

	if (!scope)
		return prec_fail_memory(err);
	scope->store = store;
	scope->recording = recording;
	store->scope = scope;
	store->scope_count++;
	if (recording_index_init(&scope->index, recording, err)) {
		sym_scope_end(scope);
		return -1;
	}
	*ret = scope;
	return 0;
}

void sym_scope_end(struct sym_scope *scope)
{
	if (!scope)
		return;
	scope->store->scope = NULL;
	for (size_t i = 0; i < scope->modules.count; i++)
		module_release(scope->modules.objects[i]);
	registry_free(&scope->modules);
	prec_map_free(&scope->claimed);
	kernel_free(scope->kernel);
	recording_index_deinit(&scope->index);
	prec_definitions_free(&scope->notes);
	free(scope->problems);
	free(scope);
}

bool scope_read(struct sym_scope *scope, const struct prec_attachment *attachment,
		struct prec_buf *out)
{
	struct prec_error err;
	int whole = attachment_read(&scope->index, attachment, out, &err);

	if (whole < 0)
		pool_fail(&scope->store->pool, &err);
	return whole > 0;
}

void scope_note(struct sym_scope *scope, const char *kind, const char *subject, const char *format,
		...)
{
	char message[MAX_NOTE_BYTES];
	struct prec_problem note = {
		.kind = kind, .subject = subject, .message = message, .count = 1
	};
	struct prec_error err;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (prec_definitions_add_problem(&scope->notes, &note, &err)) {
		pool_fail(&scope->store->pool, &err);
		return;
	}
	/* Make room now, so that listing them cannot fail. */
	struct sym_problem *room =
		reallocarray(scope->problems, scope->notes.problem_capacity, sizeof(*room));

	if (pool_check(&scope->store->pool, room))
		scope->problems = room;
}

static int compare_problems(const void *left, const void *right)
{
	const struct sym_problem *a = left, *b = right;
	int order = strcmp(a->kind, b->kind);

	return order ? order : strcmp(a->subject ? a->subject : "", b->subject ? b->subject : "");
}

const struct sym_problem *sym_scope_problems(struct sym_scope *scope, size_t *count)
{
	struct prec_error ignored; /* Whoever caused a failure has been told. */

	*count = store_lock(scope->store) ? scope->notes.problem_count : 0;
	for (size_t i = 0; i < *count; i++) {
		const struct prec_problem *note = &scope->notes.problems[i];

		scope->problems[i] = (struct sym_problem){ note->kind, note->subject, note->message,
							   note->count };
	}
	if (*count > 1)
		qsort(scope->problems, *count, sizeof(*scope->problems), compare_problems);
	store_unlock(scope->store, &ignored);
	return scope->problems;
}
