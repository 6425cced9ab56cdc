/* A module's stages: created by a mapping, loaded for its status, opened for its first address. */
#include "converter/symbols/modules/module.h"

#include "converter/symbols/modules/search.h"

struct module *module_create(struct sym_store *store, const struct module_ops *ops,
			     enum sym_kind kind, const char *name, const char *path)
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
	module->ops = ops;
	module->store = store;
	module->previous = store->last_module;
	store->last_module = module;
	return store->pool.failed ? NULL : module;
}

void module_release(struct module *module)
{
	binary_release(module->binary);
	module->binary = NULL;
	if (module->ops->release)
		module->ops->release(module);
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

void module_load(struct module *module)
{
	if (module->loaded || !module->store->scope)
		return;
	module->loaded = true;
	if (module->ops->load)
		module->ops->load(module);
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
				store->scope, PREC_KIND(debug_info_missing), module->public.name,
				"%s has no lines or inlined frames without the dwz file %s; " SUPPLY_IT,
				module->public.name, binary->files.dwarf->alt_link);
			return;
		}
	}
	binary->debug_info = debug_info_open(&store->pool, binary->files.dwarf,
					     binary->shared_dwarf, !store->options.no_lines);
	if (!binary->debug_info)
		scope_note(store->scope, PREC_KIND(debug_info_missing), module->public.name,
			   "%s has no lines or inlined frames: cannot read the DWARF in %s",
			   module->public.name, binary->files.dwarf->source);
}

bool module_open(struct module *module)
{
	struct sym_store *store = module->store;

	module_load(module);
	if (module->opened || !module->binary || store->pool.failed)
		return !store->pool.failed;
	module->opened = true;
	if (module->ops->open)
		module->ops->open(module);
	if (module->binary && !module->binary->indexed)
		binary_index(&store->pool, module->binary);
	return !store->pool.failed;
}

bool module_lock(struct module *module)
{
	if (store_lock(module->store))
		return true;
	if (module->store->pool.failed || !module->opened)
		return false;
	store_access = STORE_AHEAD;
	return true;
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
