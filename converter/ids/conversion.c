#include "converter/ids/conversion.h"

#include "converter/tables/stored.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool has_row(const struct prec_event *event)
{
	return event->stored_attr.size && !(event->flags & PREC_EVENT_TRACKER) &&
	       !prec_event_has_hits(event);
}

void conversion_set_up_walker(const struct conversion *c, struct stack_walker *walker)
{
	walker->resolver.scope = c->scope;
	walker->settings = walker_settings_of(&c->recording->defs, c->raw_chains);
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
	    sym_scope_begin(symbols, c->recording, &c->scope, err))
		return -1;
	c->machine.binder =
		(struct machine_binder){ sym_scope_bind, sym_scope_bind_ksymbol, c->scope };
	conversion_set_up_walker(c, &c->walker);
	c->events = calloc(events->count + 1, sizeof(*c->events));
	if (!c->events)
		return prec_fail_memory(err);
	for (size_t i = 0; i < events->count; i++)
		c->events[i].id = has_row(&events->items[i]) ? ++event_id : 0;
	return 0;
}

void conversion_free(struct conversion *c)
{
	const struct prec_map_slot *line;

	for (size_t position = 0; (line = prec_map_next(&c->command_lines, &position));)
		free(prec_map_pointer(&line->value));
	prec_map_free(&c->command_lines);
	walker_free(&c->walker);
	tallies_free(&c->tallies);
	machine_free(&c->machine);
	sym_scope_end(c->scope);
	for (size_t i = 0; c->events && i < c->recording->defs.events.count; i++)
		free(c->events[i].table_name);
	free(c->events);
}

int conversion_tracer(const struct conversion *c)
{
	const struct prec_events *events = &c->recording->defs.events;

	for (size_t i = 0; i < events->count; i++)
		if (events->items[i].flags & PREC_EVENT_TRACER)
			return (int)i;
	return -1;
}

int conversion_set_table_name(struct conversion *c, size_t index, const char *name,
			      struct prec_error *err)
{
	free(c->events[index].table_name);
	c->events[index].table_name = strdup(name);
	return c->events[index].table_name ? 0 : prec_fail_memory(err);
}

const struct task *conversion_find_thread(const struct conversion *c, int32_t tid)
{
	const struct task *task = machine_find_thread(&c->machine, tid);

	while (task && task->number > c->origin->thread_count)
		task = task->previous_holder;
	return task;
}

/* Set which of the view's spaces a bare address is in. Returns its mapping there, or NULL. */
static const struct mapping *classify(struct address_view view, struct site *site)
{
	const struct mapping *mapping = space_find(view.user, site->address);

	site->space = SPACE_USER;
	if (mapping)
		return mapping;
	mapping = space_find(view.kernel, site->address);
	/* Some recorders describe the kernel as one mapping from address 0 up, which proves
	 * nothing. */
	bool is_in_kernel = site->address >> 63 || (mapping && mapping->address);

	site->space = is_in_kernel ? SPACE_KERNEL : SPACE_FOREIGN;
	return is_in_kernel ? mapping : NULL;
}

int64_t conversion_mapping_id(const struct conversion *c, uint64_t address)
{
	const struct mapping *mapping =
		classify(c->origin->view, &(struct site){ .address = address });

	return mapping ? c->mapping_base + mapping->number : 0;
}

int conversion_function_id(struct conversion *c, uint64_t address, int64_t *ret,
			   struct prec_error *err)
{
	struct site site = { .address = address };

	*ret = 0;
	classify(c->origin->view, &site);
	if (site.space == SPACE_FOREIGN)
		return 0;
	const struct resolved_site *resolved =
		resolver_find(&c->walker.resolver, &c->origin->view, &site, c->time_ns, err);
	const struct place *place =
		resolved ? catalog_place(&c->output->catalog, resolved, err) : NULL;

	if (!place)
		return -1;
	*ret = place->symbol_id;
	return 0;
}

int conversion_signature(const struct conversion *c, int64_t function_id, uint64_t address,
			 struct sym_signature *ret, struct prec_error *err)
{
	const struct sym_function *function = catalog_function(&c->output->catalog, function_id);
	const struct mapping *mapping = space_find(c->origin->view.user, address);

	ret->result = (struct sym_integer){ .size = sizeof(uint64_t) };
	for (uint8_t i = 0; i < SYM_ARGUMENTS; i++)
		ret->arguments[i] = (struct sym_integer){ .place = i, .size = sizeof(uint64_t) };
	if (!function || !mapping || !mapping->binding.module)
		return 0;
	return sym_signature(mapping->binding.module, address - mapping->binding.bias, function,
			     ret, err);
}

/* Data is seldom among the mappings. It lies above its file's code, and below the next file's. */
int conversion_variable(const struct conversion *c, uint64_t address, struct sym_variable *ret,
			struct prec_error *err)
{
	const struct space *space = c->origin->view.user;
	const struct mapping *code = NULL;

	*ret = (struct sym_variable){ 0 };
	for (const struct mapping *at = space_next(space, 0); at && at->address <= address;
	     at = space_after(space, at))
		code = at->executable && !at->is_jit && at->binding.module ? at : code;
	return code ? sym_variable(code->binding.module, code->address - code->binding.bias,
				   address - code->address, ret, err)
		    : 0;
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
