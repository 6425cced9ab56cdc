#include "recorder/probe/exits.h"

#include <stdlib.h>

#include "libformat/base/map.h"
#include "libformat/binary/elf_symtab.h"
#include "libformat/cli/message.h"
#include "recorder/probe/code.h"
#include "recorder/probe/frames.h"
#include "recorder/probe/places.h"

enum {
	/* Compilers move a function's rare paths, or each of its blocks, to parts of their own. */
	MAX_PARTS = 256,
	/* How far before a jump through a table its address is added up. */
	TABLE_REACH = 6,
};

struct probed_function {
	const struct elf_file *file;
	struct code_stretch parts[MAX_PARTS]; /* The first has its entry. */
	size_t count;
	struct prec_map targets; /* Of its jumps and branches. */
	struct prec_error *err;
};

static bool imports(const struct elf_file *file, const char *name)
{
	struct elf_symtab table = elf_symtab_of(file, SHT_DYNSYM);
	struct elf_symbol symbol;

	for (size_t i = 0; elf_symtab_get(&table, i, &symbol); i++)
		if (!symbol.section && strcmp(symbol.name, name) == 0)
			return true;
	return false;
}

const char *exits_kernel_hazard(const struct elf_file *file)
{
	static const char *const of_exceptions[] = { "__cxa_throw", "__cxa_rethrow",
						     "__gxx_personality_v0",
						     "_Unwind_RaiseException" };
	/* The C library has such a table only for its own clean-ups. */
	bool throws = elf_file_section(file, ".gcc_except_table") &&
		      !prec_starts_with(basename(file->source), "libc.so");

	if (code_is_go(file))
		return "Go moves its stacks";
	if (imports(file, "swapcontext"))
		return "it switches stacks";
	for (size_t i = 0; i < PREC_COUNT_OF(of_exceptions); i++)
		throws |= imports(file, of_exceptions[i]);
	return throws ? "exceptions can be thrown through it" : NULL;
}

static int refuse_because(const struct probed_function *f, const char *reason)
{
	const char *hazard = exits_kernel_hazard(f->file);

	(void)refuse(f->err,
		     "the returns of that function in %s cannot be probed safely: %s, and the "
		     "kernel's return probe can kill a program%s%s",
		     f->file->source, reason, hazard ? ", as here, where " : "",
		     hazard ? hazard : "");
	return advise(f->err,
		      "put a uprobe on its returns, or after its calls; objdump -dF shows them");
}

static bool has_frame(const struct probed_function *f, uint64_t address)
{
	struct frame_facts facts;

	return frames_look_up(f->file, address, &facts) && facts.has_frame;
}

static bool is_own(const struct probed_function *f, uint64_t address)
{
	for (size_t i = 0; i < f->count; i++)
		if (stretch_holds(&f->parts[i], address))
			return true;
	return false;
}

static bool is_direct(const struct instruction *at)
{
	return at->kind == INSTRUCTION_JUMP || at->kind == INSTRUCTION_BRANCH;
}

#define for_each_instruction(stretch, at)                              \
	for (const struct instruction *(at) = (stretch)->instructions; \
	     (at) < (stretch)->instructions + (stretch)->count; (at)++)

/* Whether @other leads back into the function, as no callee does, or nowhere at all. */
static bool acts_as_part(const struct probed_function *f, const struct code_stretch *other)
{
	bool leaves = false;

	for_each_instruction(other, at) {
		if (is_direct(at) && is_own(f, at->target) && at->target != f->parts[0].start)
			return true;
		leaves |= at->kind == INSTRUCTION_RETURN || at->kind == INSTRUCTION_COMPUTED_JUMP ||
			  (is_direct(at) && !stretch_holds(other, at->target));
	}
	return !leaves;
}

/* Whether @other, to which @jump leads, is a part of the function: 1, 0 or -1. Decodes a part. */
static int judge_part(struct probed_function *f, const struct instruction *jump,
		      struct code_stretch *other)
{
	bool is_named_part = other->name && strstr(other->name, ".cold");
	bool is_no_call = jump->target != other->start || has_frame(f, jump->address);

