/* The container's envelope: block headers, and the fixed heads of the blocks that have one. */
#pragma once

#include "libformat/recording/recording.h"
#include "libformat/recording/signature.h"

enum {
	PREC_FORMAT_VERSION = 2,
	PREC_PRUNING_VERSION = 2, /* The first that has pruned samples. */
	PREC_SYNC_BYTES = 4,
	PREC_BLOCK_HEADER_BYTES = 40,
};

enum prec_block_type {
	PREC_BLOCK_HEADER = 1,
	PREC_BLOCK_DEFINITIONS = 2,
	PREC_BLOCK_DATA = 3,
	PREC_BLOCK_STATE = 4,
	PREC_BLOCK_ATTACHMENT = 5,
	PREC_BLOCK_INDEX = 6,
	PREC_BLOCK_END = 7,
	PREC_BLOCK_TRACE = 8,
};

enum {
	PREC_BLOCK_REQUIRED = 1 << 0,
	PREC_BLOCK_ZSTD = 1 << 1,
	PREC_BLOCK_KNOWN_FLAGS = PREC_BLOCK_REQUIRED | PREC_BLOCK_ZSTD,
};

/* A block's payload is its head, which is never compressed, and then its body. */
struct prec_block {
	uint8_t type, flags;
	uint16_t head_size;
	uint32_t stored_size, raw_size; /* Of the body. */
	uint64_t sequence;
	uint64_t checksum; /* Of the payload as stored. */
};

/* "header", "data" and so on; NULL for a type that this build does not know. */
const char *prec_block_type_name(unsigned type);

/* The size below which a head of that type is malformed. Longer is legal. */
size_t prec_block_min_head(unsigned type);

void prec_block_store(const struct prec_block *block, const uint8_t *uuid, uint8_t *to);

/* Decode a header without trusting it. False if it lacks the sync word. */
bool prec_block_load(const uint8_t *from, struct prec_block *ret);

/* Whether a header is sound, and belongs to the recording with that UUID. */
bool prec_block_belongs(const uint8_t *header, const uint8_t *uuid);

enum {
	PREC_HEADER_BIG_ENDIAN = 1 << 0
};

struct prec_header_head {
	uint8_t uuid[PREC_UUID_BYTES];
	uint16_t version, min_reader;
	uint32_t flags;
};

/* Of DATA and STATE blocks. */
struct prec_data_head {
	uint32_t encoding;
	uint32_t decoded_size; /* In the plain encoding. */
	uint64_t min_time, max_time;
	/* No record in a later block is expected to be earlier. */
	uint64_t watermark;
	/* Records that change threads or mappings: in earlier DATA blocks, and in this one. */
	uint64_t changes_before;
	uint32_t changes;
	uint16_t part; /* A STATE block's number in its checkpoint. */
	uint16_t flags;
	/* The latest time of any such record in the earlier blocks. */
	uint64_t last_change;
};

enum {
	/* STATE: the checkpoint has no more parts. */
	PREC_DATA_LAST_PART = 1 << 0,
	/* DATA: no record so far depends on a change that is in a later block. */
	PREC_DATA_SETTLED = 1 << 1,
};

enum {
	PREC_RUN_HEADER_BYTES = 8,
	PREC_DATA_HEAD_BYTES = 56,
	PREC_INDEX_ENTRY_BYTES = 25,
};

void prec_header_head_write(const struct prec_header_head *head, struct prec_buf *out);
void prec_header_head_read(struct prec_cursor *c, struct prec_header_head *ret);
void prec_data_head_write(const struct prec_data_head *head, struct prec_buf *out);
void prec_data_head_read(struct prec_cursor *c, struct prec_data_head *ret);
void prec_trace_head_write(const struct prec_trace_head *head, struct prec_buf *out);
void prec_trace_head_read(struct prec_cursor *c, struct prec_trace_head *ret);

/* A block as the index lists it. Times are 0 unless it is a DATA or STATE block. */
void prec_index_entry_write(uint64_t offset, unsigned type, uint64_t min_time, uint64_t max_time,
			    struct prec_buf *out);
