/*
 * Three levels of ranges (units, functions, inlined calls) over libdw's entries.
 *
 * A linker that discards a function leaves its DWARF behind, at address 0, where it can overlap
 * live code. Such ranges are ignored, and so are their lines.
 */
#include "converter/symbols/dwarf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <sys/param.h>

#include "converter/symbols/base/ranges.h"
#include "converter/symbols/dwarf/line_table.h"
#include "converter/symbols/dwarf/source_path.h"

struct call {
	struct inlined_call inlined;
	Dwarf_Die die;
	uint32_t caller; /* 1 + the index of the call that it is inlined into; or 0. */
	bool resolved;	 /* Whether `inlined` is filled in. */
};

struct function {
	Dwarf_Die die;
	bool indexed;
	struct call *calls; /* Each after its caller. */
	size_t call_count, call_capacity;
	struct ranges call_ranges;
};

struct unit {
	Dwarf_Die die;
	bool indexed;
	struct line_table *lines; /* NULL until they are wanted. */
	const char *missing_file;
	struct function *functions;
	size_t function_count, function_capacity;
	struct ranges function_ranges;
	struct prec_map real_copies; /* From an abstract entry to an entry point. */
};

struct debug_info {
	struct pool *pool;
	const struct elf_file *file;
	Dwarf *dwarf, *shared;
	struct debug_options options;
	uint64_t code_start;
	struct unit *units;
	size_t unit_count, unit_capacity;
	struct ranges unit_ranges;
	struct prec_map line_tables; /* By their programs' offsets, which units can share. */
	struct prec_map files;	     /* From libdw's unit to its Dwarf_Files. */
	struct prec_map paths;	     /* From libdw's text to the pool's. */
};

/* libdw cannot return from a failed allocation, so this leaves the public entry point. */
__attribute__((noreturn)) static void debug_out_of_memory(void)
{
	pool_fail_memory(locked_pool);
	longjmp(locked_pool->escape, 1);
}

Dwarf *debug_begin(struct pool *pool, struct elf_file *file)
{
	Elf *elf = elf_handle_for_dwarf(pool, file);
	Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;

	pool_check_errno(pool);
	if (dwarf)
		dwarf_new_oom_handler(dwarf, debug_out_of_memory);
	return dwarf;
}

static uint64_t lowest_code_address(const struct elf_file *file)
{
	uint64_t lowest = UINT64_MAX;

	elf_for_each_section(file, section)
		if (section->flags & SHF_EXECINSTR && section->address < lowest)
			lowest = section->address;
	return lowest;
}

/* Returns whether @die has any live code. */
static bool add_ranges(struct debug_info *info, Dwarf_Die *die, struct ranges *ranges, size_t value)
{
	size_t before = ranges->count;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start >= info->code_start)
			ranges_add(info->pool, ranges, start + info->options.shift,
				   end + info->options.shift, value);
	return ranges->count > before;
}

static void index_units(struct debug_info *info)
{
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;
	uint8_t type;

	while (dwarf_get_units(info->dwarf, cu, &cu, NULL, &type, &die, NULL) == 0) {
		struct unit unit = { .die = die };

		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		if (!pool_grow(info->pool, info->units, info->unit_capacity, info->unit_count + 1))
			break;
		if (add_ranges(info, &die, &info->unit_ranges, info->unit_count))
			info->units[info->unit_count++] = unit;
	}
	ranges_sort(&info->unit_ranges);
}

/* Unless it is handed that file, libdw opens whatever is at its path, and blocks on a FIFO. */
static bool refers_to_shared(Dwarf *dwarf)
{
	const char *path;
	const void *id;

	return dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id) != 0;
}

struct debug_info *debug_info_open(struct pool *pool, struct elf_file *file,
				   struct elf_file *shared, struct debug_options options)
{
	struct debug_info *info = calloc(1, sizeof(*info));

