/* Terms: those that any event takes, those of a PMU's format, and the names of a PMU's events. */
#include "recorder/event/terms.h"

#include <math.h>
#include <stdlib.h>

#include "libformat/record/names.h"
#include "recorder/event/hint.h"
#include "recorder/event/syntax.h"
#include "recorder/options/sampling.h"

enum common_term {
	TERM_NAME,
	TERM_PERIOD,
	TERM_FREQ,
	TERM_NR,
	TERM_CALL_GRAPH,
	TERM_STACK_SIZE,
	TERM_MAX_STACK,
	TERM_BRANCH_TYPE,
	TERM_INHERIT,
	TERM_NO_INHERIT,
	TERM_OVERWRITE,
	TERM_NO_OVERWRITE,
	TERM_PERCORE,
	TERM_TIME,
	TERM_EXCLUDE_USER,
	TERM_EXCLUDE_HOST,
	TERM_BP_TYPE,
	TERM_AUX_OUTPUT,
	TERM_AUX_SAMPLE_SIZE,
	TERM_AUX_ACTION,
	COMMON_TERM_COUNT,
};

/* A `high` of 0 marks a term whose value is not a plain number. */
static const struct {
	const char *name;
	uint64_t low, high;
} common_terms[COMMON_TERM_COUNT] = {
	[TERM_NAME] = { "name", 0, 0 },
	[TERM_PERIOD] = { "period", 1, INT64_MAX },
	[TERM_FREQ] = { "freq", 1, INT_MAX },
	[TERM_NR] = { "nr", 1, INT64_MAX },
	[TERM_CALL_GRAPH] = { "call-graph", 0, 0 },
	[TERM_STACK_SIZE] = { "stack-size", 0, 0 },
	[TERM_MAX_STACK] = { "max-stack", 1, UINT16_MAX },
	[TERM_BRANCH_TYPE] = { "branch_type", 0, 0 },
	[TERM_INHERIT] = { "inherit", 0, 1 },
	[TERM_NO_INHERIT] = { "no-inherit", 0, 1 },
	[TERM_OVERWRITE] = { "overwrite", 0, 1 },
	[TERM_NO_OVERWRITE] = { "no-overwrite", 0, 1 },
	[TERM_PERCORE] = { "percore", 0, 1 },
	[TERM_TIME] = { "time", 0, 1 },
	[TERM_EXCLUDE_USER] = { "exclude_user", 0, 1 },
	[TERM_EXCLUDE_HOST] = { "exclude_host", 0, 1 },
	[TERM_BP_TYPE] = { "bp_type", 0, UINT32_MAX },
	[TERM_AUX_OUTPUT] = { "aux-output", 0, 0 },
	[TERM_AUX_SAMPLE_SIZE] = { "aux-sample-size", 0, 0 },
	[TERM_AUX_ACTION] = { "aux-action", 0, 0 },
};

/* COMMON_TERM_COUNT if it is none of them. */
static enum common_term find_common_term(const char *name)
{
	enum common_term term = 0;

	while (term < COMMON_TERM_COUNT && strcmp(common_terms[term].name, name) != 0)
		term++;
	return term;
}

static int apply_text_term(struct event *event, enum common_term which, const char *value,
			   struct prec_error *err)
{
	struct event_overrides *overrides = &event->overrides;
	struct call_graph graph;

	switch (which) {
	case TERM_NAME:
		return *value ? event_set_text(&event->name, err, "%s", value)
			      : refuse(err, "it is empty");
	case TERM_CALL_GRAPH:
		if (value_call_graph(value, &graph, err))
			return -1;
		overrides->has_call_graph = true;
		overrides->call_graph.mode = graph.mode;
		overrides->call_graph.defer = graph.defer;
		return graph.stack_bytes || graph.max_stack
			       ? refuse(err, "give the size as stack-size or max-stack")
			       : 0;
	case TERM_STACK_SIZE:
		return value_stack_bytes(value, &overrides->call_graph.stack_bytes, err);
	case TERM_BRANCH_TYPE:
		overrides->has_branch_type = true;
		return strcmp(value, "no") == 0
			       ? 0
			       : value_branch_filter(value, &overrides->branch_sample_type, err);
	default:
		return refuse(
			err,
			"rec records a hardware trace (AUX) only by itself, apart from other events");
	}
}

static int apply_number_term(struct event *event, enum common_term which, uint64_t value,
			     struct prec_error *err)
{
	struct event_overrides *overrides = &event->overrides;

