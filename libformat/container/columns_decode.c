/*
 * Columns back into plain runs of records. The columns are untrusted: a read past one's end
 * gives zeros and fails the block, and every loop is bounded by the room left in the output.
 */
#include "libformat/base/limits.h"
#include "libformat/container/block.h"
#include "libformat/container/columns.h"
#include "libformat/container/columns_model.h"

struct decoder {
	struct columns_model model;
	struct prec_cursor columns[COLUMN_COUNT];
	struct prec_user_coder *user; /* NULL until the first user part. */
	uint8_t *at, *end;
	uint8_t *run; /* The header of the current run. */
	bool malformed;
};

static inline uint64_t get(struct decoder *d, size_t column)
{
	return prec_cursor_varint(&d->columns[column]);
}

/* Take @count items of the output; NULL if they do not fit. */
static inline uint8_t *claim(struct decoder *d, uint64_t count, size_t item_size)
{
	if (count > (size_t)(d->end - d->at) / item_size) {
		d->malformed = true;
		return NULL;
	}
	d->at += count * item_size;
	return d->at - count * item_size;
}

static inline void emit(struct decoder *d, uint64_t word)
{
	uint8_t *to = claim(d, 1, 8);

	if (to)
		prec_store(to, 8, word, false);
}

static void copy(struct decoder *d, size_t column, uint64_t size)
{
	const uint8_t *from = prec_cursor_take(&d->columns[column], size);
	uint8_t *to = from ? claim(d, size, 1) : NULL;

	if (to)
		memcpy(to, from, size);
}

static uint32_t known_word(struct decoder *d, uint64_t number)
{
	if (number && number < d->model.word_count)
		return number;
	d->malformed = true;
	return 0;
}

static inline uint8_t get_byte(struct decoder *d, const struct follower_group *group, size_t column)
{
	return prec_cursor_u8(&d->columns[group->first_column + column]);
}

/* A number of @count bytes, one from each column. */
static uint64_t get_spread(struct decoder *d, size_t first_column, size_t count)
{
	uint64_t number = 0;

	for (size_t i = 0; i < count; i++)
		number |= (uint64_t)prec_cursor_u8(&d->columns[first_column + i]) << 8 * i;
	return number;
}

/* Renew the address at @position, with new low bits. */
static uint64_t renew(struct recent_places *recent, size_t position, uint64_t low)
{
	uint64_t mask = (1ull << recent->low_bits) - 1;
	uint64_t address = (recent_at(recent, position) & ~mask) | (low & mask);

	prec_recent_renew(recent, position, address);
	return address;
}

static uint64_t get_near(struct decoder *d, struct follower_group *group, size_t position)
{
	if (position >= group->areas.count) {
		d->malformed = true;
		return 0;
	}
	uint64_t old = recent_at(&group->areas, position);
	uint64_t high = get_byte(d, group, GROUP_NEAR_HIGH);
	int8_t low = (int8_t)get_byte(d, group, near_low_column(old));

	return renew(&group->areas, position, old + (high << 8) + low);
}

static uint64_t get_far(struct decoder *d, struct follower_group *group)
{
	struct recent_places *regions = &group->regions;
	size_t code = get_byte(d, group, GROUP_REGIONS);
	uint64_t address = 0;

	if (code > regions->count) {
		d->malformed = true;
	} else if (code) {
		uint64_t offset = get_spread(d, group->first_column + GROUP_FAR, REGION_BYTES);

		address =
			renew(regions, code - 1, area_start(recent_at(regions, code - 1)) + offset);
	} else {
		address = get_spread(d, COLUMN_NEW_ADDRESSES, 8);
		prec_recent_insert(regions, NEW_REGION_POSITION, address);
	}
	prec_recent_insert(&group->areas, 0, address);
	return address;
}

static uint32_t get_known(struct decoder *d, struct follower_group *group)
{
	uint8_t low = get_byte(d, group, GROUP_KNOWN_LOW);
	uint64_t code = get(d, group->first_column + GROUP_KNOWN_HIGH);
	uint32_t *last = &group->last_known[low];

	return *last = known_word(d, code ? (code - 1) << 8 | low : *last);
}

