#include "recorder/open/probes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libformat/base/clock.h"
#include "libformat/base/limits.h"
#include "libformat/cli/path.h"
#include "recorder/event/catalog.h"
#include "recorder/open/opener.h"
#include "recorder/probe/places.h"

#define ANY_GROUP "perf2sql_"

enum {
	/* The kernel can take a moment to let go of a dead process's events. */
	SWEEP_TRIES = 500,
	SWEEP_PAUSE_US = 10000,
	INHERITED_DESCRIPTORS = 4096,
	SEMAPHORE_SHIFT = 32,
};

/* From the folder `events`. */
static const char *const lists[] = { "../uprobe_events", "../kprobe_events" };

static const char *list_of(const struct event *event)
{
	return lists[!event_is_uprobe(event)];
}

/* Truncating the list would remove everyone's. */
static int write_line(int tracefs, const char *list, const char *line)
{
	int fd = openat(tracefs, list, O_WRONLY | O_APPEND | O_CLOEXEC);
	bool failed = fd < 0 || write(fd, line, strlen(line)) < 0;

	close_keeping_errno(fd);
	return failed ? -1 : 0;
}

/* Count the lines whose name begins with @prefix. With @remove, only those that are in use stay. */
static size_t count_listed(int tracefs, const char *list, const char *prefix, bool remove)
{
	struct prec_buf text = { 0 };
	size_t count = 0;
	char *rest = pseudofs_read_all(&text, PROBE_LIST_BYTES, tracefs, "%s", list)
			     ? (char *)text.data
			     : NULL;

	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *name = strchr(line, ':');

		if (!name || !prec_starts_with(name + 1, prefix))
			continue;
		count += !remove ||
			 (write_line(tracefs, list,
				     path_printf("-%.*s", (int)strcspn(name, " "), name).text) &&
			  errno == EBUSY);
	}
	prec_buf_free(&text);
	return count;
}

static size_t sweep(int tracefs, const char *prefix)
{
	return count_listed(tracefs, lists[0], prefix, true) +
	       count_listed(tracefs, lists[1], prefix, true);
}

/* It has a name and a session of its own, to be spared by whatever kills rec. */
static _Noreturn void sweep_when_rec_ends(int channel, int tracefs, const char *group)
{
	char nothing;

	setsid();
	prctl(PR_SET_NAME, "probe-sweeper");
	for (int fd = 0; fd < INHERITED_DESCRIPTORS; fd++)
		if (fd != channel && fd != tracefs)
			close(fd);
	TEMP_FAILURE_RETRY(read(channel, &nothing, 1));
	for (int tries = 0; tries < SWEEP_TRIES && sweep(tracefs, group); tries++)
		usleep(SWEEP_PAUSE_US);
	_exit(0);
}

static int start_sweeper(struct defined_probes *probes, int tracefs, const char *group,
			 struct prec_error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return prec_fail_os(err, errno, "cannot define probes");
	pid_t pid = fork();

	if (pid == 0) {
		close(ends[1]);
		sweep_when_rec_ends(ends[0], tracefs, group);
	}
	close_keeping_errno(ends[0]);
	if (pid < 0) {
		close_keeping_errno(ends[1]);
		return prec_fail_os(err, errno, "cannot define probes");
	}
	probes->sweeper = pid;
	probes->channel = ends[1];
	probes->lock = openat(tracefs, ".", O_RDONLY | O_CLOEXEC);
	if (flock(probes->lock, LOCK_EX | LOCK_NB) == 0)
		sweep(tracefs, ANY_GROUP);
	flock(probes->lock, LOCK_SH);
	return 0;
}

static int define_kprobe(int tracefs, const char *name, const struct event *event)
{
	const struct prec_attr *attr = &event->attr;

	return write_line(tracefs, list_of(event),
			  path_printf("%c:%s %s%s%#" PRIx64,
				      attr->config & PROBE_ON_RETURN ? 'r' : 'p', name,
				      event->probe ? event->probe : "", event->probe ? "+" : "",
				      attr->config2)
				  .text);
}

/* Returns how many places it has, or -1. Each has a line, in which white space ends a path. */
static int define_uprobe(int tracefs, const char *name, const struct event *event)
{
	struct path_text only = path_printf("%#" PRIx64 "\n", event->attr.config2);
	uint64_t semaphore = event->attr.config >> SEMAPHORE_SHIFT;
	struct path_text suffix = path_printf("(%#" PRIx64 ")", semaphore);
	int file = open(event->probe, O_PATH | O_CLOEXEC), count = 0;
	struct path_text path = path_printf("%s", event->probe);
	struct probe_place place;

	if (path.text[strcspn(path.text, " \t\n\v\f\r\xa0#")])
		path = path_printf("/proc/self/fd/%d", file);
	for (const char *rest = event->places ? event->places : only.text;
	     count >= 0 && places_next(&rest, &place);) {
		struct path_text line =
			path_printf("p:%s %s:%#" PRIx64 "%s%.*s%s", name, path.text, place.offset,
				    semaphore ? suffix.text : "", place.rest_length, place.rest,
				    places_have_branches(event->places)
					    ? path_printf(PLACE_ARGUMENTS, place.condition).text
					    : "");

		count = write_line(tracefs, list_of(event), line.text) ? -1 : count + 1;
	}
	close_keeping_errno(file);
	return count;
}

