/* What libformat refuses to go beyond. spec/limits.md lists these for users. */
#pragma once

enum {
	/* A block's payload, stored or decoded. */
	PREC_MAX_BLOCK_BYTES = 64 << 20,
	/* Decoded bytes per stored byte of a block. */
	PREC_MAX_RATIO = 16384,
	/* The kernel's size field has 16 bits. */
	PREC_MAX_RECORD_BYTES = 65535,
	PREC_MAX_ATTR_BYTES = 4096,
	PREC_MAX_EVENTS = 65536,
	PREC_MAX_IDS = 16 << 20,
	/* Names, paths, facts and tracepoint formats in definitions. */
	PREC_MAX_TEXT_BYTES = 1 << 20,
	PREC_MAX_BUILD_ID_BYTES = 64,
	/* MMAP2 records and perf.data hold no more of one, and pad a shorter one with zeros. */
	PREC_SHORT_BUILD_ID_BYTES = 20,
	PREC_MAX_SEGMENTS = 1024,
	/* Facts, binaries, problems and attachments: each, in one recording. */
	PREC_MAX_DEFINITIONS = 4 << 20,
};

#define PREC_MAX_ATTACHMENT_BYTES (8ull << 30)
