#include "recorder/event/address_filters.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "libformat/cli/message.h"
#include "libformat/cli/path.h"
#include "recorder/event/uprobe.h"
#include "recorder/probe/code.h"
#include "recorder/probe/kernel_functions.h"

#define SPACES " \t\r\n"
#define SEPARATORS "," SPACES

/* After a name: which of the functions that have it. They count from 1, by address. */
#define THE_ONLY_ONE UINT64_MAX
#define THE_GLOBAL_ONE 0

static const struct action {
	const char *name, *for_kernel;
	bool is_range;
} actions[] = {
	{ "filter", "filter", true },
	{ "start", "start", false },
	{ "stop", "stop", false },
	{ "tracestop", "stop", true },
};

struct bound {
	char name[1024]; /* Empty for a number. */
	uint64_t number; /* Or which function. */
};

struct address_filter {
	const struct action *action;
	struct bound from, to;
	bool has_to;
	char path[PATH_MAX]; /* Empty for the kernel. */
	uint64_t start, size;
};

static bool accept(const char **at, char wanted)
{
	*at += strspn(*at, SPACES);
	if (**at != wanted)
		return false;
	*at += 1 + strspn(*at + 1, SPACES);
	return true;
}

static int scan_action(const char **at, struct address_filter *filter, struct prec_error *err)
{
	size_t length = strcspn(*at, SEPARATORS);

	for (size_t i = 0; i < PREC_COUNT_OF(actions); i++) {
		if (strlen(actions[i].name) != length || strncmp(*at, actions[i].name, length) != 0)
			continue;
		filter->action = &actions[i];
		*at += length + strspn(*at + length, SPACES);
		return 0;
	}
	(void)refuse(err, "expected filter, start, stop or tracestop at '%.40s'", *at);
	return advise(err, "an address filter is written as 'filter FUNCTION @ FILE'");
}

static int scan_number(const char **at, uint64_t *ret, struct prec_error *err)
{
	char *end;

	errno = 0;
	*ret = strtoull(*at, &end, 0);
	if (errno || !isdigit((unsigned char)**at) || !strchr("/@" SEPARATORS, *end))
		return refuse(err, "expected a number at '%.40s'", *at);
	*at = end;
	return 0;
}

/* A name of C++ can have commas and spaces in brackets, and one of Go can have slashes. */
static size_t name_length(const char *text)
{
	size_t length = 0;
	int depth = 0;

	for (; text[length] && !strchr("@#", text[length]); length++) {
		char c = text[length];

		if (depth <= 0 && (strchr(SEPARATORS, c) ||
				   (c == '/' && isdigit((unsigned char)text[length + 1]))))
			break;
		depth += (c == '(' || c == '<') - (c == ')' || c == '>');
	}
	return depth > 0 ? strcspn(text, "@#" SEPARATORS) : length;
}

static int scan_bound(const char **at, struct bound *bound, struct prec_error *err)
{
	if (isdigit((unsigned char)**at))
		return scan_number(at, &bound->number, err);
	size_t length = name_length(*at);

	if (!length || length >= sizeof(bound->name))
		return refuse(err, "expected a function or a number at '%.40s'", *at);
	memcpy(bound->name, *at, length);
	*at += length;
	bound->number = THE_ONLY_ONE;
	if (!accept(at, '#'))
		return 0;
	if (!accept(at, 'g') && !accept(at, 'G'))
		return scan_number(at, &bound->number, err);
	bound->number = THE_GLOBAL_ONE;
	return 0;
}

/* A decoder compares it with the names of mappings. One into a container must stay as it is. */
static int settle_path(char path[PATH_MAX], struct prec_error *err)
{
	char real[PATH_MAX];
	struct stat status;

	if (realpath(path, real) && !stat(path, &status) && path_leads_to(real, &status))
		snprintf(path, PATH_MAX, "%s", real);
	if (!strpbrk(path, " ,\n"))
		return 0;
	(void)refuse(err, "the kernel splits filters at spaces and commas, so it cannot take %s",
		     path);
	return advise(err, "run the program from a path that has neither");
}

/* A separator ends the name, unless there is no such file but one with a longer name. */
static int scan_file(struct program_files *programs, const char **at, char path[PATH_MAX],
		     struct prec_error *err)
{
	size_t first = strcspn(*at, SEPARATORS);

	if (!first)
		return refuse(err, "a file must follow the @");
	if (programs_load(programs, err))
		return -1;
	for (size_t length = first; length < PATH_MAX;
	     length += 1 + strcspn(*at + length + 1, SEPARATORS)) {
		if (programs_locate_file(programs, path_printf("%.*s", (int)length, *at).text,
					 path)) {
			*at += length;
			return settle_path(path, err);
		}
		if (!(*at)[length])
			break;
	}
	return refuse(err, "'%.*s' is no file, and the target maps no library of that name",
		      (int)first, *at);
}

static int scan_filter(struct program_files *programs, const char **at,
		       struct address_filter *filter, struct prec_error *err)
{
	if (scan_action(at, filter, err) || scan_bound(at, &filter->from, err))
		return -1;
	filter->has_to = accept(at, '/');
	if ((filter->has_to && scan_bound(at, &filter->to, err)) ||
	    (accept(at, '@') && scan_file(programs, at, filter->path, err)))
		return -1;
	*at += strspn(*at, SEPARATORS);
	return 0;
}

static int find_in_file(const char *path, struct function_search *search, struct prec_error *err)
{
	struct elf_file *file;

	if (functions_open(path, &file, err))
		return -1;
	int result = uprobe_find_functions(file, search, err);

	/* Assembly often gives no size, where its unwind data does. */
	for (size_t i = 0; !result && i < search->count; i++) {
		struct found_function *function = &search->items[i];
		struct code_stretch stretch;
		uint64_t address;

		if (!function->size && code_address(file, function->offset, &address) &&
		    stretch_find(file, address, &stretch))
			function->size = stretch.end - address;
	}
	elf_file_release(file);
	return result;
}

