/*
 * A chain is known by a 96-bit hash of its addresses and of the address spaces that they are in,
 * and is not itself kept. The odds of a collision among a million are below 1 in 10^16.
 */
#include "converter/stacks/chains.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
	/* The kernel's own limit on a chain, unless the attr says otherwise. */
	DEFAULT_MAX_STACK = 127,
	CACHE_LINE_BYTES = 64,
};

/* What is learnt of a stack besides its sites. */
struct shape {
	uint32_t status;
	bool has_user_chain; /* The kernel followed frame pointers through user space. */
	bool hit_depth_limit;
	bool depends_on_time;
};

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

static bool has_stack_copy(const struct prec_sample *sample)
{
	return (sample->fields & PERF_SAMPLE_REGS_USER) &&
	       (sample->fields & PERF_SAMPLE_STACK_USER);
}

/* A search among one process's mappings. A caller is mostly in the same one as its callee. */
struct user_search {
	const struct process *process;
	const struct mapping *last;
};

static struct sym_binding find_user_binding(void *context, uint64_t address)
{
	struct user_search *search = context;

	if (search->process &&
	    (!search->last || address < search->last->address || address > search->last->last))
		search->last = space_find(search->process->addresses.space, address);
	return search->last ? search->last->binding : (struct sym_binding){ 0 };
}

/* A function that has a uretprobe returns to the first byte of a page that the kernel maps. */
static bool is_probe_return(const struct process *process, uint64_t address)
{
	const struct sym_module *module =
		find_user_binding(&(struct user_search){ .process = process }, address).module;

	return module && !strcmp(module->name, "[uprobes]");
}

static int unwind(struct chains *chains, const struct chain_input *input, struct unwind_result *ret,
		  struct prec_error *err)
{
	const struct prec_sample *sample = &input->record->sample;
	uint64_t registers[64] = { 0 };
	struct unwind_input request = {
		.arch = chains->arch,
		.abi = sample->regs_user.abi,
		.mask = input->event->attr.sample_regs_user,
		.registers = registers,
		.stack = sample->stack.used.data,
		.stack_size = sample->stack.used.size,
		.time_ns = input->record->time,
		.find = find_user_binding,
		.context = &(struct user_search){ .process = input->process },
	};

	for (size_t i = 0; request.abi && i < sample->regs_user.values.count && i < 64; i++)
		registers[i] = prec_word(sample->regs_user.values, i);
	if (!chains->unwinder && unwinder_create(&chains->unwinder, err))
		return -1;
	return unwind_stack(chains->unwinder, &request, ret, err);
}

/* How far simpleperf moves a return address back. */
static unsigned caller_adjustment(const struct chains *chains, const struct prec_event *event)
{
	if (!(event->flags & PREC_EVENT_ADJUSTED_CALLERS))
		return 0;
	return chains->arch && (prec_starts_with(chains->arch, "arm") ||
				!strcmp(chains->arch, "aarch64"))
		       ? 2
		       : 1;
}

/* Add the addresses of a chain that begins in @space; with @kernel_only, none of user space. */
static void add_chain(struct chains *chains, const struct chain_input *input,
		      struct prec_words chain, enum address_space space, bool kernel_only)
{
	unsigned adjustment = caller_adjustment(chains, input->event);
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
				chains->sites[chains->site_count++] =
					(struct site){ address + (is_return ? adjustment : 0),
						       space, is_return };
			is_return = true;
		}
	}
}

/* List the sites of the chains and the unwound frames. The first entry is left for the ip. */
static int list_sites(struct chains *chains, const struct chain_input *input,
		      const struct unwind_result *unwound, struct shape *shape,
		      struct prec_error *err)
{
	struct prec_words chain = chain_of(&input->record->sample);
	size_t limit = input->event->attr.sample_max_stack;

	if (!prec_grow(chains->sites, chains->site_capacity,
		       1 + chain.count + input->deferred.count + unwound->frame_count))
		return prec_fail_memory(err);
	chains->site_count = 1;
	add_chain(chains, input, chain, space_of_sample(input->record), unwound->frame_count > 0);
	if (!unwound->frame_count)
		add_chain(chains, input, input->deferred, SPACE_USER, false);
	if (shape->status == STACK_FROM_KERNEL && chains->site_count > 1) {
		shape->has_user_chain = true;
		shape->hit_depth_limit =
			chains->site_count - 1 == (limit ? limit : DEFAULT_MAX_STACK);
	}
	for (size_t i = 0; i < unwound->frame_count; i++)
		chains->sites[chains->site_count++] =
			(struct site){ unwound->frames[i].address, SPACE_USER,
				       unwound->frames[i].is_return };
	return 0;
}

static int symbol_at(struct chains *chains, const struct chain_input *input, struct site site,
		     uint32_t *ret, struct prec_error *err)
{
	const struct resolved *resolved =
		resolver_find(chains->resolver, input->process, site, input->record->time, err);

	if (!resolved)
		return -1;
	*ret = resolved->place.symbol_id;
	return 0;
}