static inline uint32_t ranked_follower(struct decoder *d, uint32_t context, enum role role,
				       size_t rank)
{
	struct follower_list *list = &d->model.words[context].followers[role];

	if (rank < list_length(list))
		return prec_model_use_follower(&d->model, list, rank);
	d->malformed = true;
	return 0;
}

static uint32_t get_follower(struct decoder *d, uint32_t context, enum role role)
{
	struct follower_group *group = prec_model_group(&d->model, context, role);
	uint8_t code = get_byte(d, group, GROUP_CODES);
	uint32_t word;

	if (code >= FOLLOWER_FIRST_RANK && code < FOLLOWER_FIRST_AREA)
		return ranked_follower(d, context, role, code - FOLLOWER_FIRST_RANK);
	if (code == FOLLOWER_KNOWN)
		word = get_known(d, group);
	else if (code == FOLLOWER_NEW)
		word = prec_model_add_word(&d->model, get_far(d, group));
	else
		word = prec_model_add_word(&d->model,
					   get_near(d, group, code - FOLLOWER_FIRST_AREA));
	prec_model_add_follower(&d->model, context, role, word);
	return word;
}

static uint32_t get_callers(struct decoder *d, uint8_t *callers, size_t count, bool has_hits)
{
	uint32_t context = 0;

	while (count) {
		uint64_t code = has_hits ? get(d, COLUMN_HITS) : 1;
		uint64_t hits = code ? code - 1 : count;

		if (code > count) {
			d->malformed = true;
			break;
		}
		while (hits--) {
			context = ranked_follower(d, context, ROLE_CALLER, 0);
			prec_store(callers + 8 * --count, 8, d->model.words[context].value, false);
		}
		if (code) {
			context = get_follower(d, context, ROLE_CALLER);
			prec_store(callers + 8 * --count, 8, d->model.words[context].value, false);
		}
	}
	return context;
}

/* Returns the leaf, or 0 if there is none. */
static uint64_t get_chain(struct decoder *d, struct layout_field *field, size_t column,
			  bool changed)
{
	if (changed)
		field->previous = -get(d, COLUMN_MARKERS);
	uint64_t shape = get(d, chain_column(field->previous, column)), count = shape >> 1;

	emit(d, count + !!field->previous);
	if (field->previous)
		emit(d, field->previous);
	uint8_t *chain = claim(d, count, 8);

	if (!chain || !count)
		return 0;
	uint32_t leaf = get_follower(d, get_callers(d, chain + 8, count - 1, shape & 1), ROLE_LEAF);

	prec_store(chain, 8, d->model.words[leaf].value, false);
	return d->model.words[leaf].value;
}

static void get_value(struct decoder *d, size_t column, uint64_t *value)
{
	uint64_t code = get(d, column);

	if (code == VALUE_NEW) {
		*value += unzigzag(get(d, COLUMN_DIFFERENCES));
		prec_model_add_word(&d->model, *value);
	} else if (code != VALUE_SAME) {
		*value = d->model.words[known_word(d, code - VALUE_FIRST_KNOWN + 1)].value;
	}
}

static void get_words(struct decoder *d, struct layout_field *field, size_t column)
{
	uint64_t count = get(d, column);
	uint8_t *words = claim(d, count, 8);

	for (size_t i = 0; words && i < count; i++) {
		uint64_t *value = &field->words[i % REMEMBERED_WORDS];

		if (field->codec == CODEC_REGISTERS)
			get_value(d, column, value);
		else
			*value += unzigzag(get(d, column));
		prec_store(words + 8 * i, 8, *value, false);
	}
}

static void update_image(struct decoder *d, uint64_t *image, size_t slot, size_t count)
{
	for (size_t at = 0; at < count;) {
		uint64_t code = get(d, COLUMN_STACK_RUNS);

		if (!code)
			return;
		uint64_t changed = get(d, COLUMN_STACK_RUNS);

		if (code > count - at || !changed || changed > count - at - (code - 1)) {
			d->malformed = true;
			return;
		}
		for (at += code - 1; changed--; at++)
			get_value(d, COLUMN_STACK_WORDS, &image[(slot + at) % IMAGE_WORDS]);
	}
}