	if (strstr(other->section->name, "plt"))
		return 0;
	if (other->name && !is_named_part && is_no_call)
		return refuse_because(f, "it shares code with another");
	int is_decoded = stretch_decode(f->file, other, f->err);

	if (is_decoded < 0)
		return -1;
	if (!is_named_part && !is_no_call)
		return is_decoded && acts_as_part(f, other);
	return is_decoded ? 1 : refuse_because(f, "it holds data or unknown instructions");
}

static int follow(struct probed_function *f, const struct instruction *jump)
{
	struct code_stretch other;

	if (!prec_map_insert(&f->targets, jump->target))
		return prec_fail_memory(f->err);
	if (is_own(f, jump->target) || !stretch_find(f->file, jump->target, &other))
		return 0;
	int is_part = judge_part(f, jump, &other);

	if (is_part > 0 && f->count < MAX_PARTS) {
		f->parts[f->count++] = other;
		return 0;
	}
	free(other.instructions);
	return is_part > 0 ? refuse_because(f, "it is in too many parts") : is_part;
}

static bool table_leads_in(const struct probed_function *f, uint64_t table)
{
	elf_for_each_section(f->file, section) {
		struct prec_cursor c = elf_section_cursor(f->file, section);

		if (section->flags & SHF_ALLOC && prec_cursor_take(&c, table - section->address) &&
		    is_own(f, prec_cursor_uint(&c, f->file->word_size)))
			return true;
	}
	return false;
}

/* Whether a computed jump plainly stays within the function, as that of a `switch` does. */
static bool stays_within(const struct probed_function *f, const struct code_stretch *part,
			 const struct instruction *jump)
{
	for (const struct instruction *at = jump;
	     jump->reg >= 0 && at > part->instructions && jump - at < TABLE_REACH;) {
		if ((--at)->reg == jump->reg && at->kind == INSTRUCTION_ADD)
			return true;
		if (at->reg == jump->reg && at->kind == INSTRUCTION_LOAD)
			break;
	}
	return jump->is_in_table || (jump->target && table_leads_in(f, jump->target)) ||
	       has_frame(f, jump->address);
}

/*
 * Whether there is code without a frame that only a computed jump can reach, and no plain table
 * that accounts for it. Then one of the computed jumps at least is no tail call.
 */
static bool has_hidden_targets(const struct probed_function *f)
{
	bool has_any = false;

	for (const struct code_stretch *part = f->parts; part < f->parts + f->count; part++) {
		bool is_reached = true;

		for_each_instruction(part, at) {
			if (at->kind == INSTRUCTION_COMPUTED_JUMP && !has_frame(f, at->address) &&
			    stays_within(f, part, at))
				return false;
			is_reached |= prec_map_find(&f->targets, at->address) != NULL;
			if (at->kind == INSTRUCTION_FILLER)
				continue;
			has_any = has_any || (!is_reached && !has_frame(f, at->address));
			is_reached = at->kind != INSTRUCTION_RETURN &&
				     at->kind != INSTRUCTION_JUMP &&
				     at->kind != INSTRUCTION_COMPUTED_JUMP;
		}
	}
	return has_any;
}

/* Whether several jumps could lead to those. One to another function may be a retpoline's. */
static bool is_unclear(const struct probed_function *f)
{
	size_t computed = 0, direct = 0;

	for (const struct code_stretch *part = f->parts; part < f->parts + f->count; part++) {
		for_each_instruction(part, at) {
			computed +=
				at->kind == INSTRUCTION_COMPUTED_JUMP && !stays_within(f, part, at);
			direct += at->kind == INSTRUCTION_JUMP && !is_own(f, at->target);
		}
	}
	return computed ? computed > 1 : direct > 0;
}

static int add_tail_call(const struct probed_function *f, const struct instruction *jump,
			 struct probe_place place, struct function_exits *exits)
{
	uint64_t target;

