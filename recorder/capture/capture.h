/*
 * Captures what a reader elsewhere will need, and only this machine has: the identity of mapped
 * files and on request their contents, the vDSO, JIT maps, and the kernel symbols that were hit.
 * It learns what is needed from the records as they go by, on the store's thread.
 */
#pragma once

#include "libformat/container/writer.h"
#include "recorder/options/options.h"

struct target_capture;

/* The writer has its events, and no file yet. */
int capture_create(struct prec_writer *writer, const struct rec_options *options,
		   struct target_capture **ret, struct prec_error *err);
void capture_destroy(struct target_capture *capture);

/* Take the row of the next interpreted frame, before any sample uses it. */
int capture_add_frame(struct target_capture *capture, struct prec_bytes row,
		      struct prec_error *err);

int capture_see(struct target_capture *capture, struct prec_header header, const uint8_t *record,
		struct prec_error *err);

/* The file has a hardware trace, which can lead anywhere. */
void capture_see_trace(struct target_capture *capture);

/* Whether something could be lost if the record were seen late. Any thread may ask. */
bool capture_is_urgent(const struct target_capture *capture, const struct prec_events *events,
		       const uint8_t *record);

/* Get hold of the files that the round's records refer to, before their processes end. */
int capture_end_round(struct target_capture *capture, struct prec_error *err);

/* How soon capture_watch() is to be called, even if no records come; or 0. */
uint64_t capture_patience(const struct target_capture *capture);
int capture_watch(struct target_capture *capture, struct prec_error *err);

/* No sample earlier than @watermark is still to come. */
void capture_advance(struct target_capture *capture, uint64_t watermark);

/* The calls below need the writer to have a file. Each file gets all that it needs. */
void capture_begin_file(struct target_capture *capture);

/* Attach the names that the samples so far need. */
int capture_flush(struct target_capture *capture, struct prec_error *err);

/* Embedding takes long, so it is done in pieces, whenever no records are waiting. */
bool capture_is_embedding(const struct target_capture *capture);
int capture_embed_piece(struct target_capture *capture, struct prec_error *err);

/* With @briefly, what is still to be embedded is left out. */
int capture_end_file(struct target_capture *capture, bool briefly, struct prec_error *err);
