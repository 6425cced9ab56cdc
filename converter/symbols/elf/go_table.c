/*
 * `functions` begins with a sorted index of (entry point, offset) pairs, closed by the end of the
 * last function. Each offset leads to an entry, which points into the other parts. It ends with two
 * lists of offsets: of more programs, and into `data`.
 */
#include "converter/symbols/elf/go_table.h"

enum {
	ENTRY_NAME_AT = 4,
	ENTRY_DEPTHS_AT = 16,
	ENTRY_FILES_AT = 20,
	ENTRY_LINES_AT = 24,
	ENTRY_PROGRAM_COUNT_AT = 28,
	ENTRY_UNIT_AT = 32,
	/* Back from the lists. */
	ENTRY_FLAGS_BEFORE = 3,
	ENTRY_DATA_COUNT_BEFORE = 1,
	/* In the lists. */
	PROGRAM_OF_INLINES = 2,
	DATA_OF_INLINES = 3,

	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
	/* So many trees are looked at to tell whether `data` is right. */
	TREES_CHECKED = 32,
};

struct go_function {
	struct prec_bytes entry;
	uint32_t start, end; /* From `text`. */
};

static struct prec_cursor cursor_at(struct prec_bytes bytes, uint64_t offset)
{
	struct prec_cursor in = prec_cursor_over(bytes.data, bytes.size, false);

	prec_cursor_take(&in, offset);
	return in;
}

/* Zero if it lies outside. */
static uint32_t number_at(struct prec_bytes bytes, uint64_t offset, size_t width)
{
	struct prec_cursor in = cursor_at(bytes, offset);

	return (uint32_t)prec_cursor_uint(&in, width);
}

static struct prec_bytes rest_from(struct prec_bytes bytes, uint64_t offset)
{
	struct prec_cursor in = cursor_at(bytes, offset);

	return prec_cursor_bytes(&in, prec_cursor_left(&in));
}

/* NULL unless a text begins there. */
static const char *text_at(struct prec_bytes bytes, uint32_t offset)
{
	struct prec_cursor in = cursor_at(bytes, offset);
	const char *text = prec_cursor_cstr(&in);

	return in.failed || !*text || (offset && text[-1]) ? NULL : text;
}

static uint32_t start_of(const struct go_table *go, uint32_t number)
{
	return number_at(go->functions, (uint64_t)number * GO_INDEX_PAIR_BYTES, 4);
}

static struct go_function function_of(const struct go_table *go, uint32_t number)
{
	uint32_t offset = number_at(go->functions, (uint64_t)number * GO_INDEX_PAIR_BYTES + 4, 4);

	return (struct go_function){ rest_from(go->functions, offset), start_of(go, number),
				     start_of(go, number + 1) };
}

static uint32_t field_of(const struct go_function *function, uint64_t offset)
{
	return number_at(function->entry, offset, 4);
}

static size_t lists_at(const struct go_table *go)
{
	return go->is_1_18 ? 40 : 44;
}

/* C code that was linked in has entries too, but they span many functions. */
static bool is_go_code(const struct go_function *function)
{
	return function->start < function->end && field_of(function, ENTRY_DEPTHS_AT);
}

static bool find_function(const struct go_table *go, uint64_t address, struct go_function *ret)
{
	uint64_t offset = address - go->text;
	uint32_t low = 0, high = go->count;

	if (!go->count || offset < start_of(go, 0) || offset >= start_of(go, go->count))
		return false;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (start_of(go, middle) <= offset)
			low = middle;
		else
			high = middle;
	}
	*ret = function_of(go, low);
	return is_go_code(ret);
}

/* The next entry begins after some padding, but a function's program of depths ends with it. */
static uint64_t size_of(const struct go_table *go, const struct go_function *function)
{
	struct prec_cursor in = cursor_at(go->programs, field_of(function, ENTRY_DEPTHS_AT));
	uint64_t size = 0, room = function->end - function->start;

	while (size < room && (prec_cursor_varint(&in) || !size) && !in.failed) {
		uint32_t distance = (uint32_t)prec_cursor_varint(&in);

		size += distance ? (uint64_t)distance * go->quantum : room;
	}
	return size && size < room ? size : room;
}

void go_table_add_symbols(struct pool *pool, const struct go_table *go, struct symbol_table *table)
{
	for (uint32_t i = 0; i < go->count; i++) {
		struct go_function function = function_of(go, i);
		struct symbol symbol = {
			.address = go->text + function.start,
			.size = size_of(go, &function),
			.name = text_at(go->names, field_of(&function, ENTRY_NAME_AT)),
			.binding = SYMBOL_LOCAL,
		};

		if (symbol.name && is_go_code(&function))
			symbol_table_add(pool, table, &symbol);
	}
}

