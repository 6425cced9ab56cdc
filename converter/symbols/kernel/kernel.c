/*
 * The kernel is named from its vmlinux where that can be found and placed, since that has lines
 * too, and otherwise from a list of symbols. For modules it is the other way round: a list covers
 * all of a module, and a .ko only its first section.
 */
#include "converter/symbols/kernel/kernel.h"

#include <inttypes.h>
#include <stdio.h>

#include "converter/symbols/elf/elf_symbols.h"
#include "converter/symbols/kernel/kallsyms.h"
#include "converter/symbols/kernel/kernel_list.h"
#include "converter/symbols/modules/search.h"

#define KERNEL_NAME "[kernel]"

/* How far into its mapping a module's first symbol can lie. */
#define MODULE_START_SLACK 4096

struct kernel {
	struct kernel_facts facts;
	struct module *image;
	bool list_loaded;
	struct kernel_list list;
};

void kernel_free(struct kernel *kernel)
{
	if (kernel)
		kernel_list_free(&kernel->list);
}

static const struct module_ops kernel_ops;

static struct module *add_module(struct sym_scope *scope, const char *key, enum sym_kind kind,
				 const char *name, const char *path)
{
	struct module *module = module_create(scope->store, &kernel_ops, kind, name, path);

	if (!module || !registry_put(&scope->store->pool, &scope->modules, key, module))
		return NULL;
	module->identity.file.path = module->public.path;
	return module;
}

static void set_build_id(struct module *module, const struct prec_build_id *id)
{
	module->identity.file.build_id = *id;
	module->public.build_id = build_id_text(&module->store->pool, id);
}

static struct kernel *kernel_of(struct sym_scope *scope)
{
	if (scope->kernel)
		return scope->kernel;
	struct kernel *kernel = pool_alloc(&scope->store->pool, sizeof(*kernel));
	const struct prec_binary *entry = recorded_binary_at(&scope->index, KERNEL_PATH, NULL);

	if (!kernel)
		return NULL;
	kernel->facts.reference_name = "_text";
	kernel->image = add_module(scope, KERNEL_NAME, SYM_KIND_KERNEL, KERNEL_NAME, KERNEL_PATH);
	if (!kernel->image)
		return NULL;
	if (entry)
		set_build_id(kernel->image, &entry->build_id);
	return scope->kernel = kernel;
}

static struct kernel_list *list_of(struct sym_scope *scope, struct kernel *kernel)
{
	if (!kernel->list_loaded) {
		kernel->list_loaded = true;
		kernel->facts.build_id = kernel->image->identity.file.build_id;
		kernel_list_load(scope, &kernel->facts, &kernel->list);
	}
	return &kernel->list;
}

/* As the kernel calls it: "[snd_hda]" for ".../snd-hda.ko.xz". NULL for the kernel itself. */
static const char *module_name_of(struct pool *pool, const char *path)
{
	const char *base = basename(path), *suffix = strstr(base, ".ko");
	char name[NAME_MAX + 3];

	if (*path == '[' ? prec_starts_with(path, "[kernel")
			 : !suffix || (suffix[3] && suffix[3] != '.'))
		return NULL;
	if (*path == '[')
		snprintf(name, sizeof(name), "%s", path);
	else
		snprintf(name, sizeof(name), "[%.*s]", (int)(suffix - base), base);
	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	return pool_text(pool, name);
}

static bool is_in_module(const struct symbol *symbol, const struct module *module)
{
	return symbol->group && !strcmp(symbol->group, module->public.name);
}

/* The mapping is named after a symbol, and has that symbol's address as its offset. */
static void describe_image(struct kernel *kernel, const struct sym_mapping *mapping,
			   const struct file_identity *identity)
{
	const char *symbol = strchr(mapping->path, ']');
	struct kernel_facts *facts = &kernel->facts;

	if (!kernel->image->identity.file.build_id.size && !kernel->image->loaded)
		set_build_id(kernel->image, &identity->file.build_id);
	if (!symbol || !symbol[1] || facts->reference)
		return;
	const char *name = pool_text(&kernel->image->store->pool, symbol + 1);

	if (!name)
		return;
	facts->reference_name = name;
	facts->reference = mapping->file_offset;
	/* The size that rec gives is only an upper bound. */
	if (mapping->address == mapping->file_offset &&
	    kernel->image->store->scope->index.from_perf)
		facts->size = mapping->size;
}

