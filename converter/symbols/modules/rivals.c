/* No symbol table says which it is, so this goes by who could have folded them, and by custom. */
#include "converter/symbols/modules/rivals.h"

/* What is left of a name without the marks by which C libraries and compilers derive aliases. */
static struct prec_bytes stem_of(const char *name)
{
	static const char *const marks[] = { "_", "GI_", "libc_" };

	for (size_t i = 0; i < PREC_COUNT_OF(marks);)
		if (prec_starts_with(name, marks[i])) {
			name += strlen(marks[i]);
			i = 0;
		} else {
			i++;
		}
	return (struct prec_bytes){ (const uint8_t *)name, strcspn(name, ".@") };
}

static bool has_same_stem(const char *first, const char *second)
{
	struct prec_bytes a = stem_of(first), b = stem_of(second);

	return a.size == b.size && !memcmp(a.data, b.data, a.size);
}

static bool is_reserved(const struct symbol *symbol)
{
	return *symbol->name == '_' && !is_mangled(symbol->name);
}

static bool are_rivals(struct module *module, const struct symbol *a, const struct symbol *b)
{
	if (a->size != b->size || a->inferred || b->inferred || b->binding == SYMBOL_OBSOLETE)
		return false;
	if (is_mangled(a->name) && is_mangled(b->name))
		return module_readable_name(module, a->name) !=
		       module_readable_name(module, b->name);
	if (has_same_stem(a->name, b->name))
		return false;
	if (module->public.kind != SYM_KIND_FILE)
		return module->public.kind != SYM_KIND_VDSO && !is_reserved(a) && !is_reserved(b);
	/* GCC folds a function of C only if it is local. */
	return module->binary->may_be_folded ||
	       (b->binding == SYMBOL_LOCAL && !is_reserved(a) && !is_reserved(b));
}

const struct symbol *rival_after(struct module *module, const struct symbol *first,
				 const struct symbol *previous)
{
	const struct symbol_table *table = &module->binary->table;

	for (const struct symbol *other = previous + 1;
	     other < table->items + table->count && other->address == first->address; other++)
		if (are_rivals(module, first, other))
			return other;
	return NULL;
}

bool candidates_add(struct candidates *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->names[i] == name)
			return false;
	list->has_more |= list->count == MAX_CANDIDATES;
	if (!name || list->count == MAX_CANDIDATES)
		return false;
	list->names[list->count++] = name;
	return true;
}

const char *candidates_text(struct pool *pool, const struct candidates *list)
{
	struct prec_buf out = { 0 };

	for (size_t i = 0; i < list->count; i++)
		prec_buf_printf(&out, "%s%s", i ? " or " : "", list->names[i]);
	if (list->has_more)
		prec_buf_text(&out, " or others");
	return pool_take_text(pool, &out);
}
