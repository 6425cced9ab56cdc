/* The read_format layouts: one counter's values, or a group's. */
#include "libformat/record/sample.h"

static size_t time_words(uint64_t format)
{
	return !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
	       !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
}

static size_t value_words(uint64_t format)
{
	return 1 + !!(format & PERF_FORMAT_ID) + !!(format & PREC_FORMAT_LOST);
}

void prec_read_parse(struct prec_cursor *c, uint64_t format, struct prec_read *ret)
{
	struct prec_cursor start = *c;
	uint64_t first = prec_cursor_u64(c);

	*ret = (struct prec_read){ .format = format };
	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		ret->enabled = prec_cursor_u64(c);
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		ret->running = prec_cursor_u64(c);
	if (format & PERF_FORMAT_GROUP) {
		ret->values = prec_cursor_words(c, first, value_words(format));
		ret->count = c->failed ? 0 : first;
	} else {
		*c = start;
		ret->values = prec_cursor_words(c, 1, value_words(format) + time_words(format));
		ret->count = !c->failed;
	}
}

void prec_read_write(const struct prec_read *read, struct prec_buf *out)
{
	if (read->format & PERF_FORMAT_GROUP) {
		prec_buf_u64(out, read->count);
		if (read->format & PERF_FORMAT_TOTAL_TIME_ENABLED)
			prec_buf_u64(out, read->enabled);
		if (read->format & PERF_FORMAT_TOTAL_TIME_RUNNING)
			prec_buf_u64(out, read->running);
	}
	prec_buf_words(out, read->values);
}

size_t prec_read_size(const struct prec_read *read)
{
	size_t head = read->format & PERF_FORMAT_GROUP ? 1 + time_words(read->format) : 0;

	return 8 * (head + read->values.count);
}

struct prec_read_value prec_read_value(const struct prec_read *read, size_t index)
{
	size_t at = index * value_words(read->format);
	struct prec_read_value value = { .value = prec_word(read->values, at++) };

	if (!(read->format & PERF_FORMAT_GROUP))
		at += time_words(read->format);
	if (read->format & PERF_FORMAT_ID)
		value.id = prec_word(read->values, at++);
	if (read->format & PREC_FORMAT_LOST)
		value.lost = prec_word(read->values, at);
	return value;
}

void prec_read_visit(const struct prec_read *read, const struct prec_visitor *visitor)
{
	prec_visit(visitor, PREC_VALUE_OBJECT, "read", 0);
	if (read->format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		prec_visit(visitor, PREC_VALUE_UNSIGNED, "enabled", read->enabled);
	if (read->format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		prec_visit(visitor, PREC_VALUE_UNSIGNED, "running", read->running);
	prec_visit(visitor, PREC_VALUE_LIST, "values", 0);
	for (size_t i = 0; i < read->count; i++) {
		struct prec_read_value value = prec_read_value(read, i);

		prec_visit(visitor, PREC_VALUE_OBJECT, NULL, 0);
		prec_visit(visitor, PREC_VALUE_UNSIGNED, "value", value.value);
		if (read->format & PERF_FORMAT_ID)
			prec_visit(visitor, PREC_VALUE_UNSIGNED, "id", value.id);
		if (read->format & PREC_FORMAT_LOST)
			prec_visit(visitor, PREC_VALUE_UNSIGNED, "lost", value.lost);
		prec_visit(visitor, PREC_VALUE_END, NULL, 0);
	}
	prec_visit(visitor, PREC_VALUE_END, NULL, 0);
	prec_visit(visitor, PREC_VALUE_END, NULL, 0);
}