struct module *kernel_bind(struct sym_scope *scope, const struct sym_mapping *mapping,
			   uint64_t *bias)
{
	struct kernel *kernel = kernel_of(scope);
	struct file_identity identity;

	*bias = 0;
	identity_of_mapping(scope, mapping, &identity);
	if (!kernel || !identity.file.path)
		return NULL;
	const char *path = identity.file.path;
	const char *name = module_name_of(&scope->store->pool, path);

	if (!name) {
		describe_image(kernel, mapping, &identity);
		return kernel->image;
	}
	const char *key =
		pool_printf(&scope->store->pool, "module %" PRIx64 " %s", mapping->address, path);
	struct module *module = registry_find(&scope->modules, key);

	if (!module && (module = add_module(scope, key, SYM_KIND_KERNEL_MODULE, name, path))) {
		module->shift = mapping->address;
		module->size = mapping->size;
		set_build_id(module, &identity.file.build_id);
	}
	return module;
}

struct module *kernel_bind_stored(struct sym_scope *scope, const struct sym_mapping *mapping,
				  uint64_t *bias)
{
	struct kernel *kernel = kernel_of(scope);
	struct sym_mapping stored = *mapping;

	/* See note_layout(). */
	if (!module_name_of(&scope->store->pool, mapping->path))
		stored.path = mapping->address ? KERNEL_PATH "_stext" : KERNEL_PATH "_text";
	stored.address = mapping->file_offset;
	struct module *module = kernel ? kernel_bind(scope, &stored, bias) : NULL;

	if (!module || module->public.kind == SYM_KIND_KERNEL_MODULE) {
		*bias = -stored.address;
		return module;
	}
	*bias = stored.file_offset - kernel->facts.reference;
	return strcmp(kernel->facts.reference_name, strchr(stored.path, ']') + 1) ? NULL : module;
}

struct module *kernel_bind_address(struct sym_scope *scope, uint64_t address)
{
	struct kernel *kernel = kernel_of(scope);

	if (!kernel)
		return NULL;
	const struct symbol *symbol = symbol_table_find(&list_of(scope, kernel)->table, address);

	if (!symbol || !symbol->group)
		return kernel->image;
	struct module *module = registry_find(&scope->modules, symbol->group);

	return module ? module
		      : add_module(scope, symbol->group, SYM_KIND_KERNEL_MODULE, symbol->group,
				   symbol->group);
}

struct module *kernel_bind_ksymbol(struct sym_scope *scope, const char *name, uint64_t size)
{
	struct pool *pool = &scope->store->pool;
	const char *key = pool_printf(pool, "ksymbol %" PRIx64 " %s", size, name);
	struct module *module = registry_find(&scope->modules, key);

	if (module)
		return module;
	module = add_module(scope, key, SYM_KIND_KSYMBOL,
			    prec_starts_with(name, "bpf_") ? "[bpf]" : KERNEL_NAME, name);
	if (!module || !(module->binary = binary_create(pool)))
		return NULL;
	if (*name)
		symbol_table_add(pool, &module->binary->table,
				 &(struct symbol){ .size = size, .name = module->public.path });
	module_settle(module, SYM_STATUS_OK, "recording", NULL);
	return module;
}

bool kernel_outside_list(const struct sym_scope *scope, struct sym_outside_file *ret)
{
	const struct kernel_list *list = &scope->kernel->list;

	*ret = (struct sym_outside_file){ { PREC_ATTACHMENT_KALLSYMS, .name = KERNEL_PATH },
					  .source = list->source };
	if (list->status == SYM_STATUS_OK)
		ret->info.build_id = scope->kernel->facts.build_id;
	return list->source && list->source != source_recording;
}

/* Use the vmlinux that was found, if the recording says where it ran. */
static bool place_image(struct module *module, const struct kernel_facts *facts)
{
	const struct elf_file *file = module->binary->files.symbols;
	uint64_t linked;

	if (!file || !facts->reference || !elf_symbol_value(file, facts->reference_name, &linked))
		return false;
	module->shift = facts->reference - linked;
	if (module->identity.file.build_id.size)
		module_settle(module, SYM_STATUS_OK, file->source, NULL);
	else
		module_settle(module, SYM_STATUS_UNVERIFIED, file->source,
			      "the recording has no build id to check the vmlinux by");
	return true;
}

/* With no build id, the size of its code is all that can give away another kernel. */
static bool has_mapped_size(const struct elf_file *file, const struct kernel_facts *facts)
{
	struct kallsyms_marks marks = { 0 };

	elf_symbol_value(file, facts->reference_name, &marks.reference);
	for (size_t i = 0; i < PREC_COUNT_OF(marks.ends); i++)
		elf_symbol_value(file, kallsyms_end_names[i], &marks.ends[i]);
	return kallsyms_compare_size(&marks, facts->size) != KALLSYMS_SIZE_DIFFERS;
}

static void take_given_image(struct sym_scope *scope, struct module *module)
{
	const struct prec_build_id *id = &module->identity.file.build_id;
	const char *path = scope->store->options.vmlinux;
	struct elf_file *file = elf_try_load(&scope->store->pool, path);

	if (file && (id->size ? prec_build_id_matches(id, &file->build_id)
			      : has_mapped_size(file, &scope->kernel->facts)))
		build_files_adopt(&module->binary->files, file);
	else
		module->binary->files.rejected = path;
	elf_file_release(file);
}

