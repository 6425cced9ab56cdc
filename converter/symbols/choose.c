/* Which of the functions that share an address ran, by what else the sample shows. */
#include "converter/symbols/locate.h"
#include "converter/symbols/modules/calls.h"
#include "converter/symbols/modules/function.h"
#include "converter/symbols/modules/rivals.h"
#include "converter/symbols/symbols.h"

/* The name by which the call before @address asked for its callee; or "". */
static const char *name_called(struct module *module, uint64_t address)
{
	struct debug_info *info = module_debug_info(module);
	struct pool *pool = &module->store->pool;
	const char *name = NULL;
	Dwarf_Die callee;
	uint64_t target;

	if (call_before(module->binary, address, &target) == CALL_FORM_DIRECT) {
		const struct symbol *stub = symbol_table_find(&module->binary->table, target);

		if (stub && stub->stub)
			name = pool_printf(pool, "%.*s",
					   (int)(strlen(stub->name) - strlen(PLT_SUFFIX)),
					   stub->name);
	}
	if (!name && info && debug_info_callee(info, address, &callee))
		name = debug_function_name(pool, &callee);
	return name ? name : "";
}

/* A caller that is folded itself has the calls of only one of its functions. */
static const char *callee_of(const struct sym_location *caller)
{
	const struct sym_function *function = sym_real_function(caller);
	struct module *module = module_of(function->module);

	if (function->ambiguous || module->public.kind != SYM_KIND_FILE || !module->binary)
		return "";
	const char *name = prec_map_pointer(prec_map_find(&module->callees, caller->number));

	if (!name && (name = name_called(module, caller->address)))
		pool_map_put(&module->store->pool, &module->callees, caller->number, name);
	return name;
}

/* A compiler's clone has a suffix that its calls do not. */
static bool is_called(const char *name, const char *wanted)
{
	size_t length = strlen(wanted);

	return name && length && !strncmp(name, wanted, length) &&
	       (!name[length] || name[length] == '.');
}

/* Overloads read alike, so only a linkage name tells them apart. */
static const struct symbol *by_caller(struct module *module, const struct symbol *first,
				      const struct sym_location *caller)
{
	const char *wanted = caller ? callee_of(caller) : NULL;
	const char *readable = wanted && *wanted ? module_readable_name(module, wanted) : NULL;
	const struct symbol *found = NULL;
	bool is_unique = true;

	for (const struct symbol *at = first; readable && at; at = rival_after(module, first, at)) {
		if (is_called(at->name, wanted))
			return at;
		if (!is_called(module_readable_name(module, at->name), readable))
			continue;
		is_unique &= !found || !are_rivals(module, found, at);
		found = found ? found : at;
	}
	return is_unique ? found : NULL;
}

/* A 64-bit process can make a 32-bit system call too. */
static bool is_32_bit_dispatcher(const struct sym_location *caller)
{
	const char *name = caller ? sym_real_function(caller)->name : NULL;

	return name && (strstr(name, "int80") || !strcmp(name, "ia32_sys_call"));
}

static void choose(const struct sym_location **location, const struct sym_location *caller,
		   bool is_32_bit)
{
	const struct sym_function *function = sym_real_function(*location);
	struct module *module = module_of(function->module);
	const struct symbol *first = symbol_table_find(&module->binary->table, function->address);
	const struct symbol *chosen = NULL;

	if (setjmp(module->store->pool.escape))
		return;
	if (first && module->public.kind == SYM_KIND_FILE)
		chosen = by_caller(module, first, caller);
	else if (first && (is_32_bit || is_32_bit_dispatcher(caller)))
		chosen = symbol_table_32_bit_entry(&module->binary->table, first);
	if (!chosen)
		return;
	uint64_t key = (uint64_t)(*location)->number << 32 | (uint64_t)(chosen - first);
	struct sym_location *made = prec_map_pointer(prec_map_find(&module->chosen, key));

	if (!made && (made = location_renamed(*location, function_of_symbol(module, chosen))))
		pool_map_put(&module->store->pool, &module->chosen, key, made);
	if (made)
		*location = made;
}

int sym_choose(const struct sym_location **location, const struct sym_location *caller,
	       bool is_32_bit, struct prec_error *err)
{
	struct sym_store *store = module_of(sym_real_function(*location)->module)->store;

	if (store_lock(store))
		choose(location, caller, is_32_bit);
	return store_unlock(store, err);
}
