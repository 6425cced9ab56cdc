/* Finds sound blocks in a file, in place or after damage. */
#pragma once

#include "libformat/container/block.h"

struct prec_scanner {
	int fd;
	uint64_t size;
	struct prec_buf payload, window;
	uint64_t wasted; /* Bytes read for blocks that turned out bad, which a crafted file can
			    multiply. */
};

enum prec_scan_result {
	PREC_SCAN_NOTHING, /* No header of that recording. */
	PREC_SCAN_BROKEN,  /* A sound header, whose payload is cut or damaged. */
	PREC_SCAN_SOUND,
};

struct prec_found_block {
	uint64_t offset, end;
	struct prec_block block;
	/* These hold until the scanner is next used. */
	struct prec_cursor head;
	/* A HEADER block's own; otherwise the one that was asked for. */
	uint8_t uuid[PREC_UUID_BYTES];
};

/*
 * Look at @offset for a block of the recording with @uuid (or NULL), or for any recording's
 * HEADER block. Returns an enum prec_scan_result, or -1.
 */
int prec_scanner_read(struct prec_scanner *scanner, uint64_t offset, const uint8_t *uuid,
		      struct prec_found_block *ret, struct prec_error *err);

/* The same, for the first sound one from @offset up to @limit. Returns 1, 0 if none, or -1. */
int prec_scanner_find(struct prec_scanner *scanner, uint64_t offset, uint64_t limit,
		      const uint8_t *uuid, struct prec_found_block *ret, struct prec_error *err);

/* How many leading bytes of the magic are at @offset, if the file ends there or all are; else 0. */
size_t prec_scanner_magic(const struct prec_scanner *scanner, uint64_t offset);

void prec_scanner_free(struct prec_scanner *scanner);
