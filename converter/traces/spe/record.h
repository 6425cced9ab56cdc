/*
 * A record of Arm's Statistical Profiling Extension, which tells of one sampled operation. The
 * format is that of the Arm Architecture Reference Manual for A-profile.
 */
#pragma once

#include "libformat/base/bytes.h"

enum {
	SPE_INDEXES = 32, /* Of addresses, and of counters. */
	SPE_MAX_RECORD_BYTES = 2048,
};

/* Each packet that a record can have, at most once. */
enum spe_field {
	SPE_ADDRESSES,
	SPE_PC = SPE_ADDRESSES,
	SPE_TARGET,
	SPE_VIRTUAL,
	SPE_PHYSICAL,
	SPE_PREVIOUS_TARGET,

	SPE_COUNTERS = SPE_ADDRESSES + SPE_INDEXES,
	SPE_TOTAL_LATENCY = SPE_COUNTERS,
	SPE_ISSUE_LATENCY,
	SPE_TRANSLATION_LATENCY,

	SPE_CONTEXTS = SPE_COUNTERS + SPE_INDEXES,
	SPE_CONTEXT_EL1 = SPE_CONTEXTS,
	SPE_CONTEXT_EL2,

	SPE_OPERATION = SPE_CONTEXTS + 4, /* The class, and in the low byte the subclass. */
	SPE_EVENTS,
	SPE_SOURCE,
	SPE_TIMESTAMP,
	SPE_FIELDS
};

enum spe_class {
	SPE_CLASS_OTHER,
	SPE_CLASS_MEMORY,
	SPE_CLASS_BRANCH,
	SPE_CLASS_UNKNOWN,
};

/* Bits of the subclass. */
enum {
	SPE_IS_STORE = 1 << 0,
	SPE_IS_CONDITIONAL = 1 << 0,
	SPE_IS_INDIRECT = 1 << 1,
	/* Newer cores tell these three kinds of branch apart. */
	SPE_LINK_MASK = 3 << 3,
	SPE_LINK_CALL = 1 << 3,
	SPE_LINK_RETURN = 2 << 3,
	SPE_LINK_JUMP = 3 << 3,
};

/* Those of the events that more than their name is made of. */
enum {
	SPE_L1D_ACCESS = 1 << 2,
	SPE_L1D_REFILL = 1 << 3,
	SPE_TLB_ACCESS = 1 << 4,
	SPE_TLB_WALK = 1 << 5,
	SPE_NOT_TAKEN = 1 << 6,
	SPE_MISPREDICTED = 1 << 7,
	SPE_LLC_ACCESS = 1 << 8,
	SPE_LLC_MISS = 1 << 9,
	SPE_REMOTE = 1 << 10,
	SPE_TRANSACTIONAL = 1 << 16,
	SPE_L2D_ACCESS = 1 << 19,
	SPE_L2D_MISS = 1 << 20,
	SPE_MODIFIED = 1 << 21,
	SPE_SNOOPED = 1 << 23,
};

struct spe_record {
	bool has[SPE_FIELDS];
	uint64_t values[SPE_FIELDS]; /* Unspecified where it lacks the packet. */
};

enum spe_result {
	SPE_RECORD,
	SPE_PADDING,
	SPE_UNFINISHED,
	SPE_BAD, /* An unknown header, a packet twice, no pc, or too many bytes. */
};

/* Parse what begins @bytes, which are at @offset in their stream. *@size is set for the first two.
 */
enum spe_result spe_parse(struct prec_bytes bytes, uint64_t offset, struct spe_record *ret,
			  size_t *size);

/* How many bytes come before the first that could be the header of a pc. */
size_t spe_seek_pc(struct prec_bytes bytes);

/* Whether a record that was parsed from such a byte is more than chance. */
bool spe_is_plausible(const struct spe_record *record);

static inline uint64_t spe_value(const struct spe_record *record, enum spe_field field)
{
	return record->has[field] ? record->values[field] : 0;
}

static inline enum spe_class spe_class(const struct spe_record *record)
{
	return record->has[SPE_OPERATION] ? (enum spe_class)(record->values[SPE_OPERATION] >> 8)
					  : SPE_CLASS_UNKNOWN;
}

/* The top byte of an address packet holds flags or a tag. */
static inline uint64_t spe_address(const struct spe_record *record, enum spe_field field)
{
	const uint64_t top = 0xffull << 56;
	uint64_t address = spe_value(record, field) & ~top;

	return field != SPE_PHYSICAL && address >> 55 ? address | top : address;
}

/* The exception level of the pc or of a target. */
static inline unsigned spe_level(const struct spe_record *record, enum spe_field field)
{
	return spe_value(record, field) >> 61 & 3;
}
