/* A function's machine code, with the lines and the names that a listing of it shows. */
#include "converter/symbols/modules/module.h"
#include "converter/symbols/symbols.h"
#include "libformat/binary/instruction.h"

static void add_target(struct module *module, struct sym_body *body, size_t offset, uint64_t target)
{
	const struct symbol *symbol = symbol_table_find(&module->binary->table, target);
	struct pool *pool = &module->store->pool;

	if (!symbol || symbol->address != target ||
	    !pool_grow(pool, body->targets, body->target_capacity, body->target_count + 1))
		return;
	const char *name = module_readable_name(module, symbol->name);

	/* Demangling drops it, and the jump would seem to lead to the function's own start. */
	if (name && strstr(symbol->name, ".cold") && !strstr(name, ".cold"))
		name = pool_printf(pool, "%s.cold", name);
	body->targets[body->target_count++] = (struct sym_target){ offset, name };
}

static void name_targets(struct module *module, uint64_t start, struct sym_body *body)
{
	for (size_t at = 0; at < body->code.size;) {
		struct prec_bytes rest = { body->code.data + at, body->code.size - at };
		struct instruction next = { .address = start + at };
		bool is_known = instruction_decode(body->machine, rest, &next);
		bool jumps = next.kind == INSTRUCTION_JUMP || next.kind == INSTRUCTION_BRANCH;

		if (is_known && (next.call == CALLS_TARGET ||
				 (jumps && next.target - start >= body->code.size)))
			add_target(module, body, at, next.target);
		at += is_known ? next.size : 1;
	}
}

static void add_line(void *context, uint64_t offset, struct source_line source)
{
	struct sym_body *body = context;

	if (pool_grow(current_pool, body->lines, body->line_capacity, body->line_count + 1))
		body->lines[body->line_count++] =
			(struct sym_line){ offset, source.file, source.line };
}

static void describe(struct module *module, const struct sym_function *function, bool with_targets,
		     struct sym_body *body)
{
	if (setjmp(module->store->pool.escape))
		return;
	struct prec_bytes code = binary_code(module->binary, function->address);

	body->machine = binary_machine(module->binary);
	body->code = (struct prec_bytes){ code.data,
					  code.size < function->size ? code.size : function->size };
	if (with_targets)
		name_targets(module, function->address, body);
	/* Folded code has the lines of only one of its functions. */
	if (body->code.size && !function->ambiguous && module_debug_info(module))
		debug_info_lines(module_debug_info(module), function->address, body->code.size,
				 add_line, body);
}

int sym_body(const struct sym_function *function, bool with_targets, struct sym_body *body,
	     struct prec_error *err)
{
	struct module *module = module_of(function->module);

	body->code.size = body->line_count = body->target_count = 0;
	if (store_lock(module->store) && function->has_range && module->opened && module->binary &&
	    module->binary->files.code)
		describe(module, function, with_targets, body);
	return store_unlock(module->store, err);
}
