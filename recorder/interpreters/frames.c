#include "recorder/interpreters/frames.h"

#include <xxhash.h>

#include "libformat/record/interpreted.h"
#include "recorder/interpreters/python.h"

enum {
	/* A program can make new code for ever. What comes after this much has no names. */
	MAX_BYTES = 64 << 20,
};

/* Its name and its file follow, each with a NUL, and then its table of lines. */
struct described_code {
	uint32_t first_line, minor;
};

void frames_deinit(struct frame_numbers *numbers)
{
	prec_intern_free(&numbers->codes);
	prec_map_free(&numbers->slots);
	prec_map_free(&numbers->places);
	prec_map_free(&numbers->rows);
	prec_buf_free(&numbers->scratch);
}

static uint32_t extra_of(uint64_t word)
{
	return word >> WORD_EXTRA_SHIFT & 0xffff;
}

static uint64_t slot_key(uint32_t walker, uint64_t word)
{
	return (uint64_t)walker << 32 | extra_of(word);
}

static int take_code(struct frame_numbers *numbers, uint64_t key, struct described_code code,
		     struct prec_cursor *c, struct prec_error *err)
{
	struct prec_buf *text = &numbers->scratch;
	size_t known = numbers->codes.count;

	text->size = 0;
	prec_buf_put(text, &code, sizeof(code));
	for (enum code_part part = 0; part < PART_COUNT; part++) {
		uint64_t word = prec_cursor_u64(c);
		struct prec_bytes bytes = prec_cursor_bytes(c, (uint32_t)word);

		prec_cursor_take(c, -bytes.size % sizeof(word));
		if (part == PART_LINES) {
			prec_buf_put(text, bytes.data, bytes.size);
		} else {
			python_put_text(text, bytes, extra_of(word));
			prec_buf_u8(text, 0);
		}
	}
	uint64_t *slot = text->failed ? NULL : prec_map_insert(&numbers->slots, key);

	if (!slot)
		return prec_fail_memory(err);
	if (numbers->bytes > MAX_BYTES) {
		*slot = prec_intern_find(&numbers->codes, text->data, text->size) + 1;
		return 0;
	}
	*slot = prec_intern_add(&numbers->codes, text->data, text->size) + 1;
	numbers->bytes += *slot > known ? text->size : 0;
	return *slot ? 0 : prec_fail_memory(err);
}

/* False for the frame that Python puts under an __init__, which is no function of the program. */
static bool describe(struct prec_bytes described, uint32_t position,
		     struct prec_interpreted_frame *ret)
{
	const struct described_code *code = (const void *)described.data;
	struct prec_cursor c = prec_cursor_over(code + 1, described.size - sizeof(*code), false);

	ret->name = prec_cursor_cstr(&c);
	ret->file = prec_cursor_cstr(&c);
	ret->first_line = code->first_line;
	ret->line = python_line(code->minor, prec_cursor_bytes(&c, prec_cursor_left(&c)),
				code->first_line, position);
	return code->first_line || strcmp(ret->file, "__init__") != 0;
}

/* *@ret is 0 if the frame is left out. */
static int number_place(struct frame_numbers *numbers, uint64_t code, uint32_t position,
			uint64_t *ret, struct prec_error *err)
{
	struct prec_interpreted_frame frame = { .module = PYTHON_MODULE };
	struct prec_buf *row = &numbers->scratch;

	*ret = 0;
	if (code && !describe(numbers->codes.items[code - 1], position, &frame))
		return 0;
	row->size = 0;
	prec_interpreted_frame_write(&frame, row);
	uint64_t *number =
		row->failed ? NULL
			    : prec_map_insert(&numbers->rows, XXH3_64bits(row->data, row->size));

	if (!number)
		return prec_fail_memory(err);
	bool is_new = !*number;

	*ret = *number = is_new ? numbers->rows.count : *number;
	prec_buf_fill_in(row, 0, sizeof(frame.number), *ret);
	return is_new ? queue_send(numbers->queue, STORE_FRAME, 0, row->data, row->size, err) : 0;
}

static int put_frame(struct frame_numbers *numbers, const uint64_t *slot, uint32_t position,
		     struct prec_buf *out, struct prec_error *err)
{
	uint64_t code = slot ? *slot : 0, key = code ? code << 32 | position : 0;
	uint64_t *number = prec_map_find(&numbers->places, key);

	if (!number && !(number = prec_map_insert(&numbers->places, key)))
		return prec_fail_memory(err);
	if (!*number && number_place(numbers, code, position, number, err))
		return -1;
	if (*number)
		prec_buf_u64(out, *number);
	return 0;
}

int frames_number(struct frame_numbers *numbers, uint32_t walker, const struct walk_head *head,
		  const uint8_t *words, struct prec_buf *out, struct prec_error *err)
{
	struct prec_cursor c = prec_cursor_over(words, head->size, PREC_HOST_BIG_ENDIAN);
	size_t start = out->size;
	int result = 0;

	while (!result && prec_cursor_left(&c) >= sizeof(uint64_t)) {
		uint64_t word = prec_cursor_u64(&c);

		switch ((enum walk_word)(word >> WORD_KIND_SHIFT)) {
		case WORD_FRAME:
			result = put_frame(numbers,
					   prec_map_find(&numbers->slots, slot_key(walker, word)),
					   word, out, err);
			break;
		case WORD_UNKNOWN:
			result = put_frame(numbers, NULL, 0, out, err);
			break;
		case WORD_ANCHOR:
			prec_buf_u64(out, word % PREC_INTERPRETED_ANCHOR | PREC_INTERPRETED_ANCHOR);
			break;
		case WORD_RESTART:
			out->size = start;
			break;
		case WORD_CODE:
			result = take_code(numbers, slot_key(walker, word),
					   (struct described_code){ word, head->minor }, &c, err);
			break;
		default:
			prec_buf_u64(out, PREC_INTERPRETED_CUT);
		}
	}
	if (out->size > start) {
		prec_buf_u64(out, head->evaluator);
		prec_buf_u64(out, head->evaluator_end);
	}
	return !result && out->failed ? prec_fail_memory(err) : result;
}
