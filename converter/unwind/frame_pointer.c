/* It is read from the unwind rules, and from an instruction or two where those are not exact. */
#include "converter/unwind/frame_pointer.h"

#include "converter/symbols/jit/jit.h"
#include "converter/unwind/rule.h"

#include <elf.h>

/* A compiler may put this many instructions between saving a frame record and pointing at it. */
#define ARM64_PROLOGUE_SLACK 4

static enum frame_pointer_use judge_x86(const struct rule *rule, struct prec_bytes code,
					bool is_return, const struct unwind_target *target)
{
	const struct saved_register *saved = rule_saved(rule, target->fp);

	/* Some compilers give an epilogue no rules of its own. */
	if (!is_return && code_begins_with(code, "\xc3", 1))
		return FRAME_POINTER_UNTOUCHED;
	/* A function that realigns its stack has the old value where the new one points. */
	if (rule->cfa_expression.count && saved && saved->expression.count)
		return FRAME_POINTER_KEPT;
	if (!rule->cfa_expression.count && rule->cfa_register == target->fp)
		return rule->cfa_offset == 2 * (int64_t)target->word_size ? FRAME_POINTER_KEPT
									  : FRAME_POINTER_REUSED;
	if (is_return)
		return saved ? FRAME_POINTER_REUSED : FRAME_POINTER_UNTOUCHED;
	if (!saved)
		return code_begins_with(code, "\x55", 1) ||
				       code_begins_with(code, "\xf3\x0f\x1e\xfa", 4)
			       ? FRAME_POINTER_AT_ENTRY
			       : FRAME_POINTER_UNTOUCHED;
	/* It has only just been pushed, or has been popped again. */
	return rule->cfa_register == target->sp && rule->cfa_offset + saved->offset <= 0
		       ? FRAME_POINTER_UNTOUCHED
		       : FRAME_POINTER_REUSED;
}

/* Whether `add x29, sp, #N` is about to come, with no branch before it. */
static bool sets_frame_pointer_soon(struct prec_bytes code)
{
	for (size_t at = 0; at + 4 <= code.size && at <= 4 * ARM64_PROLOGUE_SLACK; at += 4) {
		uint32_t instruction = prec_load32(code.data + at, false);

		if ((instruction & 0xff8003ff) == 0x910003fd)
			return true;
		if ((instruction & 0x1c000000) == 0x14000000)
			break;
	}
	return false;
}

/* The rules follow the stack pointer either way, so look for the frame record. */
static enum frame_pointer_use judge_arm64(const struct rule *rule, struct prec_bytes code,
					  bool is_return, const struct unwind_target *target)
{
	const struct saved_register *fp = rule_saved(rule, target->fp);
	const struct saved_register *link = rule_saved(rule, target->return_column);

	if (!is_return && (link ? sets_frame_pointer_soon(code) : !fp))
		return FRAME_POINTER_LINKED;
	if (!fp)
		return FRAME_POINTER_UNTOUCHED;
	return link && (link->expression.count || link->offset - fp->offset == target->word_size)
		       ? FRAME_POINTER_KEPT
		       : FRAME_POINTER_REUSED;
}

/* Whether x86-64 code is at one of the instructions with which Go makes a frame, or at its last. */
static bool is_between_go_frames(struct prec_bytes code)
{
	/* mov %rbp, N(%rsp); lea N(%rsp), %rbp; and mov %rsp, %rbp */
	static const char *const prologues[] = {
		"\x48\x89\x6c\x24", "\x48\x89\xac\x24", "\x48\x89\x2c\x24", "\x48\x8d\x6c\x24",
		"\x48\x8d\xac\x24", "\x48\x8d\x2c\x24", "\x48\x89\xe5",
	};
	/* add $N, %rsp, with a short or a long N; and then ret */
	size_t last = code_begins_with(code, "\x48\x83", 2)	  ? 4
		      : code_begins_with(code, "\x48\x81\xc4", 3) ? 7
								  : 0;

	for (size_t i = 0; i < PREC_COUNT_OF(prologues); i++)
		if (code_begins_with(code, prologues[i], strlen(prologues[i])))
			return true;
	return last && code.size > last && code.data[last] == 0xc3;
}

/* Go keeps one in every frame, but its table does not say at which instruction that begins. */
static enum frame_pointer_use judge_go(const struct go_frame *frame, struct prec_bytes code,
				       bool is_return, const struct unwind_target *target)
{
	if (frame->switches_stack)
		return FRAME_POINTER_UNKNOWN;
	if (!frame->depth)
		return is_return || target->call_push ? FRAME_POINTER_UNTOUCHED
						      : FRAME_POINTER_LINKED;
	if (is_return)
		return FRAME_POINTER_KEPT;
	if (target->machine != EM_X86_64)
		return FRAME_POINTER_UNKNOWN;
	return is_between_go_frames(code) ? FRAME_POINTER_UNTOUCHED : FRAME_POINTER_KEPT;
}

