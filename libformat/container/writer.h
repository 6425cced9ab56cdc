/*
 * Writes containers (spec/container.md). It only ever appends, so a pipe will do. Use it from
 * one thread at a time.
 *
 * A writer outlives its files: it keeps the definitions, and follows the live threads and
 * mappings in the records that pass through, so each file that it begins starts at a checkpoint
 * and converts alone. Rotation is prec_writer_end(), then prec_writer_begin(). Between files,
 * records are followed but not stored, which is all that a flight recorder needs. Attachments
 * belong to one file, and are the caller's to repeat.
 *
 * After a failure the file ends in whole blocks or a cut one, and only destroying is safe.
 */
#pragma once

#include "libformat/recording/attachment.h"
#include "libformat/recording/hardware_trace.h"

struct prec_writer;

enum prec_effort {
	PREC_EFFORT_FULL, /* Columns, then zstd. */
	PREC_EFFORT_FAST, /* zstd alone, at its fastest. */
	PREC_EFFORT_NONE, /* The records as they are. */
};

struct prec_writer_opts {
	bool big_endian; /* Of the records; a recorder passes PREC_HOST_BIG_ENDIAN. */
	int zstd_level;	 /* Default: 1. */
	/* Decoded bytes at which a block is written. Default: 4 MiB. */
	size_t block_bytes;
	/* If not 0, the first block is written at this size, and each full one doubles it. */
	size_t first_block_bytes;
	/* All zeros: each file gets a random one. Otherwise the first file gets this. */
	uint8_t uuid[16];
};

int prec_writer_create(const struct prec_writer_opts *opts, struct prec_writer **ret,
		       struct prec_error *err);

/* Writes nothing. Accepts NULL. */
void prec_writer_destroy(struct prec_writer *writer);

/*
 * Definitions can be added at any time, and reach the file before any later record. Events are
 * numbered from 0 in the order of their adding. Add an id before the records that carry it.
 */
int prec_writer_add_event(struct prec_writer *writer, const struct prec_event *event,
			  struct prec_error *err);
int prec_writer_add_id(struct prec_writer *writer, struct prec_id id, struct prec_error *err);
int prec_writer_set_fact(struct prec_writer *writer, const char *key, const char *value,
			 struct prec_error *err);
int prec_writer_set_number(struct prec_writer *writer, const char *key, uint64_t value,
			   struct prec_error *err);
int prec_writer_add_binary(struct prec_writer *writer, const struct prec_binary *binary,
			   struct prec_error *err);
int prec_writer_set_problem(struct prec_writer *writer, const struct prec_problem *problem,
			    struct prec_error *err);

/* Add all of another recording's definitions, to a writer that has no events yet. */
int prec_writer_copy_definitions(struct prec_writer *writer, const struct prec_definitions *defs,
				 struct prec_error *err);

const struct prec_definitions *prec_writer_definitions(const struct prec_writer *writer);

/*
 * Start a file on @fd, which stays the caller's; @name is for messages. It opens with the
 * definitions, what was alive at the watermark, and the changes that have come since.
 */
int prec_writer_begin(struct prec_writer *writer, int fd, const char *name, struct prec_error *err);

/* Add whole records that came through the ring of CPU @ring (-1: synthesized, or any CPU). */
int prec_writer_add_records(struct prec_writer *writer, int32_t ring, const void *records,
			    size_t size, struct prec_error *err);

/*
 * Say that no record earlier than @watermark is still to come; one that does is kept all the
 * same. Changes to threads and mappings stay in memory until the watermark passes them.
 */
int prec_writer_advance(struct prec_writer *writer, uint64_t watermark, struct prec_error *err);

/*
 * Write out all that is buffered, and a checkpoint if one is due. A recorder does so each second.
 * Every change to threads and mappings that the records so far depend on must have been added:
 * so read the rings of sideband records after those of samples.
 */
int prec_writer_flush(struct prec_writer *writer, struct prec_error *err);

/*
 * Say whether, from now on, a sample comes only when all that a flush asks for has been added.
 * Then a file that is cut after a full block keeps the names of its last samples.
 */
void prec_writer_set_changes_lead(struct prec_writer *writer, bool lead);

/* Takes effect with the next block. */
void prec_writer_set_effort(struct prec_writer *writer, enum prec_effort effort);

/* Start an empty attachment in the current file. *ret is its number there. */
int prec_writer_attach(struct prec_writer *writer, const struct prec_attachment_info *info,
		       uint32_t *ret, struct prec_error *err);

/* Add bytes to it, now or as its file grows. They are written at once. */
int prec_writer_append(struct prec_writer *writer, uint32_t attachment, const void *data,
		       size_t size, struct prec_error *err);

/* Both at once, for an attachment that will not grow. */
int prec_writer_attach_whole(struct prec_writer *writer, const struct prec_attachment_info *info,
			     struct prec_bytes contents, struct prec_error *err);

/*
 * Add what one read of an AUX ring gave, however much. It is written at once, in pieces. Between
 * files it is dropped.
 */
int prec_writer_add_trace(struct prec_writer *writer, const struct prec_trace_head *head,
			  struct prec_bytes bytes, struct prec_error *err);

/* Flush, and write a last checkpoint, the index and the end. @status is that of a copied input. */
int prec_writer_end(struct prec_writer *writer, enum prec_status status, struct prec_error *err);

/* Bytes written to the current file, or to the last. */
uint64_t prec_writer_bytes(const struct prec_writer *writer);

/* Those of them that are in DATA and TRACE blocks. */
uint64_t prec_writer_record_bytes(const struct prec_writer *writer);