static void get_stack(struct decoder *d, struct layout_field *field, size_t column)
{
	uint64_t size = field->previous;

	emit(d, size);
	if (!size)
		return;
	uint64_t used = get(d, column);
	uint8_t *stack = claim(d, size, 1);
	uint64_t *image = prec_model_image(&d->model);

	d->malformed |= size % 8 || size > PREC_MAX_RECORD_BYTES || used > size;
	if (!stack || !image || d->malformed)
		return;
	size_t count = (used + 7) / 8;

	field->step += get(d, column);
	size_t slot = (field->step - count) % IMAGE_WORDS;

	update_image(d, image, slot, count);
	if (!PREC_HOST_BIG_ENDIAN && slot + count <= IMAGE_WORDS)
		memcpy(stack, &image[slot], 8 * count);
	else
		for (size_t i = 0; i < count; i++)
			prec_store(stack + 8 * i, 8, image[(slot + i) % IMAGE_WORDS], false);
	memset(stack + used, 0, size - used);
	emit(d, used);
}

static inline uint64_t get_change(struct decoder *d, size_t column, bool changed,
				  uint64_t *previous)
{
	if (changed)
		*previous += unzigzag(get(d, column));
	return *previous;
}

static uint64_t get_time(struct decoder *d, struct layout_field *field, size_t column)
{
	uint64_t code = get(d, column) << 8;

	return prec_model_advance_time(field, code | prec_cursor_u8(&d->columns[COLUMN_TIME_LOW]));
}

/* False if the record cannot go on. */
static bool get_user_part(struct decoder *d, uint64_t thread)
{
	if (!d->user)
		d->user = prec_user_coder_create(NULL, &d->columns[COLUMN_USER_PARTS]);
	d->malformed |= !d->user || !prec_user_part_get(d->user, thread) ||
			d->columns[COLUMN_USER_PARTS].failed;
	d->model.failed |= !d->user || prec_user_coder_failed(d->user);
	return !d->malformed;
}

/* Returns its size. */
static size_t emit_user_field(struct decoder *d, enum prec_user_field field)
{
	size_t size = prec_user_field_size(d->user, field);
	uint8_t *to = claim(d, size, 1);

	if (to)
		prec_user_field_store(d->user, field, to);
	return size;
}

static uint64_t get_user_chain(struct decoder *d, struct layout_field *field, size_t column,
			       bool changed)
{
	uint8_t *count = d->at;
	uint64_t leaf = get_chain(d, field, column, changed);
	size_t added = emit_user_field(d, PREC_USER_CHAIN) / 8;

	if (!d->malformed)
		prec_store(count, 8, prec_load64(count, false) + added, false);
	return leaf;
}

static void get_record(struct decoder *d, struct columns_layout *layout)
{
	uint64_t mask = get(d, COLUMN_MASKS), leaf = 0;
	uint16_t misc = get_change(d, COLUMN_MISC, mask & 1, &layout->misc);
	uint8_t *header = claim(d, 1, PREC_HEADER_BYTES), *ip = NULL;
	bool ip_differs = false;

	for (size_t i = 0; i < layout->count; i++) {
		struct layout_field *field = &layout->fields[i];
		size_t column = layout->first_column + i;
		bool changed = mask & field->bit;

		switch (field->codec) {
		case CODEC_WORD:
			emit(d, get_change(d, column, changed, &field->previous));
			break;
		case CODEC_TIME:
			emit(d, get_time(d, field, column));
			break;
		case CODEC_IP:
			d->malformed |= ip != NULL;
			ip = claim(d, 1, 8);
			ip_differs = changed;
			break;
		case CODEC_CHAIN:
			leaf = get_chain(d, field, column, changed);
			break;
		case CODEC_COUNTERS:
		case CODEC_REGISTERS:
			get_words(d, field, column);
			break;
		case CODEC_STACK:
			get_change(d, column, changed, &field->previous);
			get_stack(d, field, column);
			break;
		case CODEC_THREAD:
			emit(d, get_change(d, column, changed, &field->previous));
			if (!get_user_part(d, field->previous))
				return;
			break;
		case CODEC_USER_CHAIN:
			leaf = get_user_chain(d, field, column, changed);
			break;
		case CODEC_USER_REGISTERS:
			emit_user_field(d, PREC_USER_REGISTERS);
			leaf = leaf ? leaf : prec_user_part_ip(d->user);
			break;
		case CODEC_USER_STACK:
			emit_user_field(d, PREC_USER_STACK);
			break;
		default:
			copy(d, COLUMN_BYTES, get_change(d, column, changed, &field->previous));
		}
	}
	if (ip) {
		uint32_t word = ip_differs ? get_follower(d, 0, ROLE_LEAF) : 0;

		prec_store(ip, 8, ip_differs ? d->model.words[word].value : leaf, false);
	}
	if (!header || d->at - header > PREC_MAX_RECORD_BYTES)
		d->malformed = true;
	else
		prec_header_store(
			header, (struct prec_header){ layout->type, misc, d->at - header }, false);
}