/* Drop any files, and take the list's symbols: all of them for the image, else the module's. */
static void take_list(struct module *module, const struct kernel_list *list)
{
	struct pool *pool = &module->store->pool;

	module_settle(module, list->status, list->source, list->reason);
	binary_release(module->binary);
	module->binary = binary_create(pool);
	if (!module->binary || !list->table.count)
		return;
	if (module->public.kind == SYM_KIND_KERNEL) {
		module->binary->table = list->table;
		module->binary->borrows_table = module->binary->indexed = true;
		return;
	}
	for (size_t i = 0; i < list->table.count; i++) {
		struct symbol symbol = list->table.items[i];

		symbol.address -= module->shift;
		if (is_in_module(&symbol, module))
			symbol_table_add(pool, &module->binary->table, &symbol);
	}
}

static void load_image(struct sym_scope *scope, struct module *module)
{
	const struct sym_options *options = &scope->store->options;
	struct kernel *kernel = scope->kernel;

	if (options->vmlinux)
		take_given_image(scope, module);
	else if (!options->kallsyms)
		search_locally(scope, &module->identity, module->binary);
	if (place_image(module, &kernel->facts))
		return;
	bool is_another = options->vmlinux && module->binary->files.rejected;

	if (options->vmlinux)
		scope_note(
			scope, PREC_KIND(kernel_symbols_refused), options->vmlinux,
			"%s was not used: %s", options->vmlinux,
			is_another
				? "it is not the kernel that ran"
				: "it has no symbols, or the recording hides the kernel's address");
	take_list(module, list_of(scope, kernel));
	if (is_another && !kernel->list.table.count)
		module_settle(
			module, SYM_STATUS_MISMATCH, NULL,
			"the --vmlinux is not the kernel that ran; supply the one with this build id");
}

/* Even when the kernel has not moved, its modules may have been loaded in another order. */
static bool list_has_module(const struct kernel_list *list, const struct module *module)
{
	for (size_t i = 0; i < list->table.count; i++)
		if (is_in_module(&list->table.items[i], module))
			return list->is_recorded || !module->size ||
			       list->table.items[i].address - module->shift < MODULE_START_SLACK;
	return false;
}

static void load_kernel_module(struct sym_scope *scope, struct module *module)
{
	const struct kernel_list *list = list_of(scope, scope->kernel);

	if (list_has_module(list, module)) {
		take_list(module, list);
		return;
	}
	if (module->identity.file.build_id.size)
		search_locally(scope, &module->identity, module->binary);
	if (module->binary->files.symbols)
		module_settle(module, SYM_STATUS_OK, module->binary->files.symbols->source, NULL);
	else
		module_settle(
			module,
			module->binary->files.rejected ? SYM_STATUS_MISMATCH : SYM_STATUS_MISSING,
			NULL,
			"no symbols were found for this kernel module; supply --kallsyms from "
			"the same boot, or its .ko with --debug-dir");
}

/* For kernel_bind_stored(). A module's addresses count from its start, and the kernel's do not. */
static void note_layout(struct module *module)
{
	const struct kernel_facts *facts = &module->store->scope->kernel->facts;
	bool is_image = module->public.kind == SYM_KIND_KERNEL;
	bool is_stext = !strcmp(facts->reference_name, "_stext");

	module->public.layout = (struct sym_layout){
		.address = is_image && is_stext ? facts->reference : 0,
		.size = is_image ? facts->size : module->size,
		.file_offset = is_image ? facts->reference : module->shift,
	};
	module->public.detail = !module->public.source && module->public.build_id &&
						module->public.layout.file_offset
					? SYM_DETAIL_NONE
					: SYM_DETAIL_ALL;
}

static void load(struct module *module)
{
	struct sym_scope *scope = module->store->scope;

	if (module->public.kind == SYM_KIND_KSYMBOL)
		return;
	module->binary = binary_create(&module->store->pool);
	if (!module->binary || !kernel_of(scope))
		return;
	if (module->public.kind == SYM_KIND_KERNEL)
		load_image(scope, module);
	else
		load_kernel_module(scope, module);
	note_layout(module);
}

/* With --debuginfod, fetch the vmlinux of a kernel that has no other names. */
static void ask_servers(struct module *module)
{
	struct sym_scope *scope = module->store->scope;

	if (!module->store->debuginfod || module->public.kind != SYM_KIND_KERNEL ||
	    module->binary->indexed || module->public.source || !scope->kernel->facts.reference)
		return;
	search_servers(scope, &module->identity, module->binary);
	if (!place_image(module, &scope->kernel->facts))
		take_list(module, &scope->kernel->list);
	note_layout(module);
}

static const struct module_ops kernel_ops = { .load = load, .fetch = ask_servers };
