#include "converter/stacks/flaws.h"

#include "converter/unwind/frame_pointer.h"
#include "libformat/base/bytes.h"

/* It is the first byte of a page that the kernel maps. */
bool is_probe_return(const struct space *user, uint64_t address)
{
	const struct mapping *mapping = space_find(user, address);

	return mapping && mapping->binding.module &&
	       !strcmp(mapping->binding.module->name, "[uprobes]");
}

/*
 * Unwind rules do not convict JIT code, nor a leaf that was called with the register already in
 * other use. A chain that gets no further than either does.
 */
static bool should_have_gone_on(const struct resolved_site *last, bool is_leaf, bool strayed)
{
	return last->depends_on_time ||
	       (is_leaf &&
		(strayed || prec_starts_with(resolved_function(last)->module->name, "lib")));
}

/* The user part is followed until it meets code without a frame pointer, or no code. */
struct flaw_verdict flaw_of_chain(const struct space *user, const struct resolved_site *sites,
				  size_t count, size_t skidded, bool hit_depth_limit)
{
	const struct resolved_site *first = NULL, *last = NULL;
	bool strayed = false;

	for (size_t i = 0; i < count && !strayed; i += i ? 1 : 1 + skidded) {
		if (sites[i].space != SPACE_USER)
			continue;
		strayed = !sites[i].location;
		if (strayed && is_probe_return(user, sites[i].address))
			return (struct flaw_verdict){ FLAW_URETPROBE, NULL };
		if (sites[i].frame_pointer == FRAME_POINTER_OMITTED)
			return (struct flaw_verdict){ FLAW_NO_FRAME_POINTER, &sites[i] };
		last = strayed ? last : &sites[i];
		first = first ? first : last;
	}
	if (last && (strayed || !hit_depth_limit) &&
	    should_have_gone_on(last, last == first, strayed))
		return (struct flaw_verdict){ FLAW_NO_FRAME_POINTER, last };
	if (first && first->frame_pointer == FRAME_POINTER_ENTRY)
		return (struct flaw_verdict){ FLAW_AT_ENTRY, first };
	if (first && first->frame_pointer == FRAME_POINTER_NO_FRAME)
		return (struct flaw_verdict){ FLAW_NO_FRAME, first };
	return (struct flaw_verdict){ FLAW_NONE, NULL };
}
