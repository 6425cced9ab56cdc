#include "converter/commit/shortcuts.h"

#include "libformat/base/large.h"

enum {
	SITE_BITS = 15,
	ENDING_BITS = 10,
};

struct plain_site {
	uint64_t address, tag;
	uint32_t frames[3], count;
};

/* A stack from its last plain site on. */
struct ending {
	uint64_t hash;
	uint32_t culprit_id;
	uint8_t status, count;
	bool is_probed;
	uint32_t frames[12];
};

/* Both are direct-mapped. */
struct shortcuts {
	struct plain_site sites[1 << SITE_BITS];
	struct ending endings[1 << ENDING_BITS];
};

/* Its addresses, if they are all of user code and begin with its ip. */
static struct prec_words user_addresses(const struct stack_request *request)
{
	struct prec_words chain = prec_sample_chain(&request->record->sample);

	if (chain.count < 3 || space_of_sample(request->record) != SPACE_USER ||
	    prec_word(chain, 0) != PERF_CONTEXT_USER ||
	    prec_word(chain, 1) != request->record->sample.ip)
		return (struct prec_words){ 0 };
	return (struct prec_words){ chain.data + 8, chain.count - 1, chain.big_endian };
}

/* That of an innermost address, which is never 0. A return address has 1 more. */
static uint64_t tag_of(const struct address_view *view, int event)
{
	return space_generation(view->user) << 18 | (event + 1) << 1;
}

static size_t slot_of_site(uint64_t address, uint64_t tag)
{
	return (address + (tag << 20)) * 0x9e3779b97f4a7c15 >> (64 - SITE_BITS);
}

/* The length counts too, since a chain may have been cut at the kernel's limit. */
static uint64_t hash_ending(struct prec_words addresses, size_t last_plain, uint64_t tag)
{
	uint64_t hash = prec_mix(tag) + addresses.count;

	for (size_t i = last_plain; i < addresses.count; i++)
		hash = prec_mix(hash) + prec_word(addresses, i);
	return prec_mix(hash) | 1;
}

void shortcuts_prefetch(const struct stack_walker *walker, const struct address_view *view,
			int event, uint64_t ip)
{
	if (walker->shortcuts)
		__builtin_prefetch(
			&walker->shortcuts->sites[slot_of_site(ip, tag_of(view, event))]);
}

size_t shortcuts_take(const struct stack_walker *walker, const struct stack_request *request,
		      struct prec_buf *out)
{
	const struct shortcuts *known = walker->shortcuts;
	struct prec_words addresses = user_addresses(request);
	const struct plain_site *site, *last = NULL;
	const struct ending *ending;
	uint64_t tag = tag_of(&request->view, request->record->event);
	size_t plain = 0;

	if (!known || !prec_buf_reserve(out, sizeof(struct listed_stack) + sizeof(ending->frames) +
						     addresses.count * sizeof(site->frames)))
		return 0;
	struct listed_stack *listed = (void *)(out->data + out->size);
	uint32_t *to = listed->frames;

	for (; plain < addresses.count; plain++, tag |= 1, to += site->count, last = site) {
		uint64_t address = prec_word(addresses, plain);

		site = &known->sites[slot_of_site(address, tag)];
		if (site->address != address || site->tag != tag)
			break;
		memcpy(to, site->frames, sizeof(site->frames));
	}
	if (plain < 2)
		return 0;
	uint64_t hash = hash_ending(addresses, plain - 1, tag);

	ending = &known->endings[hash >> (64 - ENDING_BITS)];
	if (ending->hash != hash)
		return 0;
	to -= last->count;
	memcpy(to, ending->frames, sizeof(ending->frames));
	to += ending->count;
	listed->model =
		(struct tally){ .culprit_id = ending->culprit_id, .is_probed = ending->is_probed };
	listed->status = ending->status;
	out->size = (uint8_t *)to - out->data;
	return to - listed->frames;
}

static bool is_plain(const struct resolver *resolver, const struct resolved_site *site)
{
	return site->location && site->is_code && !site->has_choices &&
	       site->number < resolver->fact_capacity && resolver->facts[site->number].is_plain &&
	       catalog_known_place(site)->count <= PREC_COUNT_OF(((struct plain_site *)0)->frames);
}

void shortcuts_learn(struct stack_walker *walker, const struct stack_request *request,
		     const struct sample_stack *stack, const struct listed_stack *listed)
{
	struct prec_words addresses = user_addresses(request);
	size_t plain = 0, frames = 0, before_last = 0;
	uint64_t tag = tag_of(&request->view, request->record->event);

	if (!walker->shortcuts && addresses.count)
		walker->shortcuts = prec_large_calloc(1, sizeof(*walker->shortcuts));
	if (!walker->shortcuts)
		return;
	for (; plain < addresses.count && plain < stack->count; plain++, tag |= 1) {
		const struct resolved_site *site = &stack->sites[plain];

		if (site->address != prec_word(addresses, plain) || (plain && site[-1].gap) ||
		    !is_plain(&walker->resolver, site))
			break;
		struct plain_site *known =
			&walker->shortcuts->sites[slot_of_site(site->address, tag)];
		const struct place *place = catalog_known_place(site);

		*known = (struct plain_site){ site->address, tag, .count = place->count };
		memcpy(known->frames, place->frames, place->count * sizeof(*place->frames));
		before_last = frames;
		frames += place->count;
	}
	struct ending ending = { .culprit_id = listed->model.culprit_id,
				 .status = listed->status,
				 .count = listed->path.count - before_last,
				 .is_probed = listed->model.is_probed };

	if (plain < 2 || listed->path.count - before_last > PREC_COUNT_OF(ending.frames))
		return;
	ending.hash = hash_ending(addresses, plain - 1, tag);
	memcpy(ending.frames, listed->frames + before_last, ending.count * sizeof(*ending.frames));
	walker->shortcuts->endings[ending.hash >> (64 - ENDING_BITS)] = ending;
}
