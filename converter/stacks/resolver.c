#include "converter/stacks/resolver.h"

static const struct mapping *find_mapping(const struct resolver *resolver,
					  const struct process *process, struct site site)
{
	/* A call can be the last instruction of its mapping. */
	uint64_t address = site.address - site.is_return;

	if (site.space == SPACE_KERNEL)
		return space_find(resolver->machine->kernel.space, address);
	return site.space == SPACE_USER && process ? space_find(process->addresses.space, address)
						   : NULL;
}

/*
 * A kernel address outside the kernel's mappings may be in a module or a BPF program, so it is
 * attributed only if the kernel's symbols name it. *ret is NULL otherwise.
 */
static int locate_stray_kernel_site(struct resolver *resolver, struct site site,
				    struct sym_location **ret, struct prec_error *err)
{
	struct sym_binding binding;

	if (sym_scope_bind_kernel_address(resolver->scope, site.address - site.is_return, &binding,
					  err) ||
	    sym_locate(binding.module, site.address - binding.bias, site.is_return, 0, ret, err))
		return -1;
	if (!(*ret)->frames[0].function->name)
		*ret = NULL;
	return 0;
}

static int locate_mapped_site(struct sym_binding binding, struct site site, uint64_t time_ns,
			      struct resolved *resolved, struct sym_location **ret,
			      struct prec_error *err)
{
	enum sym_frame_pointer verdict;
	uint64_t offset = site.address - binding.bias;

	if (sym_locate(binding.module, offset, site.is_return, time_ns, ret, err))
		return -1;
	/* Kept, plus 1, since each process that maps the file comes here again. */
	if (!(*ret)->frame_pointer) {
		if (sym_frame_pointer(binding.module, offset, site.is_return, &verdict, err))
			return -1;
		(*ret)->frame_pointer = verdict + 1;
	}
	resolved->depends_on_time = binding.module->kind == SYM_KIND_JIT;
	resolved->frame_pointer = (uint8_t)((*ret)->frame_pointer - 1);
	return 0;
}

int resolver_fill(struct resolver *resolver, const struct process *process, struct site site,
		  uint64_t time_ns, struct resolver_entry *entry, struct prec_error *err)
{
	const struct mapping *mapping = find_mapping(resolver, process, site);
	struct resolved *resolved = &entry->resolved;
	struct sym_location *location = NULL;

	*entry = (struct resolver_entry){ 0 };
	if (mapping && mapping->binding.module) {
		if (locate_mapped_site(mapping->binding, site, time_ns, resolved, &location, err))
			return -1;
	} else if (site.space == SPACE_KERNEL &&
		   locate_stray_kernel_site(resolver, site, &location, err)) {
		return -1;
	}
	if (location)
		return catalog_place(resolver->catalog, location, &resolved->place, err);
	return catalog_unmapped_place(resolver->catalog, site.address, &resolved->place, err);
}
