/* Looking up each kind of event: generic, raw, of a PMU, tracepoint, breakpoint and probe. */
#include "recorder/event/resolve.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdlib.h>

#include "libformat/cli/values.h"
#include "libformat/record/names.h"
#include "recorder/event/hint.h"
#include "recorder/event/list.h"
#include "recorder/event/pfm.h"
#include "recorder/event/static_probes.h"
#include "recorder/event/terms.h"
#include "recorder/event/tracers.h"
#include "recorder/event/uprobe.h"
#include "recorder/probe/sdt.h"

struct request {
	struct event_catalog *catalog;
	const struct event_spec *spec;
	struct event_list *list;
};

static bool is_hybrid(const struct request *request)
{
	return request->catalog->core_count > 1;
}

/* Append an event under its name as typed, with its modifiers but not yet its terms. */
static struct event *begin_event(const struct request *request, uint32_t type, const char *pmu,
				 struct prec_error *err)
{
	const struct event_spec *spec = request->spec;
	struct event *event = event_list_add(request->list, err);

	if (!event || event_set_text(&event->name, err, "%.*s", spec->length, spec->text) ||
	    (pmu && event_set_text(&event->pmu, err, "%s", pmu)) ||
	    event_modify(event, spec->modifiers, err))
		return NULL;
	event->attr.type = type;
	event->attr.exclude_guest |= !*spec->modifiers;
	return event;
}

static int finish_event(const struct request *request, struct event *event, struct prec_error *err)
{
	return event_apply_terms(event, NULL, false, request->spec->terms, err);
}

/* With @rename, the event is called "pmu/terms/modifiers", to tell it from its siblings. */
static int add_pmu_event(const struct request *request, const struct pmu *pmu, const char *terms,
			 bool rename, struct prec_error *err)
{
	struct event *event = begin_event(request, pmu->type, pmu->name, err);

	if (!event || (rename && event_set_text(&event->name, err, "%s/%s/%s", pmu->name, terms,
						request->spec->modifiers)))
		return -1;
	event->one_core_type = pmu->is_core && is_hybrid(request);
	if (pmu->is_tracer)
		return tracer_apply_terms(event, pmu, terms, err);
	return event_apply_terms(event, pmu, is_hybrid(request), terms, err);
}

/* The same for an event that was named without its PMU. */
static int add_named_pmu_event(const struct request *request, const struct pmu *pmu, bool rename,
			       struct prec_error *err)
{
	const struct event_spec *spec = request->spec;
	char terms[sizeof(spec->head) + sizeof(spec->terms)];

	snprintf(terms, sizeof(terms), "%s%s%s", spec->head, *spec->terms ? "," : "", spec->terms);
	return add_pmu_event(request, pmu, terms, rename, err);
}

static int add_generic_event(const struct request *request, uint32_t type, uint64_t config,
			     const char *pmu, struct prec_error *err)
{
	struct event *event = begin_event(request, type, pmu, err);

	if (!event)
		return -1;
	event->attr.config = config;
	return finish_event(request, event, err);
}

static int add_hardware_event(const struct request *request, uint32_t type, uint64_t config,
			      struct prec_error *err)
{
	struct event_catalog *catalog = request->catalog;

	if (catalog_load_pmus(catalog, err))
		return -1;
	if (!is_hybrid(request))
		return add_generic_event(request, type, config,
					 catalog->core_count ? catalog->pmus[0].name : NULL, err);
	for (size_t i = 0; i < catalog->core_count; i++) {
		if (add_named_pmu_event(request, &catalog->pmus[i], true, err))
			return -1;
	}
	return 0;
}

static int add_tool_event(const struct request *request, enum tool_event tool,
			  struct prec_error *err)
{
	struct event *event = begin_event(request, PERF_TYPE_SOFTWARE, "tool", err);

	if (!event || event_set_text(&event->unit, err, "ns"))
		return -1;
	event->attr.config = PERF_COUNT_SW_DUMMY;
	event->tool = tool;
	return finish_event(request, event, err);
}

