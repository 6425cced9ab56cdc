/* The files from outside the recording that a module's names come from. */
#include "converter/symbols/jit/jit.h"
#include "converter/symbols/kernel/kernel.h"
#include "converter/symbols/modules/search.h"
#include "converter/symbols/symbols.h"

struct file_visit {
	struct module *module;
	sym_file_visitor *visit;
	void *context;
};

static void visit_file(const struct file_visit *v, const struct sym_outside_file *file)
{
	struct pool *pool = &v->module->store->pool;
	struct prec_error err;

	if (!pool->failed && v->visit(v->context, file, &err))
		pool_fail(pool, &err);
}

static void visit_elf(const struct file_visit *v, const struct elf_file *file, const char *name,
		      uint64_t inode)
{
	if (!file || file->source == source_recording)
		return;
	visit_file(v, &(struct sym_outside_file){
			      .info = { PREC_ATTACHMENT_ELF, name, file->build_id, .inode = inode,
					.start = file->start },
			      .source = file->source,
			      .contents = { file->image, file->size },
		      });
}

static void visit_split_units(const struct file_visit *v, struct debug_info *info)
{
	static const char package_mark[] = ".debug_cu_index";
	struct split_unit unit;

	for (size_t i = 0; info && debug_info_next_split(info, &i, &unit);) {
		size_t size;
		const char *bytes =
			elf_rawfile(dwarf_getelf(dwarf_cu_getdwarf(unit.die.cu)), &size);

		if (!bytes || unit.is_recorded)
			continue;
		bool is_package = memmem(bytes, size, package_mark, sizeof(package_mark));
		const char *name = is_package ? DWARF_PACKAGE_NAME : unit.name;
		uint64_t key = is_package ? search_package_key(&v->module->identity) : unit.id;

		visit_file(v,
			   &(struct sym_outside_file){ { PREC_ATTACHMENT_ELF, name, .inode = key },
						       name,
						       { (const uint8_t *)bytes, size } });
		if (is_package)
			return;
	}
}

static void visit_build(const struct file_visit *v)
{
	const struct prec_binary *mapped = &v->module->identity.file;
	const struct binary *binary = v->module->binary;

	visit_elf(v, binary->files.code, mapped->path, mapped->inode);
	visit_elf(v, binary->files.symbols, mapped->path, mapped->inode);
	visit_elf(v, binary->files.dwarf, mapped->path, mapped->inode);
	if (module_find_shared_dwarf(v->module) && binary->shared_dwarf)
		visit_elf(v, binary->shared_dwarf, binary->shared_dwarf->source, 0);
	if (binary->files.dwarf && elf_file_section(binary->files.dwarf, ".debug_addr"))
		visit_split_units(v, module_debug_info(v->module));
}

static void visit_all(const struct file_visit *v)
{
	struct module *module = v->module;
	enum sym_kind kind = module->public.kind;
	struct sym_outside_file files[2];

	if (setjmp(module->store->pool.escape))
		return;
	if (module->binary)
		visit_build(v);
	for (size_t i = 0, count = module->jit ? jit_outside_files(module, files) : 0; i < count;
	     i++)
		visit_file(v, &files[i]);
	if ((kind == SYM_KIND_KERNEL || kind == SYM_KIND_KERNEL_MODULE) &&
	    kernel_outside_list(module->store->scope, files))
		visit_file(v, files);
}

int sym_module_outside_files(struct sym_module *public, sym_file_visitor *visit, void *context,
			     struct prec_error *err)
{
	struct module *module = module_of(public);

	if (store_lock(module->store) && module_fetch(module))
		visit_all(&(struct file_visit){ module, visit, context });
	return store_unlock(module->store, err);
}
