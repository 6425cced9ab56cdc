/* The extent of each function as .eh_frame has it, which outlasts stripping. */
#pragma once

#include "converter/symbols/base/ranges.h"
#include "libformat/binary/elf_file.h"

/* Add a range for each frame description, and sort. Damage ends the list. */
void eh_frame_ranges(struct pool *pool, const struct elf_file *file, struct ranges *ranges);
