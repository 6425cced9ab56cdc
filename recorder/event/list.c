/* One walk over every name that the parser knows, which serves both --list and the hints. */
#include "recorder/event/list.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "libformat/base/text.h"
#include "libformat/binary/elf_file.h"
#include "libformat/cli/message.h"
#include "libformat/record/names.h"
#include "recorder/event/hint.h"
#include "recorder/event/pfm.h"
#include "recorder/event/static_probes.h"
#include "recorder/system/perf_event.h"

struct entry {
	const char *name;
	const char *other_name; /* An alias, or the name without its PMU or system; or NULL. */
	const char *kind;
	const struct prec_attr *needs; /* For generic hardware events, which a CPU may lack. */
	bool is_alias;		       /* `other_name` is an event's name too. */
};

struct walk {
	struct event_catalog *catalog;
	void (*visit)(void *context, const struct entry *entry);
	void *context;
};

const char *const tool_event_names[] = {
	[TOOL_DURATION_TIME] = "duration_time",
	[TOOL_USER_TIME] = "user_time",
	[TOOL_SYSTEM_TIME] = "system_time",
};

static void walk_generic(const struct walk *walk)
{
	struct prec_attr attr = { 0 };
	char name[PREC_EVENT_NAME_SIZE];

	for (const struct prec_generic_event *event = prec_generic_events; event->name; event++) {
		bool hardware = event->type == PERF_TYPE_HARDWARE;

		attr = (struct prec_attr){ .type = event->type, .config = event->config };
		walk->visit(walk->context, &(struct entry){ event->name, event->alias,
							    hardware ? "hardware" : "software",
							    hardware ? &attr : NULL, true });
	}
	for (unsigned cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; cache++) {
		for (unsigned i = 0; i < 2 * PERF_COUNT_HW_CACHE_OP_MAX; i++) {
			attr = (struct prec_attr){ .type = PERF_TYPE_HW_CACHE,
						   .config = cache | i / 2 << 8 | i % 2 << 16 };
			if (prec_cache_event_name(attr.config, name, sizeof(name)))
				walk->visit(walk->context, &(struct entry){ .name = name,
									    .kind = "cache",
									    .needs = &attr });
		}
	}
	for (size_t i = TOOL_DURATION_TIME; i < PREC_COUNT_OF(tool_event_names); i++)
		walk->visit(walk->context,
			    &(struct entry){ .name = tool_event_names[i], .kind = "tool" });
}

static int walk_pmu(const struct walk *walk, const struct pmu *pmu, struct prec_error *err)
{
	struct folder_listing list;
	char name[2 * NAME_MAX + 3];
	int result = pmu_list(pmu, "events", &list, err);

	snprintf(name, sizeof(name), "%s//", pmu->name);
	if (pmu->is_tracer)
		walk->visit(
			walk->context,
			&(struct entry){ .name = name, .other_name = pmu->name, .kind = "pmu" });
	for (size_t i = 0; !result && i < list.count; i++) {
		snprintf(name, sizeof(name), "%s/%s/", pmu->name, list.entries[i]->d_name);
		if (!strchr(list.entries[i]->d_name, '.'))
			walk->visit(walk->context,
				    &(struct entry){ .name = name,
						     .other_name = list.entries[i]->d_name,
						     .kind = "pmu" });
	}
	folder_listing_deinit(&list);
	return result;
}

static int walk_tracepoint(void *context, const char *system, const char *name,
			   struct prec_error *err)
{
	const struct walk *walk = context;
	char full[2 * NAME_MAX + 2];

	(void)err;
	snprintf(full, sizeof(full), "%s:%s", system, name);
	walk->visit(walk->context,
		    &(struct entry){ .name = full, .other_name = name, .kind = "tracepoint" });
	return 0;
}

/* Tracepoints are among them only if tracefs has been opened. */
static int walk_events(struct walk *walk, struct prec_error *err)
{
	struct event_catalog *catalog = walk->catalog;

	if (catalog_load_pmus(catalog, err))
		return -1;
	walk_generic(walk);
	for (size_t i = 0; i < catalog->pmu_count; i++) {
		if (walk_pmu(walk, &catalog->pmus[i], err))
			return -1;
	}
	return catalog->tracefs < 0
		       ? 0
		       : catalog_each_tracepoint(catalog, "*", "*", walk_tracepoint, walk, err);
}

static void consider_entry(void *hint, const struct entry *entry)
{
	hint_consider(hint, entry->name);
	if (entry->other_name)
		hint_consider_as(hint, entry->other_name,
				 entry->is_alias ? entry->other_name : entry->name);
}

int catalog_fail_unknown(struct event_catalog *catalog, const char *name, struct prec_error *err)
{
	struct spelling_hint hint;
	struct walk walk = { catalog, consider_entry, &hint };

	/* The hint is better with the tracepoints, but needs none. */
	(void)catalog_open_tracefs(catalog, err);
	hint_init(&hint, name);
	if (walk_events(&walk, err))
		return -1;
	(void)refuse(err, "unknown event '%s'", name);
	if (!*hint.nearest && strchr(name, '.'))
		return advise(err, "for a vendor's name of an event, use --pfm-events");
	return hint_advise(&hint, err);
}

struct event_lister {
	const struct event_catalog *catalog;
	const char *pattern;
	struct prec_buf text;
};

static bool name_matches(const char *pattern, const char *name)
{
	if (!name)
		return false;
	return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
				       : !!strcasestr(name, pattern);
}

