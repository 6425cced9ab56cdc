/* Tracepoints, as tracefs describes them. */
#include "recorder/event/catalog.h"

#include <errno.h>
#include <fnmatch.h>
#include <mntent.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "libformat/base/limits.h"
#include "libformat/cli/values.h"

#define MOUNT_POINT "/sys/kernel/tracing"

/* Sets *@denied if the folder is there but closed to us. */
static int open_events(const char *root, const char *folder, bool *denied)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s%s/events", root, folder);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	*denied |= fd < 0 && errno == EACCES;
	return fd;
}

static int open_mounted_elsewhere(bool *denied)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	int fd = -1;

	if (!mounts)
		return -1;
	for (struct mntent *entry; fd < 0 && (entry = getmntent(mounts));) {
		if (strcmp(entry->mnt_type, "tracefs") == 0)
			fd = open_events(entry->mnt_dir, "", denied);
	}
	endmntent(mounts);
	return fd;
}

/*
 * Runs in a thread of its own, whose mount namespace ends with it. The descriptor keeps the mount
 * alive, and neither the command nor anybody else ever sees it.
 */
static void *mount_privately(void *fd)
{
	bool denied = false;

	if (!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	    !mount("tracefs", MOUNT_POINT, "tracefs", 0, NULL))
		*(int *)fd = open_events(MOUNT_POINT, "", &denied);
	return NULL;
}

static int advise_remount(struct prec_error *err)
{
	return advise(err,
		      "run rec as root, or: sudo mount -o remount,gid=%d,mode=750 " MOUNT_POINT,
		      (int)getgid());
}

int catalog_open_tracefs(struct event_catalog *catalog, struct prec_error *err)
{
	bool is_this_machine = strcmp(catalog->sysfs, "/sys") == 0;
	bool denied = false, debugfs_denied = false;
	int *fd = &catalog->tracefs;
	pthread_t thread;

	if (*fd < 0)
		*fd = open_events(catalog->sysfs, "/kernel/tracing", &denied);
	if (*fd < 0)
		*fd = open_events(catalog->sysfs, "/kernel/debug/tracing", &debugfs_denied);
	if (*fd < 0 && is_this_machine)
		*fd = open_mounted_elsewhere(&denied);
	if (*fd < 0 && is_this_machine) {
		int failure = pthread_create(&thread, NULL, mount_privately, fd);

		if (failure)
			return prec_fail_os(err, failure, "cannot start a thread to mount tracefs");
		pthread_join(thread, NULL);
	}
	if (*fd >= 0)
		return 0;

	if (denied) {
		prec_error_set(err, PREC_ERROR_SYSTEM, EACCES,
			       "cannot read the tracepoints in tracefs");
		return advise_remount(err);
	}
	prec_error_set(err, PREC_ERROR_SYSTEM, 0, "tracepoints need tracefs, which is not mounted");
	return advise(
		err,
		"run rec as root, or: sudo mount -t tracefs -o gid=%d,mode=750 none " MOUNT_POINT,
		(int)getgid());
}

/* A folder with no id is a kind of trace entry that perf events cannot have. */
static bool has_id(const struct event_catalog *catalog, const char *system, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/id", system, name);
	return faccessat(catalog->tracefs, path, F_OK, 0) == 0 || errno == EACCES;
}

static int each_in_system(const struct event_catalog *catalog, const char *system,
			  const char *names, tracepoint_visitor *visit, void *context,
			  struct prec_error *err)
{
	struct folder_listing list;
	int result;

	if (!strpbrk(names, "*?["))
		return has_id(catalog, system, names) ? visit(context, system, names, err) : 0;
	result = pseudofs_list(&list, err, catalog->tracefs, "%s", system);
	for (size_t i = 0; !result && i < list.count; i++) {
		if (fnmatch(names, list.entries[i]->d_name, 0) == 0 &&
		    has_id(catalog, system, list.entries[i]->d_name))
			result = visit(context, system, list.entries[i]->d_name, err);
	}
	folder_listing_deinit(&list);
	return result;
}

int catalog_each_tracepoint(const struct event_catalog *catalog, const char *systems,
			    const char *names, tracepoint_visitor *visit, void *context,
			    struct prec_error *err)
{
	struct folder_listing list;
	int result = pseudofs_list(&list, err, catalog->tracefs, ".");

	for (size_t i = 0; !result && i < list.count; i++) {
		if (fnmatch(systems, list.entries[i]->d_name, 0) == 0)
			result = each_in_system(catalog, list.entries[i]->d_name, names, visit,
						context, err);
	}
	folder_listing_deinit(&list);
	return result;
}

static int fail_to_read(const char *system, const char *name, int os_errno, struct prec_error *err)
{
	prec_error_set(err, PREC_ERROR_SYSTEM, os_errno, "cannot read tracepoint %s:%s", system,
		       name);
	return os_errno == EACCES ? advise_remount(err) : -1;
}

int catalog_read_tracepoint(const struct event_catalog *catalog, const char *system,
			    const char *name, struct event *event, struct prec_error *err)
{
	char text[SYSFS_TEXT_BYTES];
	struct prec_buf format = { 0 };

	if (!pseudofs_read(text, sizeof(text), catalog->tracefs, "%s/%s/id", system, name))
		return fail_to_read(system, name, errno, err);
	if (!parse_number(text, &event->attr.config))
		return fail_to_read(system, name, EINVAL, err);
	int result = pseudofs_read_all(&format, PREC_MAX_TEXT_BYTES, catalog->tracefs,
				       "%s/%s/format", system, name)
			     ? event_set_text(&event->format, err, "%s", (char *)format.data)
			     : fail_to_read(system, name, errno, err);

	prec_buf_free(&format);
	return result ? -1 : event_set_text(&event->tracepoint, err, "%s:%s", system, name);
}
