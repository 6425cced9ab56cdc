/* Why a stack's callers are not to be trusted, beyond what its status says. */
#pragma once

#include "converter/stacks/resolver.h"

enum flaw {
	FLAW_NONE,
	FLAW_NO_FRAME_POINTER, /* The chain went astray at a function that keeps none. */
	FLAW_NO_FRAME,	       /* The innermost user function had none, so its caller is skipped. */
	FLAW_AT_ENTRY,	       /* Likewise, unless the kernel allowed for a uprobe there. */
	FLAW_URETPROBE,	       /* The kernel has replaced a return address with its own. */
};

struct flaw_verdict {
	enum flaw flaw;			     /* The worst. */
	const struct resolved_site *culprit; /* Or NULL. */
};

/* Judge a frame-pointer chain, less the @skidded sites after its first. */
struct flaw_verdict flaw_of_chain(const struct space *user, const struct resolved_site *sites,
				  size_t count, size_t skidded, bool hit_depth_limit);

/* Whether @address is what the kernel puts in place of a return address, for a uretprobe. */
bool is_probe_return(const struct space *user, uint64_t address);
