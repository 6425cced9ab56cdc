/*
 * The column encoding of a data block (spec/container.md). Only little-endian records have one.
 * A block carries the layouts of its own samples, so it decodes without the definitions.
 */
#pragma once

#include "libformat/container/user_part.h"
#include "libformat/record/events.h"

struct prec_encoder;

/* NULL if memory ran out. */
struct prec_encoder *prec_encoder_create(void);
void prec_encoder_destroy(struct prec_encoder *encoder);

/* Begin a run of records from one ring. A block starts with one. */
void prec_encoder_run(struct prec_encoder *encoder, int32_t ring);

/*
 * Add a whole record. @attr is that of event number @owner for a sample, and otherwise NULL.
 * @registers say where a stack copy lies, and where its chain starts.
 */
void prec_encoder_add(struct prec_encoder *encoder, const uint8_t *record, int owner,
		      const struct prec_attr *attr, struct prec_frame_registers registers);

/* A hint that this whole record comes soon. */
void prec_encoder_expect(const struct prec_encoder *encoder, const uint8_t *record);

/* Whether the block should end here, to keep the encoder's memory small. */
bool prec_encoder_is_full(const struct prec_encoder *encoder);

/*
 * The block's body, as pieces that are each best compressed alone. They are valid until the
 * encoder is reset. Returns their number, or 0 if memory ran out at any time since the last reset.
 */
size_t prec_encoder_finish(struct prec_encoder *encoder, const struct prec_bytes **ret);
void prec_encoder_reset(struct prec_encoder *encoder);

/* Decode a body into exactly @size bytes of the plain encoding at @out. */
int prec_columns_decode(struct prec_bytes body, uint8_t *out, size_t size, struct prec_error *err);
