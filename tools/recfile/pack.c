/*
 * recfile pack: a copy of the recording with the files that naming its addresses takes. They are
 * found by the converter's own code, and added unless the recording holds them already.
 */
#include "converter/symbols/symbols.h"
#include "libformat/base/io.h"
#include "libformat/record/mapping.h"
#include "tools/recfile/copy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
	MAX_LISTED_MISSING = 10,
};

/* What one recording needs. A zeroed one is empty. */
struct wanted {
	struct sym_scope *scope;
	bool samples_kernel;
	struct sym_module **modules; /* In the order of their mappings. */
	size_t count, capacity;
	struct prec_map known;	 /* Those modules. */
	struct prec_map parents; /* By pid. */
	struct prec_map jit_pids;
	struct prec_intern done; /* The files that have been added, or found missing. */
};

struct pack {
	struct sym_store *store;
	struct wanted wanted;
	struct prec_writer *writer;
	struct prec_buf room;
	uint64_t added_files, added_bytes, missing;
};

static void forget_recording(struct wanted *wanted)
{
	sym_scope_end(wanted->scope);
	free(wanted->modules);
	prec_map_free(&wanted->known);
	prec_map_free(&wanted->parents);
	prec_map_free(&wanted->jit_pids);
	prec_intern_free(&wanted->done);
	*wanted = (struct wanted){ 0 };
}

static int begin(void *context, const struct prec_recording *recording, struct prec_error *err)
{
	const struct prec_events *events = &recording->defs.events;
	struct pack *pack = context;

	for (size_t i = 0; i < events->count; i++)
		pack->wanted.samples_kernel |= !events->items[i].attr.exclude_kernel;
	return sym_scope_begin(pack->store, recording, &pack->wanted.scope, err);
}

static int want(struct wanted *wanted, const struct sym_mapping *mapping, struct prec_error *err)
{
	struct sym_binding binding;

	if (sym_scope_bind(wanted->scope, mapping, &binding, err))
		return -1;
	if (!binding.module || prec_map_find(&wanted->known, (uintptr_t)binding.module))
		return 0;
	if (!prec_map_insert(&wanted->known, (uintptr_t)binding.module) ||
	    !prec_grow(wanted->modules, wanted->capacity, wanted->count + 1) ||
	    (binding.module->kind == SYM_KIND_JIT &&
	     !prec_map_insert(&wanted->jit_pids, (uint32_t)mapping->pid)))
		return prec_fail_memory(err);
	wanted->modules[wanted->count++] = binding.module;
	return 0;
}

static int see(void *context, const struct prec_record *record, struct prec_error *err)
{
	struct wanted *wanted = &((struct pack *)context)->wanted;
	const struct prec_sideband *body = &record->sideband;
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (record->type == PERF_RECORD_FORK) {
		uint64_t *parent = prec_map_insert(&wanted->parents, (uint32_t)body->pid);

		if (parent && body->ppid != body->pid)
			*parent = (uint32_t)body->ppid;
		return parent ? 0 : prec_fail_memory(err);
	}
	struct sym_mapping mapping = sym_mapping_of(record);

	mapping.time_ns = record->sample.fields & PERF_SAMPLE_TIME ? record->sample.time : 0;
	if (mapping.data || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER || (mapping.kernel && !wanted->samples_kernel))
		return 0;
	return want(wanted, &mapping, err);
}

/* A child has its parent's JIT code without mapping any, and may write a map of its own. */
static int want_children(struct wanted *wanted, struct prec_error *err)
{
	const struct prec_map_slot *slot;

	for (size_t i = 0;
	     wanted->jit_pids.count && (slot = prec_map_next(&wanted->parents, &i));) {
		struct sym_mapping mapping = { "//anon", .pid = (int32_t)slot->key,
					       .time_ns = UINT64_MAX };
		const uint64_t *ancestor = &slot->value;

		for (int j = 0; j < SYM_MAX_ANCESTORS && ancestor &&
				!prec_map_find(&wanted->jit_pids, *ancestor);
		     j++)
			ancestor = prec_map_find(&wanted->parents, *ancestor);
		if (ancestor && want(wanted, &mapping, err))
			return -1;
	}
	return 0;
}

/* Returns 1 the first time that it is given a key, then 0; or -1. */
static int is_new(struct pack *pack, const char *name, const char *more, uint64_t number,
		  struct prec_error *err)
{
	struct prec_intern *done = &pack->wanted.done;
	struct prec_buf *key = &pack->room;
	size_t before = done->count;

