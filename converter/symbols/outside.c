/* The files from outside the recording that a module's names come from. */
#include "converter/symbols/jit/jit.h"
#include "converter/symbols/kernel/kernel.h"
#include "converter/symbols/modules/search.h"
#include "converter/symbols/symbols.h"

struct file_list {
	struct sym_outside_file *items;
	size_t count;
};

static void add_elf(struct file_list *list, const struct elf_file *file, const char *name,
		    uint64_t inode)
{
	if (!file || file->source == source_recording)
		return;
	list->items[list->count++] = (struct sym_outside_file){
		.info = { PREC_ATTACHMENT_ELF, name, file->build_id, .inode = inode,
			  .start = file->start },
		.source = file->source,
		.contents = { file->image, file->size },
	};
}

static void add_build(struct file_list *list, struct module *module)
{
	const struct prec_binary *mapped = &module->identity.file;
	const struct build_files *files = &module->binary->files;

	add_elf(list, files->code, mapped->path, mapped->inode);
	add_elf(list, files->symbols, mapped->path, mapped->inode);
	add_elf(list, files->dwarf, mapped->path, mapped->inode);
	if (module_find_shared_dwarf(module) && module->binary->shared_dwarf)
		add_elf(list, module->binary->shared_dwarf, module->binary->shared_dwarf->source,
			0);
}

int sym_module_outside_files(struct sym_module *public,
			     struct sym_outside_file files[SYM_MAX_OUTSIDE_FILES], size_t *count,
			     struct prec_error *err)
{
	struct module *module = module_of(public);
	struct file_list list = { files, 0 };

	if (store_lock(module->store) && module_fetch(module)) {
		if (module->jit)
			list.count = jit_outside_files(module, files);
		else if (module->binary)
			add_build(&list, module);
		if (public->kind == SYM_KIND_KERNEL || public->kind == SYM_KIND_KERNEL_MODULE)
			list.count += kernel_outside_list(module->store->scope, &files[list.count]);
	}
	*count = list.count;
	return store_unlock(module->store, err);
}
