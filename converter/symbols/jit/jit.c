/* Which files describe a process's code. */
#include "converter/symbols/jit/jit.h"

#include "converter/symbols/jit/jit_times.h"
#include "libformat/base/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

/* A line that comes later than this after a sample in its code shows that lines are held back. */
#define MAX_LINE_DELAY (20 * MILLISECOND)

struct jit_file {
	struct jit_file *next;
	const struct prec_attachment *attachment; /* Or NULL, for a file on this machine. */
	const struct prec_attachment *growth;	  /* For a map; or NULL. */
	const char *path;
	bool is_dump, read;
	struct prec_buf bytes;
};

/* What the maps say, or the jitdumps. */
struct jit_source {
	struct jit_file *last;
	struct jit_code code;
	struct jit_index index;
};

/* Memory that a child has mapped anew, so that its parent's code is no longer there. */
struct renewal {
	uint64_t address, size, time_ns;
};

/* On x86-64 it is `sub $8, %rsp; call *%rcx; add $8, %rsp; ret`, after any endbr64. */
static bool is_trampoline(const struct jit_function *code)
{
	return (code->size == 11 || code->size == 15) && prec_starts_with(code->name, "py::");
}

struct jit {
	int32_t pid;
	struct jit_file *files, **files_end;
	struct jit_source maps, dumps;
	const struct prec_attachment *readings, *origin;
	uint64_t dump_mapped_ns;
	bool holds_lines_back; /* So a line's time is only the latest at which its code came. */
	bool has_own_stacks;   /* And frame pointers, which Erlang keeps when it writes a map. */
	bool has_trampolines;
	bool dumps_children, has_adopted; /* See jit_function's `child`. */

	struct module *parent; /* If it was forked. */
	uint64_t forked_ns;
	unsigned ancestors;
	bool is_bound; /* A mapping of its own process has led to it. */
	struct renewal *renewals;
	size_t renewal_count, renewal_capacity;
};

static void jit_load(struct module *module);

static void jit_release(struct module *module)
{
	struct jit *jit = module->jit;

	if (!jit)
		return;
	for (struct jit_file *file = jit->files; file; file = file->next)
		prec_buf_free(&file->bytes);
	free(jit->maps.code.items);
	free(jit->dumps.code.items);
	jit_index_free(&jit->maps.index);
	jit_index_free(&jit->dumps.index);
	free(jit->renewals);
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
	(is_dump ? &jit->dumps : &jit->maps)->last = file;
	module->loaded = false;
}

static void add_attachment(struct module *module, const struct prec_attachment *attachment)
{
	const struct prec_attachment_info *info = &attachment->info;
	struct jit *jit = module->jit;

	if (info->kind == PREC_ATTACHMENT_JIT_CLOCKS)
		jit->readings = attachment;
	else if (info->kind == PREC_ATTACHMENT_JIT_ORIGIN)
		jit->origin = attachment;
	else if (info->kind != PREC_ATTACHMENT_JIT_GROWTH)
		add_file(module, attachment, info->name ? info->name : "",
			 info->kind == PREC_ATTACHMENT_JIT_DUMP);
	else if (jit->maps.last && !jit->maps.last->growth)
		jit->maps.last->growth = attachment;
}

/* An attachment is dated by its image's first JIT mapping, so the first to pass that date is it. */
static void claim_attachments(struct sym_scope *scope, struct module *module, uint64_t time_ns)
{
	const struct prec_attachment *attachment = NULL;

	while ((attachment = attachment_of_pid(&scope->index, module->jit->pid, attachment))) {
		if (attachment->info.time > time_ns ||
		    prec_map_find(&scope->claimed, (uintptr_t)attachment))
			continue;
		pool_map_put(&scope->store->pool, &scope->claimed, (uintptr_t)attachment, module);
		add_attachment(module, attachment);
	}
}

static bool is_renewed(const struct jit *jit, uint64_t address, uint64_t size, uint64_t time_ns)
{
	for (const struct renewal *at = jit->renewals;
	     at && at < jit->renewals + jit->renewal_count; at++)
		if (at->time_ns <= time_ns && size <= at->size &&
		    address - at->address <= at->size - size)
			return true;
	return false;
}