	if (!prec_grow(exits->targets, exits->target_capacity, exits->target_count + 1))
		return prec_fail_memory(f->err);
	exits->targets[exits->target_count++] =
		is_direct(jump) && code_offset(f->file, jump->target, &target) ? target : 0;
	places_add(&exits->tail_calls, place);
	return 0;
}

static int list_exits(const struct probed_function *f, const struct code_stretch *part,
		      bool may_compute_calls, struct function_exits *exits)
{
	for_each_instruction(part, at) {
		struct probe_place place = { at->address - part->section->address +
						     part->section->offset,
					     .condition = at->condition };
		bool leaves = is_direct(at) && !is_own(f, at->target);

		if (leaves && at->kind == INSTRUCTION_BRANCH && !at->condition)
			return refuse_because(f, "it leaves by a conditional jump of a rare kind");
		if (at->kind == INSTRUCTION_COMPUTED_JUMP)
			leaves = may_compute_calls && !stays_within(f, part, at);
		if (leaves && add_tail_call(f, at, place, exits))
			return -1;
		if (at->kind == INSTRUCTION_RETURN)
			places_add(&exits->returns, place);
		if (is_direct(at) && at->target == f->parts->start)
			places_add(&exits->restarts, place);
	}
	return 0;
}

/*
 * The kernel emulates a probed push or jump. Any other instruction it single-steps, which in a
 * virtual machine takes ten times as long. So this gives the distance to such a one, if all before
 * it leaves the registers alone, and nothing else leads there; or else 0.
 */
static uint64_t distance_to_emulated(const struct probed_function *f)
{
	const struct code_stretch *first = f->parts;

	for (size_t i = 0; i < f->count; i++)
		for_each_instruction(&f->parts[i], at)
			if (at->kind == INSTRUCTION_COMPUTED_JUMP && !has_frame(f, at->address))
				return 0;
	for_each_instruction(first, at) {
		if (at > first->instructions && prec_map_find(&f->targets, at->address))
			break;
		if (at->kind != INSTRUCTION_INERT)
			return at->kind == INSTRUCTION_PUSH || is_direct(at)
				       ? at->address - first->start
				       : 0;
	}
	return 0;
}

static int find(struct probed_function *f, uint64_t offset, struct function_exits *exits)
{
	uint64_t address;

	if (!code_address(f->file, offset, &address) || !stretch_find(f->file, address, f->parts))
		return refuse_because(f, "no symbol and no unwind data says where it ends");
	f->count = 1;
	int is_decoded = stretch_decode(f->file, f->parts, f->err);

	if (is_decoded <= 0)
		return is_decoded ? -1 : refuse_because(f, "it holds data or unknown instructions");
	for (size_t i = 0; i < f->count; i++)
		for_each_instruction(&f->parts[i], at)
			if (is_direct(at) && follow(f, at))
				return -1;
	bool may_compute_calls = !has_hidden_targets(f);

	if (!may_compute_calls && is_unclear(f))
		return refuse_because(f, "nothing shows which of its jumps leave it");
	for (size_t i = 0; i < f->count; i++)
		if (list_exits(f, &f->parts[i], may_compute_calls, exits))
			return -1;
	exits->entry = offset + (address == f->parts->start ? distance_to_emulated(f) : 0);
	if (!prec_buf_cstr(&exits->returns) || !prec_buf_cstr(&exits->tail_calls) ||
	    !prec_buf_cstr(&exits->restarts))
		return prec_fail_memory(f->err);
	return 0;
}

int exits_find(const struct elf_file *file, uint64_t offset, struct function_exits *exits,
	       struct prec_error *err)
{
	struct probed_function f = { .file = file, .err = err };
	int result = find(&f, offset, exits);

	for (size_t i = 0; i < f.count; i++)
		free(f.parts[i].instructions);
	prec_map_free(&f.targets);
	return result;
}

void exits_free(struct function_exits *exits)
{
	prec_buf_free(&exits->returns);
	prec_buf_free(&exits->tail_calls);
	prec_buf_free(&exits->restarts);
	free(exits->targets);
}
