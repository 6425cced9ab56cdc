#include "converter/stacks/site_list.h"

#include "converter/stacks/probed.h"
#include "libformat/base/buf.h"

/* The kernel's own limit on a chain, unless the attr says otherwise. */
#define DEFAULT_MAX_STACK 127U

/* How a sample's chains are taken. */
struct chain_taker {
	struct site_list *list;
	unsigned left_out; /* A bit for each enum address_space whose sites are not wanted. */
	unsigned adjustment;
	bool is_judged;
	size_t depth; /* How many addresses there were. */
	bool has_user_part, is_deferred;
};

static enum address_space space_of_marker(uint64_t marker)
{
	if (marker == (uint64_t)PERF_CONTEXT_USER)
		return SPACE_USER;
	return marker == (uint64_t)PERF_CONTEXT_KERNEL ? SPACE_KERNEL : SPACE_FOREIGN;
}

/* How far simpleperf moves a return address back. */
static unsigned caller_adjustment(const char *arch, const struct prec_event *event)
{
	if (!(event->flags & PREC_EVENT_ADJUSTED_CALLERS))
		return 0;
	return arch && (prec_starts_with(arch, "arm") || !strcmp(arch, "aarch64")) ? 2 : 1;
}

static bool is_uprobe(const struct stack_request *request)
{
	const struct prec_event *event = request->event;

	return space_of_sample(request->record) == SPACE_USER &&
	       (event->attr.type == PERF_TYPE_TRACEPOINT || probed_by(event));
}

static void take_chain(struct chain_taker *taker, struct prec_words chain, enum address_space space)
{
	struct site_list *list = taker->list;
	bool is_return = false;

	for (size_t i = 0; i < chain.count; i++) {
		uint64_t address = prec_word(chain, i);
		/* Once a user chain has gone astray, any word can follow. */
		bool may_be_junk = taker->is_judged && is_return && space == SPACE_USER;

		if (prec_is_context_marker(address) && !may_be_junk) {
			taker->is_deferred = address == PREC_CONTEXT_USER_DEFERRED;
			if (taker->is_deferred)
				break;
			space = space_of_marker(address);
			is_return = false;
			continue;
		}
		taker->depth++;
		taker->has_user_part |= space == SPACE_USER;
		/* The outermost frame's return address is null: it is no frame. */
		if (!(taker->left_out >> space & 1) && (address || may_be_junk))
			list->sites[list->count++] = (struct site){
				address + (is_return && address ? taker->adjustment : 0), space,
				is_return, 0
			};
		is_return = true;
	}
}

/* Tell which of the user sites are still to be judged. */
static void find_chain(const struct chain_taker *taker, const struct unwind_result *unwound)
{
	struct site_list *list = taker->list;
	size_t user = 0;

	if (unwound->frame_count) {
		if (unwound->status != UNWIND_BRANCHES_CUT &&
		    (unwound->status == UNWIND_COMPLETE || !taker->has_user_part))
			return;
		list->certain = unwound->frame_count - unwound->chained;
		list->chained = unwound->chained;
		return;
	}
	while (user < list->count && list->sites[list->count - 1 - user].space == SPACE_USER)
		user++;
	if (user && taker->is_judged) {
		list->certain = 1;
		list->chained = user - 1;
	} else if (list->hit_depth_limit) {
		list->status = UNWIND_TOO_DEEP;
	} else if (taker->is_judged && !taker->is_deferred && list->count &&
		   list->sites[list->count - 1].space == SPACE_KERNEL && !list->status) {
		list->status = UNWIND_NO_REGISTERS;
	}
}

/* A chain normally begins with the ip. */
static void add_ip(struct site_list *list, const struct prec_record *record)
{
	list->has_own_ip = record->sample.fields & PERF_SAMPLE_IP &&
			   (!list->count || list->sites[0].address != record->sample.ip);
	if (!list->has_own_ip)
		return;
	memmove(list->sites + 1, list->sites, list->count++ * sizeof(*list->sites));
	list->sites[0] = (struct site){ record->sample.ip, space_of_sample(record), false, 0 };
}

bool site_list_fill(struct site_list *list, const struct walker_settings *settings,
		    const struct stack_request *request)
{
	const struct unwind_result *unwound = &request->unwound;
	const struct prec_attr *attr = &request->event->attr;
	struct prec_words chain = chain_of(&request->record->sample);
	enum address_space space = space_of_sample(request->record);
	struct chain_taker taker = {
		.list = list,
		.adjustment = caller_adjustment(settings->arch, request->event),
		/* If the kernel was not to make one, it is from a recorder that unwinds by itself.
		 */
		.is_judged = !settings->raw_chains && !attr->exclude_callchain_user,
	};

	*list = (struct site_list){
		.sites = list->sites,
		.capacity = list->capacity,
		.entry_has_caller = settings->probes_add_caller && is_uprobe(request),
		.status = unwound->status,
	};
	if (!prec_grow(list->sites, list->capacity,
		       1 + chain.count + request->deferred.count + unwound->frame_count))
		return false;
	if (unwound->frame_count || unwound->status == UNWIND_NO_REGISTERS)
		taker.left_out = 1U << SPACE_USER;
	/* A precise event can skid into the kernel, which is then no caller. */
	if (space == SPACE_USER && attr->precise_ip && !settings->raw_chains)
		taker.left_out |= 1U << SPACE_KERNEL;
	take_chain(&taker, chain, space);
	take_chain(&taker, request->deferred, SPACE_USER);
	list->hit_depth_limit = !settings->raw_chains &&
				taker.depth >= (attr->sample_max_stack ?: DEFAULT_MAX_STACK);
	for (size_t i = 0; i < unwound->frame_count; i++)
		list->sites[list->count++] = unwound->frames[i];
	find_chain(&taker, unwound);
	/* The sample's own address may be the one that has been put right. */
	if (!request->probed_pc || space != SPACE_USER || !list->count)
		add_ip(list, request->record);
	for (size_t i = 0; request->probed_pc && !unwound->frame_count && i < list->count; i++)
		if (list->sites[i].space == SPACE_USER && !list->sites[i].is_return)
			list->sites[i].address = request->probed_pc;
	return true;
}