	key->size = 0;
	prec_buf_printf(key, "%" PRIu64 " %s %s", number, name, more);
	if (key->failed || prec_intern_add(done, key->data, key->size) < 0)
		return prec_fail_memory(err);
	return done->count > before;
}

static int add_file(void *context, const struct sym_outside_file *file, struct prec_error *err)
{
	struct pack *pack = context;
	const struct prec_attachment_info *info = &file->info;
	struct prec_bytes contents = file->contents;
	/* One that no build id leads to is found by the path and the inode that were mapped. */
	int result = is_new(pack, file->source, info->build_id.size ? "" : info->name,
			    info->start + (info->build_id.size ? 0 : info->inode) + info->pid, err);

	if (result <= 0 || contents.size > PREC_MAX_ATTACHMENT_BYTES)
		return result < 0 ? -1 : 0;
	if (!contents.data) {
		if (prec_read_file(file->source, PREC_MAX_ATTACHMENT_BYTES, &pack->room))
			return prec_fail_os(err, errno, "cannot read %s", file->source);
		contents = prec_buf_bytes(&pack->room);
	}
	pack->added_files++;
	pack->added_bytes += contents.size;
	return prec_writer_attach_whole(pack->writer, info, contents, err);
}

/* "//toolong" and "//enomem" stand for paths that the kernel could not give. */
static bool can_be_binary(const char *path)
{
	bool is_device = prec_starts_with(path, "/dev/") && !prec_starts_with(path, "/dev/shm/");

	return prec_mapping_kind(path) == PREC_MAPPING_FILE && !is_device &&
	       !prec_starts_with(path, "//");
}

static int note_if_missing(struct pack *pack, const struct sym_module *module,
			   struct prec_error *err)
{
	const char *id = module->build_id;

	if (module->source ||
	    (!id && (module->kind != SYM_KIND_FILE || !can_be_binary(module->path))))
		return 0;
	int result = is_new(pack, "missing", id ? id : module->path, 0, err);

	if (result > 0 && pack->missing++ < MAX_LISTED_MISSING)
		say("%s: %s (build id %s)",
		    module->status == SYM_STATUS_MISMATCH ? "found only another build"
							  : "not found",
		    module->path, id ? id : "unknown");
	return result < 0 ? -1 : 0;
}

static void say_problems(struct sym_scope *scope)
{
	struct prec_definitions found;

	sym_scope_take_problems(scope, &found);
	for (size_t i = 0; i < found.problem_count; i++)
		if (prec_problem_is(&found.problems[i], PREC_WARNS) ||
		    !strcmp(found.problems[i].kind, PREC_KIND(debug_info_missing)))
			say("warning: %s", found.problems[i].message);
	prec_definitions_free(&found);
}

static int add_files(void *context, struct prec_writer *writer, struct prec_error *err)
{
	struct pack *pack = context;
	struct wanted *wanted = &pack->wanted;

	pack->writer = writer;
	if (want_children(wanted, err))
		return -1;
	progress_begin("binaries");
	for (size_t i = 0; i < wanted->count; i++) {
		if (sym_module_outside_files(wanted->modules[i], add_file, pack, err) ||
		    note_if_missing(pack, wanted->modules[i], err))
			return -1;
		progress_update((double)i / wanted->count);
	}
	say_problems(wanted->scope);
	forget_recording(wanted);
	return 0;
}

int pack_input(struct recfile_job *job, struct prec_error *err)
{
	struct pack pack = { 0 };
	const struct copy_hooks hooks = { &pack, begin, see, add_files };

	job->symbols.debug_dirs = job->debug_dirs.at;
	job->symbols.debug_dir_count = job->debug_dirs.count;
	job->hooks = &hooks;
	bool failed = sym_store_create(&job->symbols, &pack.store, err) ||
		      each_recording(job, copy_recording, err);

	job->hooks = NULL;
	if (!failed && pack.missing)
		say("files that are missing: %" PRIu64
		    "; supply them with --debug-dir, --symfs or --debuginfod",
		    pack.missing);
	if (!failed)
		say("files added: %" PRIu64 " (%s before compression)", pack.added_files,
		    size_text(pack.added_bytes).text);
	forget_recording(&pack.wanted);
	sym_store_destroy(pack.store);
	prec_buf_free(&pack.room);
	return failed ? -1 : 0;
}