	if (!pool_check(pool, info))
		return NULL;
	info->pool = pool;
	info->file = file;
	info->options = options;
	info->code_start = lowest_code_address(file);
	info->dwarf = debug_begin(pool, file);
	info->shared = shared ? debug_begin(pool, shared) : NULL;
	if (!info->dwarf || (shared && !info->shared) ||
	    refers_to_shared(shared ? info->shared : info->dwarf)) {
		debug_info_close(info);
		return NULL;
	}
	if (shared)
		dwarf_setalt(info->dwarf, info->shared);
	index_units(info);
	return info;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	for (size_t i = 0; i < info->unit_count; i++) {
		struct unit *unit = &info->units[i];

		for (size_t j = 0; j < unit->function_count; j++) {
			free(unit->functions[j].calls);
			ranges_free(&unit->functions[j].call_ranges);
		}
		free(unit->functions);
		ranges_free(&unit->function_ranges);
		prec_map_free(&unit->real_copies);
	}
	free(info->units);
	ranges_free(&info->unit_ranges);
	prec_map_free(&info->paths);
	prec_map_free(&info->files);
	const struct prec_map_slot *slot;

	for (size_t i = 0; (slot = prec_map_next(&info->line_tables, &i));)
		line_table_free(prec_map_pointer(&slot->value));
	prec_map_free(&info->line_tables);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	free(info);
}

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr(die, name, &attribute), ret);
}

const char *debug_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

Elf_Data *debug_section(const struct elf_file *file, Dwarf_Die *unit, const char *name)
{
	const struct elf_section *section = elf_file_section(file, name);
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(unit->cu));

	return section ? elf_getdata(elf_getscn(elf, (size_t)(section - file->sections)), NULL)
		       : NULL;
}

static void add_function(struct debug_info *info, struct unit *unit, Dwarf_Die *die)
{
	size_t first_range = unit->function_ranges.count;
	Dwarf_Die origin;

	if (!pool_grow(info->pool, unit->functions, unit->function_capacity,
		       unit->function_count + 1) ||
	    !add_ranges(info, die, &unit->function_ranges, unit->function_count))
		return;
	unit->functions[unit->function_count++] = (struct function){ .die = *die };
	if (!follow(die, DW_AT_abstract_origin, &origin))
		return;
	uint64_t *entry = prec_map_insert(&unit->real_copies, (uintptr_t)origin.addr);

	if (pool_check(info->pool, entry) && !*entry)
		*entry = unit->function_ranges.items[first_range].start;
}

