/* The encoder's dictionary, and what is coded with it: call chains, registers, words of stacks. */
#include "libformat/container/columns_encoder.h"

/* The high half chooses a slot, and the low half is its tag. */
static uint32_t hash_word(uint64_t value)
{
	return (value ^ value >> 32) * 0x9e3779b97f4a7c15 >> 32;
}

static const struct word_slot *home_of(const struct prec_encoder *e, uint64_t value)
{
	return &e->word_slots[hash_word(value) >> 16];
}

/* The dictionary's number for @value. *is_new says whether it was added just now. */
static uint32_t number_word(struct prec_encoder *e, uint64_t value, bool *is_new)
{
	uint32_t hash = hash_word(value);
	uint16_t at = hash >> 16, tag = hash;
	struct word_slot *slot;

	*is_new = false;
	while ((slot = &e->word_slots[at++])->number)
		if (slot->tag == tag && e->model.words[slot->number].value == value)
			return slot->number;
	uint32_t word = prec_model_add_word(&e->model, value);

	*is_new = true;
	/* One slot stays free, to end a search. */
	if (word < WORD_SLOTS - 1)
		*slot = (struct word_slot){ word, tag };
	return word;
}

static inline void put_byte(struct prec_encoder *e, const struct follower_group *group,
			    size_t column, uint8_t byte)
{
	prec_buf_u8(&e->columns[group->first_column + column], byte);
}

/* The low @count bytes of @number, one to each column. */
static void put_spread(struct prec_encoder *e, size_t first_column, size_t count, uint64_t number)
{
	for (size_t i = 0; i < count; i++)
		prec_buf_u8(&e->columns[first_column + i], number >> 8 * i);
}

static void put_far(struct prec_encoder *e, struct follower_group *group, uint64_t address)
{
	struct recent_places *regions = &group->regions;
	size_t position = prec_recent_find(regions, address);

	put_byte(e, group, GROUP_CODES, FOLLOWER_NEW);
	if (position < regions->count) {
		put_byte(e, group, GROUP_REGIONS, position + 1);
		put_spread(e, group->first_column + GROUP_FAR, REGION_BYTES,
			   address - area_start(recent_at(regions, position)));
		prec_recent_renew(regions, position, address);
	} else {
		put_byte(e, group, GROUP_REGIONS, 0);
		put_spread(e, COLUMN_NEW_ADDRESSES, 8, address);
		prec_recent_insert(regions, NEW_REGION_POSITION, address);
	}
	prec_recent_insert(&group->areas, 0, address);
}

/* Not a difference from the context: without frame pointers, that is often a stray word. */
static void put_address(struct prec_encoder *e, struct follower_group *group, uint64_t address)
{
	size_t position = prec_recent_find(&group->areas, address);

	if (position == group->areas.count) {
		put_far(e, group, address);
		return;
	}
	uint64_t old = recent_at(&group->areas, position), difference = address - old;

	put_byte(e, group, GROUP_CODES, FOLLOWER_FIRST_AREA + position);
	/* The low byte is signed, so that a short step back has a high byte of 0 too. */
	put_byte(e, group, GROUP_NEAR_HIGH, (difference + 0x80) >> 8);
	put_byte(e, group, near_low_column(old), difference);
	prec_recent_renew(&group->areas, position, address);
}

static void put_known(struct prec_encoder *e, struct follower_group *group, uint32_t word)
{
	uint32_t *last = &group->last_known[(uint8_t)word];

	put_byte(e, group, GROUP_CODES, FOLLOWER_KNOWN);
	put_byte(e, group, GROUP_KNOWN_LOW, word);
	put(e, group->first_column + GROUP_KNOWN_HIGH, word == *last ? 0 : (word >> 8) + 1);
	*last = word;
}

