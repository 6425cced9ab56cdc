#include "converter/stacks/walker.h"

#include "converter/stacks/skid.h"
#include "libformat/base/large.h"
#include "libformat/base/map.h"
#include "libformat/recording/definitions.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct walker_settings walker_settings_of(const struct prec_definitions *defs, bool raw_chains)
{
	const char *release = prec_definitions_fact(defs, PREC_FACT_KERNEL);

	return (struct walker_settings){
		.arch = prec_definitions_fact(defs, PREC_FACT_ARCH),
		.raw_chains = raw_chains,
		.probes_add_caller = release && strverscmp(release, "6.12") >= 0,
	};
}

/* The entries after the user's marker, or those that were deferred. */
static struct prec_words user_chain_of(const struct stack_request *request)
{
	struct prec_words chain = prec_sample_user_chain(&request->record->sample);

	if (!chain.count)
		return request->deferred;
	return (struct prec_words){ chain.data + 8, chain.count - 1, chain.big_endian };
}

/* Each record is a call that has not returned, newest first. */
static void take_branches(struct stack_walker *walker, struct stack_request *request,
			  struct prec_words chain)
{
	const struct prec_sample *sample = &request->record->sample;
	struct site *frames = walker->unwinder.frames;
	size_t count = 1;

	frames[0] = (struct site){ prec_branch(&sample->branches, 0).to, SPACE_USER, false, 0 };
	if (space_of_sample(request->record) == SPACE_USER && sample->fields & PERF_SAMPLE_IP)
		frames[0].address = sample->ip;
	else if (chain.count)
		frames[0].address = prec_word(chain, 0);
	for (size_t i = 0; i < sample->branches.count; i++) {
		uint64_t from = prec_branch(&sample->branches, i).from;

		if (from && !(from >> 63))
			frames[count++] = (struct site){ from, SPACE_USER, false, 0 };
	}
	request->unwound = (struct unwind_result){ frames, count, .status = UNWIND_BRANCHES_CUT };
}

/* Each entry is a call that was seen, or after a marker the place of an interrupt. */
static void take_decoded(struct stack_walker *walker, struct stack_request *request,
			 struct prec_words chain)
{
	struct site *frames = walker->unwinder.frames;
	bool is_return = false;
	size_t count = 0;

	for (size_t i = 0; i < chain.count && count < UNWIND_MAX_FRAMES; i++) {
		uint64_t address = prec_word(chain, i);

		if (!prec_is_context_marker(address))
			frames[count++] = (struct site){ address, SPACE_USER, is_return, 0 };
		is_return = !prec_is_context_marker(address);
	}
	request->unwound = (struct unwind_result){ frames, count, .status = UNWIND_BRANCHES_CUT };
}

int walker_unwind(struct stack_walker *walker, struct stack_request *request,
		  struct prec_error *err)
{
	const uint64_t copy = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	const struct prec_sample *sample = &request->record->sample;
	struct unwind_input input = { walker->settings.arch,
				      request->event,
				      request->record,
				      request->view.user,
				      user_chain_of(request),
				      request->probed_pc,
				      interpreted_of(sample).entries.count };

	/* A recorder that unwinds by itself leaves a chain in place of the registers. */
	if ((sample->fields & copy) == copy && (sample->regs_user.abi || !input.chain.count))
		return walker->settings.raw_chains && input.chain.count
			       ? 0
			       : unwind_stack(&walker->unwinder, &input, &request->unwound, err);
	if (request->event->flags & PREC_EVENT_TOOL && input.chain.count)
		take_decoded(walker, request, input.chain);
	if (walker->settings.raw_chains)
		return 0;
	if (sample->fields & PERF_SAMPLE_BRANCH_STACK && sample->branches.count &&
	    request->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		take_branches(walker, request, input.chain);
	else if (sample->fields & PERF_SAMPLE_REGS_USER)
		request->unwound.link = unwind_link_register(&input);
	return 0;
}

static struct chain_hash shortened(XXH128_hash_t hash)
{
	return (struct chain_hash){ hash.low64, (uint32_t)hash.high64 };
}

struct chain_hash walker_hash_chain(const struct prec_record *record)
{
	struct prec_words chain = prec_sample_chain(&record->sample);
	/* A deferred chain's cookie differs each time. */
	size_t count = chain.count - prec_sample_is_deferred(&record->sample);
	uint64_t kind = (uint64_t)record->event << 8 | space_of_sample(record);
	uint64_t start = prec_mix(record->sample.ip ^ prec_mix(kind));

