#include "converter/stacks/walker.h"

#include "converter/stacks/chain.h"
#include "converter/stacks/skid.h"
#include "libformat/recording/definitions.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The kernel's own limit on a chain, unless the attr says otherwise. */
#define DEFAULT_MAX_STACK 127

struct walker_settings walker_settings_of(const struct prec_definitions *defs, bool raw_chains)
{
	const char *release = prec_definitions_fact(defs, PREC_FACT_KERNEL);

	return (struct walker_settings){
		.arch = prec_definitions_fact(defs, PREC_FACT_ARCH),
		.raw_chains = raw_chains,
		.probes_add_caller = release && strverscmp(release, "6.12") >= 0,
	};
}

static enum address_space space_of_sample(const struct prec_record *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_USER:
		return SPACE_USER;
	case PERF_RECORD_MISC_KERNEL:
		return SPACE_KERNEL;
	default:
		return SPACE_FOREIGN;
	}
}

static enum address_space space_of_marker(uint64_t marker)
{
	if (marker == (uint64_t)PERF_CONTEXT_USER)
		return SPACE_USER;
	return marker == (uint64_t)PERF_CONTEXT_KERNEL ? SPACE_KERNEL : SPACE_FOREIGN;
}

static struct prec_words chain_of(const struct prec_sample *sample)
{
	return sample->fields & PERF_SAMPLE_CALLCHAIN ? sample->callchain
						      : (struct prec_words){ 0 };
}

/* The entries after the user's marker, or those that were deferred. */
static struct prec_words user_chain_of(const struct stack_request *request)
{
	struct prec_words chain = chain_of(&request->record->sample);

	for (size_t i = 0; i < chain.count; i++)
		if (prec_word(chain, i) == (uint64_t)PERF_CONTEXT_USER)
			return (struct prec_words){ chain.data + 8 * (i + 1), chain.count - i - 1,
						    chain.big_endian };
	return request->deferred;
}

/* Each record is a call that has not returned, newest first. */
static void take_branches(struct stack_walker *walker, struct stack_request *request,
			  struct prec_words chain)
{
	const struct prec_sample *sample = &request->record->sample;
	struct site *frames = walker->unwinder.frames;
	size_t count = 1;

	frames[0] = (struct site){ prec_branch(&sample->branches, 0).to, SPACE_USER, false };
	if (space_of_sample(request->record) == SPACE_USER && sample->fields & PERF_SAMPLE_IP)
		frames[0].address = sample->ip;
	else if (chain.count)
		frames[0].address = prec_word(chain, 0);
	for (size_t i = 0; i < sample->branches.count; i++) {
		uint64_t from = prec_branch(&sample->branches, i).from;

		if (from && !(from >> 63))
			frames[count++] = (struct site){ from, SPACE_USER, false };
	}
	request->unwound = (struct unwind_result){ frames, count, .status = UNWIND_BRANCHES_CUT };
}

int walker_unwind(struct stack_walker *walker, struct stack_request *request,
		  struct prec_error *err)
{
	const uint64_t copy = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	const struct prec_sample *sample = &request->record->sample;
	struct unwind_input input = { walker->settings.arch, request->event, request->record,
				      request->view.user, user_chain_of(request) };

	if ((sample->fields & copy) == copy)
		return walker->settings.raw_chains && input.chain.count
			       ? 0
			       : unwind_stack(&walker->unwinder, &input, &request->unwound, err);
	if (walker->settings.raw_chains)
		return 0;
	if (sample->fields & PERF_SAMPLE_BRANCH_STACK && sample->branches.count &&
	    request->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		take_branches(walker, request, input.chain);
	else if (sample->fields & PERF_SAMPLE_REGS_USER)
		request->unwound.link = unwind_link_register(&input);
	return 0;
}

struct chain_hash walker_hash(const struct stack_request *request)
{
	const struct prec_record *record = request->record;
	const struct unwind_result *unwound = &request->unwound;
	struct prec_words chain = chain_of(&record->sample);
	size_t count = chain.count;
	struct {
		uint64_t ip, user_generation, kernel_generation, kind, address;
		XXH128_hash_t chain, rest;
	} key = {
		.ip = record->sample.ip,
		.user_generation = space_generation(request->view.user),
		.kernel_generation = space_generation(request->view.kernel),
		.kind = (uint64_t)record->event << 32 | unwound->chained << 16 |
			unwound->status << 8 | unwound->is_joined << 4 | space_of_sample(record),
		.address = unwound->bad_address | unwound->link,
	};

