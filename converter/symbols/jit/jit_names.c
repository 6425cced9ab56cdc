/* One function for all the compilations of a method, which runtimes tell apart in its name. */
#include "converter/symbols/jit/jit.h"

#include <fnmatch.h>

#include "converter/symbols/modules/function.h"
#include "converter/symbols/modules/rivals.h"

/* V8 writes "KIND:" and a mark for the tier, to which newer versions add an 'o' or a quote. */
static const char *v8_name(struct pool *pool, const char *name, const char **tier)
{
	static const char *const kinds[] = { "JS:",   "LazyCompile:", "Function:",
					     "Eval:", "Script:",      "InterpretedFunction:" };
	static const char *const tiers[] = { "interpreted", "baseline", "maglev", "turbofan" };
	static const char marks[] = "~^+*";

	for (size_t i = 0; i < PREC_COUNT_OF(kinds); i++) {
		if (!prec_starts_with(name, kinds[i]))
			continue;
		const char *at = name + strlen(kinds[i]);

		at += *at == 'o';
		if (!*at || !strchr(marks, *at))
			break;
		*tier = tiers[strchr(marks, *at) - marks];
		return pool_printf(pool, "JS:%s", at + 1 + (at[1] == '\''));
	}
	return NULL;
}

/* In the pool. *@tier is NULL if the name has none. */
static const char *without_tier(struct pool *pool, const char *name, const char **tier)
{
	const char *plain = v8_name(pool, name, tier), *end = name + strlen(name);

	if (plain)
		return plain;
	*tier = NULL;
	if (!fnmatch("JS:*-liftoff", name, 0) || !fnmatch("JS:*-turbofan", name, 0)) {
		end = strrchr(name, '-'); /* WebAssembly */
		*tier = pool_text(pool, end + 1);
	} else if (!fnmatch("*::*)\\[[A-Z]*]", name, 0)) {
		end = strrchr(name, '['); /* .NET */
		*tier = pool_printf(pool, "%.*s", (int)strlen(end) - 2, end + 1);
	}
	return pool_share(pool, name, (size_t)(end - name));
}

static void note_doubts(struct module *module, const struct jit_function *code, bool is_in_doubt)
{
	const char *path = module->public.path;

	if (is_in_doubt)
		scope_note(
			module->store->scope, PREC_KIND(jit_ambiguous), path,
			"JIT addresses were used again at times that are not known exactly, so some "
			"names list several functions; have the runtime write a jitdump, and record "
			"with rec");
	else if (code->cut)
		scope_note(module->store->scope, PREC_KIND(jit_name_cut), path,
			   "the last line of %s has no end, so the name '%s' may be cut short",
			   path, code->name);
}

static struct sym_function *function_named(struct module *module, const char *name,
					   const struct jit_function *code, bool is_in_doubt)
{
	struct sym_function *function =
		prec_map_pointer(prec_map_find(&module->functions, (uintptr_t)name));

	if (function || !(function = function_create(module, name, code->address, code->size)))
		return function;
	/* An '@' in a script's names is no symbol version. */
	if (is_in_doubt || !is_mangled(name))
		function->name = function->linkage_name;
	function->has_range &= !is_in_doubt;
	function->ambiguous = is_in_doubt || code->cut;
	note_doubts(module, code, is_in_doubt);
	pool_map_put(&module->store->pool, &module->functions, (uintptr_t)name, function);
	return function;
}

struct sym_function *jit_function_of(struct module *module, const struct jit_finding *found,
				     const char **tier)
{
	struct candidates names = { .has_more = found->has_more };
	struct pool *pool = &module->store->pool;
	const char *name = NULL, *own;

	for (size_t i = found->count; i--;) {
		name = without_tier(pool, found->code[i]->name, &own);
		*tier = i + 1 == found->count || own == *tier ? own : NULL;
		candidates_add(&names, name && is_mangled(name) ? module_readable_name(module, name)
								: name);
	}
	bool is_in_doubt = names.count > 1 || names.has_more;

	if (is_in_doubt) {
		name = candidates_text(pool, &names);
		*tier = NULL;
	}
	if (!name || !*name)
		return function_remainder(module);
	return function_named(module, name, found->code[0], is_in_doubt);
}
