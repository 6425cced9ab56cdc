/* How to get from the frame at one address to its caller's. A rule never changes once made. */
#pragma once

#include "converter/symbols/symbols.h"
#include "converter/unwind/expression.h"

enum rule_kind {
	RULE_CFI,	    /* By the fields below. */
	RULE_FRAME_POINTER, /* JIT code without rules, and code that is known to keep one. */
	RULE_SIGNAL_RETURN, /* By the target's struct signal_return. */
	RULE_OUTERMOST,
	RULE_PLANTED,	  /* No call returns here, but the first function of a coroutine may. */
	RULE_OTHER_STACK, /* The function may have moved to another stack. */
	RULE_NO_BINARY,
	RULE_NO_INFO,
	RULE_SMALL_FRAME, /* No rules, but any caller's return address must be near. */
};

/* Where the caller's value of a register is. */
struct saved_register {
	uint32_t number;
	uint32_t is_value; /* The expression gives the value itself, not its address. */
	int64_t offset;	   /* Without an expression: its address, from the CFA. */
	struct expression expression;
};

/* It has no padding, so that equal rules have equal bytes. */
struct rule {
	uint8_t kind;
	bool is_signal;	  /* The next frame was interrupted, rather than making a call. */
	bool after_clone; /* A new thread begins here too, with 0 in register 0. */
	uint8_t return_column;
	uint16_t has_own_stack; /* JIT code whose runtime is known to give it one. */

	/* The CFA is the caller's stack pointer: this register plus an offset, or an expression. */
	uint16_t cfa_register;
	int64_t cfa_offset;
	struct expression cfa_expression;

	size_t saved_count; /* Other registers keep their values. */
	struct saved_register saved[];
};

/* The rule lives as long as the store. Takes one of the store's locks, as does the next. */
int rule_find(struct sym_module *module, uint64_t offset, bool is_return,
	      const struct unwind_target *target, const struct rule **ret, struct prec_error *err);

/* The same for JIT code, at a time. @is_lasting tells whether the rule holds at all others. */
int rule_find_jit(struct sym_module *module, uint64_t address, bool is_return, uint64_t time_ns,
		  const struct unwind_target *target, const struct rule **ret, bool *is_lasting,
		  struct prec_error *err);

/* The entry that says where a register is; or NULL. */
const struct saved_register *rule_saved(const struct rule *rule, unsigned number);
