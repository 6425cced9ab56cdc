#include "libformat/container/columns_model.h"

#include <stdlib.h>
#include <sys/param.h>

static void free_layouts(struct columns_model *model)
{
	for (size_t i = 0; i < model->layout_count; i++)
		for (size_t j = 0; j < model->layouts[i].count; j++)
			free(model->layouts[i].fields[j].words);
	model->layout_count = 0;
}

bool prec_model_reset(struct columns_model *model)
{
	free_layouts(model);
	if (model->image)
		memset(model->image, 0, IMAGE_WORDS * sizeof(*model->image));
	for (size_t i = 0; i < GROUP_COUNT; i++)
		model->groups[i] = (struct follower_group){
			.first_column = COLUMN_GROUPS + i * GROUP_COLUMNS,
			.areas.low_bits = 8 * AREA_BYTES,
			.regions.low_bits = 8 * REGION_BYTES,
		};
	model->other_count = 0;
	model->failed = !prec_grow(model->words, model->word_capacity, 1);
	if (model->failed)
		return false;
	model->words[0] = (struct model_word){ 0 };
	model->word_count = 1;
	return true;
}

void prec_model_free(struct columns_model *model)
{
	free_layouts(model);
	free(model->layouts);
	free(model->words);
	free(model->others);
	free(model->image);
}

uint32_t prec_model_add_word(struct columns_model *model, uint64_t value)
{
	if (!prec_grow(model->words, model->word_capacity, model->word_count + 1)) {
		model->failed = true;
		return 0;
	}
	model->words[model->word_count] = (struct model_word){ .value = value };
	return model->word_count++;
}

struct columns_layout *prec_model_add_layout(struct columns_model *model, uint32_t type,
					     const uint8_t *codecs, size_t count)
{
	if (!prec_grow(model->layouts, model->layout_capacity, model->layout_count + 1)) {
		model->failed = true;
		return NULL;
	}
	struct columns_layout *layout = &model->layouts[model->layout_count++];
	uint64_t bit = 1;

	/* Other records end alike, in a sample_id, and are best kept from the samples' columns. */
	*layout = (struct columns_layout){ .type = type, .count = count };
	layout->first_column =
		type == PERF_RECORD_SAMPLE ? COLUMN_FIELDS : COLUMN_USER_PARTS - count;
	for (size_t i = 0; i < count; i++) {
		struct layout_field *field = &layout->fields[i];

		field->codec = codecs[i];
		if (field->codec == CODEC_COUNTERS || field->codec == CODEC_REGISTERS) {
			field->words = calloc(REMEMBERED_WORDS, sizeof(*field->words));
			model->failed |= !field->words;
		} else if (field->codec != CODEC_TIME) {
			field->bit = bit <<= 1;
		}
	}
	return model->failed ? NULL : layout;
}

uint64_t *prec_model_image(struct columns_model *model)
{
	if (!model->image)
		model->image = calloc(IMAGE_WORDS, sizeof(*model->image));
	model->failed |= !model->image;
	return model->image;
}

/* A run has room for a power of two, and moves to the end of `others` when that is used up. */
static bool make_room(struct columns_model *model, struct follower_list *list)
{
	size_t count = list_length(list) - 1, room = count ? 2 * count : 1;

	if (count & (count - 1))
		return true;
	if (!prec_grow(model->others, model->other_capacity, model->other_count + room))
		return false;
	memcpy(&model->others[model->other_count], &model->others[list_start(list)],
	       count * sizeof(*model->others));
	list->run = model->other_count << LIST_LENGTH_BITS | list_length(list);
	model->other_count += room;
	return true;
}

void prec_model_add_follower(struct columns_model *model, uint32_t context, enum role role,
			     uint32_t word)
{
	struct follower_list *list = &model->words[context].followers[role];

	if (list_length(list) && !make_room(model, list)) {
		model->failed = true;
		return;
	}
	list->run += list_length(list) < MAX_FOLLOWERS;
	*prec_model_follower(model, list, list_length(list) - 1) = (struct follower){ word, 1 };
}

static size_t hint_of(const struct recent_places *recent, uint64_t address)
{
	return ((address >> recent->low_bits) * 0x9e3779b97f4a7c15 >> 48) % RECENT_HINTS;
}

size_t prec_recent_find(const struct recent_places *recent, uint64_t address)
{
	uint8_t slot = recent->hints[hint_of(recent, address)];

	if (slot >= recent->count || (recent->addresses[slot] ^ address) >> recent->low_bits)
		return recent->count;
	return (const uint8_t *)memchr(recent->order, slot, recent->count) - recent->order;
}

/* Put @address at @to. Those from there on move back, over the one at @over. */
static void push(struct recent_places *recent, size_t to, size_t over, uint64_t address)
{
	uint8_t slot = recent->order[over];

	memmove(&recent->order[to + 1], &recent->order[to], over - to);
	recent->order[to] = slot;
	recent->addresses[slot] = address;
	recent->hints[hint_of(recent, address)] = slot;
}

void prec_recent_renew(struct recent_places *recent, size_t position, uint64_t address)
{
	push(recent, 0, position, address);
}

void prec_recent_insert(struct recent_places *recent, size_t position, uint64_t address)
{
	if (recent->count < RECENT_PLACES) {
		recent->order[recent->count] = recent->count;
		recent->count++;
	}
	push(recent, MIN(position, recent->count - 1), recent->count - 1, address);
}
