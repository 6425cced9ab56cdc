/* How a recording of either format begins, by which one is found that was joined to another. */
#pragma once

#include "libformat/base/bytes.h"

/* The high bit, CR LF, ^Z and LF catch a transfer in text mode, as PNG's magic does. */
#define PREC_MAGIC "\x89REC\r\n\x1a\n"
#define PREC_SYNC  \
	"\xb7\x1d" \
	"BK"

enum {
	PREC_MAGIC_BYTES = 8,
	PREC_SIGNATURE_BYTES = 16,
	PREC_UUID_OFFSET = 48, /* In a container: past the magic, and the first block's header. */
};

/* A perf.data's magic is followed by the size of its header. */
static inline bool prec_starts_recording(const uint8_t bytes[PREC_SIGNATURE_BYTES])
{
	bool big_endian = memcmp(bytes, "2ELIFREP", PREC_MAGIC_BYTES) == 0;
	uint64_t size = prec_load64(bytes + PREC_MAGIC_BYTES, big_endian);

	if (big_endian || memcmp(bytes, "PERFILE2", PREC_MAGIC_BYTES) == 0)
		return size == 16 || size == 104;
	return memcmp(bytes, PREC_MAGIC PREC_SYNC, sizeof(PREC_MAGIC PREC_SYNC) - 1) == 0;
}