	/* Among a million chains that begin alike, the odds of a mistake are below 1 in 10^7. */
	return (struct chain_hash){ XXH3_64bits(chain.data, 8 * count) ^ start, start >> 32 };
}

struct chain_hash walker_hash_view(struct address_view view)
{
	const uint64_t key[] = { space_generation(view.user), space_generation(view.kernel) };

	return shortened(XXH3_128bits(key, sizeof(key)));
}

struct chain_hash walker_hash(const struct stack_request *request)
{
	const struct unwind_result *unwound = &request->unwound;
	struct chain_hash hash = chain_hash_join(walker_hash_chain(request->record),
						 walker_hash_view(request->view));
	struct {
		uint64_t probed_pc, kind, address, top_word;
		XXH128_hash_t rest;
	} key = {
		.probed_pc = request->probed_pc,
		.kind = (uint64_t)unwound->chained << 16 | unwound->status << 8 |
			unwound->is_at_top << 1 | unwound->is_joined,
		.address = unwound->bad_address | unwound->link,
		.top_word = unwound->top_word,
	};

	if (unwound->frame_count)
		key.rest =
			XXH3_128bits(unwound->frames, unwound->frame_count * sizeof(struct site));
	else if (request->deferred.count)
		key.rest = XXH3_128bits(request->deferred.data, 8 * request->deferred.count);
	else if (!(key.probed_pc | key.kind | key.address | key.top_word))
		return hash;
	return chain_hash_join(hash, shortened(XXH3_128bits(&key, sizeof(key))));
}

static int choose_names(struct sample_stack *stack, const struct space *user,
			struct prec_error *err)
{
	for (size_t i = 0; i < stack->count; i++) {
		struct resolved_site *site = &stack->sites[i];

		if (!site->has_choices)
			continue;
		bool has_caller = i + 1 < stack->count && !site->gap && site[1].is_return;

		if (sym_choose(&site->location, has_caller ? site[1].location : NULL,
			       user && user->is_32_bit, err))
			return -1;
		site->number = site->location->number;
	}
	return 0;
}

int walker_frames(struct stack_walker *walker, const struct stack_request *request,
		  struct sample_stack *ret, struct prec_error *err)
{
	const struct site_list *list = &walker->list;

	/* The link register can add one. */
	if (!site_list_fill(&walker->list, &walker->settings, request) ||
	    !prec_grow(walker->resolved, walker->resolved_capacity, list->count + 1))
		return prec_fail_memory(err);
	*ret = (struct sample_stack){ .sites = walker->resolved };
	if (callers_find(&walker->resolver, request, list, ret, err) ||
	    (list->has_own_ip && request->event->attr.precise_ip &&
	     skid_mend(ret->sites, &ret->count, !walker->settings.raw_chains, err)) ||
	    choose_names(ret, request->view.user, err))
		return -1;
	for (size_t i = 0; i < ret->count && !(ret->culprit && ret->culprit->gap); i++)
		ret->culprit = &ret->sites[i];
	if (ret->status == UNWIND_COMPLETE && ret->culprit && ret->culprit->gap)
		ret->status = UNWIND_GAP;
	return walker->settings.raw_chains
		       ? 0
		       : interleave(&walker->resolver, request, &walker->interleaved, ret, err);
}

void walker_read_ahead(const struct stack_walker *walker, const struct space *user)
{
	const struct mapping *mapping = NULL;

	for (size_t i = 0; i < walker->list.count; i++) {
		struct site site = walker->list.sites[i];

		if (site.space != SPACE_USER ||
		    !(mapping = space_find_code(user, mapping, site.address - site.is_return)))
			continue;
		struct sym_binding binding = space_binding(user, mapping);

		sym_read_ahead(binding.module, site.address - binding.bias, site.is_return);
	}
}

void walker_free(struct stack_walker *walker)
{
	free(walker->list.sites);
	free(walker->resolved);
	prec_large_free(walker->shortcuts);
	free(walker->interleaved.sites);
	free(walker->resolver.facts);
}
