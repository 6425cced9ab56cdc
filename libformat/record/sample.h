/*
 * PERF_RECORD_SAMPLE, and the sample_id trailer of the other records. One table of fields drives
 * parsing, sizing, synthesizing and visiting. A parsed sample borrows from the record's bytes.
 */
#pragma once

#include "libformat/record/attr.h"

struct prec_header {
	uint32_t type;
	uint16_t misc, size;
};

static inline struct prec_header prec_header_load(const uint8_t *at, bool big_endian)
{
	return (struct prec_header){ prec_load32(at, big_endian), prec_load16(at + 4, big_endian),
				     prec_load16(at + 6, big_endian) };
}

/* The length of the record at @at, or 0 if @size bytes do not hold a whole one. */
static inline size_t prec_whole_length(const uint8_t *at, size_t size, bool big_endian)
{
	size_t length = size >= PREC_HEADER_BYTES ? prec_header_load(at, big_endian).size : 0;

	return length >= PREC_HEADER_BYTES && length <= size ? length : 0;
}

static inline void prec_header_store(uint8_t *at, struct prec_header header, bool big_endian)
{
	prec_store(at, 4, header.type, big_endian);
	prec_store(at + 4, 2, header.misc, big_endian);
	prec_store(at + 6, 2, header.size, big_endian);
}

/* Start a record in @out. Ending pads it to whole words; or removes it, if it grew too large. */
size_t prec_record_begin(struct prec_buf *out, uint32_t type, uint16_t misc);
bool prec_record_end(struct prec_buf *out, size_t start);

/* Counter values, as in a sample, a READ record, or the result of read(). */
struct prec_read {
	uint64_t format; /* The attr's read_format. */
	uint64_t enabled, running;
	size_t count;		  /* 1 without PERF_FORMAT_GROUP. */
	struct prec_words values; /* Use prec_read_value(). The whole field, if not a group's. */
};

struct prec_read_value {
	uint64_t value, id, lost; /* 0 where the format has none. */
};

void prec_read_parse(struct prec_cursor *c, uint64_t format, struct prec_read *ret);
size_t prec_read_size(const struct prec_read *read);
void prec_read_write(const struct prec_read *read, struct prec_buf *out);
void prec_read_visit(const struct prec_read *read, const struct prec_visitor *visitor);
struct prec_read_value prec_read_value(const struct prec_read *read, size_t index);

struct prec_branch_stack {
	size_t count;
	bool has_hw_index;
	uint64_t hw_index;
	struct prec_words entries;  /* Three words each; use prec_branch(). */
	struct prec_words counters; /* One word each, or none. */
};

struct prec_branch {
	uint64_t from, to;
	bool mispredicted, predicted, in_tx, abort;
	uint16_t cycles;
	uint8_t type, spec, new_type, priv;
};

struct prec_branch prec_branch(const struct prec_branch_stack *stack, size_t index);

struct prec_regs {
	uint64_t abi; /* 0: the sample has none. */
	uint64_t mask;
	struct prec_words values; /* One for each bit of the mask. */
	struct prec_words simd;	  /* With PREC_REGS_ABI_SIMD: four counts, then the registers. */
};

/* Fetch a register by perf's index for it. False if it was not sampled. */
bool prec_regs_get(const struct prec_regs *regs, unsigned index, uint64_t *ret);

/*
 * What rec has kept of a stack copy. In a record it begins with a word that has PREC_STACK_PRUNED
 * and, 16 bits each from the lowest, the copy's `size`, `copied`, `count` and `word_size`. The two
 * arrays follow, each padded to a multiple of 8 bytes.
 */
struct prec_pruned_stack {
	uint8_t word_size; /* 4 or 8; 0 if the copy is not pruned. */
	bool big_endian;
	size_t copied; /* How many bytes the kernel had copied. */
	size_t count;
	const uint8_t *offsets; /* Of each word from the stack pointer: rising 16-bit numbers. */
	const uint8_t *values;
};

static inline uint64_t prec_pruned_head(uint64_t size, uint64_t copied, uint64_t count,
					uint64_t word_size)
{
	return PREC_STACK_PRUNED | word_size << 48 | count << 32 | copied << 16 | size;
}

/* What one of the two arrays takes in a record. */
static inline size_t prec_pruned_array_bytes(size_t count, size_t width)
{
	return (count * width + 7) / 8 * 8;
}

/* What the head and both arrays take. */
static inline size_t prec_pruned_bytes(size_t count, size_t word_size)
{
	return 8 + prec_pruned_array_bytes(count, 2) + prec_pruned_array_bytes(count, word_size);
}

static inline size_t prec_pruned_offset(const struct prec_pruned_stack *stack, size_t index)
{
	return prec_load16(stack->offsets + 2 * index, stack->big_endian);
}

