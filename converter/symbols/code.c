/* Machine code, for a decoder that follows it. No DWARF is read, which would cost far more. */
#include "converter/symbols/modules/module.h"
#include "converter/symbols/symbols.h"

static const char *why_no_code(const struct module *module)
{
	if (module->public.kind != SYM_KIND_FILE && module->public.kind != SYM_KIND_VDSO)
		return "its code was made at run time";
	if (module->public.status >= SYM_STATUS_MISSING)
		return module->public.reason;
	if (!module->binary->files.code)
		return "only its symbols were found; " SUPPLY_IT ", or record with --embed";
	return NULL;
}

static void describe(const struct module *module, uint64_t offset, struct sym_code *ret)
{
	uint64_t address;

	ret->reason = why_no_code(module);
	if (ret->reason)
		return;
	ret->reason = "the file has no code there";
	if (!module_address(module, offset, &address))
		return;
	const struct symbol *symbol = symbol_table_find(&module->binary->table, address);
	const struct range *range = symbol ? NULL : ranges_find(&module->binary->frames, address);

	ret->bytes = binary_code(module->binary, address);
	ret->linkage_name = symbol ? symbol->name : NULL;
	if (symbol || range) {
		ret->before = address - (symbol ? symbol->address : range->start);
		ret->left = (symbol ? symbol->address + symbol->size : range->end) - address;
	}
}

int sym_code(struct sym_module *public, uint64_t offset, struct sym_code *ret,
	     struct prec_error *err)
{
	struct module *module = module_of(public);

	*ret = (struct sym_code){ 0 };
	if (store_lock(module->store) && module_open(module))
		describe(module, offset, ret);
	return store_unlock(module->store, err);
}
