/*
 * The user part of a pruned sample, in the column encoding (spec/container.md, 9): its registers,
 * its kept words and the user's half of its chain, which are coded together because each predicts
 * the next. A coder serves one block, in one direction.
 */
#pragma once

#include "libformat/record/sample.h"

/* perf's indexes of three registers. Wrong ones cost only compression. */
struct prec_frame_registers {
	uint8_t sp, ip, fp;
};

struct prec_user_coder;

/* Give @out to encode, or @in to decode. NULL if memory ran out. */
struct prec_user_coder *prec_user_coder_create(struct prec_buf *out, struct prec_cursor *in);
/* Accepts NULL. */
void prec_user_coder_destroy(struct prec_user_coder *coder);

/* Whether memory has run out. The coder stays safe to use, but what it gives means nothing. */
bool prec_user_coder_failed(const struct prec_user_coder *coder);
/* Whether the block should end here. */
bool prec_user_coder_is_full(const struct prec_user_coder *coder);
/* End the output. */
void prec_user_coder_finish(struct prec_user_coder *coder);

/* Whether the encoding can hold this little-endian sample, whose stack is pruned. */
bool prec_user_part_fits(const struct prec_sample *sample, struct prec_frame_registers registers);

/* Encode the part of a sample that fits. Returns how many entries at its chain's end that takes. */
size_t prec_user_part_put(struct prec_user_coder *coder, const struct prec_sample *sample,
			  struct prec_frame_registers registers);

/* Decode the next part. @thread is the sample's TID field. False if it is malformed. */
bool prec_user_part_get(struct prec_user_coder *coder, uint64_t thread);

/* Of the last part that was coded. */
uint64_t prec_user_part_ip(const struct prec_user_coder *coder);

enum prec_user_field {
	PREC_USER_CHAIN, /* Its entries, without their number. */
	PREC_USER_REGISTERS,
	PREC_USER_STACK,
};

/* A field of the last part that was decoded: its size in a record, and its bytes. */
size_t prec_user_field_size(const struct prec_user_coder *coder, enum prec_user_field field);
void prec_user_field_store(const struct prec_user_coder *coder, enum prec_user_field field,
			   uint8_t *to);
