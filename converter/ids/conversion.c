#include "converter/ids/conversion.h"

#include "converter/pipeline.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct database *conversion_database(const struct conversion *c)
{
	return c->pipeline->db;
}

const struct prec_recording *conversion_recording(const struct conversion *c)
{
	return c->recording;
}

int64_t conversion_recording_id(const struct conversion *c)
{
	return c->id;
}

uint64_t conversion_samples(const struct conversion *c)
{
	return c->samples;
}

int conversion_preview(struct conversion *c, prec_previewer *see, void *context,
		       struct prec_error *err)
{
	return prec_reader_preview(c->records.reader, see, context, err);
}

int64_t conversion_event_id(const struct conversion *c, size_t index)
{
	return index < c->recording->defs.events.count ? c->events[index].id : 0;
}

int conversion_set_table_name(struct conversion *c, size_t index, const char *name,
			      struct prec_error *err)
{
	free(c->events[index].table_name);
	c->events[index].table_name = strdup(name);
	return c->events[index].table_name ? 0 : prec_fail_memory(err);
}

const struct task *conversion_find_task(const struct conversion *c, int32_t tid)
{
	const struct thread *thread = machine_find_thread(&c->machine, tid);

	return thread ? &thread->task : NULL;
}

const struct task *conversion_task(struct conversion *c, int32_t pid, int32_t tid,
				   struct prec_error *err)
{
	const struct thread *thread = machine_thread(&c->machine, pid, tid, 0, err);

	return thread ? &thread->task : NULL;
}

static struct process *process_of(const struct task *task)
{
	return task ? ((const struct thread *)task)->process : NULL;
}

bool conversion_task_is_32_bit(const struct conversion *c, const struct task *task)
{
	(void)c;
	return task && process_of(task)->is_32_bit;
}

/* The mapping of @address in the task's own process; NULL if there is none. */
static int find_user_mapping(struct conversion *c, const struct task *task, uint64_t address,
			     const struct mapping **ret, struct prec_error *err)
{
	struct process *process = process_of(task);

	if (process && machine_own_space(&c->machine, process, err))
		return -1;
	*ret = process ? space_find(process->addresses.space, address) : NULL;
	return 0;
}

/* Some recorders describe the kernel as one mapping from address 0 up, so that proves nothing. */
static bool is_in_kernel(const struct conversion *c, uint64_t address)
{
	const struct mapping *mapping = space_find(c->machine.kernel.space, address);

	return address >> 63 || (mapping && mapping->address);
}

int conversion_mapping_id(struct conversion *c, const struct task *task, uint64_t address,
			  int64_t *ret, struct prec_error *err)
{
	const struct mapping *mapping;

	if (find_user_mapping(c, task, address, &mapping, err))
		return -1;
	if (!mapping && is_in_kernel(c, address))
		mapping = space_find(c->machine.kernel.space, address);
	*ret = mapping ? mapping->id : 0;
	return 0;
}

int conversion_function_id(struct conversion *c, const struct task *task, uint64_t address,
			   int64_t *ret, struct prec_error *err)
{
	const struct mapping *mapping;

	*ret = 0;
	if (find_user_mapping(c, task, address, &mapping, err))
		return -1;
	if (!mapping && !is_in_kernel(c, address))
		return 0;
	struct site site = { address, mapping ? SPACE_USER : SPACE_KERNEL, false };
	const struct resolved *resolved =
		resolver_find(&c->resolver, process_of(task), site, c->time_ns, err);

	if (!resolved)
		return -1;
	*ret = resolved->place.symbol_id;
	return 0;
}

int conversion_warn(struct conversion *c, bool names_input, const char *message,
		    struct prec_error *err)
{
	size_t index = c->pipeline->warning_count++;
	char *text;

	if (index >= MAX_PRINTED_WARNINGS)
		return 0;
	if (asprintf(&text, "%s%s%s", names_input ? c->path : "", names_input ? ": " : "",
		     message) < 0)
		return prec_fail_memory(err);
	c->pipeline->warnings[index] = text;
	return 0;
}

int conversion_problem(struct conversion *c, struct prec_error *err, enum problem_level level,
		       const char *kind, const char *subject, uint64_t count, const char *format,
		       ...)
{
	va_list arguments;
	char *message;

	va_start(arguments, format);
	int length = vasprintf(&message, format, arguments);

	va_end(arguments);
	if (length < 0)
		return prec_fail_memory(err);
	struct db_problems row = {
		.recording_id = value_int(c->id),
		.kind = value_string(kind),
		.subject = value_string(subject),
		.count = value_id((int64_t)count),
		.message = value_string(message),
	};
	int result = ROW_ADD(c->pipeline->db, &row, err);

	if (!result && level == PROBLEM_WARNING)
		result = conversion_warn(c, c->is_one_of_several, message, err);
	free(message);
	return result;
}
