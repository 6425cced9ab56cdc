/* Records into columns, one at a time, so that no block is ever held in its plain form. */
#include "libformat/container/columns_encoder.h"

#include <stdlib.h>
#include <sys/param.h>

/* Past these a larger block gains little, and costs the recorder memory. */
enum {
	FULL_WORDS = 26000,
	FULL_OTHERS = 48000,
	FULL_COLUMN_BYTES = 256 << 10,
};

/* Other records vary most in their first words and their sample_id. The rest is often text. */
enum {
	HEAD_WORDS = 2,
	TAIL_WORDS = 4,
	SIDEBAND_FIELDS = HEAD_WORDS + 1 + TAIL_WORDS,
};

struct prec_encoder *prec_encoder_create(void)
{
	struct prec_encoder *encoder = calloc(1, sizeof(*encoder));

	if (encoder && !prec_model_reset(&encoder->model)) {
		prec_encoder_destroy(encoder);
		return NULL;
	}
	return encoder;
}

void prec_encoder_destroy(struct prec_encoder *encoder)
{
	if (!encoder)
		return;
	prec_model_free(&encoder->model);
	prec_user_coder_destroy(encoder->user);
	prec_map_free(&encoder->layout_numbers);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		prec_buf_free(&encoder->columns[i]);
	prec_buf_free(&encoder->sizes);
	free(encoder);
}

void prec_encoder_reset(struct prec_encoder *encoder)
{
	prec_model_reset(&encoder->model);
	prec_user_coder_destroy(encoder->user);
	encoder->user = NULL;
	memset(encoder->word_slots, 0, sizeof(encoder->word_slots));
	prec_map_clear(&encoder->layout_numbers);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		encoder->columns[i].size = 0;
	encoder->simple_layout = encoder->unmeasured = 0;
	encoder->full = false;
}

static void put_words(struct prec_encoder *e, struct layout_field *field, size_t column,
		      struct prec_bytes bytes)
{
	put(e, column, bytes.size / 8);
	for (size_t i = 0; i < bytes.size / 8; i++) {
		uint64_t value = prec_load64(bytes.data + 8 * i, false);
		uint64_t *old = &field->words[i % REMEMBERED_WORDS];

		if (field->codec == CODEC_REGISTERS) {
			prec_put_value(e, column, value, old);
		} else {
			put(e, column, zigzag(value - *old));
			*old = value;
		}
	}
}

/* Word @index of a stack copy, with zeros after the last byte that was used. */
static inline uint64_t stack_word(struct prec_bytes used, size_t index)
{
	uint64_t word = prec_load64(used.data + 8 * index, false);

	return index < used.size / 8 ? word : word & ((1ull << used.size % 8 * 8) - 1);
}

/* The end of the words from @at on that are as the image has them. */
static size_t skip_unchanged(const uint64_t *image, size_t slot, struct prec_bytes used, size_t at)
{
	const size_t stride = 32, count = (used.size + 7) / 8;

	while (!PREC_HOST_BIG_ENDIAN && at + stride < count &&
	       (slot + at) % IMAGE_WORDS + stride <= IMAGE_WORDS &&
	       memcmp(&image[(slot + at) % IMAGE_WORDS], used.data + 8 * at, 8 * stride) == 0)
		at += stride;
	while (at < count && image[(slot + at) % IMAGE_WORDS] == stack_word(used, at))
		at++;
	return at;
}

/* The image holds each thread's stack by address, so only words that changed are written. */
static void put_stack(struct prec_encoder *e, struct layout_field *field, size_t column,
		      const struct prec_sample *sample, unsigned sp_register)
{
	struct prec_bytes used = sample->stack.used;
	size_t count = (used.size + 7) / 8;
	uint64_t *image = prec_model_image(&e->model);
	uint64_t sp = -used.size;

	if (!sample->stack.size || !image)
		return;
	if (sample->fields & PERF_SAMPLE_REGS_USER)
		prec_regs_get(&sample->regs_user, sp_register, &sp);
	size_t slot = (sp / 8 + prec_mix((uint32_t)sample->tid)) % IMAGE_WORDS;

	put(e, column, used.size);
	put(e, column, (slot + count - field->step) % IMAGE_WORDS);
	field->step = slot + count;
	for (size_t at = 0; at < count;) {
		size_t start = skip_unchanged(image, slot, used, at);

		put(e, COLUMN_STACK_RUNS, start < count ? start - at + 1 : 0);
		for (at = start; at < count; at++) {
			uint64_t *old = &image[(slot + at) % IMAGE_WORDS];

			if (*old == stack_word(used, at))
				break;
			prec_put_value(e, COLUMN_STACK_WORDS, stack_word(used, at), old);
		}
		if (start < count)
			put(e, COLUMN_STACK_RUNS, at - start);
	}
}

