/*
 * What the encoder and the decoder of columns share: the numbering, and the model that both
 * build as they go. The model is a dictionary of words and, for each word, lists of the words
 * that have followed it, most frequent first.
 */
#pragma once

#include "libformat/base/buf.h"
#include "libformat/record/sample.h"

enum {
	MAX_LAYOUT_FIELDS = 32,
	MAX_LAYOUTS = 4096,
	/* Positions in a field of words that remember the previous sample's. */
	REMEMBERED_WORDS = 64,
	MAX_FOLLOWERS = 24,
	LIST_LENGTH_BITS = 5,
	IMAGE_WORDS = 1 << 16,
	/* Addresses share an area, or a region, if they differ only in this many low bytes. */
	AREA_BYTES = 2,
	REGION_BYTES = 3,
	/* A new region is most often a stray word, so it starts behind those that came again. */
	NEW_REGION_POSITION = 32,
	RECENT_HINTS = 1024,
};

/* How a follower is given. Each code is one byte. */
enum {
	FOLLOWER_NEW,
	FOLLOWER_KNOWN,
	FOLLOWER_FIRST_RANK,
	FOLLOWER_FIRST_AREA = FOLLOWER_FIRST_RANK + MAX_FOLLOWERS,
	RECENT_PLACES = 256 - FOLLOWER_FIRST_AREA,
};

enum role {
	ROLE_CALLER,
	ROLE_LEAF,
	ROLE_COUNT,
};

/*
 * Followers fall into groups, by role and by whether they follow a kernel address. Their
 * statistics differ: without frame pointers, a caller in user space is any stray word.
 */
enum {
	GROUP_COUNT = 2 * ROLE_COUNT
};

enum group_column {
	GROUP_CODES,
	GROUP_KNOWN_LOW,
	GROUP_KNOWN_HIGH,
	GROUP_NEAR_HIGH,
	GROUP_NEAR_LOW,
	GROUP_NEAR_ALIGNED,
	GROUP_REGIONS,
	GROUP_FAR, /* One for each byte. */
	GROUP_COLUMNS = GROUP_FAR + REGION_BYTES,
};

enum column {
	COLUMN_KINDS,
	COLUMN_LAYOUTS,
	COLUMN_VERBATIM,
	COLUMN_MASKS,
	COLUMN_MISC,
	COLUMN_TIME_LOW,
	COLUMN_MARKERS,
	COLUMN_HITS,
	COLUMN_STACK_RUNS,
	COLUMN_STACK_WORDS,
	COLUMN_DIFFERENCES,
	COLUMN_BYTES,
	COLUMN_KERNEL_CHAINS,
	COLUMN_NEW_ADDRESSES, /* One for each byte. */
	COLUMN_GROUPS = COLUMN_NEW_ADDRESSES + 8,
	/* One for each position in a layout. */
	COLUMN_FIELDS = COLUMN_GROUPS + GROUP_COUNT * GROUP_COLUMNS,
	/* A block without user parts lacks this last one, as all did in version 1. */
	COLUMN_USER_PARTS = COLUMN_FIELDS + MAX_LAYOUT_FIELDS,
	COLUMN_COUNT,
};

enum record_kind {
	KIND_RUN,
	KIND_VERBATIM,
	KIND_NEW_LAYOUT,
	KIND_FIRST_LAYOUT,
};

enum codec {
	CODEC_WORD,
	CODEC_TIME,
	CODEC_IP,
	CODEC_CHAIN,
	CODEC_COUNTERS,
	CODEC_REGISTERS,
	CODEC_STACK,
	CODEC_BYTES,
	/* The thread is a word, and then the user part is coded. The others draw on that. */
	CODEC_THREAD,
	CODEC_USER_CHAIN,
	CODEC_USER_REGISTERS,
	CODEC_USER_STACK,
	CODEC_COUNT,
};

/* How a register or a word of a stack is given. */
enum {
	VALUE_SAME,
	VALUE_NEW,
	VALUE_FIRST_KNOWN,
};

struct layout_field {
	enum codec codec;
	bool steady;  /* TIME: the last difference was close to the step. */
	uint64_t bit; /* In a record's mask, or 0 if the codec has no use for one. */
	uint64_t previous;
	uint64_t step;	 /* TIME: the difference to expect. STACK: where the last copy ended. */
	uint64_t *words; /* REMEMBERED_WORDS of them, for COUNTERS and REGISTERS. */
};

struct columns_layout {
	uint32_t type;
	uint64_t misc;
	size_t count, first_column;
	struct layout_field fields[MAX_LAYOUT_FIELDS];
};

struct follower {
	uint32_t word, count;
};

/* The usual follower is here, a single load away. The others are a run of the model's `others`. */
struct follower_list {
	struct follower first;
	/* Its start, above the list's length. Bit-fields are stored apart, which stalls a load. */
	uint32_t run;
};

