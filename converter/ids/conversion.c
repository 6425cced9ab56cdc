#include "converter/ids/conversion.h"

#include "converter/tables/stored.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool has_row(const struct prec_event *event)
{
	return event->stored_attr.size && !(event->flags & PREC_EVENT_TRACKER);
}

int conversion_begin(struct conversion *c, struct sym_store *symbols, struct prec_error *err)
{
	const struct prec_events *events = &c->recording->defs.events;
	struct database *db = c->output->db;
	int64_t event_id;

	if (stored_last_id(db, "sample_rows", &c->last_sample_id, err) ||
	    stored_last_id(db, "processes", &c->process_base, err) ||
	    stored_last_id(db, "threads", &c->thread_base, err) ||
	    stored_last_id(db, "mappings", &c->mapping_base, err) ||
	    stored_last_id(db, "events", &event_id, err) ||
	    sym_scope_begin(symbols, c->recording, &c->walker.resolver.scope, err))
		return -1;
	c->machine.binder = (struct machine_binder){ sym_scope_bind, sym_scope_bind_ksymbol,
						     c->walker.resolver.scope };
	c->walker.settings = walker_settings_of(&c->recording->defs, c->raw_chains);
	c->events = calloc(events->count + 1, sizeof(*c->events));
	if (!c->events)
		return prec_fail_memory(err);
	for (size_t i = 0; i < events->count; i++)
		c->events[i].id = has_row(&events->items[i]) ? ++event_id : 0;
	return 0;
}

void conversion_free(struct conversion *c)
{
	walker_free(&c->walker);
	tallies_free(&c->tallies);
	machine_free(&c->machine);
	sym_scope_end(c->walker.resolver.scope);
	for (size_t i = 0; c->events && i < c->recording->defs.events.count; i++)
		free(c->events[i].table_name);
	free(c->events);
}

int conversion_set_table_name(struct conversion *c, size_t index, const char *name,
			      struct prec_error *err)
{
	free(c->events[index].table_name);
	c->events[index].table_name = strdup(name);
	return c->events[index].table_name ? 0 : prec_fail_memory(err);
}

/* Which of the task's spaces a bare address is in, with its mapping there if it has one. */
static int classify(struct conversion *c, const struct task *task, struct site *site,
		    const struct mapping **ret, struct prec_error *err)
{
	if (task && machine_own_space(&c->machine, task->process, err))
		return -1;
	site->space = SPACE_USER;
	*ret = task ? space_find(task->process->space, site->address) : NULL;
	if (*ret)
		return 0;
	const struct mapping *mapping = space_find(c->machine.kernel, site->address);
	/* Some recorders describe the kernel as one mapping from address 0 up, which proves
	 * nothing. */
	bool is_in_kernel = site->address >> 63 || (mapping && mapping->address);

	site->space = is_in_kernel ? SPACE_KERNEL : SPACE_FOREIGN;
	*ret = is_in_kernel ? mapping : NULL;
	return 0;
}

int conversion_mapping_id(struct conversion *c, const struct task *task, uint64_t address,
			  int64_t *ret, struct prec_error *err)
{
	const struct mapping *mapping;

	if (classify(c, task, &(struct site){ .address = address }, &mapping, err))
		return -1;
	*ret = mapping ? c->mapping_base + mapping->number : 0;
	return 0;
}

int conversion_function_id(struct conversion *c, const struct task *task, uint64_t address,
			   int64_t *ret, struct prec_error *err)
{
	struct site site = { .address = address };
	const struct mapping *mapping;
	struct place place;

	*ret = 0;
	if (classify(c, task, &site, &mapping, err))
		return -1;
	if (site.space == SPACE_FOREIGN)
		return 0;
	struct address_view view = machine_view(&c->machine, task ? task->process : NULL);
	const struct resolved_site *resolved =
		resolver_find(&c->walker.resolver, view, site, c->time_ns, err);

	machine_release_view(view);
	if (!resolved || catalog_place(&c->output->catalog, resolved, &place, err))
		return -1;
	*ret = place.symbol_id;
	return 0;
}

int conversion_warn(struct conversion *c, bool names_input, const char *message,
		    struct prec_error *err)
{
	size_t index = c->output->warning_count++;
	char *text;

	if (index >= MAX_PRINTED_WARNINGS)
		return 0;
	if (asprintf(&text, "%s%s%s", names_input ? c->path : "", names_input ? ": " : "",
		     message) < 0)
		return prec_fail_memory(err);
	c->output->warnings[index] = text;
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
	int result = ROW_ADD(c->output->db, &row, err);

	if (!result && level == PROBLEM_WARNING)
		result = conversion_warn(c, c->is_one_of_several, message, err);
	free(message);
	return result;
}
