/* What a module says of values: the arguments of its functions, and the names of its variables. */
#include "converter/symbols/modules/module.h"
#include "converter/symbols/symbols.h"
#include "libformat/binary/elf_symtab.h"

static bool open_file(struct module *module, uint64_t offset, uint64_t *address)
{
	return module->public.kind == SYM_KIND_FILE && module_open(module) && module->binary &&
	       module_address(module, offset, address);
}

static void read_signature(struct module *module, uint64_t offset, const struct sym_function *named,
			   struct sym_signature *ret)
{
	const char *symbol = named->linkage_name ? named->linkage_name : "";
	bool has_lost_parts = strstr(symbol, ".isra.");
	bool is_clone = has_lost_parts || strstr(symbol, ".constprop.");
	struct debug_function function;
	uint64_t address;

	if (setjmp(module->store->pool.escape) || !open_file(module, offset, &address))
		return;
	struct binary *binary = module->binary;
	/* Go lists results among the parameters. */
	struct debug_info *info = binary->go.count ? NULL : module_debug_info(module);

	if (info && debug_info_function(info, address, &function) &&
	    function.start == named->address && debug_has_types(&function.die))
		debug_signature(&function, binary_machine(binary),
				address - binary_shift(binary, binary->files.dwarf), is_clone, ret);
	else if (is_clone)
		memset(ret->arguments, 0, sizeof(ret->arguments));
	if (has_lost_parts)
		ret->result.size = 0;
}

int sym_signature(struct sym_module *public, uint64_t offset, const struct sym_function *function,
		  struct sym_signature *ret, struct prec_error *err)
{
	struct module *module = module_of(public);

	if (store_lock(module->store))
		read_signature(module, offset, function, ret);
	return store_unlock(module->store, err);
}

static bool is_within(const struct elf_file *file, uint64_t address)
{
	for (size_t i = 0; file && i < file->segment_count; i++)
		if (address - file->segments[i].address < file->segments[i].memory_size)
			return true;
	return false;
}

static void find_variable(struct module *module, uint64_t offset, uint64_t distance,
			  struct sym_variable *ret)
{
	struct elf_symbol symbol;
	uint64_t address;

	if (setjmp(module->store->pool.escape) || !open_file(module, offset, &address))
		return;
	const struct build_files *files = &module->binary->files;
	const struct elf_file *file = files->symbols ? files->symbols : files->code;

	if (!is_within(build_files_base(files), address + distance) || !file)
		return;
	struct elf_symtab table = elf_symtab_of(file, files->symbols ? SHT_SYMTAB : SHT_DYNSYM);

	address += distance - binary_shift(module->binary, file);
	for (size_t i = 0; !ret->name && elf_symtab_get(&table, i, &symbol); i++)
		if (symbol.type == STT_OBJECT && symbol.section &&
		    address - symbol.value < symbol.size)
			*ret = (struct sym_variable){ module_readable_name(module, symbol.name),
						      address - symbol.value };
}

int sym_variable(struct sym_module *public, uint64_t offset, uint64_t distance,
		 struct sym_variable *ret, struct prec_error *err)
{
	struct module *module = module_of(public);

	*ret = (struct sym_variable){ 0 };
	if (store_lock(module->store))
		find_variable(module, offset, distance, ret);
	return store_unlock(module->store, err);
}
