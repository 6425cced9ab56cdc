/* A scope: indexes over what one recording holds, and the problems met while it is open. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <xxhash.h>

#include "converter/symbols/kernel/kernel.h"
#include "converter/symbols/modules/module.h"

#define MAX_NOTE_BYTES 1024

static uint64_t path_key(const char *path)
{
	return XXH3_64bits(path, path_length(path));
}

/* Zero padding does not change it. */
static uint64_t id_key(const struct prec_build_id *id)
{
	uint64_t key = 0;

	memcpy(&key, id->bytes, id->size < sizeof(key) ? id->size : sizeof(key));
	return key;
}

static bool chains_init(struct pool *pool, struct chains *chains, size_t count)
{
	chains->next = calloc(count + 1, sizeof(*chains->next));
	return pool_check(pool, chains->next);
}

static void chains_prepend(struct pool *pool, struct chains *chains, uint64_t key, size_t index)
{
	uint64_t *first = prec_map_insert(&chains->first, key);

	if (pool_check(pool, first)) {
		chains->next[index] = (uint32_t)*first;
		*first = index + 1;
	}
}

static size_t chains_first(const struct chains *chains, uint64_t key)
{
	const uint64_t *first = prec_map_find(&chains->first, key);

	return first ? *first : 0;
}

static void chains_free(struct chains *chains)
{
	prec_map_free(&chains->first);
	free(chains->next);
}

const struct prec_binary *scope_binary_at(const struct sym_scope *scope, const char *path,
					  const struct prec_binary *previous)
{
	const struct prec_binary *all = scope->recording->defs.binaries;
	const struct chains *chains = &scope->binaries_by_path;
	size_t at = previous ? chains->next[previous - all] : chains_first(chains, path_key(path));

	while (at && !same_path(all[at - 1].path, path))
		at = chains->next[at - 1];
	return at ? &all[at - 1] : NULL;
}

const struct prec_attachment *scope_attachment_with_id(const struct sym_scope *scope,
						       const struct prec_build_id *id,
						       const struct prec_attachment *previous)
{
	const struct prec_attachment *all = scope->recording->attachments;
	const struct chains *chains = &scope->attachments_by_id;
	size_t at = previous ? chains->next[previous - all] : chains_first(chains, id_key(id));

	while (at && !prec_build_id_matches(&all[at - 1].info.build_id, id))
		at = chains->next[at - 1];
	return at ? &all[at - 1] : NULL;
}

const struct prec_attachment *scope_attachment_of_pid(const struct sym_scope *scope, int32_t pid,
						      const struct prec_attachment *previous)
{
	const struct prec_attachment *all = scope->recording->attachments;
	const struct chains *chains = &scope->attachments_by_pid;
	size_t at = previous ? chains->next[previous - all] : chains_first(chains, (uint32_t)pid);

	return at ? &all[at - 1] : NULL;
}

static void index_recording(struct sym_scope *scope)
{
	const struct prec_recording *recording = scope->recording;
	struct pool *pool = &scope->store->pool;

	if (!chains_init(pool, &scope->binaries_by_path, recording->defs.binary_count) ||
	    !chains_init(pool, &scope->attachments_by_id, recording->attachment_count) ||
	    !chains_init(pool, &scope->attachments_by_pid, recording->attachment_count))
		return;
	for (size_t i = recording->defs.binary_count; i--;)
		if (recording->defs.binaries[i].path)
			chains_prepend(pool, &scope->binaries_by_path,
				       path_key(recording->defs.binaries[i].path), i);
	for (size_t i = recording->attachment_count; i--;) {
		const struct prec_attachment_info *info = &recording->attachments[i].info;

		scope->lists_symbols |= info->kind == PREC_ATTACHMENT_SYMBOLS;
		if (info->kind == PREC_ATTACHMENT_ELF && info->build_id.size)
			chains_prepend(pool, &scope->attachments_by_id, id_key(&info->build_id), i);
		if (info->kind == PREC_ATTACHMENT_JIT_MAP || info->kind == PREC_ATTACHMENT_JIT_DUMP)
			chains_prepend(pool, &scope->attachments_by_pid, (uint32_t)info->pid, i);
	}
	for (size_t i = 0; i < recording->chunk_count; i++)
		if (recording->chunks[i].max_time > scope->end_ns)
			scope->end_ns = recording->chunks[i].max_time;
}

const char *scope_fact(const struct sym_scope *scope, const char *key)
{
	const char *value = prec_definitions_fact(&scope->recording->defs, key);

	return value && *value ? value : NULL;
}

static enum host_relation relate_host(const struct sym_scope *scope)
{
	const char *recorded = scope_fact(scope, PREC_FACT_HOSTNAME);
	struct utsname ours;

	if (!recorded || uname(&ours) != 0)
		return HOST_UNKNOWN;
	return strcmp(recorded, ours.nodename) ? HOST_OTHER : HOST_SAME;
}

bool scope_ran_on_this_kernel(const struct sym_scope *scope)
{
	const char *release = scope_fact(scope, PREC_FACT_KERNEL);
	struct utsname ours;

	return scope->host == HOST_SAME && release && uname(&ours) == 0 &&
	       !strcmp(release, ours.release);
}

int sym_scope_begin(struct sym_store *store, const struct prec_recording *recording,
		    struct sym_scope **ret, struct prec_error *err)
{
	struct sym_scope *scope = calloc(1, sizeof(*scope));

	if (!scope)
		return prec_fail_memory(err);
	scope->store = store;
	scope->recording = recording;
	scope->host = relate_host(scope);
	scope->from_perf =
		strcmp(recording->format, "rec") != 0 || scope_fact(scope, PREC_FACT_ORIGIN);
	if (store_lock(store))
		index_recording(scope);
	store->scope = scope;
	store->scope_count++;
	if (store_unlock(store, err)) {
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
	chains_free(&scope->binaries_by_path);
	chains_free(&scope->attachments_by_id);
	chains_free(&scope->attachments_by_pid);
	prec_definitions_free(&scope->notes);
	free(scope->problems);
	free(scope);
}

bool scope_read(struct sym_scope *scope, const struct prec_attachment *attachment,
		struct prec_buf *out)
{
	struct prec_error err;

	if (prec_attachment_read(scope->recording, attachment, out, &err) == 0)
		return !attachment->damaged;
	if (err.code == PREC_ERROR_MEMORY || err.code == PREC_ERROR_SYSTEM)
		pool_fail(&scope->store->pool, &err);
	return false;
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
