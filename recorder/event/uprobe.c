#include "recorder/event/uprobe.h"

#include <stdlib.h>

#include "libformat/cli/message.h"
#include "libformat/cli/path.h"
#include "libformat/record/hits.h"
#include "recorder/event/hint.h"
#include "recorder/probe/calls.h"
#include "recorder/probe/code.h"
#include "recorder/probe/exits.h"

static void consider_name(void *hint, const char *name)
{
	hint_consider(hint, name);
}

/* Comparing the spellings costs more than a search, so it waits until that has failed. */
static void seek_hint(const char *path, bool is_loose, struct spelling_hint *hint)
{
	struct function_search search = { hint->typed, is_loose, consider_name, .context = hint };
	struct prec_error ignored;
	struct elf_file *file;

	if (functions_open(path, &file, &ignored))
		return;
	(void)functions_find(file, &search, &ignored);
	free(search.items);
	elf_file_release(file);
}

/* @where is the file, or says which ones were searched. */
static int fail_with_hint(const char *where, const struct spelling_hint *hint,
			  struct prec_error *err)
{
	(void)refuse(err, "%s has no function '%s'", where, hint->typed);
	if (*hint->nearest)
		return hint_advise(hint, err);
	return advise(
		err,
		"give its name as nm shows it; one that is always inlined has no code of its own, and a stripped file needs its debug file");
}

static int fail_to_find(const char *path, const char *name, bool is_loose, struct prec_error *err)
{
	struct spelling_hint hint;

	hint_init(&hint, name);
	seek_hint(path, is_loose, &hint);
	return fail_with_hint(path, &hint, err);
}

/* Returns whether it has any, or -1. */
static int find_functions(struct elf_file *file, struct function_search *search,
			  struct prec_error *err)
{
	if (functions_find(file, search, err))
		return -1;
	if (!search->has_indirect)
		return search->count > 0;
	(void)refuse(err, "'%s' in %s only chooses, at start-up, which function will do its work",
		     search->name, file->source);
	return advise(err, "name that function, or give the file offset that objdump -dF shows");
}

int uprobe_find_functions(struct elf_file *file, struct function_search *search,
			  struct prec_error *err)
{
	int found = find_functions(file, search, err);

	if (!found)
		return fail_to_find(file->source, search->name, search->is_loose, err);
	return found < 0 ? -1 : 0;
}

static int find_only_function(struct elf_file *file, const char *name, uint64_t *ret,
			      struct prec_error *err)
{
	struct function_search search = { .name = name };
	int result = uprobe_find_functions(file, &search, err);

	*ret = result ? 0 : search.items->offset;
	free(search.items);
	if (result || search.count == 1)
		return result;
	(void)refuse(err, "%s has several functions called '%s'", file->source, name);
	return advise(err, "give the file offset of one, which objdump -dF shows");
}

static int place_at_exits(const struct elf_file *file, struct event *event, struct prec_error *err)
{
	struct function_exits exits = { 0 };
	bool failed = exits_find(file, event->attr.config2, &exits, err) ||
		      event_set_text(&event->places, err, "%s%s", (char *)exits.returns.data,
				     (char *)exits.tail_calls.data);

	if (!failed && !*event->places)
		failed = refuse(err, "that function in %s never returns", file->source);
	event->is_at_exits = true;
	event->tail_calls_at = exits.returns.size;
	if (!failed)
		event->attr.config2 = strtoull(event->places, NULL, 0);
	exits_free(&exits);
	return failed ? -1 : 0;
}

int uprobe_locate(struct event *event, const char *name, bool on_return, struct prec_error *err)
{
	struct elf_file *file;
	uint64_t start = 0;

	/* An offset alone is the kernel's to judge. */
	if (functions_open(event->probe, &file, err))
		return *name || on_return ? -1 : 0;
	bool failed = *name && find_only_function(file, name, &start, err);

	event->attr.config2 += start;
	failed = failed || (on_return ? place_at_exits(file, event, err)
				      : code_check_place(file, event->attr.config2, err));
	elf_file_release(file);
	return failed ? -1 : 0;
}

int uprobe_make_tracepoint(struct event *event, const char *path, const char *name,
			   struct prec_error *err)
{
	event->attr.type = PERF_TYPE_TRACEPOINT;
	event->is_probe = true;
	bool failed = event_set_text(&event->pmu, err, "uprobe") ||
		      event_set_text(&event->probe, err, "%s", path) ||
		      event_set_text(&event->tracepoint, err, "%s", name);