static int add_tracepoint(void *context, const char *system, const char *name,
			  struct prec_error *err)
{
	const struct request *request = context;
	const struct event_spec *spec = request->spec;
	struct event *event = begin_event(request, PERF_TYPE_TRACEPOINT, "tracepoint", err);

	if (!event || catalog_read_tracepoint(request->catalog, system, name, event, err) ||
	    uprobe_check_defined(request->catalog, event, err) ||
	    event_set_text(&event->name, err, "%s:%s%.*s", system, name, spec->suffix_length,
			   spec->suffix))
		return -1;
	return finish_event(request, event, err);
}

static int resolve_tracepoints(struct request *request, struct prec_error *err)
{
	const struct event_spec *spec = request->spec;
	char name[sizeof(spec->head) + sizeof(spec->detail)];
	size_t count = request->list->count;

	if (catalog_open_tracefs(request->catalog, err) ||
	    catalog_each_tracepoint(request->catalog, spec->head, spec->detail, add_tracepoint,
				    request, err))
		return -1;
	if (request->list->count > count)
		return 0;
	snprintf(name, sizeof(name), "%s:%s", spec->head, spec->detail);
	return catalog_fail_unknown(request->catalog, name, err);
}

/* If no file has it, someone may have defined it in tracefs, as `perf probe` does. */
static int resolve_static_probes(struct request *request, struct prec_error *err)
{
	const struct event_spec *spec = request->spec;
	struct event_list *list = request->list;
	size_t first = list->count;

	if (static_probes_resolve(request->catalog, spec, list, err))
		return -1;
	for (struct event *event = list->items + first; event < list->items + list->count; event++)
		if (event_set_text(&event->name, err, "%s%.*s", event->tracepoint,
				   spec->suffix_length, spec->suffix) ||
		    event_modify(event, spec->modifiers, err) || finish_event(request, event, err))
			return -1;
	if (list->count > first || (!*spec->file && !resolve_tracepoints(request, err)))
		return 0;
	(void)refuse(err, "%s has no static probe %s:%s",
		     *spec->file ? spec->file : "the target, with its libraries,", spec->head,
		     spec->detail);
	return advise(err, "rec --list FILE shows those of a file, and %s:%s@FILE names one there",
		      spec->head, spec->detail);
}

/* A name alone stands for that event of every PMU that has one. Returns how many do, or -1. */
static int add_aliases(const struct request *request, struct prec_error *err)
{
	char alias[NAME_MAX + 1], terms[SYSFS_TEXT_BYTES];
	const struct event_catalog *catalog = request->catalog;
	const char *name = request->spec->head;
	int count = 0;

	for (size_t i = 0; i < catalog->pmu_count; i++)
		count += pmu_find_alias(&catalog->pmus[i], name, alias, terms);
	for (size_t i = 0; count && i < catalog->pmu_count; i++) {
		if (pmu_find_alias(&catalog->pmus[i], name, alias, terms) &&
		    add_named_pmu_event(request, &catalog->pmus[i], count > 1, err))
			return -1;
	}
	return count;
}

/* Returns how many PMUs the head selects, or -1. "type42" is the PMU of that type, if any. */
static int add_for_each_pmu(const struct request *request, struct prec_error *err)
{
	const struct event_catalog *catalog = request->catalog;
	const struct event_spec *spec = request->spec;
	const struct pmu *pmu = catalog_find_pmu(catalog, spec->head);
	uint64_t type;
	int count = 0;

	if (pmu)
		return add_pmu_event(request, pmu, spec->terms, false, err) ? -1 : 1;
	if (prec_starts_with(spec->head, "type") && parse_number(spec->head + 4, &type) &&
	    type <= UINT32_MAX) {
		struct event *event = begin_event(request, type, NULL, err);

		return !event || finish_event(request, event, err) ? -1 : 1;
	}
	for (size_t i = 0; i < catalog->pmu_count; i++) {
		pmu = &catalog->pmus[i];
		if (!pmu_matches(pmu, spec->head) &&
		    !(pmu->is_core && strcmp(spec->head, "cpu") == 0))
			continue;
		if (add_pmu_event(request, pmu, spec->terms, true, err))
			return -1;
		count++;
	}
	return count;
}

