/*
 * Whether code keeps a frame pointer, and has set it, as its unwind rules show. In doubt the answer
 * is "unknown": it only serves warnings, which must not be raised against chains that are right.
 */
#include "converter/unwind/frame_pointer.h"

#include <dwarf.h>
#include <stdlib.h>

#include "converter/symbols/modules/module.h"
#include "converter/unwind/rule.h"

enum {
	/* A function that sets up a frame pointer has done so within this many rules. */
	MAX_ROWS = 12,
	/* A leaf without a frame is judged by this many functions on either side of it. */
	NEIGHBOURS = 8,
};

static enum frame_pointer_use judge_rule(const struct rule *rule, bool is_return,
					 const struct unwind_target *target)
{
	if (rule->kind != RULE_CFI || rule->is_signal || rule->cfa_expression.count)
		return FRAME_POINTER_UNKNOWN;
	if (rule->cfa_register == target->fp)
		return FRAME_POINTER_KEPT;
	if (rule->cfa_register != target->sp)
		return FRAME_POINTER_UNKNOWN;

	/* On x86, the prologue of a function that keeps one has pushed two words at most. */
	if (target->call_push)
		return is_return || rule->cfa_offset > 2 * (int64_t)target->word_size
			       ? FRAME_POINTER_OMITTED
			       : FRAME_POINTER_UNKNOWN;

	/* On arm64 the rules follow the stack pointer either way; look for the frame record. */
	const struct saved_register *fp = rule_slot_of(rule, target->fp);
	const struct saved_register *link = rule_slot_of(rule, target->return_column);

	if (!link)
		return FRAME_POINTER_UNKNOWN;
	return fp && (uint64_t)link->offset - (uint64_t)fp->offset == target->word_size
		       ? FRAME_POINTER_KEPT
		       : FRAME_POINTER_OMITTED;
}

/* For x86, from the first rules of a function. Unknown if it never moves the stack pointer. */
static enum frame_pointer_use judge_function(struct module *module, const struct range *function,
					     const struct unwind_target *target)
{
	enum frame_pointer_use verdict = FRAME_POINTER_UNKNOWN;
	uint64_t address = function->start;

	for (int row = 0; row < MAX_ROWS && address < function->end; row++) {
		Dwarf_Frame *frame = binary_frame(&module->store->pool, module->binary, address);
		Dwarf_Op cfa = { 0 }, *ops;
		size_t count;

		if (frame && dwarf_frame_info(frame, NULL, &address, NULL) >= 0 &&
		    dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1)
			cfa = *ops;
		free(frame);
		if (cfa.atom == DW_OP_bregx && cfa.number == target->fp)
			return FRAME_POINTER_KEPT;
		if (cfa.atom != DW_OP_bregx || cfa.number != target->sp)
			return FRAME_POINTER_UNKNOWN;
		if (cfa.number2 > target->call_push)
			verdict = FRAME_POINTER_OMITTED;
	}
	return verdict;
}

/* A range's value keeps its verdict, plus 1. */
static enum frame_pointer_use verdict_of(struct module *module, size_t index,
					 const struct unwind_target *target)
{
	struct range *function = &module->binary->frames.items[index];

	if (!function->value)
		function->value = judge_function(module, function, target) + 1;
	return function->value - 1;
}

/* Compilers give the simplest leaves no frame either way; those around were built alike. */
static enum frame_pointer_use judge_leaf(struct module *module, uint64_t address,
					 const struct unwind_target *target)
{
	const struct ranges *frames = &module->binary->frames;
	const struct range *own = ranges_find(frames, address);
	size_t votes[FRAME_POINTER_OMITTED + 1] = { 0 };

	if (!own)
		return FRAME_POINTER_UNKNOWN;
	size_t index = (size_t)(own - frames->items);
	enum frame_pointer_use verdict = verdict_of(module, index, target);

	if (verdict != FRAME_POINTER_UNKNOWN)
		return verdict;
	for (size_t i = index < NEIGHBOURS ? 0 : index - NEIGHBOURS;
	     i <= index + NEIGHBOURS && i < frames->count; i++)
		votes[verdict_of(module, i, target)]++;
	return votes[FRAME_POINTER_OMITTED] && !votes[FRAME_POINTER_KEPT] ? FRAME_POINTER_OMITTED
									  : FRAME_POINTER_UNKNOWN;
}