	/* A deferred chain's cookie differs each time. */
	if (count >= 2 && prec_word(chain, count - 2) == PREC_CONTEXT_USER_DEFERRED)
		count--;
	key.chain = XXH3_128bits(chain.data, 8 * count);
	if (unwound->frame_count)
		key.rest =
			XXH3_128bits(unwound->frames, unwound->frame_count * sizeof(struct site));
	else if (request->deferred.count)
		key.rest = XXH3_128bits(request->deferred.data, 8 * request->deferred.count);
	XXH128_hash_t hash = XXH3_128bits(&key, sizeof(key));

	return (struct chain_hash){ { hash.low64, hash.low64 >> 32, hash.high64 | 1 } };
}

/* How far simpleperf moves a return address back. */
static unsigned caller_adjustment(const char *arch, const struct prec_event *event)
{
	if (!(event->flags & PREC_EVENT_ADJUSTED_CALLERS))
		return 0;
	return arch && (prec_starts_with(arch, "arm") || !strcmp(arch, "aarch64")) ? 2 : 1;
}

/* Whether the user sites are to be checked. Those of a tool that unwinds by itself are not. */
static bool is_judged(const struct stack_walker *walker, const struct stack_request *request)
{
	return !walker->settings.raw_chains && !request->event->attr.exclude_callchain_user;
}

/* Add the addresses of a chain that begins in @space, but for those in @left_out, a set of bits. */
static void add_chain(struct stack_walker *walker, const struct stack_request *request,
		      struct prec_words chain, enum address_space space, unsigned left_out)
{
	unsigned adjustment = caller_adjustment(walker->settings.arch, request->event);
	bool is_return = false, keeps_null = is_judged(walker, request);

	for (size_t i = 0; i < chain.count; i++) {
		uint64_t address = prec_word(chain, i);

		if (address == PREC_CONTEXT_USER_DEFERRED)
			break;
		/* In a user chain that has gone astray, any word can follow. */
		if (prec_is_context_marker(address) &&
		    !(keeps_null && is_return && space == SPACE_USER)) {
			space = space_of_marker(address);
			is_return = false;
			continue;
		}
		walker->chain_depth++;
		/* The outermost frame's return address is null: it is no frame. */
		if (!(left_out >> space & 1) &&
		    (address || (keeps_null && is_return && space == SPACE_USER)))
			walker->sites[walker->site_count++] =
				(struct site){ address + (is_return && address ? adjustment : 0),
					       space, is_return };
		is_return = true;
	}
}

/* List the sites of the chains and the unwound frames. The first entry is the ip. */
static bool list_sites(struct stack_walker *walker, const struct stack_request *request)
{
	const struct unwind_result *unwound = &request->unwound;
	const struct prec_record *record = request->record;
	struct prec_words chain = chain_of(&record->sample);
	size_t most = 2 + chain.count + request->deferred.count + unwound->frame_count;
	enum address_space space = space_of_sample(record);
	unsigned left_out = unwound->frame_count ? 1U << SPACE_USER : 0;

	if (!prec_grow(walker->sites, walker->site_capacity, most) ||
	    !prec_grow(walker->resolved, walker->resolved_capacity, most))
		return false;
	/* A precise event can skid into the kernel, which is then no caller. */
	if (space == SPACE_USER && request->event->attr.precise_ip && !walker->settings.raw_chains)
		left_out |= 1U << SPACE_KERNEL;
	walker->sites[0] = (struct site){ record->sample.ip, space, false };
	walker->site_count = 1;
	walker->chain_depth = 0;
	add_chain(walker, request, chain, space, left_out);
	add_chain(walker, request, request->deferred, SPACE_USER, left_out);
	for (size_t i = 0; i < unwound->frame_count; i++)
		walker->sites[walker->site_count++] = unwound->frames[i];
	return true;
}

static int add_site(struct stack_walker *walker, const struct stack_request *request,
		    struct site site, struct sample_stack *stack, struct prec_error *err)
{
	const struct resolved_site *found =
		resolver_find(&walker->resolver, request->view, site, request->record->time, err);