static enum frame_pointer_use judge_use(const struct binary *binary, uint64_t address,
					bool is_return, const struct rule *rule,
					const struct unwind_target *target)
{
	struct prec_bytes code = binary_code(binary, address);
	struct go_frame go;

	if (rule->is_signal)
		return FRAME_POINTER_SIGNAL;
	if (go_table_frame(&binary->go, address, &go))
		return judge_go(&go, code, is_return, target);
	if (rule->kind != RULE_CFI)
		return rule->kind == RULE_FRAME_POINTER ? FRAME_POINTER_KEPT
							: FRAME_POINTER_UNKNOWN;
	return (target->call_push ? judge_x86 : judge_arm64)(rule, code, is_return, target);
}

/* A stripped C library has no name for that code, which lies next to what it serves. */
static bool is_beside_starter(const struct binary *binary, uint64_t address)
{
	const struct symbol_table *table = &binary->table;
	const struct range *next = ranges_after(&table->ranges, address);

	for (size_t i = 0; next && i < 2 && i <= (size_t)(next - table->ranges.items); i++) {
		const char *name = table->items[(next - i)->value].name;

		if (prec_starts_with(name, "__libc_start_main") ||
		    prec_starts_with(name, "pthread_create"))
			return !table->items[(next - i)->value].stub;
	}
	return false;
}

/* A runtime's code that calls main() or a thread's function has nothing of interest beyond it. */
static bool starts_threads(const struct symbol *symbol)
{
	static const char *const names[] = {
		"start_thread",
		"gomp_thread_start",
		"execute_native_thread_routine",
	};
	/* The last three are parts of Rust's and libc++'s mangled names. */
	static const char *const marks[] = {
		"libc_start_",
		"3std2rt10lang_start",
		"6Thread3new12thread_start",
		"14__thread_proxy",
	};

	for (size_t i = 0; i < PREC_COUNT_OF(names); i++)
		if (!strcmp(symbol->name, names[i]))
			return true;
	for (size_t i = 0; i < PREC_COUNT_OF(marks); i++)
		if (strstr(symbol->name, marks[i]))
			return true;
	return false;
}

static void judge(struct module *module, uint64_t offset, bool is_return, const struct rule *rule,
		  const struct unwind_target *target, struct frame_pointer_facts *facts)
{
	uint64_t address;

	facts->ending = rule->kind == RULE_NO_BINARY ? UNWIND_NO_BINARY : UNWIND_NO_INFO;
	if (!module_address(module, offset - is_return, &address))
		return;
	const struct symbol *symbol = symbol_table_find(&module->binary->table, address);

	facts->use = judge_use(module->binary, address, is_return, rule, target);
	facts->is_outermost = rule->kind == RULE_OUTERMOST;
	facts->is_planted = rule->kind == RULE_PLANTED;
	facts->may_start_threads = !symbol && is_beside_starter(module->binary, address);
	if (facts->is_outermost || (symbol && starts_threads(symbol)))
		facts->ending = UNWIND_COMPLETE;
	else if (rule->kind == RULE_OTHER_STACK)
		facts->ending = UNWIND_OTHER_STACK;
	else if (facts->use == FRAME_POINTER_KEPT)
		facts->ending = UNWIND_BAD_FRAME;
	else if (facts->use != FRAME_POINTER_UNKNOWN)
		facts->ending = UNWIND_NO_FRAME_POINTER;
}

int frame_pointer_judge(struct sym_module *public, uint64_t offset, bool is_return,
			struct frame_pointer_facts *ret, struct prec_error *err)
{
	struct module *module = module_of(public);
	uint16_t machine = EM_NONE;
	const struct rule *rule;

	/* As for unwinding, JIT code is taken to keep one for as long as the chain goes on. */
	*ret = (struct frame_pointer_facts){ .use = FRAME_POINTER_KEPT,
					     .ending = UNWIND_NO_FRAME_POINTER };
	if (public->kind == SYM_KIND_JIT) {
		ret->has_own_stacks = store_lock(module->store) && jit_has_own_stacks(module);
		return store_unlock(module->store, err);
	}
	if (module_lock(module) && module_open(module))
		machine = binary_machine(module->binary);
	if (store_unlock(module->store, err))
		return -1;
	const struct unwind_target *target = unwind_target_for_machine(machine);

	*ret = (struct frame_pointer_facts){ .ending = machine ? UNWIND_NOT_TRIED
							       : UNWIND_NO_BINARY };
	if (!target)
		return 0;
	if (rule_find(public, offset, is_return, target, &rule, err))
		return -1;
	if (module_lock(module))
		judge(module, offset, is_return, rule, target, ret);
	return store_unlock(module->store, err);
}
