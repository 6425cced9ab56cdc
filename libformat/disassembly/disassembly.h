/* A function's instructions as text, from what a row of `function_code` has. */
#pragma once

#include "libformat/base/bytes.h"
#include "libformat/base/error.h"

enum {
	MNEMONIC_BYTES = 32,
	INSTRUCTION_TEXT_BYTES = 256,
};

/* spec/schema.md has the formats of the last two. */
struct function_code {
	const char *arch;
	uint64_t address;
	struct prec_bytes bytes, lines, targets;
};

struct listed_instruction {
	uint64_t address;
	struct prec_bytes bytes;
	char mnemonic[MNEMONIC_BYTES]; /* Empty if it cannot be decoded. */
	char text[INSTRUCTION_TEXT_BYTES];
	const char *flow; /* "jump", "branch", "call" or "return"; or NULL. */
	bool has_target;
	uint64_t target;
	const char *target_name; /* Or NULL. */
	uint64_t file_id, line;	 /* 0 if unknown. */
};

/* The name of ELF's @machine; NULL if its code cannot be listed. */
const char *disassembly_arch(uint16_t machine);

/* Fail unless that code can be listed here, which can take a library that is loaded only now. */
int disassembly_check(const char *arch, struct prec_error *err);

/* Returns 0, or -1 to stop. */
typedef int instruction_visitor(void *context, const struct listed_instruction *instruction,
				struct prec_error *err);

/* Show @visit each instruction in turn. Together they have all the bytes, whatever those are. */
int disassemble(const struct function_code *code, instruction_visitor *visit, void *context,
		struct prec_error *err);
