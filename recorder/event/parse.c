/* Lists and groups of events. syntax.h has the grammar. */
#include "recorder/event/parse.h"

#include <sys/param.h>

#include "libformat/cli/message.h"
#include "recorder/event/resolve.h"

/* How much of the text an error shows on either side of the fault. */
#define CONTEXT_BYTES 60

struct parser {
	struct event_catalog *catalog;
	bool vendor_names;
	const char *text, *at;
	size_t fault_length; /* After a failure: how much from `at` on is at fault. */
};

static bool accept(struct parser *parser, char wanted)
{
	parser->at += strspn(parser->at, " \t\r\n");
	if (*parser->at != wanted)
		return false;
	parser->at++;
	parser->at += strspn(parser->at, " \t\r\n");
	return true;
}

static int parse_vendor_event(struct parser *parser, struct event_list *list,
			      struct prec_error *err)
{
	size_t length = strcspn(parser->at, ",{} \t\r\n");
	char name[NAME_MAX + 1];

	if (!length || length >= sizeof(name))
		return refuse(err, "an event's name is from 1 to %d bytes long", NAME_MAX);
	snprintf(name, sizeof(name), "%.*s", (int)length, parser->at);
	if (resolve_vendor_event(parser->catalog, name, list, err)) {
		parser->fault_length = length;
		return -1;
	}
	parser->at += length;
	return 0;
}

static int parse_event(struct parser *parser, struct event_list *list, struct prec_error *err)
{
	struct event_spec spec;

	if (*parser->at == '{')
		return refuse(err, "a group cannot be inside a group");
	if (parser->vendor_names)
		return parse_vendor_event(parser, list, err);
	if (spec_scan(&parser->at, &spec, err))
		return -1;
	if (spec_resolve(parser->catalog, &spec, list, err)) {
		parser->at = spec.text;
		parser->fault_length = spec.length;
		return -1;
	}
	return 0;
}

/* The PMU that ties an event to a group of its own kind; NULL if it can join any. */
static const struct pmu *binding_pmu(const struct event_catalog *catalog, const struct event *event)
{
	const struct pmu *pmu = catalog_find_pmu(catalog, event->pmu);

	return pmu && (event->one_core_type || pmu->is_uncore) ? pmu : NULL;
}

/*
 * Append the members that belong with @pmu. Those that can join any group join the first, and
 * also each group for a kind of core, since each of those counts on different CPUs.
 */
static int add_subgroup(const struct event_catalog *catalog, const struct event_list *members,
			const struct pmu *pmu, bool first, const char *name,
			struct event_list *list, struct prec_error *err)
{
	size_t leader = list->count;

	for (size_t i = 0; i < members->count; i++) {
		const struct event *member = &members->items[i];
		const struct pmu *own = binding_pmu(catalog, member);
		struct event *event;

		if (member->tool || (own ? own != pmu : !first && !pmu->is_core))
			continue;
		event = event_list_add_copy(list, member, err);
		if (!event || (name && event_set_text(&event->group_name, err, "%s", name)))
			return -1;
		event->one_core_type = pmu && pmu->is_core;
		event_join_group(list, leader);
	}
	return 0;
}

int events_add_group(const struct event_catalog *catalog, const struct event_list *members,
		     const char *name, struct event_list *list, struct prec_error *err)
{
	bool first = true;

	for (const struct pmu *pmu = catalog->pmus; pmu && pmu < catalog->pmus + catalog->pmu_count;
	     pmu++) {
		bool used = false;

		for (size_t i = 0; i < members->count; i++)
			used |= binding_pmu(catalog, &members->items[i]) == pmu;
		if (used && add_subgroup(catalog, members, pmu, first, name, list, err))
			return -1;
		first &= !used;
	}
	if (first && add_subgroup(catalog, members, NULL, true, name, list, err))
		return -1;

	/* These are never opened, so they stand alone. */
	for (size_t i = 0; i < members->count; i++) {
		if (members->items[i].tool && !event_list_add_copy(list, &members->items[i], err))
			return -1;
	}
	return 0;
}

static int parse_members(struct parser *parser, struct event_list *members, struct prec_error *err)
{
	char modifiers[SPEC_MODIFIERS_BYTES];

	do {
		if (parse_event(parser, members, err))
			return -1;
	} while (accept(parser, ','));
	if (!accept(parser, '}'))
		return refuse(err, "expected ',' or '}'");
	if (!accept(parser, ':'))
		return 0;
	if (spec_scan_modifiers(&parser->at, modifiers, err))
		return -1;
	for (size_t i = 0; i < members->count; i++) {
		if (event_modify(&members->items[i], modifiers, err))
			return -1;
	}
	return 0;
}

static int parse_item(struct parser *parser, struct event_list *list, struct prec_error *err)
{
	size_t length = strcspn(parser->at, ",{}/: \t\r\n");
	struct event_list members = { 0 };
	char name[NAME_MAX + 1];
	int result;

	if (parser->at[length] != '{')
		return parse_event(parser, list, err);
	if (length >= sizeof(name))
		return refuse(err, "a group's name is at most %d bytes long", NAME_MAX);
	snprintf(name, sizeof(name), "%.*s", (int)length, parser->at);
	parser->at += length;
	accept(parser, '{');
	result = parse_members(parser, &members, err);
	if (!result)
		result = events_add_group(parser->catalog, &members, length ? name : NULL, list,
					  err);
	event_list_deinit(&members);
	return result;
}

/* Add two lines to the error: the text, and marks under the fault. */
static int point_at_fault(const struct parser *parser, struct prec_error *err)
{
	int before = (int)MIN(parser->at - parser->text, CONTEXT_BYTES);
	char marks[CONTEXT_BYTES + 1] = { 0 };
	size_t used = strlen(err->cause);

	if (err->code != ERROR_USAGE)
		return -1;
	memset(marks, '^', MIN(MAX(parser->fault_length, 1), CONTEXT_BYTES));
	snprintf(err->cause + used, sizeof(err->cause) - used, "\n  %.*s\n  %*s%s",
		 before + CONTEXT_BYTES, parser->at - before, before, "", marks);
	return -1;
}

static int parse_list(struct parser *parser, struct event_list *list, struct prec_error *err)
{
	parser->at = parser->text + strspn(parser->text, " \t\r\n");
	do {
		if (parse_item(parser, list, err))
			return point_at_fault(parser, err);
	} while (accept(parser, ','));
	if (!*parser->at)
		return 0;
	(void)refuse(err, "expected ',' or the end of the events");
	return point_at_fault(parser, err);
}

int events_parse(struct event_catalog *catalog, const char *text, struct event_list *list,
		 struct prec_error *err)
{
	return parse_list(&(struct parser){ .catalog = catalog, .text = text }, list, err);
}

int vendor_events_parse(struct event_catalog *catalog, const char *text, struct event_list *list,
			struct prec_error *err)
{
	return parse_list(
		&(struct parser){ .catalog = catalog, .vendor_names = true, .text = text }, list,
		err);
}
