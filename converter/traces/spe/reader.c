#include "converter/traces/spe/reader.h"

static struct prec_bytes rest_of(const struct spe_reader *reader)
{
	return (struct prec_bytes){ reader->bytes.data + reader->at,
				    reader->bytes.size - reader->at };
}

static void lose_way(struct spe_reader *reader)
{
	if (!reader->is_seeking && !reader->errors++)
		reader->first_error = reader->bytes.offset + reader->at;
	reader->is_seeking = true;
	reader->at++;
}

static bool is_repeated(struct spe_reader *reader, const struct spe_record *record)
{
	if (!record->has[SPE_TIMESTAMP])
		return false;
	reader->may_repeat &= record->values[SPE_TIMESTAMP] <= reader->last_stamp;
	if (!reader->may_repeat)
		reader->last_stamp = record->values[SPE_TIMESTAMP];
	return reader->may_repeat;
}

/* False if the bytes in hand have no more. */
static bool find_record(struct spe_reader *reader, struct spe_record *ret)
{
	while (reader->at < reader->bytes.size) {
		if (reader->is_seeking)
			reader->at += spe_seek_pc(rest_of(reader));
		enum spe_result result = spe_parse(
			rest_of(reader), reader->bytes.offset + reader->at, ret, &reader->size);

		if (result == SPE_UNFINISHED)
			break;
		if (result == SPE_BAD || (reader->is_seeking && !spe_is_plausible(ret))) {
			lose_way(reader);
			continue;
		}
		reader->is_seeking = false;
		reader->at += reader->size;
		if (result == SPE_RECORD && !is_repeated(reader, ret))
			return true;
	}
	return false;
}

int spe_read(struct spe_reader *reader, struct trace_cursor *cursor, struct spe_record *ret,
	     struct prec_error *err)
{
	while (!find_record(reader, ret)) {
		size_t left = reader->bytes.size - reader->at;
		int got = trace_cursor_next(cursor, left, &reader->bytes, err);

		if (!got && left && trace_cursor_has_ended(cursor)) {
			lose_way(reader);
			continue;
		}
		if (got <= 0)
			return got;
		reader->at = 0;
		/* A perf.data does not say that its SPE trace is of snapshots. */
		if (reader->bytes.after != TRACE_CONTINUES)
			reader->is_seeking = reader->may_repeat =
				reader->bytes.after != TRACE_RESTARTS;
	}
	return 1;
}