static int fail_unknown_head(const struct request *request, struct prec_error *err)
{
	const struct event_catalog *catalog = request->catalog;
	const char *head = request->spec->head;
	struct spelling_hint hint;

	if (tracer_by_name(head)) {
		(void)refuse(err, "this machine has no PMU '%s' for a hardware trace (AUX)", head);
		return advise(
			err,
			"rec --list pmu shows those that it has; a virtual machine seldom has one, and Arm's need their driver loaded");
	}
	if (!request->spec->has_terms)
		return catalog_fail_unknown(request->catalog, head, err);
	hint_init(&hint, head);
	for (size_t i = 0; i < catalog->pmu_count; i++)
		hint_consider(&hint, catalog->pmus[i].name);
	for (const struct prec_generic_event *event = prec_generic_events; event->name; event++)
		hint_consider(&hint, event->name);
	(void)refuse(err, "this machine has no PMU or event '%s'", head);
	return hint_advise(&hint, err);
}

static int resolve_name(const struct request *request, struct prec_error *err)
{
	const struct event_spec *spec = request->spec;
	uint64_t config = 0;
	uint32_t type = 0;
	int count = 0;

	switch (prec_event_lookup(spec->head, &type, &config)) {
	case PREC_MATCH_FOUND:
		if (type == PERF_TYPE_SOFTWARE)
			return add_generic_event(request, type, config, "software", err);
		return add_hardware_event(request, type, config, err);
	case PREC_MATCH_IMPOSSIBLE:
		return refuse(err,
			      "'%s' is not a valid cache event: that cache has no such operation",
			      spec->head);
	case PREC_MATCH_NONE:
		break;
	}
	for (enum tool_event tool = TOOL_DURATION_TIME; tool <= TOOL_SYSTEM_TIME; tool++) {
		if (strcmp(spec->head, tool_event_names[tool]) == 0)
			return add_tool_event(request, tool, err);
	}
	if (catalog_load_pmus(request->catalog, err))
		return -1;
	if (spec->has_terms || tracer_by_name(spec->head))
		count = add_for_each_pmu(request, err);
	if (!count)
		count = add_aliases(request, err);
	if (!count)
		return fail_unknown_head(request, err);
	return count < 0 ? -1 : 0;
}

static int parse_access(const char *text, uint32_t *type, struct prec_error *err)
{
	*type = *text ? 0 : HW_BREAKPOINT_RW;
	for (const char *at = text; *at; at++) {
		uint32_t bit = *at == 'r'   ? HW_BREAKPOINT_R
			       : *at == 'w' ? HW_BREAKPOINT_W
					    : HW_BREAKPOINT_X;

		if (*type & bit)
			return refuse(err,
				      "'%s' is not an access: give r, w or x, each at most once",
				      text);
		*type |= bit;
	}
	return 0;
}

static int resolve_breakpoint(const struct request *request, struct prec_error *err)
{
	struct event *event = begin_event(request, PERF_TYPE_BREAKPOINT, "breakpoint", err);
	char address[sizeof(request->spec->head)], *length = address;
	struct prec_attr *attr;

	if (!event)
		return -1;
	attr = &event->attr;
	memcpy(address, request->spec->head, sizeof(address));
	if (!parse_number(strsep(&length, "/"), &attr->bp_addr))
		return refuse(err, "'%s' is not an address such as 0x404028", address);
	if (parse_access(request->spec->detail, &attr->bp_type, err))
		return -1;
#if defined(__x86_64__)
	attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
#else
	attr->bp_len = HW_BREAKPOINT_LEN_4;
#endif
	if (length && parse_in_range(length, 1, UINT64_MAX, &attr->bp_len, err))
		return blame(err, "the breakpoint's length");
	return finish_event(request, event, err);
}

