/*
 * Rules from .eh_frame and .debug_frame, reduced to what a step needs. Code without either gets a
 * rule only where that is certain: at a function's first instruction, in a PLT stub, in a signal
 * trampoline, at the entry point, after clone(), in the clocks of arm64's vDSO, and where a frame
 * pointer is known to be set up.
 * Go code goes by its runtime's table, which also says where the stack is switched. JIT code goes
 * by its jitdump's rules, and else is taken to keep a frame pointer, but for Python's trampolines.
 */
#include "converter/unwind/rule.h"

#include <dwarf.h>
#include <stdlib.h>

#include "converter/symbols/elf/instructions.h"
#include "converter/symbols/jit/jit.h"
#include "converter/symbols/jit/jit_cfi.h"
#include "converter/symbols/modules/calls.h"

/* The dynamic loader's entry point has no unwind data; its calls lie within this many bytes. */
#define ENTRY_CODE_BYTES 128

/* The code that begins a coroutine calls its first function within this many bytes. */
#define TRAMPOLINE_BYTES 32

static const struct rule by_frame_pointer = { .kind = RULE_FRAME_POINTER };
static const struct rule on_own_stack = { .kind = RULE_FRAME_POINTER, .has_own_stack = true };
static const struct rule by_signal_frame = { .kind = RULE_SIGNAL_RETURN, .is_signal = true };
static const struct rule outermost = { .kind = RULE_OUTERMOST };
static const struct rule planted = { .kind = RULE_PLANTED };
static const struct rule small_frame = { .kind = RULE_SMALL_FRAME };
static const struct rule other_stack = { .kind = RULE_OTHER_STACK };
static const struct rule no_binary = { .kind = RULE_NO_BINARY };
static const struct rule no_info = { .kind = RULE_NO_INFO };

const struct saved_register *rule_saved(const struct rule *rule, unsigned number)
{
	for (size_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].number == number)
			return &rule->saved[i];
	return NULL;
}

/* Most addresses have one of a few hundred rules, which stay in the CPU's cache if shared. */
static const struct rule *keep(struct pool *pool, const struct rule *head,
			       const struct saved_register *saved, size_t count)
{
	uint8_t bytes[sizeof(*head) + UNWIND_REGISTERS * sizeof(*saved)];
	struct rule counted = *head;

	counted.saved_count = count;
	memcpy(bytes, &counted, sizeof(counted));
	memcpy(bytes + sizeof(counted), saved, count * sizeof(*saved));
	return pool_share(pool, bytes, sizeof(counted) + count * sizeof(*saved));
}

static struct expression keep_expression(struct pool *pool, const Dwarf_Op *ops, size_t count)
{
	return (struct expression){ pool_copy(pool, ops, count * sizeof(*ops)), count };
}

static struct saved_register describe_saved(struct pool *pool, unsigned number, const Dwarf_Op *ops,
					    size_t count)
{
	struct saved_register saved = { .number = (uint8_t)number };
	bool from_cfa = ops[0].atom == DW_OP_call_frame_cfa;

	if (from_cfa && count == 2 && ops[1].atom == DW_OP_plus_uconst) {
		saved.offset = (int64_t)ops[1].number;
	} else if (!from_cfa || count > 1) {
		saved.is_value =
			ops[count - 1].atom == DW_OP_stack_value || ops[0].atom == DW_OP_regx;
		saved.expression = keep_expression(pool, ops, count);
	}
	return saved;
}

/*
 * libdw calls a register that no rule mentions undefined or unchanged, by tables that are wrong
 * for %rbx. So both mean unchanged here, but for the return address.
 */
