/* What the two halves of the encoder share: one codes records, the other their addresses. */
#pragma once

#include "libformat/container/columns.h"
#include "libformat/container/columns_model.h"

enum {
	WORD_SLOTS = 1 << 16
};

/* So small that the table stays in the cache, where a general map would not. */
struct word_slot {
	uint16_t number, tag;
};

struct prec_encoder {
	struct columns_model model;
	struct word_slot word_slots[WORD_SLOTS]; /* By a hash of the value. */
	struct prec_map layout_numbers;		 /* By event, or by type and size. */
	/* Of the last sample that had only words and a chain: its event, and 1 + its layout. */
	int simple_owner;
	size_t simple_layout;
	struct prec_user_coder *user; /* NULL until the block has a user part. */
	struct prec_buf columns[COLUMN_COUNT];
	size_t unmeasured; /* Bytes of records since the columns were last added up. */
	bool full;
	struct prec_buf sizes;
	struct prec_bytes pieces[1 + COLUMN_COUNT];
};

static inline void put(struct prec_encoder *e, size_t column, uint64_t value)
{
	prec_buf_varint(&e->columns[column], value);
}

/* Say which word follows @context, and return its number. */
uint32_t prec_put_follower(struct prec_encoder *e, uint32_t context, enum role role,
			   uint64_t value);

/* Returns whether the leading marker changed, and sets *leaf if there is one. */
bool prec_put_chain(struct prec_encoder *e, struct layout_field *field, size_t column,
		    const struct prec_words *chain, uint64_t *leaf);

/* A register or a word of a stack, which takes the place of *old. */
void prec_put_value(struct prec_encoder *e, size_t column, uint64_t value, uint64_t *old);