	if (!found)
		return -1;
	walker->resolved[stack->count++] = *found;
	stack->depends_on_time |= found->depends_on_time;
	return 0;
}

/* What the kernel puts in place of a return address is the first byte of a page that it maps. */
static bool is_probe_return(const struct space *user, uint64_t address)
{
	const struct mapping *mapping = space_find(user, address);

	return mapping && mapping->binding.module &&
	       !strcmp(mapping->binding.module->name, "[uprobes]");
}

/* On arm64, a function that has not saved its link register has its caller there. */
static int add_link(struct stack_walker *walker, const struct stack_request *request,
		    struct user_chain *chain, struct sample_stack *stack, struct prec_error *err)
{
	struct site caller = { request->unwound.link, SPACE_USER, true };
	struct frame_pointer_facts facts;

	if (resolver_facts(&walker->resolver, request->view.user, chain->sites, &facts, err))
		return -1;
	if (facts.use != FRAME_POINTER_LINKED)
		return 0;
	chain->certain++;
	return add_site(walker, request, caller, stack, err);
}

/* Add the sites from @next on, up to the first that is not code. */
static int add_callers(struct stack_walker *walker, const struct stack_request *request,
		       size_t next, struct user_chain *chain, struct sample_stack *stack,
		       struct prec_error *err)
{
	for (; next < walker->site_count; next++) {
		struct site site = walker->sites[next];

		if (add_site(walker, request, site, stack, err))
			return -1;
		if (walker->resolved[stack->count - 1].is_code && site.address & 0xfff)
			continue;
		if (is_probe_return(request->view.user, site.address)) {
			stack->is_probed = true;
			walker->resolved[--stack->count - 1].gap = true;
		} else if (!walker->resolved[stack->count - 1].is_code) {
			stack->count--;
			chain->ends_in_null = !site.address;
			chain->hit_depth_limit = false;
			break;
		}
	}
	chain->count = (size_t)(walker->resolved + stack->count - chain->sites);
	return 0;
}

static bool has_hit_depth_limit(const struct stack_walker *walker, const struct prec_attr *attr)
{
	return walker->chain_depth >= (attr->sample_max_stack ?: DEFAULT_MAX_STACK);
}

static bool is_uprobe(const struct stack_request *request)
{
	const struct prec_event *event = request->event;

	return space_of_sample(request->record) == SPACE_USER &&
	       (event->attr.type == PERF_TYPE_TRACEPOINT ||
		(event->pmu && !strcmp(event->pmu, "uprobe")));
}

/* The stack ends in @certain user sites. Add those of the frame-pointer chain, from @next on. */
static int follow_chain(struct stack_walker *walker, const struct stack_request *request,
			size_t certain, size_t next, struct sample_stack *stack,
			struct prec_error *err)
{
	const struct unwind_result *unwound = &request->unwound;
	struct user_chain chain = {
		.sites = walker->resolved + stack->count - certain,
		.certain = certain,
		.is_loose = unwound->chained && !unwound->is_joined,
		.entry_has_caller = walker->settings.probes_add_caller && is_uprobe(request),
		.hit_depth_limit = has_hit_depth_limit(walker, &request->event->attr),
	};
	enum unwind_status status;