/*
 * Make the ip the innermost site, and tell that site's index. A chain normally begins with it.
 * But a precise event reports the instruction that caused it, and its chain is from a little
 * later: further on in that function, or in one that it has called.
 */
static int place_ip(struct chains *chains, const struct chain_input *input, size_t *first,
		    struct prec_error *err)
{
	const struct prec_sample *sample = &input->record->sample;
	struct site ip = { sample->ip, space_of_sample(input->record), false };
	bool has_chain = chains->site_count > 1;
	uint32_t wanted, found;

	*first = 1;
	if (!(sample->fields & PERF_SAMPLE_IP) ||
	    (has_chain && chains->sites[1].address == ip.address))
		return 0;
	*first = 0;
	if (has_chain && input->event->attr.precise_ip) {
		if (symbol_at(chains, input, ip, &wanted, err))
			return -1;
		for (size_t i = 1; !*first && i <= 2 && i < chains->site_count; i++) {
			if (symbol_at(chains, input, chains->sites[i], &found, err))
				return -1;
			if (found == wanted && chains->sites[i].space == ip.space)
				*first = i;
		}
	}
	chains->sites[*first] = ip;
	return 0;
}

/* The user part of a chain, followed until it meets code without a frame pointer, or no code. */
struct verdict {
	bool is_open, strayed, in_jit, met_probe;
	uint8_t first_frame_pointer; /* An enum sym_frame_pointer. */
	uint32_t frames, first_id, last_id, culprit_id;
};

static void judge_site(struct verdict *verdict, const struct resolved *resolved)
{
	uint32_t id = resolved->place.symbol_id;
	bool omits = resolved->frame_pointer == SYM_FRAME_POINTER_OMITTED;

	verdict->strayed = !id;
	verdict->is_open = id && !omits;
	if (!id)
		return;
	if (!verdict->frames++) {
		verdict->first_id = id;
		verdict->first_frame_pointer = resolved->frame_pointer;
	}
	verdict->last_id = id;
	verdict->in_jit = resolved->depends_on_time;
	verdict->culprit_id = omits ? id : 0;
}

/*
 * Unwind rules do not convict JIT code, nor a leaf that was called with the register already in
 * other use. A chain that gets no further than either does.
 */
static uint32_t culprit_of(const struct verdict *verdict, const struct catalog *catalog,
			   bool hit_depth_limit)
{
	if (verdict->culprit_id || !verdict->frames || (hit_depth_limit && !verdict->strayed))
		return verdict->culprit_id;
	const char *module = catalog_function(catalog, verdict->last_id)->module->name;
	bool has_caller = verdict->strayed || prec_starts_with(module, "lib");

	return verdict->in_jit || (verdict->frames == 1 && has_caller) ? verdict->last_id : 0;
}

/* A stack gets one flaw, the worst. */
static void blame(const struct verdict *verdict, const struct catalog *catalog,
		  bool hit_depth_limit, struct tally *tally)
{
	bool at_entry = verdict->first_frame_pointer == SYM_FRAME_POINTER_ENTRY;

	if (verdict->met_probe) {
		tally->flaw = FLAW_URETPROBE;
		return;
	}
	tally->culprit_id = culprit_of(verdict, catalog, hit_depth_limit);
	if (tally->culprit_id) {
		tally->flaw = FLAW_NO_FRAME_POINTER;
	} else if (at_entry || verdict->first_frame_pointer == SYM_FRAME_POINTER_NO_FRAME) {
		tally->flaw = at_entry ? FLAW_AT_ENTRY : FLAW_NO_FRAME;
		tally->culprit_id = verdict->first_id;
	}
}

/* Resolve the sites from @first on into frames, and fill in what they tell of @tally. */
static int list_frames(struct chains *chains, const struct chain_input *input, size_t first,
		       struct shape *shape, struct tally *tally, struct prec_error *err)
{
	const struct catalog *catalog = chains->resolver->catalog;
	struct verdict verdict = { .is_open = shape->has_user_chain &&
					      !input->event->attr.exclude_callchain_user };

	chains->frame_count = 0;
	resolver_expect(chains->resolver, input->process, chains->sites + first,
			chains->site_count - first);
	for (size_t i = first; i < chains->site_count; i++) {
		const struct resolved *resolved =
			resolver_find(chains->resolver, input->process, chains->sites[i],
				      input->record->time, err);

		if (!resolved)
			return -1;
		struct place place = resolved->place;

		if (!prec_grow(chains->frames, chains->frame_capacity,
			       chains->frame_count + place.count))
			return prec_fail_memory(err);
		for (uint32_t j = 0; j < place.count; j++)
			chains->frames[chains->frame_count++] =
				catalog->place_frames[place.first + j];
		shape->depends_on_time |= resolved->depends_on_time;
		if (!verdict.is_open || chains->sites[i].space != SPACE_USER)
			continue;
		judge_site(&verdict, resolved);
		verdict.met_probe = verdict.strayed &&
				    is_probe_return(input->process, chains->sites[i].address);
	}
	blame(&verdict, catalog, shape->hit_depth_limit, tally);
	return 0;
}