static const struct rule *from_cfi(struct pool *pool, Dwarf_Frame *frame,
				   const struct unwind_target *target)
{
	struct saved_register saved[UNWIND_REGISTERS];
	struct rule head = { .kind = RULE_CFI };
	int return_column = dwarf_frame_info(frame, NULL, NULL, &head.is_signal);
	Dwarf_Op room[3], *ops;
	size_t count, saved_count = 0;

	if (return_column < 0 || return_column >= target->register_count ||
	    dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
		return &no_info;
	head.return_column = (uint8_t)return_column;
	if (count == 1 && ops->atom == DW_OP_bregx && ops->number < target->register_count) {
		head.cfa_register = (uint8_t)ops->number;
		head.cfa_offset = (int64_t)ops->number2;
	} else {
		head.cfa_expression = keep_expression(pool, ops, count);
	}
	for (int number = 0; number < target->register_count; number++) {
		if (number == target->sp && !head.is_signal)
			continue;
		if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
			return &no_info;
		if (count)
			saved[saved_count++] = describe_saved(pool, number, ops, count);
		else if (number == return_column && ops)
			return &outermost;
	}
	return keep(pool, &head, saved, saved_count);
}

/* So many bytes have been put on the stack since the call, and no register is among them. */
static const struct rule *at_height(struct pool *pool, const struct unwind_target *target,
				    int height)
{
	struct rule head = {
		.kind = RULE_CFI,
		.return_column = target->return_column,
		.cfa_register = target->sp,
		.cfa_offset = target->call_push + height,
	};
	struct saved_register pushed = { .number = target->return_column,
					 .offset = -(int64_t)target->call_push };

	return keep(pool, &head, &pushed, target->call_push ? 1 : 0);
}

/* On arm64, a Go function that has a frame keeps its return address at the bottom of it. */
static const struct rule *from_go_frame(struct pool *pool, const struct go_frame *frame,
					const struct unwind_target *target)
{
	struct rule head = {
		.kind = RULE_CFI,
		.return_column = target->return_column,
		.cfa_register = target->sp,
		.cfa_offset = (int64_t)frame->depth + target->call_push,
	};
	struct saved_register saved = {
		.number = target->return_column,
		.offset = -(int64_t)(target->call_push ? target->call_push : frame->depth),
	};

	if (frame->is_outermost)
		return &outermost;
	return frame->switches_stack ? &other_stack : keep(pool, &head, &saved, saved.offset != 0);
}

/* On x86 a lazy stub goes on to push its number, and then comes to a direct jump. */
static bool stub_has_pushed(const struct binary *binary, uint64_t address,
			    const struct unwind_target *target)
{
	return target->call_push && code_begins_with(binary_code(binary, address), "\xe9", 1);
}

/* Whether x86-64 code has run `push %rbp; mov %rsp, %rbp`, and is not about to return. */
static bool has_set_frame_pointer(const struct binary *binary, const struct symbol *symbol,
				  uint64_t address, bool is_return)
{
	static const char prologue[] = "\x55\x48\x89\xe5", branch_target[] = "\xf3\x0f\x1e\xfa";
	uint64_t start = symbol->address;

	if (code_begins_with(binary_code(binary, start), branch_target, strlen(branch_target)))
		start += strlen(branch_target);
	return code_begins_with(binary_code(binary, start), prologue, strlen(prologue)) &&
	       address >= start + strlen(prologue) &&
	       (is_return || !code_begins_with(binary_code(binary, address), "\xc3", 1));
}

/* The arm64 vDSO has no rules. Its clocks make no call and no frame, so the link register holds. */
static bool is_bare_vdso_function(const struct module *module, const struct symbol *symbol)
{
	struct prec_bytes code = binary_code(module->binary, symbol->address);

	if (module->public.kind != SYM_KIND_VDSO || symbol->inferred || code.size < symbol->size)
		return false;
	for (size_t at = 0; at + 4 <= symbol->size; at += 4) {
		uint32_t instruction = prec_load32(code.data + at, false);

		if (arm64_is_bl(instruction) || arm64_is_blr(instruction) ||
		    (instruction & 0x0a0003e0) == 0x080003e0 || /* A load or store by sp. */
		    (instruction & 0xbf80001f) == 0x9100001f)	/* add or sub, into sp */
			return false;
	}
	return true;
}

static bool is_entry_code(const struct binary *binary, uint64_t address)
{
	uint64_t entry = binary->files.code->entry;
	const struct range *next = ranges_after(&binary->frames, entry);

	return entry && address - entry < ENTRY_CODE_BYTES && (!next || address < next->start);
}

/* The loader calls these, and their first instruction often faults its page in. */
static bool is_initializer(const struct binary *binary, uint64_t address,
			   const struct unwind_target *target)
{
	static const char *const sections[][2] = { { ".init", ".init_array" },
						   { ".fini", ".fini_array" } };

	if (target->call_push &&
	    code_begins_with(binary_code(binary, address - 4), "\xf3\x0f\x1e", 3))
		address -= 4; /* endbr */
	for (size_t i = 0; i < PREC_COUNT_OF(sections); i++) {
		const struct elf_file *file = binary->files.code;
		const struct elf_section *code = elf_file_section(file, sections[i][0]);
		struct prec_cursor in =
			elf_section_cursor(file, elf_file_section(file, sections[i][1]));

		if (code && code->address == address)
			return true;
		while (prec_cursor_left(&in) >= target->word_size)
			if (prec_cursor_uint(&in, target->word_size) == address)
				return true;
	}
	return false;
}

/* glibc ends its x86-64 rules before this system call, where two threads come back from one. */
static const struct rule *after_clone(struct module *module, uint64_t address,
				      const struct unwind_target *target)
{
	static const char clone[] = "\xb8\x38\0\0\0\x0f\x05", clone3[] = "\xb8\xb3\x01\0\0\x0f\x05";
	const size_t size = sizeof(clone) - 1;
	struct prec_bytes code = binary_code(module->binary, address - size);

	if (!code_begins_with(code, clone, size) && !code_begins_with(code, clone3, size))
		return NULL;
	if (!ranges_find(&module->binary->frames, address - size))
		return NULL;
	const struct rule *entry = at_height(&module->store->rule_pool, target, 0);

	if (!entry)
		return NULL;
	struct rule head = *entry;

	head.after_clone = true;
	return keep(&module->store->rule_pool, &head, entry->saved, entry->saved_count);
}

/* V8 has its interpreter and built-ins generated when it is built, like the code that it jits. */
static bool is_v8_builtin(struct module *module, const struct symbol *symbol)
{
	return symbol ? prec_starts_with(symbol->name, "Builtins_") : binary_has_v8(module->binary);
}

/* Whether x86 code begins with a sub, an add or a lea that moves the stack pointer far. */
static bool moves_sp_far(const uint8_t *code)
{
	return (code[0] == 0x81 && (code[1] == 0xec || code[1] == 0xc4)) ||
	       (code[0] == 0x29 && (code[1] & 0xc7) == 0xc4) ||
	       (code[0] == 0x8d && code[1] == 0xa4);
}

/* Whether the code comes to @address at once, and has taken little room on the stack. */
static bool has_small_frame(const struct binary *binary, const struct symbol *symbol,
			    uint64_t address, const struct unwind_target *target)
{
	struct prec_bytes code = binary_code(binary, symbol->address);
	size_t size = address - symbol->address;

	if (size > TRAMPOLINE_BYTES || size + 1 > code.size)
		return false;
	for (size_t at = 0; at < size; at += target->call_push ? 1 : 4) {
		const uint8_t *bytes = code.data + at;

		/* On arm64, that is any instruction from sp into sp. */
		if (target->call_push ? moves_sp_far(bytes)
				      : bytes[0] == 0xff && (bytes[1] & 3) == 3)
			return false;
	}
	return true;
}

static const struct rule *without_cfi(struct module *module, uint64_t address, bool is_return,
				      const struct unwind_target *target)
{
	const struct binary *binary = module->binary;
	const struct symbol *symbol = symbol_table_find(&binary->table, address);

	if (!binary->files.code)
		return &no_binary;
	if (is_entry_code(binary, address) && (!symbol || strstr(symbol->name, "start") ||
					       symbol->address == binary->files.code->entry))
		return &outermost;
	if (!is_return && is_initializer(binary, address, target))
		return at_height(&module->store->rule_pool, target, 0);
	const struct rule *cloning =
		target->machine == EM_X86_64 ? after_clone(module, address, target) : NULL;

	if (cloning)
		return cloning;
	if (!symbol)
		return is_v8_builtin(module, NULL) ? &by_frame_pointer : &no_info;
	if (!is_return && (symbol->stub ? !stub_has_pushed(binary, address, target)
					: address == symbol->address && !symbol->inferred))
		return at_height(&module->store->rule_pool, target, 0);
	if (!is_return && target->machine == EM_AARCH64 && is_bare_vdso_function(module, symbol))
		return at_height(&module->store->rule_pool, target, 0);
	if (is_v8_builtin(module, symbol) ||
	    (target->machine == EM_X86_64 &&
	     has_set_frame_pointer(binary, symbol, address, is_return)))
		return &by_frame_pointer;
	return is_return && has_small_frame(binary, symbol, address, target) ? &small_frame
									     : &no_info;
}

/* A handler returns to the first byte of its trampoline, whose rules need not begin earlier. */
static Dwarf_Frame *signal_frame_at(struct module *module, uint64_t address)
{
	Dwarf_Frame *frame = binary_frame(&module->store->rule_pool, module->binary, address);
	bool is_signal = false;

	if (frame && dwarf_frame_info(frame, NULL, NULL, &is_signal) >= 0 && is_signal)
		return frame;
	free(frame);
	return NULL;
}

static const struct rule *make_rule(struct module *module, uint64_t offset, bool is_return,
				    const struct unwind_target *target)
{
	const struct signal_return *trampoline = target->signal_return;
	struct pool *pool = &module->store->rule_pool;
	struct binary *binary = module->binary;
	struct go_frame go;
	uint64_t address;

	if (!module_address(module, offset - is_return, &address))
		return binary->files.code ? &no_info : &no_binary;
	if (trampoline && code_begins_with(binary_code(binary, address + is_return),
					   trampoline->code, trampoline->code_size))
		return &by_signal_frame;
	if (go_table_frame(&binary->go, address, &go))
		return from_go_frame(pool, &go, target);
	Dwarf_Frame *frame = binary_frame(pool, binary, address);

	if (!frame && is_return)
		frame = signal_frame_at(module, address + 1);
	const struct rule *rule = frame ? from_cfi(pool, frame, target)
					: without_cfi(module, address, is_return, target);

	free(frame);
	if (!is_return || !rule || rule->is_signal || rule == &outermost)
		return rule;
	bool is_planted = is_planted_return(binary, address + 1);

	if ((is_planted || rule == &no_info || rule == &small_frame) &&
	    ends_coroutine(binary, address + 1))
		return &outermost;
	if (!is_planted)
		return rule;
	/* V8 makes up return addresses in the middle of a stack. */
	return rule == &by_frame_pointer && is_v8_builtin(module, NULL) ? rule : &planted;
}

static void find(struct module *module, uint64_t offset, bool is_return,
		 const struct unwind_target *target, const struct rule **ret)
{
	struct prec_map *known = &module->rules[is_return];

	if (binary_machine(module->binary) != target->machine) {
		*ret = binary_machine(module->binary) ? &no_info : &no_binary;
		return;
	}
	*ret = prec_map_get(known, offset);
	if (*ret)
		return;
	if (setjmp(module->store->rule_pool.escape))
		return;
	*ret = make_rule(module, offset, is_return, target);
	pool_map_put(&module->store->rule_pool, known, offset, *ret);
}

int rule_find(struct sym_module *public, uint64_t offset, bool is_return,
	      const struct unwind_target *target, const struct rule **ret, struct prec_error *err)
{
	struct module *module = module_of(public);

	if (module_open_cfi(module, err))
		return -1;
	if (store_lock_rules(module->store))
		find(module, offset, is_return, target, ret);
	return store_unlock_rules(module->store, err);
}

static const struct rule *from_jitdump(struct module *module, uint64_t address, bool is_return,
				       uint64_t time_ns, const struct unwind_target *target)
{
	struct pool *pool = &module->store->pool;
	struct jit_finding found;

	jit_find(module, address, time_ns, &found);
	if (found.count != 1 || target->word_size != 8)
		return &by_frame_pointer;
	const struct jit_function *code = found.code[0];
	struct prec_map *known = &module->rules[is_return];
	uint64_t key = (uint64_t)code->number << 32 | (address - code->address);
	const struct rule *rule = prec_map_get(known, key);

	if (rule)
		return rule;
	struct jit_cfi cfi = jit_cfi_open(pool, code, target->machine, address);

	if (cfi.frame)
		rule = from_cfi(pool, cfi.frame, target);
	pool_check_errno(pool);
	jit_cfi_close(&cfi);
	if (!rule || rule == &no_info)
		rule = &by_frame_pointer;
	pool_map_put(pool, known, key, rule);
	return rule;
}

int rule_find_jit(struct sym_module *public, uint64_t address, bool is_return, uint64_t time_ns,
		  const struct unwind_target *target, const struct rule **ret, bool *is_lasting,
		  struct prec_error *err)
{
	struct module *module = module_of(public);

	address -= is_return;
	if (store_lock(module->store)) {
		*is_lasting = !jit_has_rules(module, address);
		*ret = *is_lasting ? &by_frame_pointer
				   : from_jitdump(module, address, is_return, time_ns, target);
		int height = *ret == &by_frame_pointer && target->machine == EM_X86_64
				     ? jit_trampoline_height(module, address, time_ns)
				     : -1;

		if (height >= 0)
			*ret = at_height(&module->store->pool, target, height);
		if (*ret == &by_frame_pointer && jit_has_own_stacks(module))
			*ret = &on_own_stack;
	}
	return store_unlock(module->store, err);
}
