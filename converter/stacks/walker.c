#include "converter/stacks/walker.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The kernel's own limit on a chain, unless the attr says otherwise. */
#define DEFAULT_MAX_STACK 127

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

int walker_unwind(struct stack_walker *walker, struct stack_request *request,
		  struct prec_error *err)
{
	const uint64_t needed = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	struct unwind_input input = { walker->arch, request->event->attr.sample_regs_user,
				      request->record, request->view.user };

	if ((request->record->sample.fields & needed) != needed)
		return 0;
	return unwind_stack(&walker->unwinder, &input, &request->unwound, err);
}

struct chain_hash walker_hash(const struct stack_request *request)
{
	const struct prec_record *record = request->record;
	const struct unwind_result *unwound = &request->unwound;
	struct prec_words chain = chain_of(&record->sample);
	size_t count = chain.count;
	struct {
		uint64_t ip, user_generation, kernel_generation, kind;
		XXH128_hash_t chain, rest;
	} key = {
		.ip = record->sample.ip,
		.user_generation = space_generation(request->view.user),
		.kernel_generation = space_generation(request->view.kernel),
		.kind = (uint64_t)record->event << 32 | unwound->status << 8 |
			space_of_sample(record),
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
static unsigned caller_adjustment(const struct stack_walker *walker, const struct prec_event *event)
{
	if (!(event->flags & PREC_EVENT_ADJUSTED_CALLERS))
		return 0;
	return walker->arch && (prec_starts_with(walker->arch, "arm") ||
				!strcmp(walker->arch, "aarch64"))
		       ? 2
		       : 1;
}

/* Add the addresses of a chain that begins in @space; with @kernel_only, none of user space. */
static void add_chain(struct stack_walker *walker, const struct stack_request *request,
		      struct prec_words chain, enum address_space space, bool kernel_only)
{
	unsigned adjustment = caller_adjustment(walker, request->event);
	bool is_return = false;

	for (size_t i = 0; i < chain.count; i++) {
		uint64_t address = prec_word(chain, i);

		if (address == PREC_CONTEXT_USER_DEFERRED)
			break;
		if (prec_is_context_marker(address)) {
			space = space_of_marker(address);
			is_return = false;
		} else if (!(kernel_only && space == SPACE_USER)) {
			/* The outermost frame's return address is null: it is no frame. */
			if (address)
				walker->sites[walker->site_count++] =
					(struct site){ address + (is_return ? adjustment : 0),
						       space, is_return };
			is_return = true;
		}
	}
}

/* List the sites of the chains and the unwound frames. The first entry is the ip. */
static bool list_sites(struct stack_walker *walker, const struct stack_request *request)
{
	const struct unwind_result *unwound = &request->unwound;
	const struct prec_record *record = request->record;
	struct prec_words chain = chain_of(&record->sample);
	size_t most = 1 + chain.count + request->deferred.count + unwound->frame_count;

	if (!prec_grow(walker->sites, walker->site_capacity, most) ||
	    !prec_grow(walker->resolved, walker->resolved_capacity, most))
		return false;
	walker->sites[0] = (struct site){ record->sample.ip, space_of_sample(record), false };
	walker->site_count = 1;
	add_chain(walker, request, chain, space_of_sample(record), unwound->frame_count > 0);
	if (!unwound->frame_count)
		add_chain(walker, request, request->deferred, SPACE_USER, false);
	for (size_t i = 0; i < unwound->frame_count; i++)
		walker->sites[walker->site_count++] = unwound->frames[i];
	return true;
}

static int resolve_sites(struct stack_walker *walker, const struct stack_request *request,
			 const struct site *sites, struct sample_stack *stack,
			 struct prec_error *err)
{
	uint64_t tag;

	/* Let their cache misses overlap. */
	for (size_t i = 0; i < stack->count; i++)
		__builtin_prefetch(resolver_home(&walker->resolver, request->view, sites[i], &tag));
	for (size_t i = 0; i < stack->count; i++) {
		const struct resolved_site *site = resolver_find(
			&walker->resolver, request->view, sites[i], request->record->time, err);

		if (!site)
			return -1;
		walker->resolved[i] = *site;
		stack->depends_on_time |= site->depends_on_time;
	}
	return 0;
}

/*
 * A precise event reports the instruction that caused it, and its chain is from a little later:
 * further on in that function, or in one that it has called.
 */
static size_t count_skidded(const struct resolved_site *sites, size_t count)
{
	for (size_t i = 1; i <= 2 && i < count; i++)
		if (resolved_function(&sites[i]) == resolved_function(sites) &&
		    sites[i].space == sites->space)
			return i;
	return 0;
}

int walker_frames(struct stack_walker *walker, const struct stack_request *request,
		  struct sample_stack *ret, struct prec_error *err)
{
	const struct prec_attr *attr = &request->event->attr;
	const struct unwind_result *unwound = &request->unwound;

	if (!list_sites(walker, request))
		return prec_fail_memory(err);
	size_t depth = walker->site_count - 1;
	bool is_kernels = depth && unwound->status == UNWIND_NOT_TRIED;
	/* A chain normally begins with the ip. */
	bool adds_ip = request->record->sample.fields & PERF_SAMPLE_IP &&
		       (!depth || walker->sites[1].address != walker->sites[0].address);

	*ret = (struct sample_stack){
		.sites = walker->resolved,
		.count = depth + adds_ip,
		.hit_depth_limit =
			is_kernels && depth == (attr->sample_max_stack ? attr->sample_max_stack
								       : DEFAULT_MAX_STACK),
	};
	if (resolve_sites(walker, request, walker->sites + !adds_ip, ret, err))
		return -1;
	if (adds_ip && attr->precise_ip)
		ret->skidded = count_skidded(ret->sites, ret->count);
	if (is_kernels && !attr->exclude_callchain_user)
		ret->verdict = flaw_of_chain(request->view.user, ret->sites, ret->count,
					     ret->skidded, ret->hit_depth_limit);
	if (unwound->bad_address && is_probe_return(request->view.user, unwound->bad_address))
		ret->verdict.flaw = FLAW_URETPROBE;
	return 0;
}

void walker_free(struct stack_walker *walker)
{
	free(walker->sites);
	free(walker->resolved);
	free(walker->resolver.frame_pointers);
}
