/* What a file's .eh_frame says of an address: which code it belongs to, and if that has a frame. */
#pragma once

#include "libformat/binary/elf_file.h"

struct frame_facts {
	uint64_t start, end;
	bool has_frame; /* The stack is not as the call left it. */
};

/* The file is in memory. False if it says nothing of @address that is understood. */
bool frames_look_up(const struct elf_file *file, uint64_t address, struct frame_facts *ret);
