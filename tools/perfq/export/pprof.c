/*
 * pprof's format: a gzipped Protocol Buffers message, perftools.profiles.Profile.
 *
 * The profile's texts are its string table, and a frame's number is the id of both a location and
 * a function. A module's text number is its mapping's id. Mappings say that they are already
 * symbolized, so that pprof never looks for binaries.
 */
#include <stdlib.h>
#include <string.h>

#include "tools/perfq/export/encoding.h"
#include "tools/perfq/export/formats.h"

/* Field numbers, from profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING_TABLE = 6,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,

	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT = 2,

	SAMPLE_LOCATION_ID = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,

	LABEL_KEY = 1,
	LABEL_STR = 2,

	MAPPING_ID = 1,
	MAPPING_FILENAME = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILENAMES = 8,
	MAPPING_HAS_LINE_NUMBERS = 9,
	MAPPING_HAS_INLINE_FRAMES = 10,

	LOCATION_ID = 1,
	LOCATION_MAPPING_ID = 2,
	LOCATION_LINE = 4,

	LINE_FUNCTION_ID = 1,
	LINE_LINE = 2,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILENAME = 4,
};

enum {
	WIRE_VARINT = 0,
	WIRE_SIZED = 2
};

struct writer {
	struct profile *profile;
	struct prec_buf whole;	 /* The Profile. */
	struct prec_buf message; /* A field of it. */
	struct prec_buf inner;	 /* A field of that. */
};

static void add_number(struct prec_buf *to, int field, uint64_t value)
{
	prec_buf_varint(to, field << 3 | WIRE_VARINT);
	prec_buf_varint(to, value);
}

/* Add @message as a field, and empty it for the next one. */
static void add_message(struct prec_buf *to, int field, struct prec_buf *message)
{
	prec_buf_varint(to, field << 3 | WIRE_SIZED);
	put_sized(to, message->data, message->size);
	to->failed |= message->failed;
	message->size = 0;
}

static uint32_t string_index(struct writer *w, const char *text)
{
	uint32_t index = PROFILE_NO_TEXT;

	w->whole.failed |= profile_add_text(w->profile, text, &index) < 0;
	return index;
}

static void add_value_type(struct writer *w, int field, uint32_t type, const char *unit)
{
	add_number(&w->message, VALUE_TYPE_TYPE, type);
	add_number(&w->message, VALUE_TYPE_UNIT, string_index(w, unit));
	add_message(&w->whole, field, &w->message);
}

static void add_label(struct writer *w, const char *key, uint32_t value)
{
	add_number(&w->inner, LABEL_KEY, string_index(w, key));
	add_number(&w->inner, LABEL_STR, value);
	add_message(&w->message, SAMPLE_LABEL, &w->inner);
}

/* Ids are text: pprof would scale a number, and add a unit to it. */
static void add_id_label(struct writer *w, const char *key, int id)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", id);
	add_label(w, key, string_index(w, text));
}

static void add_sample(struct writer *w, const struct profile_row *row)
{
	const struct profile_thread *thread = &w->profile->threads.at[row->thread];
	const struct call_node *nodes = w->profile->tree.at;

	for (uint32_t node = row->node; node != TREE_ROOT; node = nodes[node].parent)
		prec_buf_varint(&w->inner, nodes[node].label);
	add_message(&w->message, SAMPLE_LOCATION_ID, &w->inner);
	add_number(&w->message, SAMPLE_VALUE, row->weight.samples);
	add_number(&w->message, SAMPLE_VALUE, row->weight.period);
	add_label(w, "comm", thread->name);
	add_id_label(w, "pid", thread->pid);
	add_id_label(w, "tid", thread->tid);
	add_message(&w->whole, PROFILE_SAMPLE, &w->message);
}

static void add_frame(struct writer *w, uint32_t id)
{
	const struct profile_frame *frame = &w->profile->frames.at[id];

	add_number(&w->message, FUNCTION_ID, id);
	add_number(&w->message, FUNCTION_NAME, frame->name);
	add_number(&w->message, FUNCTION_FILENAME, frame->file);
	add_message(&w->whole, PROFILE_FUNCTION, &w->message);

	add_number(&w->message, LOCATION_ID, id);
	add_number(&w->message, LOCATION_MAPPING_ID, frame->module);
	add_number(&w->inner, LINE_FUNCTION_ID, id);
	add_number(&w->inner, LINE_LINE, frame->line);
	add_message(&w->message, LOCATION_LINE, &w->inner);
	add_message(&w->whole, PROFILE_LOCATION, &w->message);
}

static void add_mapping(struct writer *w, uint32_t module)
{
	add_number(&w->message, MAPPING_ID, module);
	add_number(&w->message, MAPPING_FILENAME, module);
	for (int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
		add_number(&w->message, field, true);
	add_message(&w->whole, PROFILE_MAPPING, &w->message);
}

/* Programs come first, since pprof takes the first mapping for the main binary. */
static void add_mappings(struct writer *w)
{
	bool *added = calloc(w->profile->texts.count, sizeof(*added));

	w->whole.failed |= !added;
	for (enum frame_kind kind = KIND_PROGRAM; added && kind < KIND_COUNT; kind++) {
		for (uint32_t i = 0; i < w->profile->frames.count; i++) {
			const struct profile_frame *frame = &w->profile->frames.at[i];

			if (frame->kind == kind && frame->module && !added[frame->module]) {
				added[frame->module] = true;
				add_mapping(w, frame->module);
			}
		}
	}
	free(added);
}

static void add_strings(struct writer *w)
{
	for (uint32_t i = 0; i < w->profile->texts.count; i++) {
		const char *text = profile_text(w->profile, i);

		prec_buf_varint(&w->whole, PROFILE_STRING_TABLE << 3 | WIRE_SIZED);
		put_sized(&w->whole, text, strlen(text));
	}
}

int pprof_write(FILE *file, struct profile *profile, struct prec_error *err)
{
	const struct profile_series *series = &profile->series[0];
	const char *unit = series->is_time ? "nanoseconds" : "count";
	struct writer w = { .profile = profile };

	add_value_type(&w, PROFILE_SAMPLE_TYPE, string_index(&w, "samples"), "count");
	add_value_type(&w, PROFILE_SAMPLE_TYPE, series->name, unit);
	add_value_type(&w, PROFILE_PERIOD_TYPE, series->name, unit);
	add_number(&w.whole, PROFILE_PERIOD, series->whole.period / series->whole.samples);
	for (uint32_t i = 0; i < series->rows.count; i++)
		add_sample(&w, &series->rows.at[i]);
	for (uint32_t i = ROOT_FRAME + 1; i < profile->frames.count; i++)
		add_frame(&w, i);
	add_mappings(&w);
	add_strings(&w);
	gzip_in_place(&w.whole);

	int status = w.whole.failed ? prec_fail_memory(err) : 0;

	if (status == 0)
		fwrite(w.whole.data, 1, w.whole.size, file);
	prec_buf_free(&w.whole);
	prec_buf_free(&w.message);
	prec_buf_free(&w.inner);
	return status;
}
