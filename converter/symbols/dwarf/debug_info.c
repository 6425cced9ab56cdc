/* Three levels of ranges (units, functions, inlined calls) over libdw's entries. */
#include "converter/symbols/dwarf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <sys/param.h>

#include "converter/symbols/dwarf/parts.h"
#include "converter/symbols/dwarf/source_path.h"

/* Less takes less time to read than another libdw handle takes to find it. */
enum {
	LARGE_UNIT_BYTES = 16 << 10,
	LARGE_FILE_BYTES = 256 << 10,
};

struct unit {
	Dwarf_Die die;
	Dwarf_Die contents; /* The entry that holds its functions, which may be in another file. */
	const char *missing_file;
	struct debug_part functions; /* An entry's `more` is the part that has its calls. */
	struct debug_part *lines;    /* NULL until they are wanted. */
	struct prec_map real_copies; /* From an abstract entry to an entry point. */
	bool sought_copies;
};

struct debug_info {
	struct pool *pool;
	Dwarf *dwarf, *shared;
	struct debug_options options;
	struct debug_parts parts;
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
	pool_fail_memory(current_pool);
	longjmp(current_pool->escape, 1);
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

static void index_units(struct debug_info *info)
{
	Dwarf_CU *cu = NULL;
	Dwarf_Die die;
	uint8_t type;

	while (dwarf_get_units(info->dwarf, cu, &cu, NULL, &type, &die, NULL) == 0) {
		struct unit unit = { .die = die, .contents = die };

		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		if (!pool_grow(info->pool, info->units, info->unit_capacity, info->unit_count + 1))
			break;
		if (entry_add_ranges(info->pool, info->parts.code, &die, &info->unit_ranges,
				     info->unit_count))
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
	info->options = options;
	info->parts = (struct debug_parts){ pool, file,
					    .code = { lowest_code_address(file), options.shift } };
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
	debug_parts_free(&info->parts);
	for (size_t i = 0; i < info->unit_count; i++)
		prec_map_free(&info->units[i].real_copies);
	free(info->units);
	ranges_free(&info->unit_ranges);
	prec_map_free(&info->paths);
	prec_map_free(&info->files);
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

static bool is_skeleton(const struct unit *unit)
{
	uint8_t type = 0;

	dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	return type == DW_UT_skeleton;
}

/* The entry that holds a unit's functions, which split DWARF keeps in another file. */
static bool unit_contents(struct debug_info *info, struct unit *unit, struct split_unit *ret)
{
	*ret = (struct split_unit){ .die = unit->die };
	if (!is_skeleton(unit))
		return true;
	if (split_unit_open(info->pool, info->parts.file, &unit->die, info->options.split, ret) &&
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

static struct unit *find_unit(struct debug_info *info, uint64_t address)
{
	const struct range *range = first_claim(&info->unit_ranges, address);

	return range ? &info->units[range->value] : NULL;
}

/* With its functions read. */
static struct unit *unit_at(struct debug_info *info, uint64_t address)
{
	struct unit *unit = find_unit(info, address);
	struct split_unit split;

	if (unit && !unit->functions.is_read) {
		if (unit_contents(info, unit, &split))
			unit->contents = split.die;
		debug_part_read(&info->parts, &unit->functions, PART_ENTRIES, &unit->contents);
	}
	return unit;
}

static struct debug_entry *function_in(const struct unit *unit, uint64_t address)
{
	const struct range *range = ranges_find(&unit->functions.entries.ranges, address);

	return range ? &unit->functions.entries.items[range->value] : NULL;
}

/* NULL on failure, as is the next. */
static struct debug_part *calls_of(struct debug_info *info, struct debug_entry *function)
{
	if (!function->more)
		function->more = pool_alloc(info->pool, sizeof(struct debug_part));
	return function->more;
}

static struct debug_part *lines_of(struct debug_info *info, struct unit *unit)
{
	if (unit->lines)
		return unit->lines;
	uint64_t offset = line_table_offset(&unit->die);

	unit->lines = prec_map_get(&info->line_tables, offset);
	if (!unit->lines && (unit->lines = pool_alloc(info->pool, sizeof(*unit->lines))))
		pool_map_put(info->pool, &info->line_tables, offset, unit->lines);
	return unit->lines;
}

bool debug_info_is_large(const struct debug_info *info)
{
	if (!info->unit_count)
		return false;
	Dwarf_Die last = info->units[info->unit_count - 1].die;
	Dwarf_Off end;

	return !dwarf_nextcu(info->dwarf, dwarf_dieoffset(&last) - dwarf_cuoffset(&last), &end,
			     NULL, NULL, NULL, NULL) &&
	       end >= MAX(LARGE_FILE_BYTES, info->unit_count * LARGE_UNIT_BYTES);
}

void debug_info_read_ahead(struct debug_info *info, uint64_t address, pthread_mutex_t *lock)
{
	struct unit *unit = find_unit(info, address);

	/* Split DWARF is in other files, which are opened in turn. */
	if (!unit || is_skeleton(unit))
		return;
	if (info->options.with_lines && lines_of(info, unit))
		debug_part_read_ahead(&info->parts, unit->lines, PART_LINES, &unit->die, lock);
	debug_part_read_ahead(&info->parts, &unit->functions, PART_ENTRIES, &unit->die, lock);
	struct debug_entry *function = function_in(unit, address);

	if (function && calls_of(info, function)) {
		Dwarf_Die die = entry_die(function, &unit->die);

		debug_part_read_ahead(&info->parts, function->more, PART_ENTRIES, &die, lock);
	}
}

static const char *shared_path(struct debug_info *info, Dwarf_Die *unit, const char *name)
{
	if (!name)
		return NULL;
	const char *path = prec_map_get(&info->paths, (uintptr_t)name);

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
	Dwarf_Files *files = line_table_files(is_own ? info->parts.file : NULL, unit);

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

/* NULL on failure. */
static struct inlined_call *describe_call(struct debug_info *info, Dwarf_Die die)
{
	struct inlined_call *call = pool_alloc(info->pool, sizeof(*call));
	Dwarf_Attribute attribute;
	Dwarf_Word line;

	if (!call)
		return NULL;
	if (!follow(&die, DW_AT_abstract_origin, &call->origin))
		call->origin = die;
	call->site.file = attribute_file(info, dwarf_attr(&die, DW_AT_call_file, &attribute));
	if (call->site.file &&
	    dwarf_formudata(dwarf_attr(&die, DW_AT_call_line, &attribute), &line) == 0)
		call->site.line = (uint32_t)line;
	return call;
}

static void find_calls(struct debug_info *info, struct debug_part *calls, Dwarf_Die function,
		       uint64_t address, struct debug_place *place)
{
	const struct ranges *ranges = &calls->entries.ranges;
	uint32_t position = 0;

	debug_part_read(&info->parts, calls, PART_ENTRIES, &function);
	for (const struct range *range = ranges_find(ranges, address); range;
	     range = ranges_outer(ranges, range, address))
		if (range->value >= position)
			position = range->value + 1;
	while (position) {
		struct debug_entry *call = &calls->entries.items[position - 1];

		if (!call->more && !(call->more = describe_call(info, entry_die(call, &function))))
			return;
		place->calls[place->call_count++] = *(struct inlined_call *)call->more;
		position = call->caller;
	}
}

/* It is the same for the next *@size bytes. */
static struct source_line line_at(struct debug_info *info, struct unit *unit, uint64_t address,
				  uint64_t *size)
{
	*size = 0;
	if (!lines_of(info, unit))
		return (struct source_line){ 0 };
	debug_part_read(&info->parts, unit->lines, PART_LINES, &unit->die);
	address -= info->options.shift;
	const struct line_row *row = line_table_find(&unit->lines->lines, address, size);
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
	struct debug_entry *function = function_in(unit, address);

	if (function && calls_of(info, function))
		find_calls(info, function->more, entry_die(function, &unit->contents), address,
			   ret);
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
	const struct range *range =
		unit ? ranges_find(&unit->functions.entries.ranges, address) : NULL;

	if (range)
		*ret = (struct debug_function){
			entry_die(&unit->functions.entries.items[range->value], &unit->contents),
			range->start, range->end
		};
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

static void seek_real_copies(struct debug_info *info, struct unit *unit)
{
	unit->sought_copies = true;
	for (size_t i = 0; i < unit->functions.entries.count; i++) {
		const struct debug_entry *function = &unit->functions.entries.items[i];
		Dwarf_Die die = entry_die(function, &unit->contents), origin;

		if (!follow(&die, DW_AT_abstract_origin, &origin))
			continue;
		uint64_t *entry = prec_map_insert(&unit->real_copies, (uintptr_t)origin.addr);

		if (pool_check(info->pool, entry) && !*entry)
			*entry = function->start;
	}
}

bool debug_info_real_copy(struct debug_info *info, uint64_t address, const Dwarf_Die *origin,
			  uint64_t *ret)
{
	struct unit *unit = unit_at(info, address);

	if (!unit)
		return false;
	if (!unit->sought_copies)
		seek_real_copies(info, unit);
	const uint64_t *entry = prec_map_find(&unit->real_copies, (uintptr_t)origin->addr);

	if (entry)
		*ret = *entry;
	return entry;
}