static void inherit(struct jit *jit, struct module *parent, uint64_t forked_ns)
{
	jit->forked_ns = forked_ns;
	jit->ancestors = parent->jit->ancestors + 1;
	jit->parent = jit->ancestors <= SYM_MAX_ANCESTORS ? parent : NULL;
}

static void note_renewal(struct pool *pool, struct jit *jit, const struct sym_mapping *mapping)
{
	if (!is_renewed(jit, mapping->address, mapping->size, mapping->time_ns) &&
	    pool_grow(pool, jit->renewals, jit->renewal_capacity, jit->renewal_count + 1))
		jit->renewals[jit->renewal_count++] =
			(struct renewal){ mapping->address, mapping->size, mapping->time_ns };
}

static struct module *module_of_image(struct sym_scope *scope, int32_t pid, uint64_t start_ns)
{
	struct pool *pool = &scope->store->pool;
	const char *key = pool_printf(pool, "jit %" PRId32 " %" PRIu64, pid, start_ns);
	struct module *module = registry_find(&scope->modules, key);

	if (module)
		return module;
	module = module_create(scope->store, &jit_ops, SYM_KIND_JIT, "[jit]",
			       pool_printf(pool, "/tmp/perf-%" PRId32 ".map", pid));
	if (!module || !(module->jit = pool_alloc(pool, sizeof(*module->jit))))
		return NULL;
	module->jit->pid = pid;
	module->jit->files_end = &module->jit->files;
	registry_put(pool, &scope->modules, key, module);
	return module;
}

/* For a child that was forked before the file began, and so was its parent. */
static void inherit_by_origin(struct sym_scope *scope, struct module *module)
{
	struct prec_buf row = { 0 };

	scope_read(scope, module->jit->origin, &row);
	struct prec_cursor in = prec_cursor_over(row.data, row.size, false);
	int32_t pid = (int32_t)prec_cursor_u64(&in);
	uint64_t forked_ns = prec_cursor_u64(&in);
	struct module *parent = in.failed ? NULL : module_of_image(scope, pid, 0);
	const struct module *ancestor = parent;

	prec_buf_free(&row);
	while (ancestor && ancestor != module)
		ancestor = ancestor->jit->parent;
	if (!parent || ancestor)
		return;
	claim_attachments(scope, parent, forked_ns);
	inherit(module->jit, parent, forked_ns);
}

struct module *jit_bind(struct sym_scope *scope, const struct sym_mapping *mapping)
{
	struct module *module = module_of_image(scope, mapping->pid, mapping->process_start_ns);

	if (!module)
		return NULL;
	struct jit *jit = module->jit;

	claim_attachments(scope, module, mapping->time_ns);
	if (jit->parent && !mapping->was_jit && mapping->process_start_ns)
		note_renewal(&scope->store->pool, jit, mapping);
	else if (!jit->is_bound && mapping->inherited && module_of(mapping->inherited) != module)
		inherit(jit, module_of(mapping->inherited), mapping->inherited_ns);
	else if (!jit->ancestors && jit->origin && !mapping->process_start_ns)
		inherit_by_origin(scope, module);
	jit->is_bound = true;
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