	if ((unwound->link && add_link(walker, request, &chain, stack, err)) ||
	    add_callers(walker, request, next, &chain, stack, err) ||
	    chain_judge(&walker->resolver, request->view.user, &chain, &status, err))
		return -1;
	stack->count = (size_t)(chain.sites - walker->resolved) + chain.count;
	/* Why unwinding stopped says more than why the chain did. */
	for (size_t i = 0; unwound->frame_count && i < chain.count; i++)
		if (chain.sites[i].gap)
			return 0;
	if (!unwound->frame_count || status == UNWIND_COMPLETE)
		stack->status = status;
	return 0;
}

/* The status of a chain that has no user part. */
static enum unwind_status judge_kernel_chain(const struct stack_walker *walker,
					     const struct stack_request *request)
{
	struct prec_words chain = chain_of(&request->record->sample);

	if (walker->settings.raw_chains ||
	    walker->sites[walker->site_count - 1].space != SPACE_KERNEL)
		return UNWIND_NOT_TRIED;
	if (has_hit_depth_limit(walker, &request->event->attr))
		return UNWIND_TOO_DEEP;
	return chain.count >= 2 && is_judged(walker, request) &&
			       prec_word(chain, chain.count - 2) != PREC_CONTEXT_USER_DEFERRED
		       ? UNWIND_NO_REGISTERS
		       : UNWIND_NOT_TRIED;
}

/* Resolve the listed sites from @first on, and judge them. */
static int add_sites(struct stack_walker *walker, const struct stack_request *request, size_t first,
		     struct sample_stack *stack, struct prec_error *err)
{
	const struct unwind_result *unwound = &request->unwound;
	size_t user = walker->site_count - unwound->frame_count, certain = 0;
	uint64_t tag;

	if (!unwound->frame_count && is_judged(walker, request)) {
		while (user > 1 && walker->sites[user - 1].space == SPACE_USER)
			user--;
		certain = user < walker->site_count;
	} else if (unwound->status == UNWIND_BRANCHES_CUT ||
		   (unwound->status != UNWIND_COMPLETE && walker->chain_depth &&
		    is_judged(walker, request))) {
		certain = unwound->frame_count - unwound->chained;
	}
	size_t end = certain ? user + certain : walker->site_count;

	/* Let their cache misses overlap. */
	for (size_t i = first; i < walker->site_count; i++)
		__builtin_prefetch(
			resolver_home(&walker->resolver, request->view, walker->sites[i], &tag));
	for (size_t i = first; i < end; i++)
		if (add_site(walker, request, walker->sites[i], stack, err))
			return -1;
	if (certain)
		return follow_chain(walker, request, certain, end, stack, err);
	if (!stack->status)
		stack->status = judge_kernel_chain(walker, request);
	return 0;
}

int walker_frames(struct stack_walker *walker, const struct stack_request *request,
		  struct sample_stack *ret, struct prec_error *err)
{
	const struct unwind_result *unwound = &request->unwound;

	if (!list_sites(walker, request))
		return prec_fail_memory(err);
	/* A chain normally begins with the ip. */
	bool adds_ip =
		request->record->sample.fields & PERF_SAMPLE_IP &&
		(walker->site_count == 1 || walker->sites[1].address != walker->sites[0].address);

	*ret = (struct sample_stack){
		.sites = walker->resolved,
		.status = unwound->status,
		.is_probed = unwound->bad_address &&
			     is_probe_return(request->view.user, unwound->bad_address),
	};
	if (add_sites(walker, request, !adds_ip, ret, err) ||
	    (adds_ip && request->event->attr.precise_ip &&
	     skid_mend(walker->resolved, &ret->count, !walker->settings.raw_chains, err)))
		return -1;
	for (size_t i = 0; i < ret->count && !(ret->culprit && ret->culprit->gap); i++)
		ret->culprit = &ret->sites[i];
	if (ret->status == UNWIND_COMPLETE && ret->culprit->gap)
		ret->status = UNWIND_GAP;
	return 0;
}

void walker_free(struct stack_walker *walker)
{
	free(walker->sites);
	free(walker->resolved);
	free(walker->resolver.facts);
}