static bool may_hold_functions(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_lexical_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

static void index_functions(struct debug_info *info, struct unit *unit, Dwarf_Die *scope, int depth)
{
	Dwarf_Die die;

	if (depth == DEBUG_MAX_NESTING || dwarf_child(scope, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (!may_hold_functions(tag) ||
		    (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration)))
			continue;
		if (tag == DW_TAG_subprogram)
			add_function(info, unit, &die);
		index_functions(info, unit, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* The entry that holds a unit's functions, which split DWARF keeps in another file. */
static bool unit_contents(struct debug_info *info, struct unit *unit, struct split_unit *ret)
{
	uint8_t type = 0;

	*ret = (struct split_unit){ .die = unit->die };
	dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	if (type != DW_UT_skeleton)
		return true;
	if (split_unit_open(info->pool, info->file, &unit->die, info->options.split, ret) &&
	    !refers_to_shared(dwarf_cu_getdwarf(ret->die.cu))) {
		dwarf_new_oom_handler(dwarf_cu_getdwarf(ret->die.cu), debug_out_of_memory);
		return true;
	}
	unit->missing_file = ret->name;
	return false;
}

bool debug_info_next_split(struct debug_info *info, size_t *position, struct split_unit *ret)
{
	while (*position < info->unit_count)
		if (unit_contents(info, &info->units[(*position)++], ret) && ret->name)
			return true;
	return false;
}

/*
 * Of an inline function's copies the linker keeps the first, and may point the DWARF of the others
 * at it, though they were compiled differently.
 */
static const struct range *first_claim(const struct ranges *ranges, uint64_t address)
{
	const struct range *range = ranges_find(ranges, address);

	if (!range)
		return NULL;
	size_t low = 0, high = (size_t)(range - ranges->items);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->items[middle].start == range->start &&
		    ranges->items[middle].end == range->end)
			high = middle;
		else
			low = middle + 1;
	}
	return &ranges->items[low];
}

static struct unit *unit_at(struct debug_info *info, uint64_t address)
{
	const struct range *range = first_claim(&info->unit_ranges, address);
	struct unit *unit = range ? &info->units[range->value] : NULL;
	struct split_unit contents;

	if (unit && !unit->indexed) {
		unit->indexed = true;
		if (unit_contents(info, unit, &contents))
			index_functions(info, unit, &contents.die, 0);
		ranges_sort(&unit->function_ranges);
	}
	return unit;
}

static void index_calls(struct debug_info *info, struct function *function, Dwarf_Die *scope,
			uint32_t caller, int depth)
{
	Dwarf_Die die;

	if (depth == DEBUG_MAX_NESTING || dwarf_child(scope, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		    tag == DW_TAG_catch_block) {
			index_calls(info, function, &die, caller, depth + 1);
		} else if (tag == DW_TAG_inlined_subroutine &&
			   pool_grow(info->pool, function->calls, function->call_capacity,
				     function->call_count + 1)) {
			add_ranges(info, &die, &function->call_ranges, function->call_count);
			function->calls[function->call_count++] =
				(struct call){ .die = die, .caller = caller };
			index_calls(info, function, &die, function->call_count, depth + 1);
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

static const char *shared_path(struct debug_info *info, Dwarf_Die *unit, const char *name)
{
	if (!name)
		return NULL;
	const char *path = prec_map_pointer(prec_map_find(&info->paths, (uintptr_t)name));

	if (!path) {
		path = source_path(info->pool, debug_text(unit, DW_AT_comp_dir), name);
		pool_map_put(info->pool, &info->paths, (uintptr_t)name, path);
	}
	return path;
}

static Dwarf_Files *files_of(struct debug_info *info, Dwarf_Die *unit)
{
	const uint64_t *known = prec_map_find(&info->files, (uintptr_t)unit->cu);

	if (known)
		return prec_map_pointer(known);
	bool is_own = dwarf_cu_getdwarf(unit->cu) == info->dwarf;
	Dwarf_Files *files = line_table_files(is_own ? info->file : NULL, unit);

	pool_map_put(info->pool, &info->files, (uintptr_t)unit->cu, files);
	return files;
}

static const char *numbered_file(struct debug_info *info, Dwarf_Die *unit, uint64_t number)
{
	return shared_path(info, unit, dwarf_filesrc(files_of(info, unit), number, NULL, NULL));
}

/* The file that an attribute numbers, in the table of the unit that holds the attribute. */
static const char *attribute_file(struct debug_info *info, Dwarf_Attribute *attribute)
{
	Dwarf_Half version;
	Dwarf_Word number;
	Dwarf_Die unit;

	if (!info->options.with_lines || dwarf_formudata(attribute, &number) != 0 ||
	    !dwarf_cu_die(attribute->cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!number && version < 5))
		return NULL;
	return numbered_file(info, &unit, number);
}

const char *debug_info_defining_file(struct debug_info *info, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;

	return attribute_file(info, dwarf_attr_integrate(function, DW_AT_decl_file, &attribute));
}

static void resolve_call(struct debug_info *info, struct call *call)
{
	struct source_line *site = &call->inlined.site;
	Dwarf_Attribute attribute;
	Dwarf_Word line;

	call->resolved = true;
	if (!follow(&call->die, DW_AT_abstract_origin, &call->inlined.origin))
		call->inlined.origin = call->die;
	site->file = attribute_file(info, dwarf_attr(&call->die, DW_AT_call_file, &attribute));
	if (site->file &&
	    dwarf_formudata(dwarf_attr(&call->die, DW_AT_call_line, &attribute), &line) == 0)
		site->line = (uint32_t)line;
}

static void find_calls(struct debug_info *info, struct function *function, uint64_t address,
		       struct debug_place *place)
{
	const struct ranges *ranges = &function->call_ranges;
	uint32_t position = 0;

	if (!function->indexed) {
		function->indexed = true;
		index_calls(info, function, &function->die, 0, 0);
		ranges_sort(&function->call_ranges);
	}
	for (const struct range *range = ranges_find(ranges, address); range;
	     range = ranges_outer(ranges, range, address))
		if (range->value >= position)
			position = range->value + 1;
	while (position) {
		struct call *call = &function->calls[position - 1];

		if (!call->resolved)
			resolve_call(info, call);
		place->calls[place->call_count++] = call->inlined;
		position = call->caller;
	}
}

static struct line_table *lines_of(struct debug_info *info, Dwarf_Die *unit)
{
	uint64_t offset = line_table_offset(unit);
	struct line_table *table = prec_map_get(&info->line_tables, offset);

	if (!table && (table = pool_alloc(info->pool, sizeof(*table))) &&
	    pool_map_put(info->pool, &info->line_tables, offset, table))
		line_table_read(info->pool, info->file, unit, info->code_start, table);
	return table;
}

/* It is the same for the next *@size bytes. */
static struct source_line line_at(struct debug_info *info, struct unit *unit, uint64_t address,
				  uint64_t *size)
{
	*size = 0;
	if (!unit->lines && !(unit->lines = lines_of(info, &unit->die)))
		return (struct source_line){ 0 };
	address -= info->options.shift;
	const struct line_row *row = line_table_find(unit->lines, address, size);
	const char *file = row && row->line > 0 ? numbered_file(info, &unit->die, row->file) : NULL;

	*size -= address;
	return (struct source_line){ file, file ? row->line : 0 };
}

void debug_info_place(struct debug_info *info, uint64_t address, struct debug_place *ret)
{
	struct unit *unit = unit_at(info, address);

	ret->source = (struct source_line){ 0 };
	ret->missing_unit = unit ? unit->missing_file : NULL;
	ret->call_count = 0;
	if (!unit)
		return;
	const struct range *range = ranges_find(&unit->function_ranges, address);

	if (range)
		find_calls(info, &unit->functions[range->value], address, ret);
	if (info->options.with_lines)
		ret->source = line_at(info, unit, address, &(uint64_t){ 0 });
}

void debug_info_lines(struct debug_info *info, uint64_t address, uint64_t size,
		      void (*visit)(void *context, uint64_t offset, struct source_line source),
		      void *context)
{
	struct unit *unit = info->options.with_lines ? unit_at(info, address) : NULL;
	struct source_line last = { 0 };

	for (uint64_t at = 0, step = 1; unit && step && at < size; at += MIN(step, size - at)) {
		struct source_line source = line_at(info, unit, address + at, &step);

		if (source.file != last.file || source.line != last.line)
			visit(context, at, source);
		last = source;
	}
}

bool debug_info_function(struct debug_info *info, uint64_t address, struct debug_function *ret)
{
	const struct unit *unit = unit_at(info, address);
	const struct range *range = unit ? ranges_find(&unit->function_ranges, address) : NULL;

	if (range)
		*ret = (struct debug_function){ unit->functions[range->value].die, range->start,
						range->end };
	return range;
}

/* DWARF 5 has an entry for this, and GCC had one of its own before. */
static bool find_callee(Dwarf_Die *scope, uint64_t returns_to, int depth, Dwarf_Die *ret)
{
	Dwarf_Die die;

	if (depth == DEBUG_MAX_NESTING || dwarf_child(scope, &die) != 0)
		return false;
	do {
		int tag = dwarf_tag(&die);
		bool is_gnu = tag == DW_TAG_GNU_call_site;
		Dwarf_Attribute attribute;
		Dwarf_Addr address;

		if (tag != DW_TAG_call_site && !is_gnu) {
			if (find_callee(&die, returns_to, depth + 1, ret))
				return true;
		} else if (!dwarf_formaddr(dwarf_attr(&die,
						      is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc,
						      &attribute),
					   &address) &&
			   address == returns_to) {
			return follow(&die, is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin,
				      ret);
		}
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

bool debug_info_callee(struct debug_info *info, uint64_t address, Dwarf_Die *ret)
{
	struct debug_function caller;

	return debug_info_function(info, address - 1, &caller) &&
	       find_callee(&caller.die, address - info->options.shift, 0, ret);
}

bool debug_info_real_copy(struct debug_info *info, uint64_t address, const Dwarf_Die *origin,
			  uint64_t *ret)
{
	const struct unit *unit = unit_at(info, address);
	const uint64_t *entry =
		unit ? prec_map_find(&unit->real_copies, (uintptr_t)origin->addr) : NULL;

	if (entry)
		*ret = *entry;
	return entry;
}
