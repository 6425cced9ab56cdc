/*
 * A perf.data's header: its byte order and form, its events, and where its records and features
 * lie. Every section that this leaves in the survey is inside the file.
 */
#include "libformat/perfdata/perfdata.h"
#include "libformat/perfdata/pruned.h"
#include "libformat/perfdata/survey.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	MAGIC_BYTES = 8,
	BITMAP_BYTES = PREC_PD_FEATURE_COUNT / 8,
	EVENT_TYPE_NAME_BYTES = 64,
};

struct file_header {
	uint64_t size, attr_entry_size;
	struct prec_pd_section attrs, data, event_types;
	const uint8_t *bitmap; /* NULL in the oldest files. */
};

static bool is_version_1(const uint8_t *magic)
{
	return memcmp(magic, "PERFFILE", MAGIC_BYTES) == 0;
}

bool prec_perfdata_recognize(const uint8_t *first_bytes, size_t size)
{
	return size >= MAGIC_BYTES &&
	       (is_version_1(first_bytes) || prec_load64(first_bytes, false) == PREC_PD_MAGIC ||
		prec_load64(first_bytes, true) == PREC_PD_MAGIC);
}

static struct prec_pd_section take_section(struct prec_cursor *c)
{
	struct prec_pd_section section = { .present = true };

	section.offset = prec_cursor_u64(c);
	section.size = prec_cursor_u64(c);
	return section;
}

int prec_pd_add_event(struct prec_pd_survey *s, struct prec_bytes attr, struct prec_cursor *ids)
{
	uint32_t index = s->events->count;

	if (prec_events_set(s->events, index, &(struct prec_event){ .stored_attr = attr },
			    s->err) ||
	    prec_pd_unmark_event(&s->recording->defs, index, s->err))
		return -1;
	s->has_pruned |= s->events->items[index].flags & PREC_EVENT_PRUNED;
	if (!s->off_cpu.searched && prec_pd_may_be_off_cpu(&s->events->items[index].attr))
		s->off_cpu.possible = true;
	while (prec_cursor_left(ids) >= 8) {
		if (prec_pd_add_id(s, (struct prec_id){ prec_cursor_u64(ids), index, -1, -1 }))
			return -1;
	}
	return 0;
}

/* @id_bytes adds up the lists of ids, which cannot honestly overlap. */
static int read_attr_entry(struct prec_pd_survey *s, struct prec_cursor entry,
			   struct prec_buf *id_buf, uint64_t *id_bytes)
{
	struct prec_bytes attr = prec_cursor_bytes(&entry, entry.size - PREC_PD_SECTION_BYTES);
	struct prec_pd_section id_list = take_section(&entry);
	uint32_t own_size = prec_load32(attr.data + 4, s->big_endian);
	struct prec_cursor ids = { 0 };

	if (own_size >= PREC_ATTR_MIN_BYTES && own_size < attr.size)
		attr.size = own_size;
	if (id_list.size) {
		*id_bytes += id_list.size;
		if (!prec_pd_holds(s, id_list) || *id_bytes > s->main.size)
			return prec_fail(
				s->err, PREC_ERROR_MALFORMED,
				"the ids of event %zu are not in the file: it is cut or damaged",
				s->events->count);
		if (prec_pd_load(s, id_list, id_buf, &ids))
			return -1;
	}
	return prec_pd_add_event(s, attr, &ids);
}

static int read_attrs(struct prec_pd_survey *s, const struct file_header *header)
{
	uint64_t entry_size = header->attr_entry_size, id_bytes = 0;
	struct prec_buf table = { 0 }, id_buf = { 0 };
	struct prec_cursor c;

	if (entry_size < PREC_ATTR_MIN_BYTES + PREC_PD_SECTION_BYTES ||
	    entry_size > PREC_MAX_ATTR_BYTES + PREC_PD_SECTION_BYTES)
		return prec_fail(s->err, PREC_ERROR_MALFORMED,
				 "the header is damaged: it gives each event %" PRIu64 " bytes",
				 entry_size);
	if (!prec_pd_holds(s, header->attrs))
		return prec_fail(s->err, PREC_ERROR_MALFORMED,
				 "the list of events is not in the file: it is cut or damaged");
	int result = prec_pd_load(s, header->attrs, &table, &c);

	while (!result && prec_cursor_left(&c) >= entry_size)
		result = read_attr_entry(s, prec_cursor_split(&c, entry_size), &id_buf, &id_bytes);
	prec_buf_free(&table);
	prec_buf_free(&id_buf);
	return result;
}

