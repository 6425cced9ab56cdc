/* The extent of each function as .eh_frame has it, which outlasts stripping. */
#pragma once

#include "converter/symbols/elf_file.h"
#include "converter/symbols/ranges.h"

/* Add a range for each frame description, and sort. Damage ends the list. */
void eh_frame_ranges(struct pool *pool, const struct elf_file *file, struct ranges *ranges);
