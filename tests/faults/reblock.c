/*
 * reblock INPUT N: writes INPUT's definitions and records as a container on standard output, with
 * a flush after every N records, as if a second had passed. So a short run makes a long recording.
 */
#include "libformat/container/writer.h"
#include "libformat/reader/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int copy(struct prec_reader *reader, struct prec_writer *writer, long per_block,
		struct prec_error *err)
{
	const struct prec_record *record;
	int more;

	if (prec_writer_copy_definitions(writer, &prec_reader_recording(reader)->defs, err) ||
	    prec_writer_begin(writer, STDOUT_FILENO, "the output", err))
		return -1;
	for (long count = 1; (more = prec_reader_next(reader, &record, err)) > 0; count++) {
		if (prec_writer_advance(writer, record->time, err) ||
		    prec_writer_add_records(writer, record->ring, record->bytes.data,
					    record->bytes.size, err) ||
		    (count % per_block == 0 && prec_writer_flush(writer, err)))
			return -1;
	}
	return more ? -1 : prec_writer_end(writer, PREC_COMPLETE, err);
}

int main(int argc, char **argv)
{
	long per_block = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	struct prec_error err = { .cause = "usage: reblock INPUT N" };
	struct prec_reader *reader = NULL;
	struct prec_writer *writer = NULL;
	bool failed = per_block <= 0 || prec_reader_open(argv[1], NULL, &reader, &err) ||
		      prec_writer_create(&(struct prec_writer_opts){ 0 }, &writer, &err) ||
		      copy(reader, writer, per_block, &err);

	if (failed)
		fprintf(stderr, "%s\n", err.cause);
	prec_writer_destroy(writer);
	prec_reader_destroy(reader);
	return failed;
}