int prec_pd_event_type(struct prec_pd_survey *s, struct prec_cursor *c, size_t name_bytes)
{
	uint64_t config = prec_cursor_u64(c);
	const char *name = (const char *)prec_cursor_take(c, name_bytes);

	/* Events of different types can share a config, and the table does not tell them apart. */
	if (!name || prec_map_find(&s->names_by_config, config))
		return 0;
	return prec_pd_remember(s, &s->names_by_config, config, name, strnlen(name, name_bytes));
}

static int read_event_types(struct prec_pd_survey *s, struct prec_pd_section section)
{
	struct prec_buf table = { 0 };
	struct prec_cursor c;

	if (!section.size || !prec_pd_holds(s, section))
		return 0;
	int result = prec_pd_load(s, section, &table, &c);

	while (!result && prec_cursor_left(&c))
		result = prec_pd_event_type(s, &c, EVENT_TYPE_NAME_BYTES);
	prec_buf_free(&table);
	return result;
}

/* The bitmap is an array of the writer's `long`, whose width matters if it is big-endian. */
static bool has_bit(const uint8_t *bitmap, unsigned number, size_t width, bool big_endian)
{
	size_t bits = 8 * width;

	return prec_load(bitmap + number / bits * width, width, big_endian) >> (number % bits) & 1;
}

/* Every perf sets some of the first features; the wrong width would put them past bit 32. */
static size_t bitmap_width(const uint8_t *bitmap, bool big_endian)
{
	if (!big_endian)
		return 8;
	for (unsigned number = PREC_PD_HOSTNAME; number <= PREC_PD_EVENT_DESC; number++) {
		if (has_bit(bitmap, number, 8, true))
			return 8;
	}
	return prec_load32(bitmap, true) ? 4 : 8;
}

static int read_feature_table(struct prec_pd_survey *s, const uint8_t *bitmap)
{
	size_t width = bitmap_width(bitmap, s->big_endian);
	struct prec_pd_section entry = { s->data.offset + s->data.size, PREC_PD_SECTION_BYTES,
					 true };
	unsigned missing = 0;

	for (unsigned number = 0; number < PREC_PD_FEATURE_COUNT; number++) {
		uint8_t bytes[PREC_PD_SECTION_BYTES];
		struct prec_cursor c = prec_cursor_over(bytes, sizeof(bytes), s->big_endian);

		if (!has_bit(bitmap, number, width, s->big_endian))
			continue;
		if (!prec_pd_holds(s, entry)) {
			missing++;
			continue;
		}
		if (prec_pd_read(s, &s->main, entry.offset, bytes, sizeof(bytes)))
			return -1;
		struct prec_pd_section section = take_section(&c);

		if (prec_pd_holds(s, section)) {
			s->features[number] = section;
			s->accounted = MAX(s->accounted, section.offset + section.size);
		} else {
			missing++;
		}
		entry.offset += PREC_PD_SECTION_BYTES;
	}
	if (!missing)
		return 0;
	return prec_recording_flaw(s->recording, s->err, PREC_TRUNCATED,
				   "the file ends at byte %" PRIu64 ", before %u of the sections "
				   "that hold event names, build ids and facts about the host",
				   s->main.size, missing);
}

/*
 * perf fills in the size of the records when it exits. With a size of 0, what follows is records,
 * unless it starts with an offset in the file, which no record's header resembles.
 */
