/*
 * One recording of either format, as a first pass over it found it: its definitions, and where
 * its records and attachments lie. The reader then loads those chunks in time order.
 */
#pragma once

#include "libformat/recording/attachment.h"
#include "libformat/recording/hardware_trace.h"
#include "libformat/recording/mapped.h"

enum {
	PREC_UUID_BYTES = 16
};

enum prec_encoding {
	PREC_ENCODING_PLAIN = 0,   /* Runs of records, each with its ring. */
	PREC_ENCODING_COLUMNS = 1, /* The same, as columns. */
	/* These are never in a container. */
	PREC_ENCODING_BARE = 256, /* Records and nothing else. */
	PREC_ENCODING_HOLE = 257, /* No bytes: it stands for the GAP records at its two times. */
};

/* Bytes in one of the recording's files. */
struct prec_extent {
	int fd;
	uint64_t offset;
	uint32_t stored_size;
	uint32_t raw_size; /* After zstd; the same without. */
	bool compressed;
	bool masked; /* As a container's attachments are. */
};

/*
 * Whole records, in any order. Of those that are not the kernel's or ours, the reader drops the
 * types from 64 to 255 in silence (a perf.data survey has dealt with them) and counts the rest.
 */
struct prec_chunk {
	struct prec_extent extent;
	enum prec_encoding encoding;
	uint32_t decoded_size; /* Once out of columns. */
	/* No record in it is earlier. With no timed record: the time to give them all. */
	uint64_t min_time;
	uint64_t max_time;
	size_t holes_before; /* Of the recording's, those that were stored before it. */
	bool restated;	     /* From a checkpoint. */
	bool has_changes;    /* To threads or mappings, so that damage to it leaves a hole. */
};

struct prec_attachment {
	struct prec_attachment_info info;
	uint64_t size;
	bool damaged; /* A piece is known to be missing: `size` covers only those before it. */
	struct prec_extent *pieces;
	size_t piece_count, piece_capacity;
};

/* Of a hardware trace. prec_extent_read() gives its bytes. */
struct prec_trace_piece {
	struct prec_trace_head head;
	struct prec_extent extent;
};

/* How much of a container one type of block takes. */
struct prec_block_total {
	uint64_t count, stored_bytes, raw_bytes;
};

/* Times, both included. */
struct prec_span {
	uint64_t from, to;
};

struct prec_record;

/* What the threads that load chunks make of some events' samples, while the bytes are at hand. */
struct prec_digester {
	uint64_t events; /* A bit for each of those, among the first 64. */
	size_t size;	 /* Of a digest. */
	/* The sample is sound, and has a time. False if it gets no digest. */
	bool (*digest)(const struct prec_event *event, const struct prec_record *sample, void *ret);
};

struct prec_recording {
	const char *format; /* "rec" or "perf.data" */
	bool is_container;
	/* A perf.data stream or directory: if it is cut between two records, nothing shows that. */
	bool is_open_ended;
	enum prec_status status;
	/* A container's own. For a perf.data, XXH3-128 of its bytes, so equal files are equal. */
	uint8_t uuid[PREC_UUID_BYTES];
	uint64_t offset, size; /* Its place in the input. */
	uint64_t sound_end;    /* No other recording begins inside it before this offset. */
	uint64_t first_block;  /* The sequence number of a container's first sound block. */
	uint64_t modified_ns;  /* When the input was last written, since 1970; 0 for a pipe. */
	/* The reader adds to the problems as it goes: they are final when the records end. */
	struct prec_definitions defs;
	struct prec_chunk *chunks; /* In stored order. */
	size_t chunk_count, chunk_capacity;
	struct prec_span *holes; /* Where damage may have taken records; by rising `from`. */
	size_t hole_count, hole_capacity;
	uint64_t last_damage; /* When the records have ended: the `damage` that one more would have.
			       */
	struct prec_attachment *attachments;
	size_t attachment_count, attachment_capacity;
	struct prec_trace_piece *trace; /* In stored order. */
	size_t trace_count, trace_capacity;
	struct prec_block_total blocks[9]; /* By type; unknown ones under 0. */

	struct prec_mapped mapped;
	struct prec_digester digester; /* Set it before the first record is read. */
	int *files;
	size_t file_count, file_capacity;
	int spool; /* -1 until it is needed. */
	uint64_t spool_size;
	struct prec_intern names;
};

int prec_recording_create(bool is_container, struct prec_recording **ret, struct prec_error *err);
void prec_recording_destroy(struct prec_recording *recording);

/* Close @fd with the recording; or at once, on failure. */
int prec_recording_own_file(struct prec_recording *recording, int fd, struct prec_error *err);

/* Keep up to PREC_MAX_BLOCK_BYTES that are in no file, compressed, in a temporary one. */
int prec_recording_spool(struct prec_recording *recording, const void *data, size_t size,
			 struct prec_extent *ret, struct prec_error *err);

int prec_recording_add_chunk(struct prec_recording *recording, const struct prec_chunk *chunk,
			     struct prec_error *err);

int prec_recording_add_trace(struct prec_recording *recording, const struct prec_trace_piece *piece,
			     struct prec_error *err);

/* The size of the hardware trace. */
uint64_t prec_recording_trace_bytes(const struct prec_recording *recording);

/* Add an attachment whose @size bytes, however many, are in memory. */
int prec_recording_attach(struct prec_recording *recording, const struct prec_attachment_info *info,
			  const void *data, size_t size, struct prec_error *err);

/* Add a piece to an attachment. */
int prec_attachment_add_piece(struct prec_attachment *attachment, const struct prec_extent *piece,
			      struct prec_error *err);

/* Count a problem, as prec_definitions_add_problem() does. */
PREC_PRINTF(6, 7)
int prec_recording_problem(struct prec_recording *recording, struct prec_error *err,
			   const char *kind, const char *subject, uint64_t count,
			   const char *format, ...);

/*
 * Worsen the status, with a problem of that kind. The text says what is missing, and where. The
 * problem's message lists the first few such texts, and counts the rest.
 */
PREC_PRINTF(4, 5)
int prec_recording_flaw(struct prec_recording *recording, struct prec_error *err,
			enum prec_status status, const char *format, ...);

/* "complete", "truncated" or "damaged". */
const char *prec_status_name(enum prec_status status);

/* Mask or unmask an attachment's body, which keeps a recording inside it from being found. */
void prec_attachment_mask(uint8_t *body, size_t size, const uint8_t *uuid);

/* These two append the original bytes to @out. Any thread may call them. */
int prec_extent_read(const struct prec_recording *recording, const struct prec_extent *extent,
		     struct prec_buf *out, struct prec_error *err);
int prec_attachment_read(const struct prec_recording *recording,
			 const struct prec_attachment *attachment, struct prec_buf *out,
			 struct prec_error *err);
