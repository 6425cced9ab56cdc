/* A module's stages: created by a mapping, loaded for its status, opened for its first address. */
#include "converter/symbols/modules/module.h"

#include "converter/symbols/jit/jit.h"
#include "converter/symbols/kernel/kernel.h"
#include "converter/symbols/modules/search.h"

#define SUPPLY_IT "supply it with --debug-dir, --symfs or --debuginfod"

const char *sym_status_name(enum sym_status status)
{
	static const char *const names[] = {
		[SYM_STATUS_OK] = "ok",
		[SYM_STATUS_UNVERIFIED] = "unverified",
		[SYM_STATUS_STRIPPED] = "stripped",
		[SYM_STATUS_MISSING] = "missing",
		[SYM_STATUS_MISMATCH] = "mismatch",
	};

	return names[status];
}

struct module *module_create(struct sym_store *store, enum sym_kind kind, const char *name,
			     const char *path)
{
	struct module *module = pool_alloc(&store->pool, sizeof(*module));

	if (!module)
		return NULL;
	module->public = (struct sym_module){
		.kind = kind,
		.name = pool_text(&store->pool, name),
		.path = pool_text(&store->pool, path),
		.status = SYM_STATUS_MISSING,
	};
	module->store = store;
	module->previous = store->last_module;
	store->last_module = module;
	return store->pool.failed ? NULL : module;
}

void module_release(struct module *module)
{
	binary_release(module->binary);
	jit_free(module->jit);
	module->binary = NULL;
	module->jit = NULL;
	prec_map_free(&module->locations[false]);
	prec_map_free(&module->locations[true]);
	prec_map_free(&module->rules[false]);
	prec_map_free(&module->rules[true]);
	prec_map_free(&module->jit_locations);
	prec_map_free(&module->functions);
	prec_map_free(&module->by_entry);
	registry_free(&module->inlined_only);
}

void module_settle(struct module *module, enum sym_status status, const char *source,
		   const char *reason)
{
	module->public.status = status;
	module->public.source = source;
	module->public.reason = reason;
}

/* Offsets come from the recording, else from the mapped file, else from a debug file's sizes. */
static void find_segments(struct module *module)
{
	const struct binary *binary = module->binary;
	const struct elf_file *debug =
		binary->files.symbols ? binary->files.symbols : binary->files.dwarf;
	struct prec_binary *file = &module->identity.file;
	struct pool *pool = &module->store->pool;
	struct prec_segment code;
	size_t code_count = 0;

	if (file->segment_count)
		return;
	if (binary->files.code) {
		file->segments = pool_copy(pool, binary->files.code->segments,
					   binary->files.code->segment_count * sizeof(code));
		file->segment_count = file->segments ? binary->files.code->segment_count : 0;
		return;
	}
	for (size_t i = 0; debug && i < debug->segment_count; i++)
		if (debug->segments[i].flags & PF_X) {
			code = debug->segments[i];
			code_count++;
		}
	if (code_count == 1 && identity_place_segment(&module->identity, &code) &&
	    (file->segments = pool_copy(pool, &code, sizeof(code))))
		file->segment_count = 1;
}

static const char *source_of_names(const struct binary *binary)
{
	if (binary->files.symbols)
		return binary->files.symbols->source;
	if (binary->listed.size)
		return "recording";
	if (binary->files.dwarf)
		return binary->files.dwarf->source;
	return binary->files.code ? binary->files.code->source : NULL;
}

static void settle_unfound(struct module *module)
{
	const char *rejected = module->binary->files.rejected;
	struct pool *pool = &module->store->pool;

	if (rejected)
		module_settle(module, SYM_STATUS_MISMATCH, NULL,
			      pool_printf(pool,
					  "%s is not the file that ran; " SUPPLY_IT
					  ", or record with --embed",
					  rejected));
	else if (module->public.kind == SYM_KIND_VDSO)
		module_settle(module, SYM_STATUS_MISSING, NULL,
			      "this vDSO was not stored; convert on the machine that recorded");
	else
		module_settle(module, SYM_STATUS_MISSING, NULL,
			      "the file was not found; " SUPPLY_IT ", or record with --embed");
}