static int find_in_kernel(struct function_search *search, struct prec_error *err)
{
	if (kernel_functions_find(search, err))
		return -1;
	if (search->count)
		return 0;
	(void)refuse(err, "the kernel has no function '%s'", search->name);
	return advise(err, "for one in a program or a library, put '@ FILE' after it");
}

static int by_offset(const void *left, const void *right)
{
	const struct found_function *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

/* A function that has the very name hides its clones, and those that only read alike. */
static void order_candidates(struct function_search *search)
{
	size_t kept = 0;

	for (size_t i = 0; i < search->count; i++)
		if (search->items[i].is_exact)
			search->items[kept++] = search->items[i];
	if (kept)
		search->count = kept;
	qsort(search->items, search->count, sizeof(*search->items), by_offset);
}

static int fail_to_choose(const struct function_search *search, uint64_t which, const char *where,
			  struct prec_error *err)
{
	const size_t room = sizeof(err->cause) - sizeof("\n  and 18446744073709551615 more");
	size_t shown = 0;

	(void)refuse(err, "%s has %zu function%s called '%s'%s:", where, search->count,
		     search->count == 1 ? "" : "s", search->name,
		     which == THE_GLOBAL_ONE ? ", but no single global one" : "");
	for (size_t used = strlen(err->cause); shown < search->count; shown++) {
		const struct found_function *function = &search->items[shown];
		struct path_text line =
			path_printf("\n  #%zu  0x%" PRIx64 "  %s  %s", shown + 1, function->offset,
				    function->is_global ? "global" : "local", function->label);
		bool fits = used + strlen(line.text) < room;

		if (!fits)
			line = path_printf("\n  and %zu more", search->count - shown);
		used += snprintf(err->cause + used, sizeof(err->cause) - used, "%s", line.text);
		if (!fits)
			break;
	}
	return advise(err, "choose one by its number, as in '%s #1', or the global one by #g",
		      search->name);
}

static int choose_function(struct function_search *search, uint64_t which, const char *where,
			   struct found_function *ret, struct prec_error *err)
{
	size_t count = 0;

	order_candidates(search);
	for (size_t i = 0; i < search->count; i++) {
		if (which == THE_ONLY_ONE || which == i + 1 ||
		    (which == THE_GLOBAL_ONE && search->items[i].is_global)) {
			*ret = search->items[i];
			count++;
		}
	}
	return count == 1 ? 0 : fail_to_choose(search, which, where, err);
}

static int find_everything(const char *path, struct found_function *ret, struct prec_error *err)
{
	struct stat status;

	if (!*path)
		return kernel_functions_span(ret, err);
	if (stat(path, &status))
		return prec_fail_os(err, errno, "cannot read %s", path);
	*ret = (struct found_function){ .size = status.st_size };
	return 0;
}

static int find_bound(const struct bound *bound, const char *path, struct found_function *ret,
		      struct prec_error *err)
{
	struct function_search search = { .name = bound->name, .is_loose = true };

	*ret = (struct found_function){ .offset = bound->number };
	if (!*bound->name)
		return 0;
	if (strcmp(bound->name, "*") == 0)
		return find_everything(path, ret, err);
	bool failed =
		(*path ? find_in_file(path, &search, err) : find_in_kernel(&search, err)) ||
		choose_function(&search, bound->number, *path ? path : "the kernel", ret, err);

	free(search.items);
	return failed ? -1 : 0;
}

static int resolve_filter(struct address_filter *filter, struct prec_error *err)
{
	const struct bound *last = filter->has_to ? &filter->to : &filter->from;
	struct found_function found;

	if (find_bound(&filter->from, filter->path, &found, err))
		return -1;
	filter->start = found.offset;
	if (!filter->has_to && !filter->action->is_range)
		return 0;
	if (filter->has_to && find_bound(last, filter->path, &found, err))
		return -1;
	if (!*last->name) {
		filter->size = filter->to.number;
		return filter->size
			       ? 0
			       : refuse(err, "%s needs a size after an address, as in 0x1000/0x20",
					filter->action->name);
	}
	if (!found.size) {
		(void)refuse(err, "nothing says where %s ends", last->name);
		return advise(err, "give a size after a slash");
	}
	if (found.offset + found.size <= filter->start)
		return refuse(err,
			      "%s ends at 0x%" PRIx64 ", before the range starts at 0x%" PRIx64,
			      last->name, found.offset + found.size, filter->start);
	filter->size = found.offset + found.size - filter->start;
	return 0;
}

static int append_filter(struct event *event, const struct address_filter *filter,
			 struct prec_error *err)
{
	char size[24] = "";

	if (filter->size)
		snprintf(size, sizeof(size), "/0x%" PRIx64, filter->size);
	event->address_filters++;
	event->filters_files |= *filter->path != '\0';
	event->filters_kernel |= !*filter->path && filter->start >> 63;
	return event_set_text(&event->filter, err, "%s%s%s 0x%" PRIx64 "%s%s%s",
			      event->filter ? event->filter : "", event->filter ? "," : "",
			      filter->action->for_kernel, filter->start, size,
			      *filter->path ? "@" : "", filter->path);
}

int address_filters_add(struct event_catalog *catalog, struct event *event, const char *text,
			struct prec_error *err)
{
	text += strspn(text, SPACES);
	do {
		struct address_filter filter = { 0 };

		if (scan_filter(&catalog->programs, &text, &filter, err) ||
		    resolve_filter(&filter, err) || append_filter(event, &filter, err))
			return -1;
	} while (*text);
	return 0;
}