/* The format begins with the name that the probe has in tracefs, which means nothing later. */
static int take_format(int tracefs, const char *name, struct event *event, struct prec_error *err)
{
	struct prec_buf format = { 0 };
	int result = pseudofs_read_all(&format, PREC_MAX_TEXT_BYTES, tracefs, "%s/format", name)
			     ? event_set_text(&event->format, err, "name: %s%s",
					      strchr(event->tracepoint, ':') + 1,
					      strchrnul((char *)format.data, '\n'))
			     : explain_probe(event, errno, err);

	event->attr.config = event->defined_id;
	prec_buf_free(&format);
	return result;
}

static int define(int tracefs, const char *name, struct event *event, struct prec_error *err)
{
	int places = event_is_uprobe(event) ? define_uprobe(tracefs, name, event)
					    : define_kprobe(tracefs, name, event);
	char id[32];

	/* Before then, a second line is refused, or replaces the first. */
	if ((places < 0 && errno == EEXIST) ||
	    (places > 1 && count_listed(tracefs, list_of(event), path_printf("%s ", name).text,
					false) < (size_t)places))
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "%s has several places, and a probe on all takes Linux 5.4",
				 event->name);
	if (places < 0 || !pseudofs_read(id, sizeof(id), tracefs, "%s/id", name))
		return explain_probe(event, errno, err);
	event->defined_id = strtoull(id, NULL, 10);
	if (event->tracepoint && take_format(tracefs, name, event, err))
		return -1;
	if (!places_have_branches(event->places))
		return 0;
	struct prec_buf filter = { 0 };

	places_filter(event->places, &filter);
	bool is_whole = prec_buf_cstr(&filter);

	event->defined_filter = (char *)filter.data;
	return is_whole ? 0 : prec_fail_memory(err);
}

/* The PMU asks only for a capability, where tracefs asks for its owner. Each place is an event. */
static int do_without_tracefs(struct event_plan *plan, size_t index, struct prec_error *err)
{
	struct event *event = &plan->events.items[index],
		     *group = &plan->events.items[event->leader];
	size_t group_size = event_list_group_size(&plan->events, event->leader);
	const char *places = event->places;
	struct probe_place place;

	if (event->tracepoint || places_have_branches(places) ||
	    (group_size > 1 && places_count(places) > 1)) {
		prec_error_set(err, PREC_ERROR_SYSTEM, 0,
			       "not permitted to set probes in tracefs, which %s needs",
			       event->name);
		return advise(err, "run rec as root");
	}
	if (event_follows_tasks(event) &&
	    plan_notice(plan, err, PREC_KIND(not_inherited), event->name,
			"%s does not follow new threads and children, as rec may not define probes "
			"in tracefs; run it as root",
			event->name))
		return -1;
	while (group_size--)
		group[group_size].attr.inherit = false;
	struct event model = *event;

	for (places_next(&places, &place); places_next(&places, &place);) {
		model.attr.config2 = place.offset;
		event = event_list_add_copy(&plan->events, &model, err);
		if (!event || cpu_map_add_all(&event->cpus, &model.cpus, err))
			return -1;
	}
	return 0;
}

static int define_all(struct defined_probes *probes, struct event_plan *plan,
		      struct event_catalog *catalog, struct prec_error *err)
{
	struct path_text group =
		path_printf(ANY_GROUP "%d_%" PRIx64 "/", (int)getpid(), clock_ns(CLOCK_REALTIME));

	for (size_t i = 0, planned = plan->events.count; i < planned; i++) {
		struct event *event = &plan->events.items[i];

		if (!event->is_probe || !(event->places || event_follows_tasks(event)))
			continue;
		if (catalog_open_tracefs(catalog, err) ||
		    faccessat(catalog->tracefs, list_of(event), W_OK, AT_EACCESS)) {
			if (do_without_tracefs(plan, i, err))
				return -1;
			continue;
		}
		if ((!probes->sweeper &&
		     start_sweeper(probes, catalog->tracefs, group.text, err)) ||
		    define(catalog->tracefs, path_printf("%sprobe%zu", group.text, i).text, event,
			   err))
			return -1;
	}
	return 0;
}

int probes_define(struct defined_probes *probes, struct event_plan *plan, struct prec_error *err)
{
	struct event_catalog catalog;

	catalog_init(&catalog, plan->options->sysfs);
	int result = define_all(probes, plan, &catalog, err);

	catalog_deinit(&catalog);
	return result ? -1 : rehearsal_begin(&probes->rehearsal, &plan->events, err);
}

void probes_unlock(struct defined_probes *probes)
{
	rehearsal_end(&probes->rehearsal);
	if (!probes->sweeper)
		return;
	close_keeping_errno(probes->lock);
	probes->lock = -1;
}

void probes_remove(struct defined_probes *probes)
{
	probes_unlock(probes);
	if (!probes->sweeper)
		return;
	close(probes->channel);
	TEMP_FAILURE_RETRY(waitpid(probes->sweeper, NULL, 0));
	probes->sweeper = 0;
}
