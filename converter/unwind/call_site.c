#include "converter/unwind/call_site.h"

#include "converter/symbols/modules/calls.h"
#include "converter/symbols/modules/module.h"

#include <sys/param.h>

struct call_question {
	const struct module *module;
	const struct sym_function *callee;
};

static enum call_evidence judge_target(const struct call_question *question, uint64_t target)
{
	const struct binary *binary = question->module->binary;
	const struct symbol *symbol = symbol_table_find(&binary->table, target);
	const struct sym_function *callee = question->callee;
	bool is_near = callee && callee->module == &question->module->public;

	if (is_near && callee->has_range && target - callee->address < callee->size)
		return CALL_CERTAIN;
	return (symbol && symbol->stub) || (is_near && !callee->has_range) ? CALL_POSSIBLE
									   : CALL_ELSEWHERE;
}

static enum call_evidence judge(const struct call_question *question, uint64_t address,
				size_t slack)
{
	enum call_evidence best = CALL_NONE;

	for (size_t back = 0; back <= slack; back++) {
		uint64_t target;
		enum call_form form =
			call_before(question->module->binary, address - back, &target);
		enum call_evidence found = form == CALL_FORM_DIRECT ? judge_target(question, target)
					   : form == CALL_FORM_NONE ? CALL_NONE
								    : CALL_POSSIBLE;

		best = MAX(best, found);
	}
	return best;
}

int call_site_judge(const struct sym_location *caller, size_t slack,
		    const struct sym_function *callee, enum call_evidence *ret,
		    struct prec_error *err)
{
	struct module *module = module_of(sym_real_function(caller)->module);

	*ret = CALL_POSSIBLE;
	/* The kernel's code is patched as it runs. */
	if (module->public.kind != SYM_KIND_FILE && module->public.kind != SYM_KIND_VDSO)
		return 0;
	if (module_lock(module) && module_open(module))
		*ret = judge(&(struct call_question){ module, callee }, caller->address, slack);
	return store_unlock(module->store, err);
}
