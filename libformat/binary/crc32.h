/* The CRC-32 of zlib and .gnu_debuglink, for programs that link no library that has it. */
#pragma once

#include "libformat/base/bytes.h"

/* Start with @crc at 0. */
uint32_t crc32_add(uint32_t crc, struct prec_bytes bytes);