	if (module && !mapping->inherited && !module->jit->dump_mapped_ns)
		module->jit->dump_mapped_ns = mapping->time_ns;
	/* What a child inherits is its parent's file. */
	if (module && !mapping->inherited && !module->jit->dumps.last)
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

static size_t parse_dump(struct module *module, struct jit_file *file)
{
	struct sym_store *store = module->store;
	struct jit_clock clock = clock_of(store->scope);
	struct jit *jit = module->jit;
	struct prec_buf readings = { 0 };

	if (jit->readings)
		scope_read(store->scope, jit->readings, &readings);
	clock.readings = prec_buf_bytes(&readings);
	clock.mapped_ns = jit->dumps.code.count ? 0 : jit->dump_mapped_ns;
	size_t bad =
		jitdump_parse(&store->pool, prec_buf_bytes(&file->bytes), clock, &jit->dumps.code);

	prec_buf_free(&readings);
	return bad;
}

static size_t parse_map(struct module *module, struct jit_file *file)
{
	struct jit_code *code = &module->jit->maps.code;
	size_t first = code->count, bad = jit_map_parse(&module->store->pool, &file->bytes, code);
	struct prec_buf growth = { 0 };

	if (file->growth)
		scope_read(module->store->scope, file->growth, &growth);
	if (code->count > first)
		module->jit->holds_lines_back |=
			!jit_map_date(prec_buf_bytes(&file->bytes), prec_buf_bytes(&growth),
				      code->items + first, code->count - first);
	prec_buf_free(&growth);
	/* No line came before an earlier one, even if that was in an earlier map. */
	for (size_t i = MAX(first, 1); i < code->count; i++)
		if (!code->items[i].cut)
			code->items[i].earliest_ns =
				MAX(code->items[i].earliest_ns, code->items[i - 1].earliest_ns);
	return bad;
}

static void read_file(struct module *module, struct jit_file *file)
{
	struct sym_store *store = module->store;
	struct prec_buf *bytes = &file->bytes;
	struct jit_code *code = file->is_dump ? &module->jit->dumps.code : &module->jit->maps.code;
	size_t first_new = code->count;

	file->read = true;
	if (!file->attachment) {
		if (!store_read_file(store, file->path, bytes))
			bytes->size = 0;
	} else if (!scope_read(store->scope, file->attachment, bytes) && !file->is_dump) {
		while (bytes->size && bytes->data[bytes->size - 1] != '\n')
			bytes->size--;
	}
	size_t bad = (file->is_dump ? parse_dump : parse_map)(module, file);

	if (bad)
		scope_note(store->scope, PREC_KIND(jit_file_damaged), file->path,
			   "%s has %zu cut or malformed %s, which were skipped", file->path, bad,
			   file->is_dump ? "records" : "lines");
	for (size_t i = first_new; i < code->count; i++) {
		struct jit_function *function = &code->items[i];

		function->number = store->jit_function_count++;
		module->jit->dumps_children |= function->child != 0;
		module->jit->has_trampolines |= is_trampoline(function);
		module->jit->has_own_stacks |=
			!file->is_dump &&
			!strcmp(function->name + (*function->name == '$'), "global::process_main");
		if (function->lines_damaged)
			scope_note(store->scope, PREC_KIND(jit_lines_damaged), file->path,
				   "some functions in %s have no files or lines, as the runtime "
				   "wrote malformed line tables for them",
				   file->path);
	}
}

static void settle(struct module *module)
{
	const struct jit *jit = module->jit;
	const struct jit_file *first = jit->files;
	bool is_empty = !first || (!jit->maps.code.count && !jit->dumps.code.count);

	if (is_empty && jit->parent)
		module_settle(module, jit->parent->public.status, jit->parent->public.source,
			      jit->parent->public.reason);
	else if (is_empty)
		module_settle(
			module, SYM_STATUS_MISSING, NULL,
			"no JIT map or jitdump names this anonymous code; have the runtime write "
			"one (node --perf-basic-prof, python -X perf, java -XX:+UnlockDiagnosticVMOptions "
			"-XX:+DumpPerfMapAtExit, erl +JPperf true)");
	else if (first->attachment)
		module_settle(module, SYM_STATUS_OK, "recording", NULL);
	else
		module_settle(module, SYM_STATUS_UNVERIFIED, first->path,
			      "nothing shows that the file was written by this very process");
}

/* Take over what the process wrote to a jitdump that it inherited. */
static void adopt_functions(struct module *module)
{
	struct jit_code *own = &module->jit->dumps.code;

	module->jit->has_adopted = true;
	for (const struct module *at = module->jit->parent; at; at = at->jit->parent) {
		const struct jit_code *code = &at->jit->dumps.code;

		for (size_t i = 0; at->jit->dumps_children && i < code->count; i++) {
			if (code->items[i].child != module->jit->pid ||
			    !pool_grow(&module->store->pool, own->items, own->capacity,
				       own->count + 1))
				continue;
			own->items[own->count] = code->items[i];
			own->items[own->count++].child = 0;
		}
	}
}

/* Read the files that have turned up since the last call. */
static void jit_load(struct module *module)
{
	const struct sym_scope *scope = module->store->scope;
	struct jit *jit = module->jit;

	if (jit->parent)
		module_load(jit->parent);
	if (!jit->has_adopted)
		adopt_functions(module);
	if (!jit->maps.last)
		add_outside_file(module, module->public.path, false,
				 scope->index.from_perf && scope->index.host != HOST_OTHER);
	for (struct jit_file *file = jit->files; file; file = file->next)
		if (!file->read)
			read_file(module, file);
	jit_index_build(&module->store->pool, &jit->maps.index, &jit->maps.code);
	jit_index_build(&module->store->pool, &jit->dumps.index, &jit->dumps.code);
	settle(module);
	module->loaded = true;
}

/*
 * Go through the process and then its ancestors, each as it was at the fork, and let maps' lines be
 * up to @delay_ns late. A map would only repeat, with worse times, what a jitdump has.
 */
static void search(struct module *module, uint64_t address, uint64_t time_ns, uint64_t delay_ns,
		   struct jit_finding *found)
{
	for (; module && !found->is_whole; module = module->jit->parent) {
		struct jit *jit = module->jit;
		bool is_dumped = jit_index_covers(&jit->dumps.index, address);
		const struct jit_source *source = is_dumped ? &jit->dumps : &jit->maps;
		uint64_t delay = jit->holds_lines_back ? UINT64_MAX : delay_ns;
		size_t before = found->count;

		jit_index_find(&source->index, &source->code, address, time_ns,
			       time_ns + (is_dumped ? 0 : MIN(delay, UINT64_MAX - time_ns)), found);
		jit->holds_lines_back |= delay_ns == UINT64_MAX && found->count > before;
		if (is_renewed(jit, address, 1, time_ns))
			break;
		time_ns = jit->forked_ns;
	}
}

void jit_find(struct module *module, uint64_t address, uint64_t time_ns, struct jit_finding *ret)
{
	/* The later ones are for code that runs though its line is yet to be written. */
	static const uint64_t delays[] = { 0, MAX_LINE_DELAY, UINT64_MAX };

	ret->count = ret->is_whole = ret->has_more = 0;
	for (struct module *at = module; at; at = at->jit->parent)
		module_load(at);
	for (size_t i = 0; i < PREC_COUNT_OF(delays) && !ret->count; i++)
		search(module, address, time_ns, delays[i], ret);
}

bool jit_has_rules(struct module *module, uint64_t address)
{
	for (; module; module = module->jit->parent) {
		module_load(module);
		if (jit_index_has_rules(&module->jit->dumps.index, address))
			return true;
	}
	return false;
}

int jit_trampoline_height(struct module *module, uint64_t address, uint64_t time_ns)
{
	struct jit_finding found = { 0 };

	for (struct module *at = module; at && !found.count; at = at->jit->parent) {
		module_load(at);
		if (at->jit->has_trampolines)
			jit_find(module, address, time_ns, &found);
	}
	if (!found.count || !is_trampoline(found.code[0]))
		return -1;
	uint64_t left = found.code[0]->address + found.code[0]->size - address;

	return left > 1 && left <= 7 ? 8 : 0;
}

bool jit_has_own_stacks(struct module *module)
{
	module_load(module);
	return module->jit->has_own_stacks;
}

size_t jit_outside_files(const struct module *module, struct sym_outside_file ret[2])
{
	size_t count = 0;

	for (const struct jit_file *file = module->jit->files; file; file = file->next)
		if (!file->attachment && file->bytes.size)
			ret[count++] = (struct sym_outside_file){
				.info = { file->is_dump ? PREC_ATTACHMENT_JIT_DUMP
							: PREC_ATTACHMENT_JIT_MAP,
					  file->path, .pid = module->jit->pid },
				.source = file->path,
			};
	return count;
}
