/* Which files describe a process's code. */
#include "converter/symbols/jit/jit.h"

#include "converter/symbols/jit/jit_index.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

struct jit_file {
	struct jit_file *next;
	const struct prec_attachment *attachment; /* Or NULL, for a file on this machine. */
	const char *path;
	bool is_dump, read;
	struct prec_buf bytes;
};

struct jit {
	int32_t pid;
	struct jit_file *files, **files_end;
	bool has_map, has_dump;
	struct jit_code code;
	struct jit_index index;
};

static void jit_load(struct module *module);

static void jit_release(struct module *module)
{
	struct jit *jit = module->jit;

	if (!jit)
		return;
	for (struct jit_file *file = jit->files; file; file = file->next)
		prec_buf_free(&file->bytes);
	free(jit->code.items);
	jit_index_free(&jit->index);
	module->jit = NULL;
}

static const struct module_ops jit_ops = { .load = jit_load, .release = jit_release };

static void add_file(struct module *module, const struct prec_attachment *attachment,
		     const char *path, bool is_dump)
{
	struct jit_file *file = pool_alloc(&module->store->pool, sizeof(*file));
	struct jit *jit = module->jit;

	if (!file || !(file->path = pool_text(&module->store->pool, path)))
		return;
	file->attachment = attachment;
	file->is_dump = is_dump;
	*jit->files_end = file;
	jit->files_end = &file->next;
	jit->has_dump |= is_dump;
	jit->has_map |= !is_dump;
	module->loaded = false;
}

/* An attachment is dated by its image's first JIT mapping, so the first to pass that date is it. */
static void claim_attachments(struct sym_scope *scope, struct module *module, uint64_t time_ns)
{
	const struct prec_attachment *attachment = NULL;

	while ((attachment = attachment_of_pid(&scope->index, module->jit->pid, attachment))) {
		const struct prec_attachment_info *info = &attachment->info;

		if (info->time > time_ns || prec_map_find(&scope->claimed, (uintptr_t)attachment))
			continue;
		pool_map_put(&scope->store->pool, &scope->claimed, (uintptr_t)attachment, module);
		add_file(module, attachment, info->name ? info->name : "",
			 info->kind == PREC_ATTACHMENT_JIT_DUMP);
	}
}

struct module *jit_bind(struct sym_scope *scope, const struct sym_mapping *mapping)
{
	struct pool *pool = &scope->store->pool;
	const char *key = pool_printf(pool, "jit %" PRId32 " %" PRIu64, mapping->pid,
				      mapping->process_start_ns);
	struct module *module = registry_find(&scope->modules, key);

	if (!module) {
		const char *path = pool_printf(pool, "/tmp/perf-%" PRId32 ".map", mapping->pid);

		module = module_create(scope->store, &jit_ops, SYM_KIND_JIT, "[jit]", path);
		if (!module || !(module->jit = pool_alloc(pool, sizeof(*module->jit))))
			return NULL;
		module->jit->pid = mapping->pid;
		module->jit->files_end = &module->jit->files;
		registry_put(pool, &scope->modules, key, module);
	}
	claim_attachments(scope, module, mapping->time_ns);
	return module;
}

static const char *if_present(const char *path)
{
	struct stat status;

	return path && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? path : NULL;
}

/*
 * A file that the recording does not hold: one that the user supplied, or else, if @here is set,
 * the one at its path on this machine.
 */
static void add_outside_file(struct module *module, const char *path, bool is_dump, bool here)
{
	const struct sym_options *options = &module->store->options;
	struct pool *pool = &module->store->pool;
	const char *found = NULL;

	if (options->symfs)
		found = if_present(
			pool_printf(pool, "%s/%s", options->symfs, path + (*path == '/')));
	for (size_t i = 0; !found && i < options->debug_dir_count; i++)
		found = if_present(
			pool_printf(pool, "%s/%s", options->debug_dirs[i], basename(path)));
	if (!found && here)
		found = if_present(path);
	if (found)
		add_file(module, NULL, found, is_dump);
}

struct module *jit_bind_dump(struct sym_scope *scope, const struct sym_mapping *mapping)
{
	struct module *module = jit_bind(scope, mapping);

	if (module && !module->jit->has_dump)
		add_outside_file(module, mapping->path, true,
				 scope->index.from_perf && scope->index.host != HOST_OTHER);
	return module;
}

static struct jit_clock clock_of(const struct sym_scope *scope)
{
	const struct prec_events *events = &scope->recording->defs.events;
	struct jit_clock clock = { 0 };
	bool chosen = false;

