#include "recorder/event/static_probes.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

#include "libformat/cli/path.h"
#include "recorder/event/uprobe.h"
#include "recorder/probe/functions.h"
#include "recorder/probe/places.h"
#include "recorder/probe/sdt.h"

struct site_adder {
	const struct elf_file *file;
	struct event_list *list;
	size_t first;		   /* The file's first event, whose shape is number 0. */
	struct prec_intern shapes; /* Each begins with the probe's name. */
	struct prec_buf shape, fetches, place;
};

static struct path_text name_of(const struct sdt_site *site)
{
	return path_printf(SDT_PREFIX "%s:%s", site->provider, site->name);
}

static int add_site(struct site_adder *a, const struct sdt_site *site, struct prec_error *err)
{
	a->shape.size = a->fetches.size = a->place.size = 0;
	prec_buf_text(&a->shape, name_of(site).text);
	if (site->semaphore)
		prec_buf_printf(&a->fetches, "(%#" PRIx64 ")", site->semaphore);
	unsigned unread = sdt_fetch(a->file, site, &a->fetches, &a->shape);
	int64_t number = prec_intern_add(&a->shapes, a->shape.data, a->shape.size);

	places_add(&a->place, (struct probe_place){ site->offset, 0, prec_buf_cstr(&a->fetches),
						    (int)a->fetches.size });
	if (number < 0 || a->shape.failed || a->fetches.failed || !prec_buf_cstr(&a->place))
		return prec_fail_memory(err);
	bool is_new = a->first + (size_t)number == a->list->count;
	struct event *event =
		is_new ? event_list_add(a->list, err) : &a->list->items[a->first + (size_t)number];

	if (!event ||
	    (is_new && uprobe_make_tracepoint(event, a->file->source, name_of(site).text, err)))
		return -1;
	event->unread_arguments |= unread;
	return event_set_text(&event->places, err, "%s%s", is_new ? "" : event->places,
			      (char *)a->place.data);
}

static int add_from_file(const char *path, const char *pattern, struct event_list *list,
			 struct prec_error *err)
{
	struct site_adder adder = { .list = list, .first = list->count };
	struct elf_file *file;
	struct sdt_site site;
	int result = 0;

	if (functions_open(path, &file, err))
		return -1;
	adder.file = file;
	for (size_t position = 0; !result && sdt_next(file, &position, &site);)
		if (!fnmatch(pattern, name_of(&site).text, 0))
			result = add_site(&adder, &site, err);
	prec_intern_free(&adder.shapes);
	prec_buf_free(&adder.shape);
	prec_buf_free(&adder.fetches);
	prec_buf_free(&adder.place);
	elf_file_release(file);
	return result;
}

int static_probes_resolve(struct event_catalog *catalog, const struct event_spec *spec,
			  struct event_list *list, struct prec_error *err)
{
	struct path_text pattern = path_printf("%s:%s", spec->head, spec->detail);
	const struct program_files *programs = &catalog->programs;
	char path[PATH_MAX];

	if (*spec->file)
		return realpath(spec->file, path)
			       ? add_from_file(path, pattern.text, list, err)
			       : prec_fail_os(err, errno, "cannot find %s", spec->file);
	if (programs_load(&catalog->programs, err))
		return -1;
	for (size_t i = 0; i < programs->count; i++)
		if (add_from_file(programs->items[i].path, pattern.text, list, err) &&
		    error_is_shortage(err))
			return -1;
	return 0;
}

int static_probes_list(const char *path, struct prec_intern *names, struct prec_error *err)
{
	struct elf_file *file;
	struct sdt_site site;
	int result = 0;

	if (functions_open(path, &file, err))
		return -1;
	for (size_t position = 0; !result && sdt_next(file, &position, &site);)
		result = prec_intern_text(names, name_of(&site).text) ? 0 : prec_fail_memory(err);
	elf_file_release(file);
	return result;
}
