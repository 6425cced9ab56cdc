/*
 * A real function is what a symbol covers; failing that a DWARF entry, or an .eh_frame range. An
 * inlined copy belongs to the real function of the same source if there is one, whichever of the
 * two is met first.
 */
#include "converter/symbols/modules/function.h"

#include "converter/symbols/dwarf/source_path.h"
#include "converter/symbols/modules/rivals.h"

/* How many symbols of one name are examined. */
#define MAX_NAMESAKES 16

struct sym_function *function_create(struct module *module, const char *linkage_name,
				     uint64_t address, uint64_t size)
{
	struct pool *pool = &module->store->pool;
	struct sym_function *function = pool_alloc(pool, sizeof(*function));

	if (function)
		*function = (struct sym_function){
			.module = &module->public,
			.name = module_readable_name(module, linkage_name),
			.linkage_name = pool_text(pool, linkage_name),
			.address = address,
			.size = size,
			.has_range = size != 0,
		};
	return function;
}

static struct sym_function *recall(const struct prec_map *map, const void *key)
{
	return prec_map_pointer(prec_map_find(map, (uintptr_t)key));
}

static struct sym_function *remember(struct module *module, struct prec_map *map, const void *key,
				     struct sym_function *function)
{
	return pool_map_put(&module->store->pool, map, (uintptr_t)key, function) ? function : NULL;
}

struct sym_function *function_remainder(struct module *module)
{
	if (!module->remainder)
		module->remainder = function_create(module, NULL, 0, 0);
	return module->remainder;
}

static const char *defining_file(struct module *module, uint64_t address)
{
	struct debug_info *info = module_debug_info(module);
	struct go_source sources[DEBUG_MAX_NESTING];
	struct debug_function described;

	if (info && debug_info_function(info, address, &described))
		return debug_info_defining_file(info, &described.die);
	size_t count = go_table_sources(&module->binary->go, address, sources, DEBUG_MAX_NESTING);

	if (!count || !sources[count - 1].file || module->store->options.no_lines)
		return NULL;
	return source_path(&module->store->pool, NULL, sources[count - 1].file);
}

struct sym_function *function_of_symbol(struct module *module, const struct symbol *symbol)
{
	struct sym_function *function = recall(&module->functions, symbol);

	if (function ||
	    !(function = function_create(module, symbol->name, symbol->address, symbol->size)))
		return function;
	const struct symbol *first = symbol_table_find(&module->binary->table, symbol->address);

	function->inferred = symbol->inferred;
	function->ambiguous = first && rival_after(module, first, first);
	if (!function->ambiguous)
		function->file = defining_file(module, symbol->address);
	return remember(module, &module->functions, symbol, function);
}

/* One that stands for all that were folded with @first, and is named after them. */
static struct sym_function *function_in_doubt(struct module *module, const struct symbol *first)
{
	struct sym_function *function = recall(&module->doubts, first);
	struct candidates names = { 0 }, linkage_names = { 0 };
	struct pool *pool = &module->store->pool;

	if (function || !(function = function_create(module, NULL, first->address, first->size)))
		return function;
	for (const struct symbol *at = first; at && !names.has_more;
	     at = rival_after(module, first, at)) {
		candidates_add(&names, module_readable_name(module, at->name));
		candidates_add(&linkage_names, pool_text(pool, at->name));
	}
	function->name = candidates_text(pool, &names);
	function->linkage_name = candidates_text(pool, &linkage_names);
	function->ambiguous = true;
	return remember(module, &module->doubts, first, function);
}

static struct sym_function *function_of_entry(struct module *module, struct debug_info *info,
					      struct debug_function *described)
{
	struct sym_function *function = recall(&module->functions, described->die.addr);

	if (function)
		return function;
	function =
		function_create(module, debug_function_name(&module->store->pool, &described->die),
				described->start, described->end - described->start);
	if (function)
		function->file = debug_info_defining_file(info, &described->die);
	return remember(module, &module->functions, described->die.addr, function);
}

struct sym_function *function_at(struct module *module, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&module->binary->table, address);
	struct debug_function described;

	if (symbol) {
		struct sym_function *own = function_of_symbol(module, symbol);

		return own && own->ambiguous ? function_in_doubt(module, symbol) : own;
	}
	struct debug_info *info = module_debug_info(module);

	if (info && debug_info_function(info, address, &described))
		return function_of_entry(module, info, &described);
	const struct range *range = ranges_find(&module->binary->frames, address);

	if (!range)
		return function_remainder(module);
	struct sym_function *function = recall(&module->functions, range);

	return function ? function
			: remember(module, &module->functions, range,
				   function_create(module, NULL, range->start,
						   range->end - range->start));
}

/* Unless names are @unique, those of several files can be alike. */
static struct sym_function *original_by_name(struct module *module, const char *linkage_name,
					     const char *file, bool unique)
{
	struct symbol_table *table = &module->binary->table;
	const struct symbol *symbol = NULL;

	for (int i = 0; i < MAX_NAMESAKES; i++) {
		symbol = symbol_table_named(&module->store->pool, table, linkage_name, symbol);
		if (!symbol)
			break;
		struct sym_function *real = function_at(module, symbol->address);

		if (real && real->ambiguous)
			return function_of_symbol(module, symbol);
		if (real && real->name == module_readable_name(module, linkage_name) &&
		    (real->file == file || unique))
			return real;
	}
	return NULL;
}

/* GCC gives no linkage name for a C++ function that is local to its unit. */
static struct sym_function *original_in_unit(struct module *module, Dwarf_Die *origin,
					     uint64_t address)
{
	uint64_t entry;

	if (!debug_info_real_copy(module_debug_info(module), address, origin, &entry))
		return NULL;
	struct sym_function *real = function_at(module, entry);
	const char *name = dwarf_diename(origin);

	if (!real || !real->name || real->ambiguous || !is_mangled(real->linkage_name) ||
	    strchr(real->linkage_name, '.'))
		return NULL;
	return !name || strstr(real->name, name) ? real : NULL;
}

static struct sym_function *only_ever_inlined(struct module *module, const char *linkage_name,
					      const char *file, bool unique)
{
	struct pool *pool = &module->store->pool;
	const char *key =
		unique ? linkage_name : pool_printf(pool, "%s %s", linkage_name, file ? file : "");
	struct sym_function *function = registry_find(&module->named, key);

	if (!function && (function = function_create(module, linkage_name, 0, 0))) {
		function->file = file;
		registry_put(pool, &module->named, key, function);
	}
	return function;
}

struct sym_function *function_inlined(struct module *module, Dwarf_Die *origin, uint64_t address)
{
	struct sym_function *function = recall(&module->by_entry, origin->addr);

	if (function)
		return function;
	const char *name = debug_function_name(&module->store->pool, origin);
	const char *file = debug_info_defining_file(module_debug_info(module), origin);

	if (!name)
		return function_remainder(module);
	function = original_by_name(module, name, file, is_mangled(name));
	if (!function && !is_mangled(name))
		function = original_in_unit(module, origin, address);
	if (!function)
		function = only_ever_inlined(module, name, file, is_mangled(name));
	return remember(module, &module->by_entry, origin->addr, function);
}

struct sym_function *function_inlined_by_go(struct module *module, const char *name,
					    const char *file)
{
	struct sym_function *function = original_by_name(module, name, file, true);

	return function ? function : only_ever_inlined(module, name, file, true);
}
