/*
 * An entry is the caller of the one before it if that function keeps a frame pointer, or if the
 * code shows the call. Otherwise there is a gap, and what follows may be any word that the register
 * led to. It stands only if it comes to a function that may keep one; or, once the register has
 * been in other use, if it goes all the way to the thread's start.
 */
#include "converter/stacks/chain.h"

#include "converter/unwind/call_site.h"

enum trust {
	TRUST_FULL,
	TRUST_UNTIL_NEXT_FRAME,
	TRUST_ONLY_IF_WHOLE,
};

/* A site, with what its code does. */
struct link {
	struct resolved_site *site;
	struct frame_pointer_facts facts;
};

/* How the chain gets from a site to the next. */
static enum frame_pointer_use use_at(const struct user_chain *chain, const struct link *link)
{
	size_t index = (size_t)(link->site - chain->sites);

	if (chain->is_loose && index + 1 == chain->certain)
		return FRAME_POINTER_REUSED;
	if (!index && chain->entry_has_caller && link->facts.use == FRAME_POINTER_AT_ENTRY)
		return FRAME_POINTER_KEPT;
	return link->facts.use;
}

/*
 * Code without rules that is returned to, yet made no call, is where a coroutine ends. The register
 * there is still that of its maker.
 */
static int judge_own_call(const struct link *link, bool *has_called, struct prec_error *err)
{
	enum call_evidence call = CALL_POSSIBLE;

	if (link->site->is_return && link->facts.ending == UNWIND_NO_INFO && link->site->location &&
	    call_site_judge(link->site->location, 0, NULL, &call, err))
		return -1;
	*has_called = call != CALL_NONE;
	return 0;
}

/* Decide whether @callee has a gap. *@goes_on is false if @caller cannot be a return address. */
static int judge_link(enum frame_pointer_use use, const struct link *callee,
		      const struct link *caller, bool *goes_on, struct prec_error *err)
{
	enum call_evidence call = CALL_POSSIBLE;

	*goes_on = true;
	if (use == FRAME_POINTER_KEPT)
		return 0;
	if (use == FRAME_POINTER_UNKNOWN && judge_own_call(callee, goes_on, err))
		return -1;
	if (!*goes_on)
		return 0;
	/* No call leads to a signal's trampoline, nor to the end of a goroutine. */
	bool is_made_up = caller->facts.use == FRAME_POINTER_SIGNAL ||
			  caller->facts.ending == UNWIND_COMPLETE;

	if (caller->facts.ending != UNWIND_NO_BINARY &&
	    call_site_judge(caller->site->location, 0, resolved_function(callee->site), &call, err))
		return -1;
	*goes_on = call != CALL_NONE || is_made_up;
	if (use == FRAME_POINTER_UNKNOWN) /* Of unmapped code, not even the callee is known. */
		callee->site->gap |= call == CALL_ELSEWHERE || !callee->site->location;
	else /* Rules cannot tell other use from OCaml's way of keeping one. */
		callee->site->gap |= use != FRAME_POINTER_REUSED || call != CALL_CERTAIN;
	return 0;
}

static enum trust trust_after(enum trust trust, enum frame_pointer_use use,
			      const struct link *callee, const struct link *caller)
{
	if (trust == TRUST_ONLY_IF_WHOLE || use == FRAME_POINTER_REUSED)
		return TRUST_ONLY_IF_WHOLE;
	if (caller->facts.use == FRAME_POINTER_KEPT || caller->facts.use == FRAME_POINTER_UNKNOWN)
		return TRUST_FULL;
	return callee->site->gap ? TRUST_UNTIL_NEXT_FRAME : trust;
}

/* Whatever called main() is where the thread began, even if its file is not at hand. */
static inline bool is_start(const struct link *callee, const struct link *link)
{
	if (link->facts.ending == UNWIND_COMPLETE)
		return true;
	if (callee->site && callee->facts.use == FRAME_POINTER_KEPT && link->facts.is_planted)
		return true;
	if (!callee->site || (!callee->facts.is_main && !link->facts.may_start_threads))
		return false;
	const struct sym_function *own = resolved_function(link->site);
	const struct sym_function *called = resolved_function(callee->site);

	return own && called && called != own &&
	       (callee->facts.is_main || called->module != own->module);
}

static enum unwind_status why_it_ends(const struct user_chain *chain, const struct link *last)
{
	bool is_at_end = last->site == &chain->sites[chain->count - 1];

	if (is_at_end && chain->hit_depth_limit)
		return UNWIND_TOO_DEEP;
	if (last->facts.has_own_stacks)
		return UNWIND_COMPLETE;
	if (!is_at_end)
		return last->facts.ending;
	/* As for unwinding, a null return address marks the outermost frame. */
	return chain->ends_in_null && last->facts.ending == UNWIND_BAD_FRAME ? UNWIND_COMPLETE
									     : last->facts.ending;
}

int chain_judge(struct resolver *resolver, const struct space *user, struct user_chain *chain,
		enum unwind_status *ret, struct prec_error *err)
{
	struct link at = { .site = &chain->sites[chain->certain - 1] }, next, trusted;
	struct link before = { .site = chain->certain > 1 ? at.site - 1 : NULL };
	enum trust trust = TRUST_FULL;
	bool goes_on = true;

	if (resolver_facts(resolver, user, at.site, &at.facts, err) ||
	    (before.site && resolver_facts(resolver, user, before.site, &before.facts, err)))
		return -1;
	bool has_started = is_start(&before, &at);

	for (trusted = at; at.site + 1 < chain->sites + chain->count; at = next) {
		enum frame_pointer_use use = use_at(chain, &at);

		if (has_started && use != FRAME_POINTER_KEPT &&
		    (use != FRAME_POINTER_UNKNOWN || at.facts.is_outermost))
			break;
		next.site = at.site + 1;
		if (resolver_facts(resolver, user, next.site, &next.facts, err) ||
		    judge_link(use, &at, &next, &goes_on, err))
			return -1;
		if (!goes_on)
			break;
		has_started |= is_start(&at, &next);
		trust = has_started ? TRUST_FULL : trust_after(trust, use, &at, &next);
		if (trust == TRUST_FULL)
			trusted = next;
	}
	*ret = has_started ? UNWIND_COMPLETE : why_it_ends(chain, &trusted);
	chain->count = (size_t)(trusted.site - chain->sites) + 1;
	trusted.site->gap = false;
	return 0;
}