/* Split "NAME+OFFSET". A place that is only a number leaves @name empty. */
static int parse_place(const char *place, char *name, size_t size, uint64_t *offset,
		       struct prec_error *err)
{
	char *after = name;

	*name = '\0';
	if (parse_number(place, offset))
		return 0;
	*offset = 0;
	snprintf(name, size, "%s", place);
	strsep(&after, "+");
	if (!*name || (after && !parse_number(after, offset)))
		return refuse(err, "'%s' is not a number, a name, or NAME+OFFSET", place);
	return 0;
}

static int locate_probe(const struct event_spec *spec, struct event *event, struct prec_error *err)
{
	char name[sizeof(spec->detail)], path[PATH_MAX];
	bool on_return = event->attr.config & PROBE_ON_RETURN;

	event->is_kernel_return_probe = on_return && spec->kind == SPEC_KPROBE;
	if (parse_place(spec->detail, name, sizeof(name), &event->attr.config2, err))
		return -1;
	if (spec->kind == SPEC_KPROBE)
		return *name ? event_set_text(&event->probe, err, "%s", name) : 0;
	if (!realpath(spec->head, path))
		return prec_fail_os(err, errno, "cannot find %s", spec->head);
	event->attr.config &= ~PROBE_ON_RETURN;
	if (event_set_text(&event->probe, err, "%s", path))
		return -1;
	return uprobe_locate(event, name, on_return, err);
}

static int resolve_probe(const struct request *request, struct prec_error *err)
{
	const struct event_spec *spec = request->spec;
	const char *name = spec->kind == SPEC_UPROBE ? "uprobe" : "kprobe";
	const struct pmu *pmu;
	struct event *event;

	if (catalog_load_pmus(request->catalog, err))
		return -1;
	pmu = catalog_find_pmu(request->catalog, name);
	if (!pmu) {
		prec_error_set(err, PREC_ERROR_SYSTEM, 0, "this kernel has no %s PMU", name);
		return advise(err, "it takes Linux 4.17 or later, built with CONFIG_%cPROBE_EVENTS",
			      spec->kind == SPEC_UPROBE ? 'U' : 'K');
	}
	event = begin_event(request, pmu->type, pmu->name, err);
	if (!event || event_apply_terms(event, pmu, false, spec->terms, err))
		return -1;
	event->is_probe = true;
	event->attr.config |= spec->on_return ? PROBE_ON_RETURN : 0;
	return locate_probe(spec, event, err);
}

int spec_resolve(struct event_catalog *catalog, const struct event_spec *spec,
		 struct event_list *list, struct prec_error *err)
{
	struct request request = { catalog, spec, list };

	switch (spec->kind) {
	case SPEC_TRACEPOINT:
		return prec_starts_with(spec->head, SDT_PREFIX)
			       ? resolve_static_probes(&request, err)
			       : resolve_tracepoints(&request, err);
	case SPEC_BREAKPOINT:
		return resolve_breakpoint(&request, err);
	case SPEC_UPROBE:
	case SPEC_KPROBE:
		return resolve_probe(&request, err);
	default:
		return resolve_name(&request, err);
	}
}

int resolve_vendor_event(struct event_catalog *catalog, const char *name, struct event_list *list,
			 struct prec_error *err)
{
	struct event *event = event_list_add(list, err);

	if (!event || event_set_text(&event->name, err, "%s", name) ||
	    pfm_encode(name, event, err) || catalog_load_pmus(catalog, err))
		return -1;
	for (size_t i = 0; i < catalog->pmu_count; i++) {
		const struct pmu *pmu = &catalog->pmus[i];

		if (pmu->type == event->attr.type) {
			event->one_core_type = pmu->is_core && catalog->core_count > 1;
			return event_set_text(&event->pmu, err, "%s", pmu->name);
		}
	}
	return 0;
}