/* A pattern is a kind of event, under our name or perf's; or else a glob or a part of a name. */
static bool entry_matches(const char *pattern, const struct entry *entry)
{
	static const char *const kinds[][2] = {
		{ "hardware", "hw" },	{ "software", "sw" },
		{ "cache", "hwcache" }, { "tracepoint", "tracepoints" },
		{ "pmu", "pmus" },	{ "tool", "tools" },
		{ "sdt", "usdt" },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(kinds); i++) {
		if (strcmp(pattern, kinds[i][0]) == 0 || strcmp(pattern, kinds[i][1]) == 0)
			return strcmp(entry->kind, kinds[i][0]) == 0;
	}
	return name_matches(pattern, entry->name) || name_matches(pattern, entry->other_name);
}

/* Only the kernel knows which generic events a CPU has, and it knows only of this machine. */
static bool is_available(const struct event_catalog *catalog, const struct prec_attr *attr)
{
	return catalog->core_count &&
	       (strcmp(catalog->sysfs, "/sys") != 0 || !kernel_lacks_event(attr));
}

static void print_entry(void *context, const struct entry *entry)
{
	struct event_lister *listing = context;

	if ((listing->pattern && !entry_matches(listing->pattern, entry)) ||
	    (entry->needs && !is_available(listing->catalog, entry->needs)))
		return;
	prec_buf_printf(&listing->text, "%-52s %s", entry->name, entry->kind);
	if (entry->is_alias && entry->other_name)
		prec_buf_printf(&listing->text, " (also %s)", entry->other_name);
	prec_buf_u8(&listing->text, '\n');
}

static void print_vendor_event(void *listing, const char *name)
{
	print_entry(listing, &(struct entry){ .name = name, .kind = "pfm" });
}

/* Events that take an argument, and so cannot be listed one by one. */
static void print_forms(struct event_lister *listing)
{
	static const struct {
		const char *form, *pmu, *kind;
	} forms[] = {
		{ "mem:ADDRESS[/LENGTH][:rwx]", "breakpoint", "breakpoint" },
		{ "uprobe:PATH:SYMBOL|OFFSET", "uprobe", "probe" },
		{ "uretprobe:PATH:SYMBOL|OFFSET", "uprobe", "probe" },
		{ "kprobe:FUNCTION[+OFFSET]", "kprobe", "probe" },
		{ "kretprobe:FUNCTION", "kprobe", "probe" },
	};

	if (listing->catalog->core_count)
		print_entry(listing, &(struct entry){ .name = "rNNN", .kind = "raw" });
	for (size_t i = 0; i < PREC_COUNT_OF(forms); i++) {
		if (catalog_find_pmu(listing->catalog, forms[i].pmu))
			print_entry(listing, &(struct entry){ .name = forms[i].form,
							      .other_name = forms[i].kind,
							      .kind = forms[i].kind });
	}
}

static int print_static_probes(struct event_lister *listing, const char *path,
			       struct prec_error *err)
{
	struct prec_intern names = { 0 };
	int result = static_probes_list(path, &names, err);

	for (size_t i = 0; i < names.count; i++) {
		struct prec_buf name = { 0 };

		prec_text_printable(&name, names.items[i].data, names.items[i].size);
		if (prec_buf_cstr(&name))
			print_entry(listing,
				    &(struct entry){ .name = (char *)name.data, .kind = "sdt" });
		prec_buf_free(&name);
	}
	prec_intern_free(&names);
	return result;
}

static int list_machine(struct event_catalog *catalog, struct event_lister *listing,
			struct prec_error *err)
{
	const struct rec_options *options = catalog->programs.options;
	const char *pattern = listing->pattern;
	struct walk walk = { catalog, print_entry, listing };
	char path[PATH_MAX];

	if (options->command && !program_locate(*options->command, path))
		return refuse(err,
			      "--list takes one pattern, and then a command; put it in quotes");
	if (walk_events(&walk, err) || programs_load(&catalog->programs, err))
		return -1;
	print_forms(listing);
	pfm_each_event(print_vendor_event, listing);
	for (size_t i = 0; i < catalog->programs.count; i++)
		if (print_static_probes(listing, catalog->programs.items[i].path, err) &&
		    error_is_shortage(err))
			return -1;
	listing->pattern = NULL;
	return pattern && program_locate(pattern, path) ? print_static_probes(listing, path, err)
							: 0;
}

/* A pattern can have a slash too, as the names of a PMU's events do. */
static bool names_file(const char *pattern)
{
	struct stat status;

	return pattern && strpbrk(pattern, "/.") && !stat(pattern, &status) &&
	       S_ISREG(status.st_mode);
}

int events_print_list(const struct rec_options *options, struct prec_error *err)
{
	const char *pattern = options->list_pattern;
	bool is_file = names_file(pattern);
	struct event_catalog catalog;
	struct event_lister listing = { .catalog = &catalog, .pattern = is_file ? NULL : pattern };
	struct prec_error no_tracefs;

	catalog_init(&catalog, options->sysfs);
	catalog.programs.options = options;
	bool lacks_tracefs = !is_file && catalog_open_tracefs(&catalog, &no_tracefs);
	int result = is_file ? print_static_probes(&listing, pattern, err)
			     : list_machine(&catalog, &listing, err);

	if (!result) {
		if (!listing.text.size && !listing.text.failed)
			say(is_file ? "%s has no static probes" : "no event matches '%s'", pattern);
		result = print_buf(&listing.text, err);
		if (lacks_tracefs && !say_is_quiet)
			say_error(&no_tracefs);
	}
	prec_buf_free(&listing.text);
	catalog_deinit(&catalog);
	return result;
}
