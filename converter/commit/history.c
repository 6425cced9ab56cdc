/* The machine's history as rows. */
#include "converter/commit/commit.h"

static struct value value_time(uint64_t time_ns)
{
	return value_int_if(time_ns != TIME_UNKNOWN, (int64_t)time_ns);
}

/* A fork has its parent's, until it executes a program. */
static struct value command_line(const struct conversion *c, const struct process *process)
{
	const char *json = prec_map_get(&c->command_lines, process->number);

	while (!json && c->command_lines.count && process->start_ns && process->parent &&
	       process->parent->pid != process->pid) {
		process = process->parent;
		json = prec_map_get(&c->command_lines, process->number);
	}
	return json ? (struct value){ VALUE_TEXT, strlen(json), .data = json } : value_null();
}

static int write_process(struct conversion *c, const struct process *process,
			 struct prec_error *err)
{
	struct db_processes row = {
		.id = value_int(conversion_process_id(c, process)),
		.recording_id = value_int(c->id),
		.pid = value_int(process->pid),
		.parent_id = value_id(conversion_process_id(c, process->parent)),
		.comm = value_string(process->main_thread ? process->main_thread->last_comm : NULL),
		.start_ns = value_time(process->start_ns),
		.end_ns = value_time(process->end_ns),
		.argv = command_line(c, process),
	};

	return ROW_ADD(c->output->db, &row, err);
}

static int write_thread(struct conversion *c, const struct task *thread, struct prec_error *err)
{
	struct db_threads row = {
		.id = value_int(conversion_thread_id(c, thread)),
		.process_id = value_int(conversion_process_id(c, thread->process)),
		.tid = value_int(thread->tid),
		.comm = value_string(thread->last_comm),
		.start_ns = value_time(thread->start_ns),
		.end_ns = value_time(thread->end_ns),
		.recording_id = value_int(c->id),
		.pid = value_int(thread->pid),
	};

	return ROW_ADD(c->output->db, &row, err);
}

static int write_module(struct sym_module *module, struct code_catalog *catalog, uint32_t *ret,
			struct prec_error *err)
{
	return sym_module_load(module, err) ? -1 : catalog_module(catalog, module, ret, err);
}

/* A file that is only ever mapped as data is no module, and is not opened. */
static int write_modules_with_code(const struct machine *machine, struct code_catalog *catalog,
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

static int write_mapping(struct conversion *c, const struct mapping *mapping,
			 struct prec_error *err)
{
	struct code_catalog *catalog = &c->output->catalog;
	struct sym_module *module = mapping->binding.module;
	uint64_t end_ns = machine_mapping_end(mapping);
	uint32_t module_id = 0;

	if (catalog_has_module(catalog, module) && write_module(module, catalog, &module_id, err))
		return -1;
	struct db_mappings row = {
		.id = value_int(c->mapping_base + mapping->number),
		.process_id = value_id(conversion_process_id(c, mapping->process)),
		.module_id = value_id(module_id),
		.path = value_string(mapping->path),
		.address = value_int((int64_t)mapping->address),
		.size = value_int((int64_t)(mapping->last - mapping->address + 1)),
		.file_offset = value_int((int64_t)mapping->file_offset),
		.start_ns = value_time(mapping->start_ns),
		/* One that was covered before the recording began has an end all the same. */
		.end_ns = value_int_if(mapping->ended || end_ns != TIME_UNKNOWN, (int64_t)end_ns),
		.recording_id = value_int(c->id),
		.executable = value_int(mapping->executable),
		.deleted = value_int(mapping->deleted),
	};

	return ROW_ADD(c->output->db, &row, err);
}

int history_write(struct conversion *c, struct prec_error *err)
{
	const char *arch = prec_definitions_fact(&c->recording->defs, PREC_FACT_ARCH);
	const struct machine *machine = &c->machine;

	if (write_modules_with_code(machine, &c->output->catalog, err))
		return -1;
	for (size_t i = 0; i < machine->process_count; i++)
		if (write_process(c, machine->processes[i], err))
			return -1;
	for (size_t i = 0; i < machine->thread_count; i++)
		if (write_thread(c, machine->threads[i], err))
			return -1;
	for (size_t i = 0; i < machine->mapping_count; i++) {
		struct mapping mapping = narrowed(machine->mappings[i], arch);

		if (write_mapping(c, &mapping, err))
			return -1;
	}
	return 0;
}