static inline size_t list_length(const struct follower_list *list)
{
	return list->run % (1 << LIST_LENGTH_BITS);
}

static inline size_t list_start(const struct follower_list *list)
{
	return list->run >> LIST_LENGTH_BITS;
}

struct model_word {
	uint64_t value;
	struct follower_list followers[ROLE_COUNT];
};

/* One address for each area, or each region, that had a new one lately. Only `order` moves. */
struct recent_places {
	uint64_t addresses[RECENT_PLACES]; /* By slot. */
	uint8_t order[RECENT_PLACES];	   /* The slot at each position. */
	uint8_t hints[RECENT_HINTS];	   /* By a hash of the place: the slot that last had it. */
	size_t count;
	unsigned low_bits; /* Those in which one place's addresses differ. */
};

struct follower_group {
	size_t first_column;
	struct recent_places areas, regions;
	uint32_t last_known[256]; /* By the low byte of the word's number. */
};

/* Word 0 is the root. */
struct columns_model {
	struct model_word *words;
	size_t word_count, word_capacity;
	struct follower *others;
	size_t other_count, other_capacity;
	struct follower_group groups[GROUP_COUNT];
	struct columns_layout *layouts;
	size_t layout_count, layout_capacity;
	uint64_t *image; /* IMAGE_WORDS of stack, once a sample has any. */
	bool failed;	 /* Memory ran out. The model stays safe to use, but means nothing. */
};

/* Start a block. False if memory ran out. */
bool prec_model_reset(struct columns_model *model);
void prec_model_free(struct columns_model *model);

/* Each of these three gives 0 or NULL on failure. */
uint32_t prec_model_add_word(struct columns_model *model, uint64_t value);
struct columns_layout *prec_model_add_layout(struct columns_model *model, uint32_t type,
					     const uint8_t *codecs, size_t count);
uint64_t *prec_model_image(struct columns_model *model);

/* Put a word at the end of a list that lacks it; if that is full, in place of the last. */
void prec_model_add_follower(struct columns_model *model, uint32_t context, enum role role,
			     uint32_t word);

/* The position of @address's place, or `count`. It misses a few, which costs a few bytes each. */
size_t prec_recent_find(const struct recent_places *recent, uint64_t address);

/* Take out the address at @position, and put @address first. */
void prec_recent_renew(struct recent_places *recent, size_t position, uint64_t address);

/* Put @address at @position, or last if there are fewer. A full list loses its last. */
void prec_recent_insert(struct recent_places *recent, size_t position, uint64_t address);

static inline uint64_t recent_at(const struct recent_places *recent, size_t position)
{
	return recent->addresses[recent->order[position]];
}

static inline struct follower_group *prec_model_group(struct columns_model *model, uint32_t context,
						      enum role role)
{
	bool in_kernel = model->words[context].value >> 48 == 0xffff;

	return &model->groups[in_kernel * ROLE_COUNT + role];
}

static inline uint64_t area_start(uint64_t address)
{
	return address >> 8 * AREA_BYTES << 8 * AREA_BYTES;
}

/* Next to an aligned pointer there tends to be another. */
static inline enum group_column near_low_column(uint64_t neighbour)
{
	return neighbour % 8 ? GROUP_NEAR_LOW : GROUP_NEAR_ALIGNED;
}

static inline size_t chain_column(uint64_t marker, size_t own)
{
	return marker == (uint64_t)PERF_CONTEXT_KERNEL ? COLUMN_KERNEL_CHAINS : own;
}

static inline struct follower *prec_model_follower(const struct columns_model *model,
						   struct follower_list *list, size_t rank)
{
	return rank ? &model->others[list_start(list) + rank - 1] : &list->first;
}

/* Count a use of a follower, and move it ahead of the one before if it now has more. */
static inline uint32_t prec_model_use_follower(const struct columns_model *model,
					       struct follower_list *list, size_t rank)
{
	struct follower *place = prec_model_follower(model, list, rank);
	struct follower *before = rank ? prec_model_follower(model, list, rank - 1) : place;

	place->count++;
	const struct follower used = *place;

	if (used.count > before->count) {
		*place = *before;
		*before = used;
	}
	return used.word;
}

static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t code)
{
	return code >> 1 ^ -(code & 1);
}

/*
 * Move a time on, by its step and the error that @code gives. A timer's step settles on its
 * period, which one late sample or a change of ring does not then disturb.
 */
static inline uint64_t prec_model_advance_time(struct layout_field *field, uint64_t code)
{
	uint64_t error = unzigzag(code);
	bool close = (int64_t)field->step >= 0 && code <= field->step / 2;

	field->previous += field->step + error;
	if (close)
		field->step += (uint64_t)((int64_t)error / 16);
	else if (!field->steady)
		field->step += error;
	field->steady = close;
	return field->previous;
}
