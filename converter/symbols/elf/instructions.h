/* Reading the few instructions by which code without symbols is recognized. */
#pragma once

#include "libformat/base/bytes.h"

#include <string.h>

#define ARM64_BTI_C 0xd503245f
#define ARM64_NOP 0xd503201f

/* Step over @bytes if they come next. */
static inline bool skip_bytes(struct prec_cursor *code, const char *bytes, size_t size)
{
	if (prec_cursor_left(code) < size || memcmp(code->data + code->pos, bytes, size) != 0)
		return false;
	code->pos += size;
	return true;
}

static inline bool arm64_is_bl(uint32_t instruction)
{
	return instruction >> 26 == 0x25;
}

/* With or without a signature. */
static inline bool arm64_is_blr(uint32_t instruction)
{
	return (instruction & 0xfeff0000) == 0xd63f0000;
}

/* Where the `b` or `bl` @branch leads when it stands at @address. */
static inline uint64_t arm64_branch_target(uint32_t branch, uint64_t address)
{
	return address + 4 * prec_sign_extend(branch & 0x3ffffff, 26);
}

/* What the instruction @adrp loads when it stands at @address. */
static inline uint64_t arm64_page(uint32_t adrp, uint64_t address)
{
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	return (address & ~(uint64_t)0xfff) + (prec_sign_extend(pages, 21) << 12);
}
