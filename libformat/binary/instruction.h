/* Decodes just enough of an instruction to tell how long it is, and where it leads. */
#pragma once

#include "libformat/base/bytes.h"

enum instruction_kind {
	INSTRUCTION_OTHER,
	INSTRUCTION_FILLER, /* A no-op or a trap, as pads code. */
	INSTRUCTION_ADD,    /* Of one register to another, as a jump through a table needs. */
	INSTRUCTION_LOAD,   /* Of a whole register. */
	INSTRUCTION_INERT,  /* On x86, it changes the flags at most: a comparison, or endbr. */
	INSTRUCTION_PUSH,   /* On x86, of a register. */
	INSTRUCTION_RETURN, /* It and the rest lead elsewhere. */
	INSTRUCTION_JUMP,
	INSTRUCTION_BRANCH, /* A jump on a condition. */
	INSTRUCTION_COMPUTED_JUMP,
};

enum instruction_call {
	CALLS_NOTHING,
	CALLS_TARGET,
	CALLS_COMPUTED,
	CALLS_FAR, /* A system call, a trap, or any other way to another code segment. */
};

struct instruction {
	uint64_t address;
	/* Where a jump or a branch leads; the address of a computed one's table, if it has one. */
	uint64_t target;
	uint8_t kind, size;
	int8_t reg;	   /* That an addition or a load sets, or a computed jump goes by; or -1. */
	uint8_t condition; /* Of a branch on x86's flags: 1 more than its opcode's last four bits.
			    */
	bool is_in_table;  /* A computed jump that is marked as one through a table. */
	uint8_t call;	   /* An enum instruction_call. Its `kind` is that of no jump. */
};

/*
 * Decode the instruction at the start of @code, for the ELF machine @machine. Set `address` first.
 * False if it is not known, or is cut.
 */
bool instruction_decode(uint16_t machine, struct prec_bytes code, struct instruction *instruction);
bool instruction_decode_x86(bool is_64_bit, struct prec_bytes code,
			    struct instruction *instruction);
