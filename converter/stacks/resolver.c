#include "converter/stacks/resolver.h"

#include "converter/unwind/frame_pointer.h"
#include "libformat/base/buf.h"

/*
 * A kernel address outside the kernel's mappings may be in a module or a BPF program, so it is
 * attributed only if the kernel's symbols name it.
 */
static int locate_stray_kernel_site(struct resolver *resolver, struct site site,
				    struct resolved_site *ret, struct prec_error *err)
{
	struct sym_binding binding;

	if (sym_scope_bind_kernel_address(resolver->scope, site.address - site.is_return, &binding,
					  err) ||
	    sym_locate(binding.module, site.address - binding.bias, site.is_return, 0,
		       &ret->location, err))
		return -1;
	ret->number = ret->location->number;
	if (!ret->location->frames[0].function->name)
		ret->location = NULL;
	return 0;
}

static int locate_mapped_site(struct resolver *resolver, struct sym_binding binding,
			      struct site site, uint64_t time_ns, struct resolved_site *ret,
			      struct prec_error *err)
{
	uint64_t offset = site.address - binding.bias;
	enum frame_pointer_use use;

	if (sym_locate(binding.module, offset, site.is_return, time_ns, &ret->location, err))
		return -1;
	ret->number = ret->location->number;
	if (!prec_grow_zeroed(resolver->frame_pointers, resolver->frame_pointer_capacity,
			      (size_t)ret->number + 1))
		return prec_fail_memory(err);
	if (!resolver->frame_pointers[ret->number]) {
		if (frame_pointer_judge(binding.module, offset, site.is_return, &use, err))
			return -1;
		resolver->frame_pointers[ret->number] = (uint8_t)(use + 1);
	}
	ret->frame_pointer = resolver->frame_pointers[ret->number] - 1;
	ret->depends_on_time = binding.module->kind == SYM_KIND_JIT;
	return 0;
}

int resolver_fill(struct resolver *resolver, struct address_view view, struct site site,
		  uint64_t time_ns, struct resolved_site *ret, struct prec_error *err)
{
	/* A call can be the last instruction of its mapping. */
	const struct mapping *mapping =
		space_find(view_space(view, site.space), site.address - site.is_return);

	*ret = (struct resolved_site){ .address = site.address, .space = (uint8_t)site.space };
	if (mapping && mapping->binding.module)
		return locate_mapped_site(resolver, mapping->binding, site, time_ns, ret, err);
	return site.space == SPACE_KERNEL ? locate_stray_kernel_site(resolver, site, ret, err) : 0;
}
