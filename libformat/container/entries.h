/* The stored form of definitions: the entries in the body of a DEFINITIONS block. */
#pragma once

#include "libformat/recording/attachment.h"
#include "libformat/recording/definitions.h"

/* Each appends one entry. */
void prec_entry_event(uint32_t index, const struct prec_event *event, struct prec_buf *out);
void prec_entry_id(const struct prec_id *id, struct prec_buf *out);
void prec_entry_fact(const struct prec_fact *fact, struct prec_buf *out);
void prec_entry_binary(const struct prec_binary *binary, struct prec_buf *out);
void prec_entry_problem(const struct prec_problem *problem, struct prec_buf *out);

/* Add a body's entries to @defs. PREC_ERROR_MALFORMED leaves those before the bad one added. */
int prec_entries_read(struct prec_bytes body, struct prec_definitions *defs,
		      struct prec_error *err);

/* The description in the head of an ATTACHMENT block. What is read borrows from the cursor. */
void prec_attachment_info_write(const struct prec_attachment_info *info, struct prec_buf *out);
void prec_attachment_info_read(struct prec_cursor *c, struct prec_attachment_info *ret);