static void get_verbatim(struct decoder *d)
{
	struct prec_cursor peek = d->columns[COLUMN_VERBATIM];
	const uint8_t *header = prec_cursor_take(&peek, PREC_HEADER_BYTES);
	size_t size = header ? prec_header_load(header, false).size : 0;

	d->malformed |= size < PREC_HEADER_BYTES;
	copy(d, COLUMN_VERBATIM, size);
	d->malformed |= d->columns[COLUMN_VERBATIM].failed;
}

static struct columns_layout *get_layout(struct decoder *d)
{
	uint32_t type = get(d, COLUMN_LAYOUTS);
	uint64_t count = get(d, COLUMN_LAYOUTS);
	struct prec_bytes codecs = prec_cursor_bytes(&d->columns[COLUMN_LAYOUTS], count);

	d->malformed |= d->columns[COLUMN_LAYOUTS].failed || count > MAX_LAYOUT_FIELDS ||
			d->model.layout_count == MAX_LAYOUTS;
	for (size_t i = 0, threads = 0; i < codecs.size; i++) {
		threads += codecs.data[i] == CODEC_THREAD;
		d->malformed |= codecs.data[i] >= CODEC_COUNT ||
				(codecs.data[i] >= CODEC_THREAD && threads != 1);
	}
	return d->malformed ? NULL : prec_model_add_layout(&d->model, type, codecs.data, count);
}

static void end_run(struct decoder *d)
{
	if (d->run)
		prec_store(d->run + 4, 4, d->at - d->run - PREC_RUN_HEADER_BYTES, false);
}

static void get_item(struct decoder *d)
{
	uint64_t kind = get(d, COLUMN_KINDS);

	if (kind == KIND_RUN) {
		end_run(d);
		d->run = claim(d, 1, PREC_RUN_HEADER_BYTES);
		if (d->run)
			prec_store(d->run, 4, get(d, COLUMN_LAYOUTS) - 1, false);
	} else if (!d->run || kind >= KIND_FIRST_LAYOUT + d->model.layout_count) {
		d->malformed = true;
	} else if (kind == KIND_VERBATIM) {
		get_verbatim(d);
	} else {
		struct columns_layout *layout =
			kind == KIND_NEW_LAYOUT ? get_layout(d)
						: &d->model.layouts[kind - KIND_FIRST_LAYOUT];

		if (layout)
			get_record(d, layout);
	}
}

static bool split_columns(struct decoder *d, struct prec_bytes body)
{
	struct prec_cursor c = prec_cursor_over(body.data, body.size, false);
	uint64_t count = prec_cursor_varint(&c), sizes[COLUMN_COUNT] = { 0 };

	if (count != COLUMN_COUNT && count != COLUMN_USER_PARTS)
		return false;
	for (size_t i = 0; i < count; i++)
		sizes[i] = prec_cursor_varint(&c);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		d->columns[i] = prec_cursor_split(&c, sizes[i]);
	return !c.failed && !prec_cursor_left(&c);
}

int prec_columns_decode(struct prec_bytes body, uint8_t *out, size_t size, struct prec_error *err)
{
	struct decoder d = { .at = out, .end = out + size };

	d.malformed = !split_columns(&d, body);
	prec_model_reset(&d.model);
	while (!d.malformed && !d.model.failed && prec_cursor_left(&d.columns[COLUMN_KINDS]))
		get_item(&d);
	end_run(&d);
	prec_model_free(&d.model);
	prec_user_coder_destroy(d.user);
	if (d.model.failed)
		return prec_fail_memory(err);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		d.malformed |= d.columns[i].failed || prec_cursor_left(&d.columns[i]);
	if (d.malformed || d.at != d.end)
		return prec_fail(err, PREC_ERROR_MALFORMED, "its columns do not decode");
	return 0;
}