	return failed ? -1 : 0;
}

/* Give @event the places of the function @name in @path. Returns whether it is there, or -1. */
static int place_calls(struct event *event, const char *path, const char *name,
		       struct prec_error *err)
{
	struct function_search search = { .name = name, .is_loose = true };
	struct prec_buf places = { 0 };
	struct elf_file *file;

	if (functions_open(path, &file, err))
		return -1;
	int found = find_functions(file, &search, err);

	if (found > 0 && (calls_add_places(file, &search, &places, err) ||
			  uprobe_make_tracepoint(event, path, CALLS_TRACEPOINT, err) ||
			  event_set_text(&event->places, err, "%s", (char *)places.data)))
		found = -1;
	prec_buf_free(&places);
	free(search.items);
	elf_file_release(file);
	return found;
}

static int place_in_target(const struct program_files *programs, struct event *event,
			   const char *unknown_binary, struct prec_error *err)
{
	struct spelling_hint hint;
	size_t count = 0;

	for (; count < programs->count && programs->items[count].is_targets; count++) {
		int found = place_calls(event, programs->items[count].path, event->name, err);

		if (found)
			return found < 0 ? -1 : 0;
	}
	if (count && !*unknown_binary) {
		hint_init(&hint, event->name);
		for (size_t i = 0; i < count; i++)
			seek_hint(programs->items[i].path, true, &hint);
		return fail_with_hint(
			path_printf("%s, with its libraries,", programs->items->name).text, &hint,
			err);
	}
	if (*unknown_binary)
		(void)refuse(err, "'%s' is no file, and the target maps no library of that name",
			     unknown_binary);
	else
		(void)refuse(err, "there is no command or attached process to look for it in");
	return advise(err, "give the path of the program or library, as PATH:FUNCTION");
}

int uprobe_trace_calls(struct event_catalog *catalog, const char *what, struct event_list *list,
		       struct prec_error *err)
{
	struct event *event = event_list_add(list, err);
	struct path_text binary = { "" };
	char path[PATH_MAX];

	if (!event || event_set_text(&event->name, err, "%s", what) ||
	    programs_load(&catalog->programs, err))
		return -1;
	event->traces_calls = true;
	for (const char *colon = what; (colon = strchr(colon + 1, ':'));) {
		if (colon[1] == ':' || colon[-1] == ':')
			continue;
		binary = path_printf("%.*s", (int)(colon - what), what);
		if (!programs_locate_file(&catalog->programs, binary.text, path))
			continue;
		int found = place_calls(event, path, colon + 1, err);

		return found > 0 ? 0 : found ? -1 : fail_to_find(path, colon + 1, true, err);
	}
	return place_in_target(&catalog->programs, event, binary.text, err);
}

/* The file of the kernel's return probe @tracepoint, whose line is "r:SYSTEM/NAME PATH:0xOFFSET".
 */
static const char *cut_out_path(char *list, const char *tracepoint)
{
	char start[2 * NAME_MAX + 8];
	int length = snprintf(start, sizeof(start), "r:%s ", tracepoint);

	*strrchr(start, ':') = '/';
	char *line = strstr(list, start);
	char *end = line ? strstr(line + length, ":0x") : NULL;

	if (!end)
		return NULL;
	*end = '\0';
	return line + length;
}

/* NULL too if the file cannot be read. */
static const char *hazard_of(const char *path)
{
	struct prec_error ignored;
	struct elf_file *file;

	if (elf_file_open(path, &file, &ignored))
		return NULL;
	const char *hazard = elf_file_map(file, &ignored) ? NULL : exits_kernel_hazard(file);

	elf_file_release(file);
	return hazard;
}

int uprobe_check_defined(const struct event_catalog *catalog, const struct event *event,
			 struct prec_error *err)
{
	struct prec_buf list = { 0 };
	const char *path = NULL;

	if (!strstr(event->format, "__probe_ret_ip"))
		return 0;
	if (pseudofs_read_all(&list, PROBE_LIST_BYTES, catalog->tracefs, "../uprobe_events"))
		path = cut_out_path((char *)list.data, event->tracepoint);
	const char *hazard = path ? hazard_of(path) : NULL;

	if (hazard) {
		(void)refuse(err,
			     "%s is one of the kernel's return probes, which can kill %s, since %s",
			     event->tracepoint, path, hazard);
		prec_error_remedy(err, "use uretprobe:PATH:FUNCTION, which is safe");
	}
	prec_buf_free(&list);
	return hazard ? -1 : 0;
}
