/*
 * The cursor over a trace, and the reader of Arm SPE. Input: a byte for each piece that says how to
 * cut it, and then a stream. How a stream is cut must not change its records.
 */
#include "converter/traces/spe/reader.h"
#include "converter/traces/spe/source.h"
#include "tests/fuzz/fuzz.h"

#include <sys/param.h>
#include <unistd.h>

enum {
	PIECES = 16
};

struct cut_stream {
	struct prec_trace_piece pieces[PIECES];
	size_t indexes[PIECES];
	uint64_t stops[PIECES];
	struct prec_recording recording;
	struct trace_cursor cursor;
};

/* The last piece takes the rest. As with perf's padding, each reaches a little into the next. */
static void cut(struct cut_stream *s, int fd, size_t size, const uint8_t *plan, size_t count)
{
	*s = (struct cut_stream){
		.recording = { .trace = s->pieces, .trace_count = count },
		.cursor = { .recording = &s->recording,
			    .pieces = s->indexes,
			    .piece_count = count },
	};
	for (size_t i = 0, at = 0; i < count; i++) {
		size_t length = i + 1 == count ? size - at : MIN(plan[i], size - at);
		uint32_t padded = (uint32_t)MIN((length + 7) / 8 * 8, size - at);

		s->indexes[i] = i;
		s->pieces[i] = (struct prec_trace_piece){
			.head.offset = at,
			.extent = { .fd = fd,
				    .offset = at,
				    .stored_size = padded,
				    .raw_size = padded },
		};
		at += length;
	}
}

static void add_breaks(struct cut_stream *s, const uint8_t *plan)
{
	for (size_t i = 0; i < PIECES; i++) {
		s->pieces[i].head.flags = plan[i] & 0x10 ? plan[i] & 7 : 0;
		s->pieces[i].head.offset += plan[i] & 0x20 ? (uint64_t)(int8_t)plan[i] : 0;
		s->stops[i] = (i ? s->stops[i - 1] : 0) + 1 + plan[PIECES - 1 - i];
	}
	s->cursor.stops = s->stops;
	s->cursor.stop_count = PIECES;
}

/* A digest of its records and errors. The limit rises by @step, as AUX records would raise it. */
static uint64_t read_all(struct cut_stream *s, size_t size, size_t step)
{
	struct spe_reader reader = { 0 };
	struct spe_record record;
	struct prec_error err;
	uint64_t digest = 0;
	int got;

	while (!s->cursor.limit_piece) {
		s->cursor.limit += step;
		s->cursor.limit_piece = s->cursor.limit < size ? 0 : s->cursor.piece_count;
		while ((got = spe_read(&reader, &s->cursor, &record, &err)) > 0) {
			REQUIRE(record.has[SPE_PC] && reader.size <= SPE_MAX_RECORD_BYTES);
			for (enum spe_field field = 0; field < SPE_FIELDS; field++)
				digest = prec_mix(digest + spe_value(&record, field));
			digest += spe_data_source(&record, true);
		}
		REQUIRE(!got);
	}
	REQUIRE(trace_cursor_has_ended(&s->cursor));
	trace_cursor_free(&s->cursor);
	return digest + reader.errors + reader.first_error;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cut_stream s;

	if (size <= PIECES)
		return 0;
	size -= PIECES;
	struct fuzz_file file = fuzz_file_create(data + PIECES, size);
	size_t step = 1 + data[PIECES - 1];

	cut(&s, file.fd, size, data, 1);
	uint64_t whole = read_all(&s, size, size);

	cut(&s, file.fd, size, data, PIECES);
	REQUIRE(read_all(&s, size, step) == whole);
	cut(&s, file.fd, size, data, PIECES);
	add_breaks(&s, data);
	read_all(&s, size, step);
	close(file.fd);
	return 0;
}
