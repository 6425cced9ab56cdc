/* What the files that write a perf.data share. They append to buffers; only export.c does I/O. */
#pragma once

#include "libformat/perfdata/export.h"
#include "libformat/perfdata/format.h"

enum {
	PREC_EXPORT_ATTR_BYTES = 128,
	/* The features that perf 6.1 knows. */
	PREC_EXPORT_FEATURES = PREC_PD_PMU_CAPS + 1,
};

struct prec_export_event {
	const struct prec_event *source; /* NULL if it is left out. */
	struct prec_attr attr;
	uint32_t position;   /* Among those that are written. */
	struct prec_buf ids; /* As stored; at least one. */
	/* The running totals that perf stat's records hold. */
	uint64_t value, enabled, running;
	uint64_t
		next_round; /* One more than the number of the last round that it was counted in. */
};

/* A sample that waits for the user part of its call chain. */
struct prec_export_waiting {
	int32_t tid;
	uint64_t cookie;
	uint8_t *record;
};

struct prec_export {
	const struct prec_recording *recording;
	int fd;
	const char *name;
	bool as_pipe;

	struct prec_export_event *events; /* Numbered as the recording's. */
	size_t event_count, written_event_count;
	struct prec_buf out; /* Not yet written. */
	uint64_t written;
	uint64_t attrs_offset, data_offset;
	struct prec_export_omissions omitted;

	uint64_t time, damage; /* Of the last record. */
	bool has_loss, any_sample;
	uint64_t first_sample_time, last_sample_time;
	struct prec_export_waiting *waiting;
	size_t waiting_count, waiting_capacity;
	struct prec_buf chain, stack;

	struct prec_buf trace_index; /* The offset and the size of each AUXTRACE record. */
	size_t trace_padding;	     /* Of the one that is being written. */

	bool round_is_open;
	uint64_t round_time, rounds;
};

void prec_export_put_attr(struct prec_buf *out, const struct prec_export_event *event);

/* export_features.c */

/* Append that feature's section to the empty @out. Returns 1, 0 if there is none, or -1. */
int prec_export_feature(const struct prec_export *export, unsigned number, struct prec_buf *out,
			struct prec_error *err);

/* export_mappings.c */

/* Append the mappings of data that perf needs beside this MMAP2 of code, if any. */
void prec_export_data_mappings(struct prec_export *export, const struct prec_record *record);

/* export_trace.c */

/* Append the description of the hardware trace, giving 1, or 0 without one; and a piece of it. */
int prec_export_tracer(struct prec_export *export, struct prec_error *err);
int prec_export_trace_piece(struct prec_export *export, size_t index, struct prec_error *err);

/* export_records.c */

/* These two append to the export's `out`, and are false if memory ran out. */
bool prec_export_record(struct prec_export *export, const struct prec_record *record);
bool prec_export_last_records(struct prec_export *export);
/* Whatever must stand before the recording's own records. */
void prec_export_first_records(struct prec_export *export);
