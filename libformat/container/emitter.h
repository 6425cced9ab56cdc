/* Puts blocks into one file: compresses them, numbers them, sums them and indexes them. */
#pragma once

#include "libformat/container/block.h"

struct prec_emitter {
	int fd;
	char *name;
	uint8_t uuid[PREC_UUID_BYTES];
	uint64_t bytes, sequence;
	uint64_t last_index;   /* The offset of the last INDEX block, or 0. */
	struct prec_buf index; /* Entries since then. */
	struct prec_buf block, gathered;
	void *zstd;
};

struct prec_block_parts {
	enum prec_block_type type;
	struct prec_bytes head;
	/* The body, in pieces that are best compressed apart. */
	const struct prec_bytes *pieces;
	size_t piece_count;
	int zstd_level;			   /* 0 stores the body as it is. */
	const struct prec_data_head *data; /* Of a DATA or STATE block, for the index. */
};

/* Start a file with the magic. A zeroed emitter is ready for this, as is one that has ended. */
int prec_emitter_begin(struct prec_emitter *emitter, int fd, const char *name, const uint8_t *uuid,
		       struct prec_error *err);

/* Each block takes one write(), so a killed writer seldom leaves part of one. */
int prec_emitter_put(struct prec_emitter *emitter, const struct prec_block_parts *parts,
		     struct prec_error *err);

/* Write the rest of the index, and the END block. */
int prec_emitter_end(struct prec_emitter *emitter, enum prec_status status, struct prec_error *err);

void prec_emitter_free(struct prec_emitter *emitter);
