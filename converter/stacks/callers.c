#include "converter/stacks/callers.h"

#include "converter/stacks/chain.h"
#include "converter/stacks/probed.h"
#include "converter/unwind/call_site.h"

/* Every architecture's pages are a multiple of this. */
#define LEAST_PAGE_BYTES 4096

static inline int add_site(struct resolver *resolver, const struct stack_request *request,
			   const struct site *site, struct sample_stack *stack,
			   struct prec_error *err)
{
	const struct resolved_site *found =
		resolver_find(resolver, &request->view, site, request->record->time, err);

	if (!found)
		return -1;
	stack->sites[stack->count] = *found;
	stack->sites[stack->count++].top = site->top;
	stack->depends_on_time |= found->depends_on_time;
	return 0;
}

/* What the kernel puts in place of a return address is the first byte of a page that it maps. */
static inline bool is_probe_return(const struct space *user, uint64_t address)
{
	return address && !(address % LEAST_PAGE_BYTES) &&
	       probed_is_page(space_find(user, address));
}

/* On arm64, a function that has not saved its link register has its caller there. */
static int add_link(struct resolver *resolver, const struct stack_request *request,
		    struct user_chain *chain, struct sample_stack *stack, struct prec_error *err)
{
	struct site caller = { request->unwound.link, SPACE_USER, true, 0 };
	struct frame_pointer_facts facts;

	if (resolver_facts(resolver, request->view.user, chain->sites, &facts, err))
		return -1;
	if (facts.use != FRAME_POINTER_LINKED)
		return 0;
	chain->certain++;
	return add_site(resolver, request, &caller, stack, err);
}

/* Add the chain's sites, up to the first that is not code. */
static int add_chained(struct resolver *resolver, const struct stack_request *request,
		       const struct site_list *list, struct user_chain *chain,
		       struct sample_stack *stack, struct prec_error *err)
{
	for (size_t i = list->count - list->chained; i < list->count; i++) {
		const struct site *site = &list->sites[i];

		if (is_probe_return(request->view.user, site->address)) {
			stack->is_probed = true;
			stack->sites[stack->count - 1].gap = true;
			continue;
		}
		if (add_site(resolver, request, site, stack, err))
			return -1;
		if (!stack->sites[stack->count - 1].is_code) {
			stack->count--;
			chain->ends_in_null = !site->address;
			return 0;
		}
	}
	chain->hit_depth_limit = list->hit_depth_limit;
	return 0;
}

/* If the top of the stack may be @innermost's return address, its frame pointer is a caller's. */
static int doubt_frame(struct resolver *resolver, const struct stack_request *request,
		       struct resolved_site *innermost, struct prec_error *err)
{
	struct site top = { request->unwound.top_word, SPACE_USER, true, 0 };
	const struct resolved_site *found =
		resolver_find(resolver, &request->view, &top, request->record->time, err);
	enum call_evidence call = CALL_POSSIBLE;

	if (!found ||
	    (found->location &&
	     call_site_judge(found->location, 0, resolved_function(innermost), &call, err)))
		return -1;
	innermost->gap = call >= CALL_POSSIBLE;
	return 0;
}

static bool has_gap(const struct user_chain *chain)
{
	for (size_t i = 0; i < chain->count; i++)
		if (chain->sites[i].gap)
			return true;
	return false;
}

static int follow_chain(struct resolver *resolver, const struct stack_request *request,
			const struct site_list *list, struct sample_stack *stack,
			struct prec_error *err)
{
	const struct unwind_result *unwound = &request->unwound;
	size_t before = stack->count - list->certain;
	struct user_chain chain = {
		.sites = stack->sites + before,
		.certain = list->certain,
		.is_loose = unwound->chained && !unwound->is_joined,
		.entry_has_caller = list->entry_has_caller,
	};
	enum unwind_status status;

	if ((unwound->link && add_link(resolver, request, &chain, stack, err)) ||
	    add_chained(resolver, request, list, &chain, stack, err))
		return -1;
	chain.count = stack->count - before;
	if (chain_judge(resolver, request->view.user, &chain, &status, err))
		return -1;
	stack->count = before + chain.count;
	/* In the middle of an exec, the registers are still those of a program that is gone. */
	if (status == UNWIND_UNMAPPED && space_of_sample(request->record) == SPACE_KERNEL)
		status = UNWIND_NO_REGISTERS;
	/* Why unwinding stopped says more than why the chain did. */
	if (!unwound->frame_count || (status == UNWIND_COMPLETE && !has_gap(&chain)))
		stack->status = status;
	return 0;
}

int callers_find(struct resolver *resolver, const struct stack_request *request,
		 const struct site_list *list, struct sample_stack *stack, struct prec_error *err)
{
	stack->status = list->status;
	stack->is_probed = is_probe_return(request->view.user, request->unwound.bad_address);
	for (size_t i = 0; i < list->count - list->chained; i++)
		if (add_site(resolver, request, &list->sites[i], stack, err))
			return -1;
	if (request->unwound.top_word && request->unwound.frame_count > 1 &&
	    doubt_frame(resolver, request,
			&stack->sites[list->count - request->unwound.frame_count], err))
		return -1;
	size_t unwound_count = stack->count;

	if (list->certain && follow_chain(resolver, request, list, stack, err))
		return -1;
	/* What else a chain has there is left from whoever made the stack, or switched to it. */
	if (request->unwound.is_at_top && stack->status != UNWIND_COMPLETE) {
		stack->status = UNWIND_COMPLETE;
		stack->count = unwound_count;
		stack->sites[stack->count - 1].gap = false;
	}
	return 0;
}