uint32_t prec_put_follower(struct prec_encoder *e, uint32_t context, enum role role, uint64_t value)
{
	bool is_new;
	uint32_t word = number_word(e, value, &is_new);
	struct follower_list *list = &e->model.words[context].followers[role];
	struct follower_group *group = prec_model_group(&e->model, context, role);

	if (is_new) {
		put_address(e, group, value);
	} else {
		for (size_t rank = 0; rank < list_length(list); rank++) {
			if (prec_model_follower(&e->model, list, rank)->word == word) {
				put_byte(e, group, GROUP_CODES, FOLLOWER_FIRST_RANK + rank);
				return prec_model_use_follower(&e->model, list, rank);
			}
		}
		put_known(e, group, word);
	}
	prec_model_add_follower(&e->model, context, role, word);
	return word;
}

/*
 * Callers go outermost first. Those that are their context's first follower are only counted,
 * and a chain with none of them, as stray words make, has no counts.
 */
static uint32_t put_callers(struct prec_encoder *e, const uint8_t *callers, size_t count,
			    bool *has_hits)
{
	struct columns_model *model = &e->model;
	size_t hits = 0, start = e->columns[COLUMN_HITS].size;
	uint32_t context = 0;

	while (count--) {
		uint64_t value = prec_load64(callers + 8 * count, false);
		struct follower_list *list = &model->words[context].followers[ROLE_CALLER];

		if (list_length(list) && model->words[list->first.word].value == value) {
			context = prec_model_use_follower(model, list, 0);
			*has_hits = true;
			hits++;
			continue;
		}
		put(e, COLUMN_HITS, hits + 1);
		hits = 0;
		context = prec_put_follower(e, context, ROLE_CALLER, value);
	}
	if (hits)
		put(e, COLUMN_HITS, 0);
	if (!*has_hits)
		e->columns[COLUMN_HITS].size = start;
	return context;
}

bool prec_put_chain(struct prec_encoder *e, struct layout_field *field, size_t column,
		    const struct prec_words *chain, uint64_t *leaf)
{
	bool marked = chain->count && prec_is_context_marker(prec_word(*chain, 0));
	uint64_t marker = marked ? prec_word(*chain, 0) : 0;
	bool changed = marker != field->previous, has_hits = false;
	size_t count = chain->count - marked;

	if (changed)
		put(e, COLUMN_MARKERS, -marker);
	field->previous = marker;
	if (count) {
		const uint8_t *callers = chain->data + 8 * ((size_t)marked + 1);

		*leaf = prec_word(*chain, marked);
		__builtin_prefetch(&e->model.words[home_of(e, *leaf)->number]);
		prec_put_follower(e, put_callers(e, callers, count - 1, &has_hits), ROLE_LEAF,
				  *leaf);
	}
	put(e, chain_column(marker, column), count << 1 | has_hits);
	return changed;
}

void prec_put_value(struct prec_encoder *e, size_t column, uint64_t value, uint64_t *old)
{
	bool is_new;

	if (value == *old) {
		put(e, column, VALUE_SAME);
		return;
	}
	uint32_t word = number_word(e, value, &is_new);

	put(e, column, is_new ? VALUE_NEW : VALUE_FIRST_KNOWN + (uint64_t)word - 1);
	if (is_new)
		put(e, COLUMN_DIFFERENCES, zigzag(value - *old));
	*old = value;
}

/*
 * The workload has had the cache since the last batch. The words that are seldom met are a sample's
 * ip, which is one of its first two, and without frame pointers the two that end its chain.
 */
void prec_encoder_expect(const struct prec_encoder *encoder, const uint8_t *record)
{
	size_t size = prec_header_load(record, false).size;

	for (size_t at = 0; size >= PREC_HEADER_BYTES + 16 && at < 16; at += 8) {
		__builtin_prefetch(
			home_of(encoder, prec_load64(record + PREC_HEADER_BYTES + at, false)));
		__builtin_prefetch(home_of(encoder, prec_load64(record + size - 16 + at, false)));
	}
}