static int is_unfinished(struct prec_pd_survey *s, bool *ret)
{
	uint8_t first[8];

	*ret = !s->data.size;
	if (!*ret || s->main.size - s->data.offset < sizeof(first))
		return 0;
	if (prec_pd_read(s, &s->main, s->data.offset, first, sizeof(first)))
		return -1;
	uint64_t offset = prec_load64(first, s->big_endian);

	*ret = offset <= s->data.offset || offset > s->main.size || offset >> 32;
	return 0;
}

static int locate_records(struct prec_pd_survey *s, const struct file_header *header)
{
	bool unfinished;

	s->data = header->data;
	if (s->data.offset < header->size)
		return prec_fail(s->err, PREC_ERROR_MALFORMED,
				 "the header is damaged: it puts the records inside itself");
	if (!prec_pd_holds(s, s->data)) {
		if (s->data.offset > s->main.size)
			s->data.offset = s->main.size;
		s->data.size = s->main.size - s->data.offset;
		return prec_recording_flaw(
			s->recording, s->err, PREC_TRUNCATED,
			"the file is cut at byte %" PRIu64 ": later records, "
			"event names, build ids and tracepoint formats are missing",
			s->main.size);
	}
	s->accounted = s->data.offset + s->data.size;
	if (is_unfinished(s, &unfinished))
		return -1;
	if (!unfinished)
		return header->bitmap ? read_feature_table(s, header->bitmap) : 0;
	s->data.size = s->main.size - s->data.offset;
	return prec_recording_flaw(s->recording, s->err, PREC_TRUNCATED,
				   "the recorder was killed or is still running: the file ends at "
				   "byte %" PRIu64 " without event names, build ids and tracepoint "
				   "formats",
				   s->main.size);
}

static int fail_cut_header(struct prec_pd_survey *s)
{
	return prec_fail(s->err, PREC_ERROR_MALFORMED,
			 "the file is cut at byte %" PRIu64 ", inside its header", s->main.size);
}

static int read_file_header(struct prec_pd_survey *s, struct prec_cursor *c, uint64_t size)
{
	struct file_header header = { .size = size, .attr_entry_size = prec_cursor_u64(c) };

	header.attrs = take_section(c);
	header.data = take_section(c);
	header.event_types = take_section(c);
	if (size >= PREC_PD_FILE_HEADER_BYTES)
		header.bitmap = prec_cursor_take(c, BITMAP_BYTES);
	else if (size != PREC_PD_OLD_HEADER_BYTES)
		return prec_fail(s->err, PREC_ERROR_MALFORMED,
				 "the header is damaged: it gives its size as %" PRIu64, size);
	if (c->failed)
		return fail_cut_header(s);
	if (read_attrs(s, &header) || read_event_types(s, header.event_types))
		return -1;
	return locate_records(s, &header);
}

int prec_pd_read_header(struct prec_pd_survey *s)
{
	uint8_t bytes[PREC_PD_FILE_HEADER_BYTES];
	size_t size = s->main.size < sizeof(bytes) ? s->main.size : sizeof(bytes);

	if (prec_pd_read(s, &s->main, 0, bytes, size))
		return -1;
	if (!prec_perfdata_recognize(bytes, size))
		return prec_fail(s->err, PREC_ERROR_NOT_RECORDING, "%s is not a perf.data",
				 s->main.name);
	if (size < PREC_PD_PIPE_HEADER_BYTES)
		return fail_cut_header(s);
	/* Version 1's magic is the same in both byte orders; its header's size is not. */
	s->big_endian = is_version_1(bytes) ? prec_load32(bytes + MAGIC_BYTES, false) == 0
					    : prec_load64(bytes, true) == PREC_PD_MAGIC;
	s->events->big_endian = s->rewritten.big_endian = s->mended.big_endian = s->big_endian;

	struct prec_cursor c = prec_cursor_over(bytes, size, s->big_endian);

	prec_cursor_take(&c, MAGIC_BYTES);
	uint64_t header_size = prec_cursor_u64(&c);

	if (header_size != PREC_PD_PIPE_HEADER_BYTES)
		return read_file_header(s, &c, header_size);
	s->is_pipe = true;
	s->accounted = s->main.size;
	s->data = (struct prec_pd_section){ header_size, s->main.size - header_size, true };
	return 0;
}
