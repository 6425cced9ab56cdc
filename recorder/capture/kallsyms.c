/*
 * The list gives no sizes, so a function ends where the next symbol starts. The kernel's own
 * symbols come in order, and are packed as they come; each module's are gathered and sorted.
 *
 * In a bucket, a symbol is three varints and the rest of its name, with a NUL. They are its
 * distance from the end of the last, its size, and twice the length of the start that it shares
 * with the last name. That is one more if PREAMBLE was taken off the name first.
 */
#include "recorder/capture/kallsyms.h"

#include "libformat/binary/listing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* With control-flow integrity, nearly every function follows a stub named with this and its name.
 */
#define PREAMBLE "__cfi_"

enum {
	PREAMBLE_BYTES = sizeof(PREAMBLE) - 1,
	BUCKET_BYTES = 512,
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
	struct kallsyms_bucket *bucket; /* The one being filled, or NULL. */
	char last_name[LINE_BYTES];	/* In that bucket. */
};

void kallsyms_deinit(struct kallsyms *table)
{
	prec_buf_free(&table->symbols);
	free(table->buckets);
	*table = (struct kallsyms){ 0 };
}

/* Here and below, false means that memory ran out. */
static bool open_bucket(struct loader *l, uint64_t start)
{
	struct kallsyms *table = l->table;

	if (!prec_grow(table->buckets, table->capacity, table->count + 1))
		return false;
	l->bucket = &table->buckets[table->count++];
	*l->bucket = (struct kallsyms_bucket){ start, start, table->symbols.size, 0 };
	*l->last_name = '\0';
	return true;
}

static bool pack_symbol(struct loader *l, uint64_t start, uint64_t size, const char *name,
			size_t length)
{
	struct prec_buf *symbols = &l->table->symbols;
	bool is_preamble = length >= PREAMBLE_BYTES && memcmp(name, PREAMBLE, PREAMBLE_BYTES) == 0;
	size_t shared = 0;

	if ((!l->bucket || l->bucket->size >= BUCKET_BYTES || start < l->bucket->end) &&
	    !open_bucket(l, start))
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
	prec_buf_varint(symbols, start - l->bucket->end);
	prec_buf_varint(symbols, size);
	prec_buf_varint(symbols, shared << 1 | is_preamble);
	prec_buf_put(symbols, name + shared, rest);
	if (l->module_length) {
		prec_buf_u8(symbols, '\t');
		prec_buf_put(symbols, l->module, l->module_length);
	}
	prec_buf_u8(symbols, 0);
	l->bucket->end = start + size;
	l->bucket->size = symbols->size - l->bucket->offset;
	return !symbols->failed;
}

static const char *name_of(const struct loader *l, const struct line *line)
{
	return (const char *)l->names.data + line->name;
}

/* Padding before a function, Arm's markers, and the ends of sections only bound their neighbours.
 */
static bool is_function(const struct loader *l, const struct line *line)
{
	const char *name = name_of(l, line);

	if (!kallsyms_is_code(line->type) || *name == '$' || kallsyms_ends_section(name))
		return false;
	return name[0] != '_' || name[1] != '_' || name[2] != 'p' ||
	       !prec_starts_with(name, "__pfx_");
}

static uint64_t size_of(const struct loader *l, const struct line *line, const struct line *next)
{
	uint64_t distance = next ? next->address - line->address : UINT64_MAX;

	if (next && (!l->module_length ||
		     (kallsyms_is_code(next->type) && distance <= MAX_MODULE_FUNCTION_BYTES)))
		return distance;
	return MIN(distance, LEAST_PAGE_BYTES - line->address % LEAST_PAGE_BYTES);
}

static int by_address(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return a->address != b->address ? (a->address > b->address ? 1 : -1)
					: (a->name > b->name ? 1 : -1);
}

/* Pack the gathered lines. @following is the kernel's next line, if they are not its last. */
static bool pack_lines(struct loader *l, const struct line *following)
{
	const struct line *end = l->lines + l->line_count, *next;

	if (l->names.failed)
		return false;
	if (l->unsorted)
		qsort(l->lines, l->line_count, sizeof(*l->lines), by_address);
	for (const struct line *first = l->lines; first < end; first = next) {
		for (next = first; next < end && next->address == first->address;)
			next++;
		uint64_t size = size_of(l, first, next < end ? next : following);

		/* Which of an address's names ran is for the reader to judge. */
		for (const struct line *at = first; at < next; at++)
			if (is_function(l, at) &&
			    !pack_symbol(l, at->address, size, name_of(l, at), at->length))
				return false;
	}
	l->line_count = l->names.size = 0;
	l->unsorted = false;
	return true;
}

static bool take_line(struct loader *l, char *text)
{
	struct listed_symbol symbol;

	if (!kallsyms_parse_line(text, &symbol) || !symbol.address)
		return true;
	struct line line = { symbol.address, .length = symbol.name_length, .type = symbol.type };
	uint64_t last = l->line_count ? l->lines[l->line_count - 1].address : 0;
	const char *module = symbol.module ? symbol.module : "";
	size_t module_length = symbol.module ? strlen(module) : 0;

	if (module_length != l->module_length ||
	    (module_length && memcmp(module, l->module, module_length) != 0)) {
		if (l->line_count && !pack_lines(l, NULL))
			return false;
		l->bucket = NULL;
		memcpy(l->module, module, module_length);
		l->module_length = module_length;
	} else if (line.address < last) {
		l->unsorted = true;
	} else if (!module_length && !l->unsorted && l->line_count >= KERNEL_LINES_AT_ONCE &&
		   line.address > last && !pack_lines(l, &line)) {
		return false;
	}
	if (!prec_grow(l->lines, l->line_capacity, l->line_count + 1))
		return false;
	line.name = (uint32_t)l->names.size;
	l->lines[l->line_count++] = line;
	prec_buf_put(&l->names, symbol.name, line.length);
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
	ok = ok && (!l.line_count || pack_lines(&l, NULL));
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

/* Whether an address lies from @start up to @end. *@next moves on past those before. */
static bool is_wanted(const struct search *search, size_t *next, uint64_t start, uint64_t end)
{
	while (*next < search->count && search->addresses[*next] < start)
		++*next;
	return !search->addresses || (*next < search->count && search->addresses[*next] < end);
}

static int search_bucket(const struct search *search, const struct kallsyms_bucket *bucket,
			 struct prec_error *err)
{
	size_t next = first_from(search, bucket->start);

	if (!is_wanted(search, &next, bucket->start, bucket->end))
		return 0;
	char name[PREAMBLE_BYTES + LINE_BYTES] = PREAMBLE;
	struct kernel_symbol symbol = { .start = bucket->start };
	struct prec_cursor c =
		prec_cursor_over(search->table->symbols.data + bucket->offset, bucket->size, false);

	while (is_wanted(search, &next, symbol.start, bucket->end) && prec_cursor_left(&c)) {
		symbol.start += symbol.size + prec_cursor_varint(&c);
		symbol.size = prec_cursor_varint(&c);
		size_t code = prec_cursor_varint(&c), kept = PREAMBLE_BYTES + (code >> 1);

		memccpy(name + kept, prec_cursor_cstr(&c), '\0', sizeof(name) - kept);
		symbol.name = code & 1 ? name : name + PREAMBLE_BYTES;
		if (is_wanted(search, &next, symbol.start, symbol.start + symbol.size) &&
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
		if (search_bucket(&search, &table->buckets[i], err))
			return -1;
	return 0;
}