	for (size_t i = 0; i < events->count; i++) {
		const struct prec_attr *attr = &events->items[i].attr;

		chosen |= attr->use_clockid;
		clock.is_monotonic |= attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
	}
	if (!chosen)
		clock.time_conv = recorded_fact(&scope->index, PREC_FACT_TIME_CONV);
	return clock;
}

static void read_file(struct module *module, struct jit_file *file)
{
	struct sym_store *store = module->store;
	struct prec_buf *bytes = &file->bytes;
	struct jit_code *code = &module->jit->code;
	size_t first_new = code->count, bad;

	file->read = true;
	if (!file->attachment) {
		if (!store_read_file(store, file->path, bytes))
			bytes->size = 0;
	} else if (!scope_read(store->scope, file->attachment, bytes) && !file->is_dump) {
		while (bytes->size && bytes->data[bytes->size - 1] != '\n')
			bytes->size--;
	}
	if (file->is_dump)
		bad = jitdump_parse(&store->pool, (struct prec_bytes){ bytes->data, bytes->size },
				    clock_of(store->scope), code);
	else
		bad = jit_map_parse(&store->pool, bytes, code);
	if (bad)
		scope_note(store->scope, PREC_KIND(jit_file_damaged), file->path,
			   "%s has %zu cut or malformed %s, which were skipped", file->path, bad,
			   file->is_dump ? "records" : "lines");
	for (size_t i = first_new; i < code->count; i++)
		if (code->items[i].lines_damaged)
			scope_note(store->scope, PREC_KIND(jit_lines_damaged), file->path,
				   "some functions in %s have no files or lines, as the runtime "
				   "wrote malformed line tables for them",
				   file->path);
}

/* Of two untimed entries that overlap under different names, neither can be relied on. */
static void mark_ambiguous(struct pool *pool, struct jit *jit)
{
	const struct range *previous = NULL, *longest = NULL;
	struct ranges ranges = { 0 };

	for (size_t i = 0; i < jit->code.count; i++) {
		const struct jit_function *function = &jit->code.items[i];

		if (!function->timed && !function->cut)
			ranges_add(pool, &ranges, function->address,
				   function->address + function->size, i);
	}
	ranges_sort(&ranges);
	for (size_t i = 0; i < ranges.count; i++) {
		const struct range *range = &ranges.items[i];
		const struct range *const earlier[] = { previous, longest };
		struct jit_function *function = &jit->code.items[range->value];

		for (size_t j = 0; j < PREC_COUNT_OF(earlier); j++) {
			if (!earlier[j] || earlier[j]->end <= range->start)
				continue;
			struct jit_function *other = &jit->code.items[earlier[j]->value];

			if (strcmp(other->name, function->name) != 0)
				other->ambiguous = function->ambiguous = true;
			function->ambiguous |=
				other->ambiguous && other->address == function->address;
		}
		previous = range;
		if (!longest || range->end > longest->end)
			longest = range;
	}
	ranges_free(&ranges);
}

static void settle(struct module *module)
{
	const struct jit_file *first = module->jit->files;

	if (!first || !module->jit->code.count)
		module_settle(
			module, SYM_STATUS_MISSING, NULL,
			"no JIT map or jitdump names this anonymous code; have the runtime write "
			"one (node --perf-basic-prof, python -X perf, java -XX:+UnlockDiagnosticVMOptions "
			"-XX:+DumpPerfMapAtExit)");
	else if (first->attachment)
		module_settle(module, SYM_STATUS_OK, "recording", NULL);
	else
		module_settle(module, SYM_STATUS_UNVERIFIED, first->path,
			      "nothing shows that the file was written by this very process");
}

/* Read the files that have turned up since the last call. */
static void jit_load(struct module *module)
{
	const struct sym_scope *scope = module->store->scope;
	struct jit *jit = module->jit;

	if (!jit->has_map)
		add_outside_file(module, module->public.path, false,
				 scope->index.from_perf && scope->index.host != HOST_OTHER);
	for (struct jit_file *file = jit->files; file; file = file->next)
		if (!file->read)
			read_file(module, file);
	mark_ambiguous(&module->store->pool, jit);
	jit_index_build(&module->store->pool, &jit->index, &jit->code);
	settle(module);
	module->loaded = true;
}

struct jit_function *jit_find(struct jit *jit, uint64_t address, uint64_t time_ns, size_t *number)
{
	struct jit_function *found = jit_index_find(&jit->index, &jit->code, address, time_ns);

	if (found)
		*number = (size_t)(found - jit->code.items);
	return found;
}

bool jit_has_rules(const struct jit *jit, uint64_t address)
{
	return jit_index_has_rules(&jit->index, address);
}
