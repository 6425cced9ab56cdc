/*
 * The list gives no sizes, so a function ends where the next symbol starts. The kernel's own
 * symbols come in order, and are shelved as they come; each module's are gathered and sorted.
 *
 * On a shelf, a symbol is three varints and the rest of its name, with a NUL. They are its distance
 * from the end of the last, its size, and twice the length of the start that it shares with the
 * last name. That is one more if PREAMBLE was taken off the name first.
 */
#include "recorder/snapshot/kallsyms.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* With control-flow integrity, nearly every function follows a stub named with this and its name.
 */
#define PREAMBLE "__cfi_"

enum {
	PREAMBLE_BYTES = sizeof(PREAMBLE) - 1,
	SHELF_BYTES = 512,
	KERNEL_LINES_AT_ONCE = 512,
	/* A module's last function is only known to reach the end of its page. */
	LEAST_PAGE_BYTES = 4096,
	/* Between one module's functions, or two BPF programs, there can be other code. */
	MAX_MODULE_FUNCTION_BYTES = 128 << 10,
	LINE_BYTES = 1024,
};

struct line {
	uint64_t address;
	uint32_t name; /* Its offset in the loader's `names`. */
	uint16_t length;
	char type;
};

struct loader {
	struct kallsyms *table;
	char module[LINE_BYTES]; /* The tag of the lines being gathered. */
	size_t module_length;
	struct line *lines;
	size_t line_count, line_capacity;
	bool unsorted;
	struct prec_buf names;
	struct kallsyms_shelf *shelf; /* The one being filled, or NULL. */
	char last_name[LINE_BYTES];   /* On that shelf. */
};

void kallsyms_deinit(struct kallsyms *table)
{
	prec_buf_free(&table->symbols);
	free(table->shelves);
	*table = (struct kallsyms){ 0 };
}

/* Here and below, false means that memory ran out. */
static bool open_shelf(struct loader *l, uint64_t start)
{
	struct kallsyms *table = l->table;

	if (!prec_grow(table->shelves, table->capacity, table->count + 1))
		return false;
	l->shelf = &table->shelves[table->count++];
	*l->shelf = (struct kallsyms_shelf){ start, start, table->symbols.size, 0 };
	*l->last_name = '\0';
	return true;
}

static bool shelve(struct loader *l, uint64_t start, uint64_t size, const char *name, size_t length)
{
	struct prec_buf *symbols = &l->table->symbols;
	bool is_preamble = length >= PREAMBLE_BYTES && memcmp(name, PREAMBLE, PREAMBLE_BYTES) == 0;
	size_t shared = 0;

	if ((!l->shelf || l->shelf->size >= SHELF_BYTES || start < l->shelf->end) &&
	    !open_shelf(l, start))
		return false;
	if (is_preamble) {
		name += PREAMBLE_BYTES;
		length -= PREAMBLE_BYTES;
	}
	if (!is_preamble && memcmp(name, l->last_name, length) == 0)
		shared = length;
	while (shared < length && name[shared] == l->last_name[shared])
		shared++;
	size_t rest = length - shared;

	memcpy(l->last_name + shared, name + shared, rest + 1);
	prec_buf_varint(symbols, start - l->shelf->end);
	prec_buf_varint(symbols, size);
	prec_buf_varint(symbols, shared << 1 | is_preamble);
	prec_buf_put(symbols, name + shared, rest);
	prec_buf_put(symbols, l->module, l->module_length);
	prec_buf_u8(symbols, 0);
	l->shelf->end = start + size;
	l->shelf->size = symbols->size - l->shelf->offset;
	return !symbols->failed;
}

static const char *name_of(const struct loader *l, const struct line *line)
{
	return (const char *)l->names.data + line->name;
}

static bool is_code(const struct line *line)
{
	return line->type == 't' || line->type == 'T' || line->type == 'w' || line->type == 'W';
}

/* Padding before a function, Arm's markers, and the ends of sections only bound their neighbours.
 */
static bool is_function(const struct loader *l, const struct line *line)
{
	const char *name = name_of(l, line);

	if (!is_code(line) || *name == '$')
		return false;
	if (name[0] != '_')
		return true;
	if (name[1] == '_')
		return name[2] != 'p' || !prec_starts_with(name, "__pfx_");
	return strcmp(name, "_etext") != 0 && strcmp(name, "_einittext") != 0;
}

/* Among names for one address: not weak, then global, then the plainest, then the longest. */
static bool is_better(const struct loader *l, const struct line *a, const struct line *b)
{
	const char *first = name_of(l, a), *second = name_of(l, b);
	static const char ranks[] = "TtWw";

	if (a->type != b->type)
		return strchr(ranks, a->type) < strchr(ranks, b->type);
	if (strspn(first, "_") != strspn(second, "_"))
		return strspn(first, "_") < strspn(second, "_");
	return a->length > b->length;
}

static uint64_t size_of(const struct loader *l, const struct line *line, const struct line *next)
{
	uint64_t distance = next ? next->address - line->address : UINT64_MAX;

	if (next && (!l->module_length || (is_code(next) && distance <= MAX_MODULE_FUNCTION_BYTES)))
		return distance;
	return MIN(distance, LEAST_PAGE_BYTES - line->address % LEAST_PAGE_BYTES);
}

static int by_address(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return a->address != b->address ? (a->address > b->address ? 1 : -1)
					: (a->name > b->name ? 1 : -1);
}