/* Write the difference from *previous if there is one, and return whether there was. */
static inline bool put_change(struct prec_encoder *e, size_t column, uint64_t value,
			      uint64_t *previous)
{
	if (value == *previous)
		return false;
	put(e, column, zigzag(value - *previous));
	*previous = value;
	return true;
}

/* The low byte is mostly noise, and would spoil the statistics of the rest. */
static void put_time(struct prec_encoder *e, struct layout_field *field, size_t column,
		     uint64_t time)
{
	uint64_t code = zigzag(time - field->previous - field->step);

	prec_buf_u8(&e->columns[COLUMN_TIME_LOW], code);
	put(e, column, code >> 8);
	prec_model_advance_time(field, code);
}

static bool put_run_of_bytes(struct prec_encoder *e, struct layout_field *field, size_t column,
			     struct prec_bytes bytes)
{
	prec_buf_put(&e->columns[COLUMN_BYTES], bytes.data, bytes.size);
	return put_change(e, column, bytes.size, &field->previous);
}

/* End a sample. @ip_bit is 0 unless it has an ip that its chain does not begin with. */
static inline void put_mask(struct prec_encoder *e, uint64_t mask, uint64_t ip_bit, uint64_t ip)
{
	if (ip_bit)
		prec_put_follower(e, 0, ROLE_LEAF, ip);
	put(e, COLUMN_MASKS, mask | ip_bit);
}

/* Returns the chain without the entries that the part holds. */
static struct prec_words put_user_part(struct prec_encoder *e, const struct prec_sample *sample,
				       struct prec_frame_registers registers)
{
	struct prec_words chain = sample->callchain;

	chain.count -= prec_user_part_put(e->user, sample, registers);
	e->model.failed |= prec_user_coder_failed(e->user);
	e->full |= prec_user_coder_is_full(e->user);
	return chain;
}

static void put_fields(struct prec_encoder *e, struct columns_layout *layout, uint16_t misc,
		       const struct prec_sample *sample, const struct prec_sample_layout *spans,
		       struct prec_frame_registers registers)
{
	uint64_t mask = put_change(e, COLUMN_MISC, misc, &layout->misc);
	uint64_t leaf = 0, ip_bit = 0;
	struct prec_words chain = sample->callchain;

	for (size_t i = 0; i < layout->count; i++) {
		struct layout_field *field = &layout->fields[i];
		struct prec_bytes bytes = spans->spans[i].bytes;
		size_t column = layout->first_column + i;
		bool changed = false;

		switch (field->codec) {
		case CODEC_THREAD:
			chain = put_user_part(e, sample, registers);
			/* Fall through. */
		case CODEC_WORD:
			changed = put_change(e, column, prec_load64(bytes.data, false),
					     &field->previous);
			break;
		case CODEC_TIME:
			put_time(e, field, column, sample->time);
			break;
		case CODEC_IP:
			ip_bit = field->bit;
			break;
		case CODEC_CHAIN:
		case CODEC_USER_CHAIN:
			changed = prec_put_chain(e, field, column, &chain, &leaf);
			break;
		case CODEC_USER_REGISTERS:
			leaf = leaf ? leaf : prec_user_part_ip(e->user);
			break;
		case CODEC_USER_STACK:
			break;
		case CODEC_COUNTERS:
		case CODEC_REGISTERS:
			put_words(e, field, column, bytes);
			break;
		case CODEC_STACK:
			changed = put_change(e, column, sample->stack.size, &field->previous);
			put_stack(e, field, column, sample, registers.sp);
			break;
		default:
			changed = put_run_of_bytes(e, field, column, bytes);
		}
		mask |= changed ? field->bit : 0;
	}
	put_mask(e, mask, sample->ip != leaf ? ip_bit : 0, sample->ip);
}

static enum codec codec_of(uint32_t field, bool is_pruned)
{
	switch (field) {
	case PERF_SAMPLE_TID:
		return is_pruned ? CODEC_THREAD : CODEC_WORD;
	case PERF_SAMPLE_TIME:
		return CODEC_TIME;
	case PERF_SAMPLE_IP:
		return CODEC_IP;
	case PERF_SAMPLE_CALLCHAIN:
		return is_pruned ? CODEC_USER_CHAIN : CODEC_CHAIN;
	case PERF_SAMPLE_READ:
		return CODEC_COUNTERS;
	case PERF_SAMPLE_REGS_USER:
		return is_pruned ? CODEC_USER_REGISTERS : CODEC_REGISTERS;
	case PERF_SAMPLE_REGS_INTR:
		return CODEC_REGISTERS;
	case PERF_SAMPLE_STACK_USER:
		return is_pruned ? CODEC_USER_STACK : CODEC_STACK;
	case PERF_SAMPLE_RAW:
	case PERF_SAMPLE_BRANCH_STACK:
	case PERF_SAMPLE_AUX:
		return CODEC_BYTES;
	default:
		return CODEC_WORD;
	}
}

