#include "converter/stacks/resolver.h"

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
	ret->has_choices = ret->location->has_choices;
	if (!ret->location->frames[0].function->name)
		ret->location = NULL;
	return 0;
}

static int locate_mapped_site(const struct space *space, const struct mapping *mapping,
			      struct site site, uint64_t time_ns, struct resolved_site *ret,
			      struct prec_error *err)
{
	struct sym_binding binding = space_binding(space, mapping);

	if (sym_locate(binding.module, site.address - binding.bias, site.is_return, time_ns,
		       &ret->location, err))
		return -1;
	ret->number = ret->location->number;
	ret->has_choices = ret->location->has_choices;
	ret->is_code = mapping->executable;
	ret->depends_on_time = binding.module->kind == SYM_KIND_JIT;
	return 0;
}

int resolver_fill(struct resolver *resolver, struct address_view view, struct site site,
		  uint64_t time_ns, struct resolved_site *ret, struct prec_error *err)
{
	const struct space *space = view_space(view, site.space);
	/* A call can be the last instruction of its mapping. */
	const struct mapping *mapping = space_find(space, site.address - site.is_return);

	*ret = (struct resolved_site){ .address = site.address,
				       .space = (uint8_t)site.space,
				       .is_return = site.is_return };
	if (mapping && mapping->binding.module)
		return locate_mapped_site(space, mapping, site, time_ns, ret, err);
	return site.space == SPACE_KERNEL ? locate_stray_kernel_site(resolver, site, ret, err) : 0;
}

int resolver_learn_facts(struct resolver *resolver, const struct space *user,
			 const struct resolved_site *site, struct prec_error *err)
{
	if (!prec_grow_zeroed(resolver->facts, resolver->fact_capacity, (size_t)site->number + 1))
		return prec_fail_memory(err);
	struct frame_pointer_facts *facts = &resolver->facts[site->number];
	struct sym_binding binding =
		space_binding(user, space_find(user, site->address - site->is_return));

	if (frame_pointer_judge(binding.module, site->address - binding.bias, site->is_return,
				facts, err))
		return -1;
	const char *name = resolved_function(site)->name;

	facts->is_main = name && !strcmp(name, "main");
	facts->is_plain = facts->use == FRAME_POINTER_KEPT && facts->ending == UNWIND_BAD_FRAME &&
			  !facts->may_start_threads && !facts->is_planted && !facts->is_main;
	facts->is_known = true;
	return 0;
}