static inline uint64_t prec_pruned_value(const struct prec_pruned_stack *stack, size_t index)
{
	return prec_load(stack->values + stack->word_size * index, stack->word_size,
			 stack->big_endian);
}

struct prec_user_stack {
	uint64_t size; /* The room that the kernel took in the record. */
	/* The bytes from the stack pointer up that were really copied; none if it is pruned. */
	struct prec_bytes used;
	struct prec_pruned_stack pruned;
	/* For writing: the room past `used` comes from there too, and is not zeros. */
	bool has_rest;
};

/* Take a stack's sizes from its first word. False if that is not the head of a pruned one. */
bool prec_pruned_head_read(uint64_t head, struct prec_user_stack *ret);

/* Members whose bit is not in `fields` are unspecified, but for the first group: those are 0. */
struct prec_sample {
	uint64_t fields; /* PERF_SAMPLE_* bits. */
	uint64_t identifier, ip, time, addr, id, stream_id, period;
	int32_t pid, tid;
	uint32_t cpu, cpu_reserved;
	uint64_t weight; /* With WEIGHT_STRUCT: 32, 16 and 16 bits, from the lowest. */
	uint64_t data_src, transaction, phys_addr, cgroup, data_page_size, code_page_size;
	size_t unparsed; /* Bytes after the last known field. */

	struct prec_read read;
	struct prec_words callchain; /* Innermost first, with the markers. */
	struct prec_bytes raw;	     /* With the kernel's padding. */
	struct prec_branch_stack branches;
	struct prec_regs regs_user, regs_intr;
	struct prec_user_stack stack;
	struct prec_bytes aux;
};

static inline struct prec_words prec_sample_chain(const struct prec_sample *sample)
{
	return sample->fields & PERF_SAMPLE_CALLCHAIN ? sample->callchain
						      : (struct prec_words){ 0 };
}

/* Whether its chain ends in a cookie, for user frames that come in a record of their own. */
static inline bool prec_sample_is_deferred(const struct prec_sample *sample)
{
	struct prec_words chain = prec_sample_chain(sample);

	return chain.count >= 2 && prec_word(chain, chain.count - 2) == PREC_CONTEXT_USER_DEFERRED;
}

/* The end of a sample's chain, from PERF_CONTEXT_USER on; or nothing. */
struct prec_words prec_sample_user_chain(const struct prec_sample *sample);

/*
 * Parse the @size bytes that follow a sample's header. Returns NULL, or the name of the first
 * field that did not fit.
 */
const char *prec_sample_parse(const struct prec_attr *attr, const void *body, size_t size,
			      bool big_endian, struct prec_sample *ret);

enum {
	PREC_SAMPLE_MAX_FIELDS = 24
};

/* Where each field of a sample lies, in stored order. */
struct prec_sample_layout {
	size_t count;
	struct prec_sample_span {
		uint32_t bit; /* PERF_SAMPLE_*; WEIGHT stands for WEIGHT_STRUCT too. */
		struct prec_bytes bytes;
	} spans[PREC_SAMPLE_MAX_FIELDS];
};

/* As prec_sample_parse(), for an encoder. */
const char *prec_sample_split(const struct prec_attr *attr, const void *body, size_t size,
			      bool big_endian, struct prec_sample *ret,
			      struct prec_sample_layout *layout);

/* Where in its record a sample has its time; 0 if it has none. */
static inline size_t prec_sample_time_offset(const struct prec_attr *attr)
{
	uint64_t fields = attr->sample_type;

	/* Spelt out, as popcount is a library call on baseline x86-64. */
	return fields & PERF_SAMPLE_TIME
		       ? PREC_HEADER_BYTES +
				 8 * (!!(fields & PERF_SAMPLE_IDENTIFIER) +
				      !!(fields & PERF_SAMPLE_IP) + !!(fields & PERF_SAMPLE_TID))
		       : 0;
}

/* The size of the record, header included, that holds @sample's `fields`. */
size_t prec_sample_size(const struct prec_sample *sample);

/* Append that record, in @out's byte order. False if it is too large for a record. */
bool prec_sample_write(const struct prec_sample *sample, uint16_t misc, struct prec_buf *out);

void prec_sample_visit(const struct prec_sample *sample, const struct prec_visitor *visitor);

/* 0 without sample_id_all. */
size_t prec_trailer_size(const struct prec_attr *attr);
void prec_trailer_parse(const struct prec_attr *attr, struct prec_cursor *c,
			struct prec_sample *ret);
/* Writes the fields that @attr selects, whatever @sample's `fields` are. */
void prec_trailer_write(const struct prec_attr *attr, const struct prec_sample *sample,
			struct prec_buf *out);