static void settle_file(struct module *module)
{
	const struct binary *binary = module->binary;
	const char *source = source_of_names(binary);

	find_segments(module);
	if (!source)
		settle_unfound(module);
	else if (!module->identity.file.segment_count)
		module_settle(module, SYM_STATUS_MISSING, NULL,
			      "its symbols cannot be placed without the file that ran; " SUPPLY_IT);
	else if (!module->identity.file.build_id.size &&
		 (binary->files.code || !binary->listed.size))
		module_settle(
			module, SYM_STATUS_UNVERIFIED, source,
			binary_has_names(binary)
				? "the recording has no build id to check the file by"
				: "the file is stripped, and the recording has no build id to "
				  "check it by; supply its debug file with --debug-dir");
	else if (!binary_has_names(binary) && module->public.kind != SYM_KIND_VDSO)
		module_settle(module, SYM_STATUS_STRIPPED, source,
			      "the file is stripped; install its debug symbols, or supply them "
			      "with --debug-dir or --debuginfod");
	else
		module_settle(module, SYM_STATUS_OK, source, NULL);
}

static void load_file(struct module *module)
{
	struct sym_store *store = module->store;

	module->binary = registry_find(&store->binaries, module->binary_key);
	if (module->binary) {
		module->binary->references++;
	} else {
		module->binary = binary_create(&store->pool);
		if (!module->binary)
			return;
		search_locally(store->scope, &module->identity, module->binary);
		/* Another path may yet lead to a build that this one did not. */
		if (module->binary->files.code)
			registry_put(&store->pool, &store->binaries, module->binary_key,
				     module->binary);
	}
	settle_file(module);
}

void module_load(struct module *module)
{
	if (module->loaded || !module->store->scope)
		return;
	module->loaded = true;
	switch (module->public.kind) {
	case SYM_KIND_FILE:
	case SYM_KIND_VDSO:
		load_file(module);
		break;
	case SYM_KIND_JIT:
		jit_load(module);
		break;
	case SYM_KIND_KERNEL:
	case SYM_KIND_KERNEL_MODULE:
		kernel_load_module(module);
		break;
	case SYM_KIND_KSYMBOL:
		break;
	}
}

static void open_debug_info(struct module *module)
{
	struct sym_store *store = module->store;
	struct binary *binary = module->binary;

	if (!binary->files.dwarf || binary->files.dwarf->type == ET_REL ||
	    (store->options.no_lines && store->options.no_inline && binary->files.symbols))
		return;
	if (binary->files.dwarf->alt_link) {
		binary->shared_dwarf =
			search_shared_dwarf(store->scope, &module->identity, binary->files.dwarf);
		/* Left to itself, libdw would open whatever is at that path. */
		if (!binary->shared_dwarf) {
			scope_note(
				store->scope, "debug_info_missing", module->public.name,
				"%s has no lines or inlined frames without the dwz file %s; " SUPPLY_IT,
				module->public.name, binary->files.dwarf->alt_link);
			return;
		}
	}
	binary->debug_info = debug_info_open(&store->pool, binary->files.dwarf,
					     binary->shared_dwarf, !store->options.no_lines);
	if (!binary->debug_info)
		scope_note(store->scope, "debug_info_missing", module->public.name,
			   "%s has no lines or inlined frames: cannot read the DWARF in %s",
			   module->public.name, binary->files.dwarf->source);
}

bool module_open(struct module *module)
{
	struct sym_store *store = module->store;

	module_load(module);
	struct binary *binary = module->binary;

	if (module->opened || !binary || store->pool.failed)
		return !store->pool.failed;
	module->opened = true;
	if (store->debuginfod && !binary->indexed) {
		if (module->public.kind == SYM_KIND_FILE)
			search_servers(store->scope, &module->identity, binary);
		else if (module->public.kind == SYM_KIND_KERNEL)
			kernel_ask_servers(module);
	}
	if (module->public.kind == SYM_KIND_FILE)
		settle_file(module);
	if (!binary->indexed)
		binary_index(&store->pool, binary);
	return !store->pool.failed;
}

struct debug_info *module_debug_info(struct module *module)
{
	if (!module->binary->debug_info_opened) {
		module->binary->debug_info_opened = true;
		open_debug_info(module);
	}
	return module->binary->debug_info;
}

bool module_address(const struct module *module, uint64_t offset, uint64_t *ret)
{
	const struct prec_binary *file = &module->identity.file;

	*ret = offset - module->shift;
	if (module->public.kind != SYM_KIND_FILE && module->public.kind != SYM_KIND_VDSO)
		return true;
	for (size_t i = 0; i < file->segment_count; i++)
		if (offset - file->segments[i].offset < file->segments[i].file_size) {
			*ret = offset - file->segments[i].offset + file->segments[i].address;
			return true;
		}
	return false;
}

int sym_module_load(struct sym_module *public, struct prec_error *err)
{
	struct module *module = module_of(public);

	if (store_lock(module->store))
		module_load(module);
	return store_unlock(module->store, err);
}