/* Make the stack of a chain that is not known. */
static int build(struct chains *chains, const struct chain_input *input,
		 const struct unwind_result *unwound, struct shape *shape, uint32_t *index,
		 struct prec_error *err)
{
	struct tally model = { .event = (uint16_t)input->record->event };
	size_t first;

	*index = NO_TALLY;
	if (list_sites(chains, input, unwound, shape, err) ||
	    place_ip(chains, input, &first, err) ||
	    list_frames(chains, input, first, shape, &model, err))
		return -1;
	if (!chains->frame_count)
		return 0;
	if (unwound->bad_address && is_probe_return(input->process, unwound->bad_address))
		model.flaw = FLAW_URETPROBE;
	model.frame_id = chains->frames[0];
	model.hit_depth_limit = shape->hit_depth_limit;
	model.in_kernel = chains->sites[first].space == SPACE_KERNEL;
	if (tree_stack(chains->tree, chains->frames, chains->frame_count, shape->status,
		       &model.stack_id, err))
		return -1;
	return tallies_find(chains->tallies, &model, index, err);
}

/* Hash all that a stack depends on. @rest is its deferred or unwound part. */
static struct chain_hash hash_chain(const struct chains *chains, const struct chain_input *input,
				    struct prec_bytes rest, uint32_t status)
{
	const struct prec_record *record = input->record;
	struct prec_words chain = chain_of(&record->sample);
	size_t count = chain.count;
	struct {
		uint64_t ip, user_generation, kernel_generation, kind;
		XXH128_hash_t chain, rest;
	} key = {
		.ip = record->sample.ip,
		.user_generation = input->process ? input->process->addresses.generation : 0,
		.kernel_generation = chains->resolver->machine->kernel.generation,
		.kind = (uint64_t)record->event << 32 | status << 8 | space_of_sample(record),
	};

	/* A deferred chain's cookie differs each time. */
	if (count >= 2 && prec_word(chain, count - 2) == PREC_CONTEXT_USER_DEFERRED)
		count--;
	key.chain = XXH3_128bits(chain.data, 8 * count);
	if (rest.size)
		key.rest = XXH3_128bits(rest.data, rest.size);
	XXH128_hash_t hash = XXH3_128bits(&key, sizeof(key));

	return (struct chain_hash){ { hash.low64, hash.low64 >> 32, hash.high64 | 1 } };
}

static struct prec_bytes deferred_bytes(const struct chain_input *input)
{
	return (struct prec_bytes){ input->deferred.data, 8 * input->deferred.count };
}

void chains_expect(struct chains *chains, struct chain_input *input)
{
	input->hash = hash_chain(chains, input, deferred_bytes(input), STACK_FROM_KERNEL);
	input->is_expected = true;
	if (chains->known.capacity) {
		const char *home = (const char *)known_home(&chains->known, input->hash);

		__builtin_prefetch(home);
		__builtin_prefetch(home + CACHE_LINE_BYTES);
	}
}

static int unwind_and_hash(struct chains *chains, const struct chain_input *input,
			   struct unwind_result *unwound, struct shape *shape,
			   struct chain_hash *ret, struct prec_error *err)
{
	struct prec_bytes rest = deferred_bytes(input);

	if (has_stack_copy(&input->record->sample)) {
		if (unwind(chains, input, unwound, err))
			return -1;
		shape->status = unwound->status;
	}
	if (unwound->frame_count) {
		if (!prec_grow(chains->sites, chains->site_capacity, unwound->frame_count))
			return prec_fail_memory(err);
		for (size_t i = 0; i < unwound->frame_count; i++)
			chains->sites[i] = (struct site){ unwound->frames[i].address, SPACE_USER,
							  unwound->frames[i].is_return };
		rest = (struct prec_bytes){ (const uint8_t *)chains->sites,
					    unwound->frame_count * sizeof(struct site) };
	}
	*ret = hash_chain(chains, input, rest, shape->status);
	return 0;
}

int chains_find(struct chains *chains, const struct chain_input *input, uint32_t *ret,
		struct prec_error *err)
{
	struct shape shape = { .status = STACK_FROM_KERNEL };
	struct unwind_result unwound = { 0 };
	struct chain_hash hash = input->hash;

	if (!input->is_expected && unwind_and_hash(chains, input, &unwound, &shape, &hash, err))
		return -1;
	const uint32_t *known = known_find(&chains->known, hash);

	if (known) {
		*ret = *known;
		return 0;
	}
	if (build(chains, input, &unwound, &shape, ret, err))
		return -1;
	if (!shape.depends_on_time && !known_add(&chains->known, hash, *ret))
		return prec_fail_memory(err);
	return 0;
}

void chains_free(struct chains *chains)
{
	if (chains->unwinder)
		unwinder_destroy(chains->unwinder);
	known_free(&chains->known);
	free(chains->sites);
	free(chains->frames);
}
