#include "libformat/binary/crc32.h"

#include <pthread.h>

#define POLYNOMIAL 0xedb88320

/* What each byte adds when n more follow it, so that eight can be taken at once. */
static uint32_t effects[8][256];

static void work_out_effects(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (size_t bit = 0; bit < 64; bit++) {
			crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
			effects[bit / 8][byte] = crc;
		}
	}
}

uint32_t crc32_add(uint32_t crc, struct prec_bytes bytes)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	size_t at = 0;

	pthread_once(&once, work_out_effects);
	for (crc = ~crc; bytes.size - at >= 8; at += 8) {
		uint64_t word = prec_load64(bytes.data + at, false) ^ crc;

		crc = 0;
#pragma GCC unroll 8
		for (size_t i = 0; i < 8; i++)
			crc ^= effects[7 - i][word >> 8 * i & 0xff];
	}
	for (; at < bytes.size; at++)
		crc = crc >> 8 ^ effects[0][(crc ^ bytes.data[at]) & 0xff];
	return ~crc;
}