/* Shelve the gathered lines. @following is the kernel's next line, if they are not its last. */
static bool shelve_lines(struct loader *l, const struct line *following)
{
	const struct line *end = l->lines + l->line_count, *next;

	if (l->names.failed)
		return false;
	if (l->unsorted)
		qsort(l->lines, l->line_count, sizeof(*l->lines), by_address);
	for (const struct line *first = l->lines; first < end; first = next) {
		const struct line *best = NULL;

		for (next = first; next < end && next->address == first->address; next++)
			if (is_function(l, next) && (!best || is_better(l, next, best)))
				best = next;
		if (best &&
		    !shelve(l, best->address, size_of(l, best, next < end ? next : following),
			    name_of(l, best), best->length))
			return false;
	}
	l->line_count = l->names.size = 0;
	l->unsorted = false;
	return true;
}

/* The kernel prints lower case. strtoull() would take a fifth of the time for the whole list. */
static char *take_address(char *text, uint64_t *ret)
{
	static const uint8_t one_more[256] = {
		['0'] = 1,  ['1'] = 2,	['2'] = 3,  ['3'] = 4,	['4'] = 5,  ['5'] = 6,
		['6'] = 7,  ['7'] = 8,	['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12,
		['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
	};
	uint64_t address = 0;

	for (; one_more[(uint8_t)*text]; text++)
		address = address << 4 | (one_more[(uint8_t)*text] - 1u);
	*ret = address;
	return text;
}

/* "ADDRESS TYPE NAME", and perhaps "\t[MODULE]". */
static bool take_line(struct loader *l, char *text)
{
	struct line line;
	char *rest = take_address(text, &line.address);

	if (!line.address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return true;
	line.type = rest[1];
	char *name = rest + 3, *module = name + strcspn(name, "\t\n");
	uint64_t last = l->line_count ? l->lines[l->line_count - 1].address : 0;

	size_t module_length = *module == '\t' ? strcspn(module, "\n") : 0;

	if (module_length != l->module_length ||
	    (module_length && memcmp(module, l->module, module_length) != 0)) {
		if (l->line_count && !shelve_lines(l, NULL))
			return false;
		l->shelf = NULL;
		memcpy(l->module, module, module_length);
		l->module_length = module_length;
	} else if (line.address < last) {
		l->unsorted = true;
	} else if (!module_length && !l->unsorted && l->line_count >= KERNEL_LINES_AT_ONCE &&
		   line.address > last && !shelve_lines(l, &line)) {
		return false;
	}
	if (!prec_grow(l->lines, l->line_capacity, l->line_count + 1))
		return false;
	line.name = (uint32_t)l->names.size;
	line.length = (uint16_t)(module - name);
	l->lines[l->line_count++] = line;
	prec_buf_put(&l->names, name, line.length);
	prec_buf_u8(&l->names, 0);
	return true;
}

int kallsyms_load(struct kallsyms *table, const char *path, struct prec_error *err)
{
	struct loader l = { .table = table };
	FILE *file = fopen(path, "re");
	char text[LINE_BYTES], buffer[16 << 10];

	kallsyms_deinit(table);
	if (!file)
		return errno == ENOMEM ? prec_fail_memory(err) : 0;
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	bool ok = true;

	while (ok && fgets_unlocked(text, sizeof(text), file))
		ok = take_line(&l, text);
	ok = ok && (!l.line_count || shelve_lines(&l, NULL));
	fclose(file);
	free(l.lines);
	prec_buf_free(&l.names);
	return ok ? 0 : prec_fail_memory(err);
}

struct search {
	const struct kallsyms *table;
	const uint64_t *addresses;
	size_t count;
	kallsyms_visitor *visit;
	void *context;
};

static size_t first_from(const struct search *search, uint64_t address)
{
	size_t low = 0, high = search->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (search->addresses[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int search_shelf(const struct search *search, const struct kallsyms_shelf *shelf,
			struct prec_error *err)
{
	size_t next = first_from(search, shelf->start);

	if (next == search->count || search->addresses[next] >= shelf->end)
		return 0;
	char name[PREAMBLE_BYTES + LINE_BYTES] = PREAMBLE;
	struct kernel_symbol symbol = { .start = shelf->start };
	struct prec_cursor c =
		prec_cursor_over(search->table->symbols.data + shelf->offset, shelf->size, false);

	while (next < search->count && search->addresses[next] < shelf->end &&
	       prec_cursor_left(&c)) {
		symbol.start += symbol.size + prec_cursor_varint(&c);
		symbol.size = prec_cursor_varint(&c);
		size_t code = prec_cursor_varint(&c), kept = PREAMBLE_BYTES + (code >> 1);

		memccpy(name + kept, prec_cursor_cstr(&c), '\0', sizeof(name) - kept);
		symbol.name = code & 1 ? name : name + PREAMBLE_BYTES;
		while (next < search->count && search->addresses[next] < symbol.start)
			next++;
		if (next < search->count && search->addresses[next] - symbol.start < symbol.size &&
		    search->visit(search->context, &symbol, err))
			return -1;
	}
	return 0;
}

int kallsyms_find(const struct kallsyms *table, const uint64_t *addresses, size_t count,
		  kallsyms_visitor *visit, void *context, struct prec_error *err)
{
	const struct search search = { table, addresses, count, visit, context };

	for (size_t i = 0; i < table->count; i++)
		if (search_shelf(&search, &table->shelves[i], err))
			return -1;
	return 0;
}
