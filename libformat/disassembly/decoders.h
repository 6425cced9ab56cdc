/* Each architecture's library. */
#pragma once

#include "libformat/disassembly/disassembly.h"

/*
 * These set the mnemonic and the text of the instruction that @code begins with, whose address is
 * set, and return its size. They return 0 if it is not known.
 */
size_t spell_x86(bool is_64_bit, struct prec_bytes code, struct listed_instruction *ret);
size_t spell_arm64(struct prec_bytes code, struct listed_instruction *ret);

/* It has to succeed before the first spell_arm64(). */
int arm64_load(struct prec_error *err);