	switch (which) {
	case TERM_PERIOD:
	case TERM_FREQ:
		overrides->period = which == TERM_PERIOD ? value : 0;
		overrides->frequency = which == TERM_FREQ ? value : 0;
		break;
	case TERM_NR:
		overrides->max_events = value;
		break;
	case TERM_MAX_STACK:
		overrides->call_graph.max_stack = value;
		break;
	case TERM_INHERIT:
	case TERM_NO_INHERIT:
		overrides->has_inherit = true;
		overrides->inherit = value == (which == TERM_INHERIT);
		break;
	case TERM_OVERWRITE:
	case TERM_NO_OVERWRITE:
		overrides->has_overwrite = true;
		overrides->overwrite = value == (which == TERM_OVERWRITE);
		break;
	case TERM_PERCORE:
		overrides->percore = value;
		break;
	case TERM_EXCLUDE_USER:
		event->attr.exclude_user = value;
		overrides->has_privilege = true;
		break;
	case TERM_EXCLUDE_HOST:
		event->attr.exclude_host = value;
		overrides->has_guest = true;
		break;
	case TERM_BP_TYPE:
		event->attr.bp_type = value;
		break;
	default:
		return value ? 0 : refuse(err, "rec's samples always have a time");
	}
	return 0;
}

/* A term with no value stands for 1. */
static int term_number(const struct event_term *term, uint64_t low, uint64_t high, uint64_t *value,
		       struct prec_error *err)
{
	if (parse_in_range(term->has_value ? term->value : "1", low, high, value, err))
		return blame(err, "%s", term->name);
	return 0;
}

static int apply_common_term(struct event *event, enum common_term which,
			     const struct event_term *term, struct prec_error *err)
{
	uint64_t value;
	int result;

	if (!common_terms[which].high)
		result = apply_text_term(event, which, term->value, err);
	else if (term_number(term, common_terms[which].low, common_terms[which].high, &value, err))
		return -1;
	else
		result = apply_number_term(event, which, value, err);
	return result ? blame(err, "%s", term->name) : 0;
}

static int fail_unknown_term(const struct pmu *pmu, const char *name, struct prec_error *err)
{
	static const char *const folders[] = { "format", "events" };
	struct spelling_hint hint;

	hint_init(&hint, name);
	for (size_t i = 0; i < COMMON_TERM_COUNT; i++)
		hint_consider(&hint, common_terms[i].name);
	for (size_t i = 0; pmu && i < PREC_COUNT_OF(folders); i++) {
		struct folder_listing list;

		if (pmu_list(pmu, folders[i], &list, err))
			return -1;
		for (size_t j = 0; j < list.count; j++)
			hint_consider(&hint, list.entries[j]->d_name);
		folder_listing_deinit(&list);
	}
	if (pmu)
		(void)refuse(err, "PMU %s has no term or event '%s'", pmu->name, name);
	else
		(void)refuse(err, "unknown term '%s'", name);
	return hint_advise(&hint, err);
}

/* "@NAME" is the buffer that CoreSight writes to. Without one, the kernel chooses. */
static int apply_sink(struct event *event, const struct pmu *pmu, const char *name,
		      struct prec_error *err)
{
	char text[SYSFS_TEXT_BYTES];
	struct folder_listing list;
	struct prec_buf names = { 0 };

	if (pmu_read(pmu, "sinks", name, "", text)) {
		event->attr.config2 &= ~(uint64_t)UINT32_MAX;
		event->attr.config2 |= (uint32_t)strtoull(text, NULL, 16);
		return 0;
	}
	if (pmu_list(pmu, "sinks", &list, err))
		return -1;
	for (size_t i = 0; i < list.count; i++)
		prec_buf_printf(&names, " @%s", list.entries[i]->d_name);
	(void)refuse(err, "PMU %s has no sink '%s'", pmu->name, name);
	if (names.size)
		prec_error_remedy(err, "it has%.*s", (int)names.size, (char *)names.data);
	prec_buf_free(&names);
	folder_listing_deinit(&list);
	return -1;
}

static int apply_term(struct event *event, const struct pmu *pmu, const struct event_term *term,
		      struct prec_error *err)
{
	uint64_t *field = attr_config_field(&event->attr, term->name);
	enum common_term common = find_common_term(term->name);
	uint64_t value;
	int result = 1;

	if (common < COMMON_TERM_COUNT)
		return apply_common_term(event, common, term, err);
	if (pmu && *term->name == '@')
		return apply_sink(event, pmu, term->name + 1, err);
	if (term_number(term, 0, UINT64_MAX, field ? field : &value, err))
		return -1;
	if (field)
		return 0;
	if (pmu)
		result = pmu_set_format(pmu, term->name, value, &event->attr, err);
	return result == 1 ? fail_unknown_term(pmu, term->name, err) : result;
}

static bool has_term(const char *terms, const char *name)
{
	struct prec_error ignored;
	struct event_term term;

	while (term_next(&terms, &term, &ignored) == 1) {
		if (strcmp(term.name, name) == 0)
			return true;
	}
	return false;
}

