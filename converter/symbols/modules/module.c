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
		.detail = SYM_DETAIL_ALL,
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
	prec_map_free(&module->chosen);
	prec_map_free(&module->callees);
	prec_map_free(&module->functions);
	prec_map_free(&module->doubts);
	prec_map_free(&module->by_entry);
	registry_free(&module->named);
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

static bool lacks_shared_dwarf(const struct binary *binary)
{
	return binary->files.dwarf && binary->files.dwarf->alt_link && !binary->shared_dwarf;
}

/* Whether it has that file now, or needs none. */
static bool seek_shared_dwarf(struct module *module)
{
	struct binary *binary = module->binary;

	if (lacks_shared_dwarf(binary))
		binary->shared_dwarf = search_shared_dwarf(module->store->scope, &module->identity,
							   binary->files.dwarf);
	return !lacks_shared_dwarf(binary);
}

bool module_find_shared_dwarf(struct module *module)
{
	if (seek_shared_dwarf(module))
		return true;
	scope_note(module->store->scope, PREC_KIND(debug_info_missing), module->public.name,
		   "%s has no lines or inlined frames without the dwz file %s; " SUPPLY_IT,
		   module->public.name, module->binary->files.dwarf->alt_link);
	return false;
}

static int open_split_file(void *binary, const char *name, uint64_t id)
{
	struct module *module = ((struct binary *)binary)->dwarf_user;

	return search_split_dwarf(module->store->scope, &module->identity, name, id);
}

static bool wants_debug_info(const struct module *module)
{
	const struct sym_options *options = &module->store->options;
	const struct build_files *files = &module->binary->files;

	return files->dwarf && files->dwarf->type != ET_REL &&
	       !(options->no_lines && options->no_inline && files->symbols);
}

void module_expect(struct module *module)
{
	module_load(module);
	struct binary *binary = module->binary;

	if (!binary || binary->is_expected || !wants_debug_info(module))
		return;
	binary->is_expected = true;
	/* What is found must not depend on the number of threads. */
	if (!seek_shared_dwarf(module) || !module->store->options.threads)
		return;
	elf_handle_begin_unpacking(&module->store->pool, binary->files.dwarf);
	if (binary->shared_dwarf)
		elf_handle_begin_unpacking(&module->store->pool, binary->shared_dwarf);
}

struct debug_info *module_debug_info_ahead(struct module *module)
{
	struct binary *binary = module->binary;

	/* Left to itself, libdw would open whatever is at the shared file's path. */
	if (binary->debug_info_opened || !wants_debug_info(module) || lacks_shared_dwarf(binary))
		return binary->debug_info;
	binary->debug_info_opened = true;
	module_expect(module);
	struct debug_options options = { binary_shift(binary, binary->files.dwarf),
					 !module->store->options.no_lines,
					 { open_split_file, binary } };

	binary->debug_info = debug_info_open(&module->store->pool, binary->files.dwarf,
					     binary->shared_dwarf, options);
	return binary->debug_info;
}

struct debug_info *module_debug_info(struct module *module)
{
	struct binary *binary = module->binary;

	if (binary->dwarf_user)
		return binary->debug_info;
	binary->dwarf_user = module;
	if (wants_debug_info(module) && module_find_shared_dwarf(module) &&
	    !module_debug_info_ahead(module))
		scope_note(module->store->scope, PREC_KIND(debug_info_missing), module->public.name,
			   "%s has no lines or inlined frames: cannot read the DWARF in %s",
			   module->public.name, binary->files.dwarf->source);
	/* If a missing file turned up later, only a thread that looks ahead would use it. */
	binary->debug_info_opened = true;
	return binary->debug_info;
}

bool module_fetch(struct module *module)
{
	struct pool *pool = &module->store->pool;

	module_load(module);
	if (!module->fetched && module->binary && !pool->failed) {
		module->fetched = true;
		if (module->ops->fetch)
			module->ops->fetch(module);
	}
	return !pool->failed;
}

bool module_open(struct module *module)
{
	if (!module_fetch(module))
		return false;
	if (module->binary && !module->binary->indexed)
		binary_index(&module->store->pool, module->binary);
	if (module->binary && !module->opened) {
		module->opened = true;
		module->public.reads_ahead =
			module->store->options.threads && wants_debug_info(module);
	}
	return !module->store->pool.failed;
}

bool module_lock(struct module *module)
{
	if (store_lock(module->store))
		return true;
	if (module->store->pool.failed || !module->opened)
		return false;
	store_admit();
	return true;
}

static void open_cfi(struct module *module)
{
	if (!setjmp(module->store->pool.escape))
		binary_open_cfi(&module->store->pool, module->binary);
}

int module_open_cfi(struct module *module, struct prec_error *err)
{
	if (module->cfi_opened)
		return 0;
	if (module_lock(module) && module_open(module) && module->binary)
		open_cfi(module);
	if (store_unlock(module->store, err))
		return -1;
	module->cfi_opened = true;
	return 0;
}

const char *module_readable_name(struct module *module, const char *linkage_name)
{
	struct sym_store *store = module->store;

	if (!linkage_name)
		return NULL;
	demangle(linkage_name, store->name_buffer);
	return pool_text(&store->pool, store->name_buffer);
}

bool module_address(const struct module *module, uint64_t offset, uint64_t *ret)
{
	*ret = offset - module->shift;
	return (module->public.kind != SYM_KIND_FILE && module->public.kind != SYM_KIND_VDSO) ||
	       layout_address(&module->layout, offset, ret);
}