/* Announce a record of the layout that has @key. NULL, with nothing put, if there is none. */
static struct columns_layout *put_known_layout(struct prec_encoder *e, uint64_t key)
{
	const uint64_t *known = prec_map_find(&e->layout_numbers, key);

	if (!known)
		return NULL;
	put(e, COLUMN_KINDS, KIND_FIRST_LAYOUT + *known);
	return &e->model.layouts[*known];
}

/* NULL if memory ran out. */
static struct columns_layout *put_new_layout(struct prec_encoder *e, uint64_t key, uint32_t type,
					     const uint8_t *codecs, size_t count)
{
	struct columns_layout *layout = prec_model_add_layout(&e->model, type, codecs, count);
	uint64_t *number = layout ? prec_map_insert(&e->layout_numbers, key) : NULL;

	e->model.failed |= !number;
	if (!number)
		return NULL;
	*number = e->model.layout_count - 1;
	put(e, COLUMN_KINDS, KIND_NEW_LAYOUT);
	put(e, COLUMN_LAYOUTS, type);
	put(e, COLUMN_LAYOUTS, count);
	prec_buf_put(&e->columns[COLUMN_LAYOUTS], codecs, count);
	return layout;
}

/* Whether a sample has only single words, and after them perhaps a chain. */
static bool is_simple(const struct prec_attr *attr)
{
	const uint64_t words = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
			       PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;

	return attr->sample_type && !(attr->sample_type & ~(words | PERF_SAMPLE_CALLCHAIN));
}

/*
 * The commonest samples need no parsing: this puts what put_fields() would. False, with nothing
 * put, if the sample does not fit the layout.
 */
static bool put_simple_sample(struct prec_encoder *e, const uint8_t *record, size_t number)
{
	struct prec_header header = prec_header_load(record, false);
	struct columns_layout *layout = &e->model.layouts[number];
	struct layout_field *last = &layout->fields[layout->count - 1];
	const uint8_t *at = record + PREC_HEADER_BYTES;
	size_t fixed = PREC_HEADER_BYTES + 8 * layout->count;
	bool has_chain = last->codec == CODEC_CHAIN;

	if (header.size < fixed || header.size % 8)
		return false;
	struct prec_words chain = { .data = record + fixed, .count = (header.size - fixed) / 8 };

	if (chain.count != (has_chain ? prec_load64(chain.data - 8, false) : 0))
		return false;
	put(e, COLUMN_KINDS, KIND_FIRST_LAYOUT + number);
	uint64_t mask = put_change(e, COLUMN_MISC, header.misc, &layout->misc);
	uint64_t ip = 0, leaf = 0, ip_bit = 0;
	size_t column = layout->first_column;

	for (struct layout_field *field = layout->fields; field < last + !has_chain;
	     field++, column++, at += 8) {
		uint64_t value = prec_load64(at, false);

		if (field->codec == CODEC_WORD) {
			mask |= put_change(e, column, value, &field->previous) ? field->bit : 0;
		} else if (field->codec == CODEC_TIME) {
			put_time(e, field, column, value);
		} else {
			ip = value;
			ip_bit = field->bit;
		}
	}
	if (has_chain && prec_put_chain(e, last, column, &chain, &leaf))
		mask |= last->bit;
	put_mask(e, mask, ip != leaf ? ip_bit : 0, ip);
	return true;
}

static bool begin_user_parts(struct prec_encoder *e)
{
	if (!e->user)
		e->user = prec_user_coder_create(&e->columns[COLUMN_USER_PARTS], NULL);
	e->model.failed |= !e->user;
	return e->user;
}

/* False, with nothing put, if the sample does not fit its attr or the encoding. */
static bool put_sample(struct prec_encoder *e, const uint8_t *record, int owner,
		       const struct prec_attr *attr, struct prec_frame_registers registers)
{
	struct prec_header header = prec_header_load(record, false);
	uint8_t codecs[MAX_LAYOUT_FIELDS];
	struct prec_sample_layout spans;
	struct prec_sample sample;

	if (prec_sample_split(attr, record + PREC_HEADER_BYTES, header.size - PREC_HEADER_BYTES,
			      false, &sample, &spans) ||
	    sample.unparsed)
		return false;
	bool has_stack = sample.fields & PERF_SAMPLE_STACK_USER;
	bool is_pruned = has_stack && sample.stack.pruned.word_size;

	if (is_pruned ? !prec_user_part_fits(&sample, registers) || !begin_user_parts(e)
		      : has_stack && sample.stack.size % 8)
		return false;
	uint64_t key = 2 * (uint64_t)owner + is_pruned;
	struct columns_layout *layout = put_known_layout(e, key);

	if (!layout) {
		for (size_t i = 0; i < spans.count; i++)
			codecs[i] = codec_of(spans.spans[i].bit, is_pruned);
		layout = put_new_layout(e, key, PERF_RECORD_SAMPLE, codecs, spans.count);
	}
	if (!layout)
		return true;
	put_fields(e, layout, header.misc, &sample, &spans, registers);
	if (is_simple(attr)) {
		e->simple_owner = owner;
		e->simple_layout = 1 + (layout - e->model.layouts);
	}
	return true;
}