static int apply_alias_details(struct event *event, const struct pmu *pmu, const char *alias,
			       struct prec_error *err)
{
	char text[SYSFS_TEXT_BYTES];

	if (pmu_read(pmu, "events", alias, ".scale", text)) {
		event->scale = strtod(text, NULL);
		if (!isfinite(event->scale) || event->scale <= 0)
			return prec_fail(err, PREC_ERROR_MALFORMED, "%s gives %s the scale '%s'",
					 pmu->name, alias, text);
	}
	event->per_package = pmu_read(pmu, "events", alias, ".per-pkg", text) && *text != '0';
	event->snapshot = pmu_read(pmu, "events", alias, ".snapshot", text) && *text != '0';
	if (pmu_read(pmu, "events", alias, ".unit", text))
		return event_set_text(&event->unit, err, "%s", text);
	return 0;
}

/* @own are the terms in the alias's file, and @given those that the user wrote. */
static int apply_alias(struct event *event, const struct pmu *pmu, const char *alias,
		       const char *own, const char *given, struct prec_error *err)
{
	struct event_term term;
	int found;

	while ((found = term_next(&own, &term, err)) == 1) {
		if (strcmp(term.value, "?") == 0) {
			if (!has_term(given, term.name))
				return refuse(err, "%s needs a value for '%s'", alias, term.name);
		} else if (strcmp(term.name, "period") == 0) {
			/* Only a default, which -c and -F override. */
			if (term_number(&term, 0, INT64_MAX, &event->attr.sample_period, err))
				return -1;
		} else if (apply_term(event, pmu, &term, err)) {
			return -1;
		}
	}
	return found ? -1 : apply_alias_details(event, pmu, alias, err);
}

/* The name of an event that a term may be: "cycles", or "event=cycles". Otherwise NULL. */
static const char *name_in_term(const struct pmu *pmu, const struct event_term *term)
{
	char text[SYSFS_TEXT_BYTES];
	uint64_t number;

	if (term->has_value)
		return strcmp(term->name, "event") == 0 && !parse_number(term->value, &number)
			       ? term->value
			       : NULL;
	if (find_common_term(term->name) < COMMON_TERM_COUNT ||
	    pmu_read(pmu, "format", term->name, "", text))
		return NULL;
	return term->name;
}

/* Returns 1 if @name is one of the PMU's events, or a generic or raw one; 0 if not; or -1. */
static int select_event(struct event *event, const struct pmu *pmu, bool hybrid, const char *name,
			const char *given, struct prec_error *err)
{
	char alias[NAME_MAX + 1], own[SYSFS_TEXT_BYTES];
	uint64_t config = 0;
	uint32_t type = 0;
	bool known = prec_event_lookup(name, &type, &config) == PREC_MATCH_FOUND;
	bool generic =
		known && pmu->is_core && (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE);

	/* On a hybrid machine "cycles" becomes "cpu_core/cycles/", so both must mean the same. */
	if (!(generic && hybrid) && pmu_find_alias(pmu, name, alias, own))
		return apply_alias(event, pmu, alias, own, given, err) ? -1 : 1;
	if (generic) {
		event->attr.type = type;
		event->attr.config =
			config | (hybrid ? (uint64_t)pmu->type << PREC_CONFIG_PMU_SHIFT : 0);
		return 1;
	}
	if (known && (type == PERF_TYPE_RAW || type == pmu->type)) {
		event->attr.config = config;
		return 1;
	}
	return 0;
}

/* Apply the term that names an event, if any does. *@position is where it ends. */
static int apply_event_name(struct event *event, const struct pmu *pmu, bool hybrid,
			    const char *terms, const char **position, struct prec_error *err)
{
	struct event_term term;
	int found;

	for (const char *at = terms; (found = term_next(&at, &term, err)) == 1;) {
		const char *name = name_in_term(pmu, &term);
		int selected = name ? select_event(event, pmu, hybrid, name, terms, err) : 0;

		if (selected < 0)
			return -1;
		if (selected && *position)
			return refuse(err,
				      "'%s' is a second event of %s; give each its own slashes",
				      name, pmu->name);
		if (selected)
			*position = at;
	}
	return found;
}

int event_apply_terms(struct event *event, const struct pmu *pmu, bool hybrid, const char *terms,
		      struct prec_error *err)
{
	const char *after_name = NULL;
	struct event_term term;
	int found;

	if (pmu && apply_event_name(event, pmu, hybrid, terms, &after_name, err))
		return -1;
	while ((found = term_next(&terms, &term, err)) == 1) {
		if (terms != after_name && apply_term(event, pmu, &term, err))
			return -1;
	}
	return found;
}