/* A program is pairs of a zigzag change of the value, and the distance for which it then holds. */
static bool run_program(const struct go_table *go, uint32_t program, uint64_t distance,
			uint32_t *ret)
{
	struct prec_cursor in = cursor_at(go->programs, program);
	uint32_t value = UINT32_MAX;

	for (uint64_t covered = 0; program && covered <= distance;) {
		uint32_t change = (uint32_t)prec_cursor_varint(&in);

		if (in.failed || (!change && covered))
			return false;
		value += change >> 1 ^ -(change & 1);
		covered += (uint64_t)(uint32_t)prec_cursor_varint(&in) * go->quantum;
	}
	*ret = value;
	return value <= INT32_MAX;
}

bool go_table_frame(const struct go_table *go, uint64_t address, struct go_frame *ret)
{
	struct go_function function;

	if (!find_function(go, address, &function))
		return false;
	uint32_t flags = number_at(function.entry, lists_at(go) - ENTRY_FLAGS_BEFORE, 1);

	ret->is_outermost = flags & FLAG_TOP_FRAME;
	ret->switches_stack = flags & FLAG_WRITES_SP;
	return run_program(go, field_of(&function, ENTRY_DEPTHS_AT),
			   address - go->text - function.start, &ret->depth);
}

/* The program that tells which call is inlined at an address; or 0. */
static uint32_t inlines_of(const struct go_table *go, const struct go_function *function)
{
	return field_of(function, ENTRY_PROGRAM_COUNT_AT) > PROGRAM_OF_INLINES
		       ? field_of(function, lists_at(go) + 4 * PROGRAM_OF_INLINES)
		       : 0;
}

/* The name of an inlined call, and the distance at which the line of that call is; or NULL. */
static const char *read_call(const struct go_table *go, const struct go_function *function,
			     uint32_t number, uint64_t *site)
{
	uint64_t list = lists_at(go) + 4 * (uint64_t)field_of(function, ENTRY_PROGRAM_COUNT_AT);
	uint64_t name_at = field_of(function, list + 4 * DATA_OF_INLINES) +
			   (go->is_1_18 ? 20 * (uint64_t)number + 12 : 16 * (uint64_t)number + 4);
	uint32_t name = number_at(go->data, name_at, 4);

	*site = number_at(go->data, name_at + 4, 4);
	if (number_at(function->entry, lists_at(go) - ENTRY_DATA_COUNT_BEFORE, 1) <=
		    DATA_OF_INLINES ||
	    name_at + 8 > go->data.size || *site >= function->end - function->start)
		return NULL;
	return text_at(go->names, name);
}

bool go_table_has_inlines(const struct go_table *go)
{
	size_t checked = 0, placed = 0;

	for (uint32_t i = 0; i < go->count && checked < TREES_CHECKED; i++) {
		struct go_function function = function_of(go, i);
		uint64_t site;

		if (!inlines_of(go, &function))
			continue;
		if (!read_call(go, &function, 0, &site))
			return false;
		checked++;
		placed += site != 0;
	}
	return placed;
}

static struct go_source source_at(const struct go_table *go, const struct go_function *function,
				  uint64_t distance)
{
	uint32_t file, line;

	if (!run_program(go, field_of(function, ENTRY_FILES_AT), distance, &file) ||
	    !run_program(go, field_of(function, ENTRY_LINES_AT), distance, &line))
		return (struct go_source){ 0 };
	uint64_t slot = 4 * ((uint64_t)field_of(function, ENTRY_UNIT_AT) + file);
	const char *name = text_at(go->files, number_at(go->units, slot, 4));

	return (struct go_source){ .file = name, .line = name ? line : 0 };
}

size_t go_table_sources(const struct go_table *go, uint64_t address, struct go_source *ret,
			size_t room)
{
	struct go_function function;
	uint32_t call;

	if (!find_function(go, address, &function))
		return 0;
	uint64_t distance = address - go->text - function.start;

	for (size_t count = 0; count < room; count++) {
		ret[count] = source_at(go, &function, distance);
		if (!run_program(go, inlines_of(go, &function), distance, &call))
			return count + 1;
		ret[count].inlined = read_call(go, &function, call, &distance);
		if (!ret[count].inlined)
			break;
	}
	return 0;
}
