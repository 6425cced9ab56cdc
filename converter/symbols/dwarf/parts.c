#include "converter/symbols/dwarf/parts.h"

#include <stdlib.h>

#include "converter/symbols/dwarf/debug_info.h"

static void free_part(struct debug_part *part)
{
	entry_index_free(&part->entries);
	line_table_free(&part->lines);
}

static void mark_as_read(struct debug_parts *parts, struct debug_part *part)
{
	part->is_begun = part->is_read = true;
	part->previous = parts->last;
	parts->last = part;
}

void debug_part_read(struct debug_parts *parts, struct debug_part *part, enum debug_part_kind kind,
		     Dwarf_Die *root)
{
	if (part->is_read)
		return;
	mark_as_read(parts, part);
	if (kind == PART_ENTRIES)
		entry_index_read(parts->pool, parts->code, root, &part->entries);
	else
		line_table_read(parts->pool, line_program_of(parts->file, root), parts->code.start,
				&part->lines);
}

/* All that a thread uses while it does not hold the lock. */
struct part_task {
	struct pool pool; /* Only for a failure. */
	struct live_code code;
	Dwarf *dwarf; /* NULL for lines. */
	Dwarf_Off root;
	struct line_program program;
	struct debug_part result;
};

static void run_task(struct part_task *task)
{
	Dwarf_Die root;

	if (setjmp(task->pool.escape))
		return;
	if (!task->dwarf)
		line_table_read(&task->pool, task->program, task->code.start, &task->result.lines);
	else if (dwarf_offdie(task->dwarf, task->root, &root))
		entry_index_read(&task->pool, task->code, &root, &task->result.entries);
}

static Dwarf *take_handle(struct debug_parts *parts)
{
	return parts->spare_count ? parts->spares[--parts->spare_count]
				  : debug_begin(parts->pool, parts->file);
}

static void give_back(struct debug_parts *parts, Dwarf *dwarf)
{
	if (pool_grow(parts->pool, parts->spares, parts->spare_capacity, parts->spare_count + 1))
		parts->spares[parts->spare_count++] = dwarf;
	else
		dwarf_end(dwarf);
}

void debug_part_read_ahead(struct debug_parts *parts, struct debug_part *part,
			   enum debug_part_kind kind, Dwarf_Die *root, pthread_mutex_t *lock)
{
	if (part->is_begun)
		return;
	struct part_task task = { .code = parts->code, .root = dwarf_dieoffset(root) };

	if (kind == PART_LINES)
		task.program = line_program_of(parts->file, root);
	else if (!(task.dwarf = take_handle(parts)))
		return;
	jmp_buf escape; /* Each thread that takes the lock meanwhile sets its own. */

	memcpy(escape, parts->pool->escape, sizeof(escape));
	part->is_begun = true;
	current_pool = &task.pool;
	pthread_mutex_unlock(lock);
	run_task(&task);
	pthread_mutex_lock(lock);
	current_pool = parts->pool;
	memcpy(parts->pool->escape, escape, sizeof(escape));
	if (task.pool.failed)
		pool_fail(parts->pool, &task.pool.error);
	if (task.dwarf)
		give_back(parts, task.dwarf);
	if (part->is_read) {
		free_part(&task.result);
	} else {
		*part = task.result;
		mark_as_read(parts, part);
	}
}

void debug_parts_free(struct debug_parts *parts)
{
	for (struct debug_part *part = parts->last; part; part = part->previous)
		free_part(part);
	while (parts->spare_count)
		dwarf_end(parts->spares[--parts->spare_count]);
	free(parts->spares);
}
