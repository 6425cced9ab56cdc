/*
 * A libdw handle cannot be shared, so each thread has its own on the same bytes. Once a unit has
 * its lines, asking for them changes nothing, and any thread may do so.
 */
#include "converter/symbols/dwarf/line_tables.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>

#include "converter/symbols/dwarf/debug_info.h"
#include "converter/symbols/dwarf/line_program.h"
#include "libformat/base/thread.h"

enum {
	/* Each one's handle has a record of every unit. */
	MAX_READERS = 7,
	BYTES_WORTH_A_THREAD = 8 << 10,
};

struct line_table {
	Dwarf_Die unit; /* In the handle that has read it, or else in the caller's. */
	Dwarf_Off unit_offset;
	struct prec_cursor program;
	enum {
		TABLE_UNREAD,
		TABLE_EXPECTED,
		TABLE_BEGUN,
		TABLE_READ
	} state;
	struct line_table *next; /* Of those that have been expected. */
};

struct line_reader {
	struct line_tables *tables;
	Dwarf *dwarf;
	pthread_t thread;
	bool has_thread, is_busy;
};

struct line_tables {
	struct pool *pool;
	struct elf_file *file;
	Dwarf *dwarf;
	uint64_t code_start;
	struct prec_map by_offset;
	unsigned reader_count;

	pthread_mutex_t lock; /* Guards the rest, and each table's state. */
	pthread_cond_t has_read;
	struct line_table *first, **end; /* The queue. */
	struct line_reader readers[MAX_READERS];
};

struct line_tables *line_tables_open(struct pool *pool, struct elf_file *file, Dwarf *dwarf,
				     uint64_t code_start, unsigned threads)
{
	struct line_tables *tables = pool_alloc(pool, sizeof(*tables));

	if (tables)
		*tables = (struct line_tables){
			.pool = pool,
			.file = file,
			.dwarf = dwarf,
			.code_start = code_start,
			.reader_count = threads < MAX_READERS ? threads : MAX_READERS,
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.has_read = PTHREAD_COND_INITIALIZER,
			.end = &tables->first,
		};
	return tables;
}

void line_tables_close(struct line_tables *tables)
{
	if (!tables)
		return;
	pthread_mutex_lock(&tables->lock);
	tables->first = NULL;
	pthread_mutex_unlock(&tables->lock);
	for (size_t i = 0; i < tables->reader_count; i++) {
		if (tables->readers[i].has_thread)
			pthread_join(tables->readers[i].thread, NULL);
		dwarf_end(tables->readers[i].dwarf);
	}
	prec_map_free(&tables->by_offset);
}

/* Units can share one. NULL if @unit has none in this file. */
static struct line_table *table_of(struct line_tables *tables, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (dwarf_cu_getdwarf(unit->cu) != tables->dwarf ||
	    dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0)
		return NULL;
	struct line_table *table = prec_map_pointer(prec_map_find(&tables->by_offset, offset));

	if (table || !(table = pool_alloc(tables->pool, sizeof(*table))))
		return table;
	table->unit = *unit;
	table->unit_offset = dwarf_dieoffset(unit);
	table->program = line_program_at(tables->file, unit, offset);
	return pool_map_put(tables->pool, &tables->by_offset, offset, table) ? table : NULL;
}

static void read_ahead(Dwarf *dwarf, struct line_table *table)
{
	Dwarf_Files *files;
	Dwarf_Lines *lines;
	Dwarf_Die unit;
	size_t count;

	if (setjmp(locked_pool->escape))
		return;
	if (dwarf_offdie(dwarf, table->unit_offset, &unit) &&
	    !dwarf_getsrclines(&unit, &lines, &count) && !dwarf_getsrcfiles(&unit, &files, &count))
		table->unit = unit;
}

/* Call with the lock held; it is dropped meanwhile. Without a @reader, libdw reads on demand. */
static void read_table(struct line_tables *tables, struct line_table *table, Dwarf *reader)
{
	table->state = TABLE_BEGUN;
	pthread_mutex_unlock(&tables->lock);
	line_program_hide_discarded(tables->file, table->program, tables->code_start);
	if (reader)
		read_ahead(reader, table);
	pthread_mutex_lock(&tables->lock);
	table->state = TABLE_READ;
	pthread_cond_signal(&tables->has_read);
}

static void *read_queue(void *context)
{
	struct line_reader *reader = context;
	struct line_tables *tables = reader->tables;
	/* What it fails to read is left to the caller, which then fails by itself. */
	struct pool failure = { 0 };

	prec_thread_begin("lines");
	locked_pool = &failure;
	pthread_mutex_lock(&tables->lock);
	while (tables->first && !failure.failed) {
		struct line_table *table = tables->first;

		if (!(tables->first = table->next))
			tables->end = &tables->first;
		if (table->state == TABLE_EXPECTED)
			read_table(tables, table, reader->dwarf);
	}
	reader->is_busy = failure.failed;
	pthread_mutex_unlock(&tables->lock);
	locked_pool = NULL;
	return NULL;
}

static void start_reader(struct line_tables *tables, struct line_reader *reader)
{
	if (reader->has_thread)
		pthread_join(reader->thread, NULL);
	/* A unit's folder can be a text of the dwz file. */
	if (!reader->dwarf && (reader->dwarf = debug_begin(tables->pool, tables->file)))
		dwarf_setalt(reader->dwarf, dwarf_getalt(tables->dwarf));
	reader->tables = tables;
	reader->has_thread = reader->is_busy =
		reader->dwarf && !pthread_create(&reader->thread, NULL, read_queue, reader);
	errno = 0;
}

void line_tables_expect(struct line_tables *tables, Dwarf_Die *unit)
{
	struct line_table *table = tables->reader_count ? table_of(tables, unit) : NULL;

	if (!table || table->program.size < BYTES_WORTH_A_THREAD)
		return;
	pthread_mutex_lock(&tables->lock);
	if (table->state == TABLE_UNREAD) {
		struct line_reader *idle = tables->readers, *end = idle + tables->reader_count;

		table->state = TABLE_EXPECTED;
		*tables->end = table;
		tables->end = &table->next;
		while (idle < end && idle->is_busy)
			idle++;
		if (idle < end)
			start_reader(tables, idle);
	}
	pthread_mutex_unlock(&tables->lock);
}

Dwarf_Die *line_tables_read(struct line_tables *tables, Dwarf_Die *unit)
{
	struct line_table *table = table_of(tables, unit);

	if (!table)
		return unit;
	pthread_mutex_lock(&tables->lock);
	if (table->state < TABLE_BEGUN)
		read_table(tables, table, NULL);
	while (table->state != TABLE_READ)
		pthread_cond_wait(&tables->has_read, &tables->lock);
	pthread_mutex_unlock(&tables->lock);
	return &table->unit;
}
