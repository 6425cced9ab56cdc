/* The name of a function that DWARF describes, for when no symbol does. */
#include <dwarf.h>

#include "converter/symbols/dwarf/debug_info.h"
#include "libformat/binary/demangle.h"

/* A definition refers to an abstract one, which refers to a declaration; never much further. */
#define MAX_REFERENCES 16

static Dwarf_Die declaration_of(Dwarf_Die die)
{
	for (int i = 0; i < MAX_REFERENCES; i++) {
		Dwarf_Attribute attribute;
		Dwarf_Die earlier;

		if ((!dwarf_attr(&die, DW_AT_abstract_origin, &attribute) &&
		     !dwarf_attr(&die, DW_AT_specification, &attribute)) ||
		    !dwarf_formref_die(&attribute, &earlier))
			break;
		die = earlier;
	}
	return die;
}

/* Replace @scope by its child that is, or holds, the entry at @offset. */
static bool step_toward(Dwarf_Die *scope, Dwarf_Off offset)
{
	Dwarf_Die child, next;

	if (dwarf_child(scope, &child) != 0)
		return false;
	while (dwarf_siblingof(&child, &next) == 0 && dwarf_dieoffset(&next) <= offset)
		child = next;
	*scope = child;
	return true;
}

/* Spelt as the demangler does, so that inlined and real functions read alike. */
static void append_scope(struct prec_buf *out, Dwarf_Die *scope, int language)
{
	const char *name = dwarf_diename(scope);
	int tag = dwarf_tag(scope);

	if (!name && tag == DW_TAG_namespace)
		name = "(anonymous namespace)";
	else if (!name && (tag == DW_TAG_structure_type || tag == DW_TAG_class_type))
		name = "{unnamed type}";
	if (name)
		prec_buf_printf(out, "%s%s", name, language == DW_LANG_D ? "." : "::");
}

static bool has_scopes(int language)
{
	return language != DW_LANG_C && language != DW_LANG_C89 && language != DW_LANG_C99 &&
	       language != DW_LANG_C11 && language != DW_LANG_Go;
}

static const char *qualified_name(struct pool *pool, Dwarf_Die *function, const char *name)
{
	Dwarf_Die declaration = declaration_of(*function), scope;
	Dwarf_Off offset = dwarf_dieoffset(&declaration);
	struct prec_buf out = { 0 };
	int language =
		dwarf_diecu(&declaration, &scope, NULL, NULL) ? dwarf_srclang(&scope) : DW_LANG_C;

	if (has_scopes(language))
		for (int depth = 0; depth < DEBUG_MAX_NESTING && step_toward(&scope, offset) &&
				    dwarf_dieoffset(&scope) < offset;
		     depth++)
			append_scope(&out, &scope, language);
	prec_buf_text(&out, name);
	return pool_take_text(pool, &out);
}

const char *debug_function_name(struct pool *pool, Dwarf_Die *function)
{
	const char *linkage_name = debug_text(function, DW_AT_linkage_name);
	const char *name = debug_text(function, DW_AT_name);

	if (!linkage_name)
		linkage_name = debug_text(function, DW_AT_MIPS_linkage_name);
	if (linkage_name && (is_mangled(linkage_name) || !name))
		return pool_text(pool, linkage_name);
	return name ? qualified_name(pool, function, name) : NULL;
}
