/*
 * Which registers hold a function's integer arguments and its result, and what their types are.
 * Floating-point arguments take none of them. The way of any other type depends on more than is
 * looked at here, so from the first such on, an argument counts only if DWARF gives its register.
 */
#include <dwarf.h>

#include "converter/symbols/dwarf/debug_info.h"

enum value_class {
	CLASS_VOID,
	CLASS_INTEGER,
	CLASS_FLOAT,
	CLASS_OTHER,
	CLASS_LARGE, /* A structure that no registers return. */
};

enum {
	MOST_BYTES_IN_REGISTERS = 16
};

static bool refers_to(Dwarf_Die *die, unsigned name, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), ret);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

/* Of the type of @die. For an integer, set the size and the sign of @ret. */
static enum value_class classify(Dwarf_Die *die, int word_size, struct sym_integer *ret)
{
	Dwarf_Die type, under;

	if (!refers_to(die, DW_AT_type, &type) || dwarf_peel_type(&type, &type) == 1)
		return CLASS_VOID;
	if (dwarf_tag(&type) == DW_TAG_enumeration_type && refers_to(&type, DW_AT_type, &under))
		dwarf_peel_type(&under, &type);
	Dwarf_Word encoding = number_of(&type, DW_AT_encoding);
	int tag = dwarf_tag(&type), size = dwarf_bytesize(&type);

	if ((tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
	    size > MOST_BYTES_IN_REGISTERS)
		return CLASS_LARGE;
	if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	    tag == DW_TAG_rvalue_reference_type)
		size = word_size;
	else if ((tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) ||
		 encoding == DW_ATE_complex_float)
		return CLASS_OTHER;
	if (encoding == DW_ATE_float)
		return CLASS_FLOAT;
	if (size < 1 || size > word_size)
		return size ? CLASS_OTHER : CLASS_VOID;
	ret->size = (uint8_t)size;
	ret->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	return CLASS_INTEGER;
}

/* The place among the arguments' registers in which @function gets @parameter; or -1. */
static int find_register(struct debug_function *function, Dwarf_Die *parameter, uint16_t machine,
			 uint64_t entry)
{
	static const uint8_t of_x86_64[SYM_ARGUMENTS] = { 5, 4, 1, 2, 8, 9 };
	Dwarf_Attribute attribute;
	Dwarf_Die own, origin;
	Dwarf_Op *steps;
	size_t count;

	for (int end = dwarf_child(&function->die, &own); !end; end = dwarf_siblingof(&own, &own)) {
		if (!refers_to(&own, DW_AT_abstract_origin, &origin))
			origin = own;
		if (origin.addr != parameter->addr ||
		    dwarf_getlocation_addr(dwarf_attr(&own, DW_AT_location, &attribute), entry,
					   &steps, &count, 1) != 1 ||
		    count != 1)
			continue;
		for (int i = 0; machine != EM_386 && i < SYM_ARGUMENTS; i++)
			if (steps->atom == DW_OP_reg0 + (machine == EM_X86_64 ? of_x86_64[i] : i))
				return i;
	}
	return -1;
}

bool debug_has_types(Dwarf_Die *function)
{
	Dwarf_Die unit, entry;

	if (dwarf_hasattr_integrate(function, DW_AT_type) ||
	    dwarf_hasattr_integrate(function, DW_AT_prototyped))
		return true;
	for (int end = !dwarf_diecu(function, &unit, NULL, NULL) || dwarf_child(&unit, &entry);
	     !end; end = dwarf_siblingof(&entry, &entry))
		if (dwarf_tag(&entry) == DW_TAG_base_type || dwarf_hasattr(&entry, DW_AT_type))
			return true;
	return false;
}

void debug_signature(struct debug_function *function, uint16_t machine, uint64_t entry,
		     bool is_clone, struct sym_signature *ret)
{
	int word_size = machine == EM_386 ? 4 : 8, count = 0;
	enum value_class result = classify(&function->die, word_size, &ret->result);
	Dwarf_Die source, parameter;

	/* The address of the result may be a hidden first argument, except on arm64. */
	int next_place = result >= CLASS_OTHER && machine != EM_AARCH64;
	bool goes_by_types = !is_clone && (!next_place || result == CLASS_LARGE) &&
			     number_of(&function->die, DW_AT_calling_convention) != DW_CC_nocall;

	if (result != CLASS_INTEGER)
		ret->result.size = 0;
	if (!refers_to(&function->die, DW_AT_abstract_origin, &source))
		source = function->die;
	for (int end = dwarf_child(&source, &parameter); !end && count < SYM_ARGUMENTS;
	     end = dwarf_siblingof(&parameter, &parameter)) {
		int tag = dwarf_tag(&parameter);
		struct sym_integer *next = &ret->arguments[count];
		enum value_class class = tag == DW_TAG_formal_parameter
						 ? classify(&parameter, word_size, next)
						 : CLASS_VOID;

		goes_by_types &= class < CLASS_OTHER && tag != DW_TAG_GNU_formal_parameter_pack &&
				 (class != CLASS_FLOAT || machine != EM_386);
		if (class != CLASS_INTEGER)
			continue;
		int place = goes_by_types ? next_place++
					  : find_register(function, &parameter, machine, entry);

		next->place = (uint8_t)place;
		next->size = place < 0 || place >= SYM_ARGUMENTS ? 0 : next->size;
		count++;
	}
	while (count < SYM_ARGUMENTS)
		ret->arguments[count++].size = 0;
}
