/* The machine's history as rows. */
#include "converter/ids/catalog.h"
#include "converter/machine/machine.h"

static struct value value_time(uint64_t time_ns)
{
	return value_int_if(time_ns != TIME_UNKNOWN, (int64_t)time_ns);
}

static int write_process(struct table *table, const struct process *process, int64_t recording_id,
			 struct prec_error *err)
{
	struct value row[] = {
		value_int(process->id),
		value_int(recording_id),
		value_int(process->pid),
		value_id(process->parent ? process->parent->id : 0),
		value_string(process->main_thread ? process->main_thread->last_comm : NULL),
		value_time(process->start_ns),
		value_time(process->end_ns),
	};

	return TABLE_ADD(table, row, err);
}

static int write_thread(struct table *table, const struct thread *thread, int64_t recording_id,
			struct prec_error *err)
{
	struct value row[] = {
		value_int(thread->task.id),   value_int(thread->process->id),
		value_int(thread->task.tid),  value_string(thread->last_comm),
		value_time(thread->start_ns), value_time(thread->end_ns),
		value_int(recording_id),      value_int(thread->task.pid),
	};

	return TABLE_ADD(table, row, err);
}

static int write_module(struct sym_module *module, struct catalog *catalog, uint32_t *ret,
			struct prec_error *err)
{
	return sym_module_load(module, err) ? -1 : catalog_module(catalog, module, ret, err);
}

/* A file that is only ever mapped as data is no module, and is not opened. */
static int write_modules_with_code(const struct machine *machine, struct catalog *catalog,
				   struct prec_error *err)
{
	for (size_t i = 0; i < machine->mapping_count; i++) {
		const struct mapping *mapping = machine->mappings[i];
		uint32_t id;

		if (mapping->executable && mapping->binding.module &&
		    write_module(mapping->binding.module, catalog, &id, err))
			return -1;
	}
	return 0;
}

/*
 * Some recorders let a kernel mapping begin near address 0, or run on to the last one. Its size
 * would then be negative in SQL, and it would cover user space or what a 32-bit machine lacks.
 */
static struct mapping narrowed(const struct mapping *mapping, const char *arch)
{
	const uint64_t upper_half = 1ull << 63, least_real_start = 1 << 30;
	struct mapping result = *mapping;

	if (mapping->last < upper_half ||
	    (mapping->address >= upper_half && mapping->last - mapping->address < INT64_MAX))
		return result;
	if (mapping->address < upper_half &&
	    (mapping->address >= least_real_start || (arch && !strstr(arch, "64")))) {
		result.last = mapping->address <= UINT32_MAX ? UINT32_MAX : upper_half - 1;
	} else if (mapping->file_offset > upper_half && mapping->file_offset <= mapping->last) {
		result.address = mapping->file_offset; /* Where perf saw _text. */
	} else {
		result.address = upper_half + 1;
		result.file_offset += result.address - mapping->address;
	}
	return result;
}

static int write_mapping(struct table *table, const struct mapping *mapping,
			 struct catalog *catalog, int64_t recording_id, struct prec_error *err)
{
	struct sym_module *module = mapping->binding.module;
	uint64_t end_ns = machine_mapping_end(mapping);
	uint32_t module_id = 0;

	if (module && module->row && write_module(module, catalog, &module_id, err))
		return -1;
	struct value row[] = {
		value_int(mapping->id),
		value_id(mapping->process ? mapping->process->id : 0),
		value_id(module_id),
		value_string(mapping->path),
		value_int((int64_t)mapping->address),
		value_int((int64_t)(mapping->last - mapping->address + 1)),
		value_int((int64_t)mapping->file_offset),
		value_time(mapping->start_ns),
		/* One that was covered before the recording began has an end all the same. */
		value_int_if(mapping->ended || end_ns != TIME_UNKNOWN, (int64_t)end_ns),
		value_int(recording_id),
		value_int(mapping->executable),
		value_int(mapping->deleted),
	};

	return TABLE_ADD(table, row, err);
}

int machine_write(const struct machine *machine, struct database *db, struct catalog *catalog,
		  int64_t recording_id, const char *arch, struct prec_error *err)
{
	struct table *processes = table_open(db, "processes", err);
	struct table *threads = table_open(db, "threads", err);
	struct table *mappings = table_open(db, "mappings", err);

	if (!processes || !threads || !mappings || write_modules_with_code(machine, catalog, err))
		return -1;
	for (size_t i = 0; i < machine->process_count; i++)
		if (write_process(processes, machine->processes[i], recording_id, err))
			return -1;
	for (size_t i = 0; i < machine->thread_count; i++)
		if (write_thread(threads, machine->threads[i], recording_id, err))
			return -1;
	for (size_t i = 0; i < machine->mapping_count; i++) {
		struct mapping mapping = narrowed(machine->mappings[i], arch);

		if (write_mapping(mappings, &mapping, catalog, recording_id, err))
			return -1;
	}
	return 0;
}
