/* No symbol table says which it is, so this goes by who could have folded them, and by custom. */
#include "converter/symbols/modules/rivals.h"

#include <ctype.h>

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

/* A constructor's or a destructor's variants differ in one digit, as in C1 and C2. */
static bool are_variants(const char *a, const char *b)
{
	size_t at = 0;

	while (a[at] && a[at] == b[at])
		at++;
	return at && a[at] && b[at] && strchr("CDI", a[at - 1]) && !strcmp(a + at + 1, b + at + 1);
}

/* Where the C library and the kernel have their aliases. */
static bool is_reserved(const struct symbol *symbol, bool in_kernel)
{
	const char *name = symbol->name;

	return *name == '_' && !is_mangled(name) && (in_kernel || !islower((unsigned char)name[1]));
}

bool are_rivals(struct module *module, const struct symbol *a, const struct symbol *b)
{
	bool is_file = module->public.kind == SYM_KIND_FILE;

	if (a->size != b->size || a->inferred || b->inferred || b->binding == SYMBOL_OBSOLETE)
		return false;
	/* Static functions of two source files. */
	if (!strcmp(a->name, b->name))
		return module->binary->may_be_folded && a->binding == SYMBOL_LOCAL;
	if (is_mangled(a->name) && is_mangled(b->name))
		return module_readable_name(module, a->name) !=
			       module_readable_name(module, b->name) ||
		       (!has_same_stem(a->name, b->name) && !are_variants(a->name, b->name));
	if (has_same_stem(a->name, b->name) || module->public.kind == SYM_KIND_VDSO)
		return false;
	if (is_file && module->binary->may_be_folded)
		return true;
	/* GCC folds a function of C only if it is local. */
	return (!is_file || b->binding == SYMBOL_LOCAL) && !is_reserved(a, !is_file) &&
	       !is_reserved(b, !is_file);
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

void candidates_add(struct candidates *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->names[i] == name)
			return;
	list->has_more |= list->count == MAX_CANDIDATES;
	if (name && list->count < MAX_CANDIDATES)
		list->names[list->count++] = name;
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