static bool is_runtime_library(const char *name)
{
	static const char *const prefixes[] = {
		"libc.so", "libc-", "libc++", "libstdc++", "libpthread", "libgomp", "ld-",
	};

	for (size_t i = 0; i < PREC_COUNT_OF(prefixes); i++)
		if (prec_starts_with(name, prefixes[i]))
			return true;
	return false;
}

/* Every chain ends in the code that starts a thread, so nothing is lost if that keeps none. */
static bool may_start_threads(const struct binary *binary, uint64_t address)
{
	static const char *const marks[] = {
		"libc_start", "start_thread",  "thread_start",
		"clone",      "native_thread", "lang_start",
	};
	const struct symbol *symbol = symbol_table_find(&binary->table, address);

	if (!symbol) /* A static program has the C library in it. */
		return binary->files.code && binary->files.code->entry &&
		       !elf_file_section(binary->files.code, ".interp");
	for (size_t i = 0; i < PREC_COUNT_OF(marks); i++)
		if (strstr(symbol->name, marks[i]))
			return true;
	return false;
}

/* Whether the frame pointer is still the caller's, in code that does not put it to other use. */
static bool has_no_frame(const struct binary *binary, const struct rule *rule,
			 const struct unwind_target *target)
{
	if (rule->kind != RULE_CFI || rule->is_signal)
		return false;
	if (!target->call_push)
		return !rule_slot_of(rule, target->return_column) && !rule->cfa_expression.count;
	if (rule->cfa_expression.count) /* A PLT stub. */
		return rule->cfa_expression.ops[0].atom == DW_OP_breg0 + target->sp;
	return rule->cfa_register == target->sp &&
	       (!binary->go.present || rule->cfa_offset == target->call_push);
}

static bool is_usual_entry(const struct binary *binary, uint64_t address,
			   const struct unwind_target *target)
{
	struct prec_bytes code = binary_code(binary, address);

	return (target->call_push && code_begins_with(code, "\x55", 1)) ||
	       (target->machine == EM_X86_64 && code_begins_with(code, "\xf3\x0f\x1e\xfa", 4));
}

/* Correct the verdict of @rule, which is that at @offset, by what surrounds it. */
static void reconsider(struct module *module, uint64_t offset, bool is_return,
		       const struct rule *rule, const struct unwind_target *target,
		       enum frame_pointer_use *verdict)
{
	if (setjmp(module->store->pool.escape))
		return;
	bool in_runtime = is_runtime_library(module->public.name);
	uint64_t address;

	if (!module_address(module, offset - is_return, &address))
		return;
	if (module->binary->go.present) /* Go keeps one, but its rules do not say so. */
		*verdict = FRAME_POINTER_KEPT;
	else if (is_return && (in_runtime || may_start_threads(module->binary, address)))
		*verdict = FRAME_POINTER_UNKNOWN;
	else if (*verdict == FRAME_POINTER_UNKNOWN && !is_return && !in_runtime &&
		 target->call_push)
		*verdict = judge_leaf(module, address, target);
	if (*verdict != FRAME_POINTER_OMITTED && !is_return &&
	    has_no_frame(module->binary, rule, target))
		*verdict = is_usual_entry(module->binary, address, target) ? FRAME_POINTER_ENTRY
									   : FRAME_POINTER_NO_FRAME;
}

int frame_pointer_judge(struct sym_module *public, uint64_t offset, bool is_return,
			enum frame_pointer_use *ret, struct prec_error *err)
{
	struct module *module = module_of(public);
	const struct unwind_target *target = NULL;
	const struct rule *rule;

	*ret = FRAME_POINTER_UNKNOWN;
	if (public->kind != SYM_KIND_FILE)
		return 0;
	if (store_lock(module->store) && module_open(module))
		target = unwind_target_for_machine(binary_machine(module->binary));
	if (store_unlock(module->store, err))
		return -1;
	if (!target)
		return 0;
	if (rule_find(public, offset, is_return, target, &rule, err))
		return -1;
	*ret = judge_rule(rule, is_return, target);
	if (*ret == FRAME_POINTER_KEPT)
		return 0;
	if (store_lock(module->store))
		reconsider(module, offset, is_return, rule, target, ret);
	return store_unlock(module->store, err);
}