/* False, with nothing put, unless it is one of the kernel's other records, of whole words. */
static bool put_sideband(struct prec_encoder *e, const uint8_t *record)
{
	struct prec_header header = prec_header_load(record, false);
	size_t words = header.size / 8 - 1, count = MIN(words, SIDEBAND_FIELDS);
	uint64_t key = (uint64_t)header.type << 32 | MIN(words, count + 1);
	struct prec_bytes middle = { NULL, 8 * (words - count + 1) };
	uint8_t codecs[SIDEBAND_FIELDS] = { [HEAD_WORDS] =
						    words > count ? CODEC_BYTES : CODEC_WORD };

	if (!header.type || header.type == PERF_RECORD_SAMPLE ||
	    header.type >= PREC_RECORD_USER_START || header.size % 8)
		return false;
	struct columns_layout *layout = put_known_layout(e, key);

	if (!layout && !(layout = put_new_layout(e, key, header.type, codecs, count)))
		return true;
	uint64_t mask = put_change(e, COLUMN_MISC, header.misc, &layout->misc);
	const uint8_t *at = record + PREC_HEADER_BYTES;

	for (size_t i = 0; i < count; i++) {
		struct layout_field *field = &layout->fields[i];
		size_t column = layout->first_column + i;
		bool is_word = field->codec == CODEC_WORD;

		middle.data = at;
		bool changed =
			is_word ? put_change(e, column, prec_load64(at, false), &field->previous)
				: put_run_of_bytes(e, field, column, middle);

		mask |= changed ? field->bit : 0;
		at += is_word ? 8 : middle.size;
	}
	put(e, COLUMN_MASKS, mask);
	return true;
}

void prec_encoder_run(struct prec_encoder *encoder, int32_t ring)
{
	put(encoder, COLUMN_KINDS, KIND_RUN);
	put(encoder, COLUMN_LAYOUTS, (uint32_t)((uint32_t)ring + 1));
}

static void measure(struct prec_encoder *e, size_t added)
{
	size_t total = 0;

	e->full |= e->model.word_count > FULL_WORDS || e->model.other_count > FULL_OTHERS ||
		   e->model.layout_count == MAX_LAYOUTS;
	e->unmeasured += added;
	if (e->unmeasured < FULL_COLUMN_BYTES / 8)
		return;
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		total += e->columns[i].size;
	e->full |= total > FULL_COLUMN_BYTES;
	e->unmeasured = 0;
}

void prec_encoder_add(struct prec_encoder *encoder, const uint8_t *record, int owner,
		      const struct prec_attr *attr, struct prec_frame_registers registers)
{
	struct prec_header header = prec_header_load(record, false);

	if (encoder->model.failed)
		return;
	bool is_put = attr && encoder->simple_layout && owner == encoder->simple_owner &&
		      put_simple_sample(encoder, record, encoder->simple_layout - 1);

	if (!is_put && (attr ? !put_sample(encoder, record, owner, attr, registers)
			     : !put_sideband(encoder, record))) {
		put(encoder, COLUMN_KINDS, KIND_VERBATIM);
		prec_buf_put(&encoder->columns[COLUMN_VERBATIM], record, header.size);
	}
	measure(encoder, header.size);
}

bool prec_encoder_is_full(const struct prec_encoder *encoder)
{
	return encoder->full;
}

size_t prec_encoder_finish(struct prec_encoder *encoder, const struct prec_bytes **ret)
{
	size_t count = encoder->user ? COLUMN_COUNT : COLUMN_USER_PARTS;
	bool failed = encoder->model.failed;

	if (encoder->user)
		prec_user_coder_finish(encoder->user);
	encoder->sizes.size = 0;
	prec_buf_varint(&encoder->sizes, count);
	for (size_t i = 0; i < count; i++) {
		const struct prec_buf *column = &encoder->columns[i];

		failed |= column->failed;
		prec_buf_varint(&encoder->sizes, column->size);
		encoder->pieces[1 + i] = prec_buf_bytes(column);
	}
	encoder->pieces[0] = prec_buf_bytes(&encoder->sizes);
	*ret = encoder->pieces;
	return failed || encoder->sizes.failed ? 0 : 1 + count;
}
