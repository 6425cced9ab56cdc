/*
 * Captures what a reader elsewhere will need, and only this machine has: the identity of mapped
 * files and on request their contents, the vDSO, JIT maps, and the kernel symbols that were hit.
 * It learns what is needed from the records as they go by, on the store's thread.
 */
#pragma once

#include "libformat/container/writer.h"
#include "recorder/options/options.h"

struct snapshot;

/* The writer has its events, and no file yet. */
int snapshot_create(struct prec_writer *writer, const struct rec_options *options,
		    struct snapshot **ret, struct prec_error *err);
void snapshot_destroy(struct snapshot *snapshot);

int snapshot_see(struct snapshot *snapshot, struct prec_header header, const uint8_t *record,
		 struct prec_error *err);

/* Whether something could be lost if the record were seen late. Any thread may ask. */
bool snapshot_is_urgent(const struct snapshot *snapshot, const uint8_t *record);

/* Get hold of the files that the round's records refer to, before their processes end. */
int snapshot_end_round(struct snapshot *snapshot, struct prec_error *err);

/* No sample earlier than @watermark is still to come. */
void snapshot_advance(struct snapshot *snapshot, uint64_t watermark);

/* The calls below need the writer to have a file. Each file gets all that it needs. */
void snapshot_begin_file(struct snapshot *snapshot);

/* Attach the names that the samples so far need. */
int snapshot_flush(struct snapshot *snapshot, struct prec_error *err);

/* Embedding takes long, so it is done in pieces, whenever no records are waiting. */
bool snapshot_is_embedding(const struct snapshot *snapshot);
int snapshot_embed_piece(struct snapshot *snapshot, struct prec_error *err);

/* With @briefly, what is still to be embedded is left out. */
int snapshot_end_file(struct snapshot *snapshot, bool briefly, struct prec_error *err);
