/* Cgroups by name and by pattern. */
#include "recorder/system/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <mntent.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/cli/values.h"
#include "recorder/system/pseudofs.h"

enum {
	MAX_PATTERN_SIZE = 4096,
	MAX_THREAD_LIST_BYTES = 64 << 20,
};

/* Where the hierarchy is mounted: version 1's perf_event controller, or else version 2. */
static int find_mount(char path[PATH_MAX], struct prec_error *err)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");

	if (!mounts)
		return prec_fail_os(err, errno, "cannot read /proc/self/mounts");
	*path = '\0';
	for (struct mntent *entry; (entry = getmntent(mounts));) {
		bool first_version =
			strcmp(entry->mnt_type, "cgroup") == 0 && hasmntopt(entry, "perf_event");

		if (first_version || (!*path && strcmp(entry->mnt_type, "cgroup2") == 0))
			snprintf(path, PATH_MAX, "%s", entry->mnt_dir);
		if (first_version)
			break;
	}
	endmntent(mounts);
	if (*path)
		return 0;
	prec_error_set(err, PREC_ERROR_SYSTEM, 0,
		       "no cgroup hierarchy with perf events is mounted");
	return advise(err, "sudo mount -t cgroup2 none /sys/fs/cgroup");
}

int cgroup_open(const char *name, struct prec_error *err)
{
	char mount[PATH_MAX], path[2 * PATH_MAX];
	int fd;

	if (find_mount(mount, err))
		return -1;
	if (prec_starts_with(name, mount))
		name += strlen(mount);
	snprintf(path, sizeof(path), "%s/%s", mount, name);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0)
		return fd;
	prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot open cgroup '%s'", name);
	return advise(err, "name a folder under %s; /proc/PID/cgroup shows a process's", mount);
}

/* It closes @dir. A cgroup can vanish meanwhile. Version 1 has the list under another name. */
static int add_threads_under(int dir, struct pid_set *out, struct prec_error *err)
{
	struct folder_listing below = { 0 };
	struct prec_buf text = { 0 };
	int result = 0;

	if (pseudofs_read_all(&text, MAX_THREAD_LIST_BYTES, dir, "cgroup.threads") ||
	    pseudofs_read_all(&text, MAX_THREAD_LIST_BYTES, dir, "tasks"))
		for (char *at = (char *)text.data; !result && at && *at; at = strchr(at + 1, '\n'))
			result = pid_set_add(out, (pid_t)strtol(at, NULL, 10), err);
	prec_buf_free(&text);
	if (!result)
		result = pseudofs_list(&below, err, dir, ".");
	for (size_t i = 0; !result && i < below.count; i++) {
		int fd = openat(dir, below.entries[i]->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (fd >= 0)
			result = add_threads_under(fd, out, err);
	}
	folder_listing_deinit(&below);
	close(dir);
	return result;
}

int cgroup_list_threads(const char *name, struct pid_set *out, struct prec_error *err)
{
	int dir = cgroup_open(name, err);

	return dir < 0 ? -1 : add_threads_under(dir, out, err);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

int cgroup_walk(cgroup_walker *visit, void *context, struct prec_error *err)
{
	char mount[PATH_MAX];
	int result = 0;

	if (find_mount(mount, err))
		return -1;
	FTS *tree = fts_open((char *[]){ mount, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT,
			     compare_entries);

	if (!tree)
		return prec_fail_os(err, errno, "cannot list %s", mount);
	for (const FTSENT *entry; !result && (entry = fts_read(tree));) {
		/* A cgroup's id is the inode number of its folder. */
		if (entry->fts_info == FTS_D)
			result = visit(context,
				       entry->fts_level ? entry->fts_path + strlen(mount) : "/",
				       entry->fts_ino, err);
	}
	if (!result && errno)
		result = prec_fail_os(err, errno, "cannot list %s", mount);
	fts_close(tree);
	return result;
}

struct matcher {
	regex_t pattern;
	cgroup_visitor *visit;
	void *context;
	bool has_matched;
};

static int visit_match(void *context, const char *path, uint64_t id, struct prec_error *err)
{
	struct matcher *matcher = context;
	const char *name = path[1] ? path + 1 : path;

	(void)id;
	if (regexec(&matcher->pattern, name, 0, NULL, 0))
		return 0;
	matcher->has_matched = true;
	return matcher->visit(matcher->context, name, err);
}

/* How many copies of its operand the operator at @at stands for; 1 if it is no repetition. */
static double copies_for(const char *at)
{
	/* A comma ends a list's item, so there are no ranges. */
	if (*at == '{')
		return (double)strtoul(at + 1, NULL, 10) + 1;
	return strchr("*+?", *at) ? 2 : 1;
}

/*
 * regcomp() writes repetitions out, so nested ones take memory exponentially. This bounds the
 * result, by supposing that a repeated group or repetition holds the whole pattern.
 */
static double pattern_size(const char *text)
{
	double size = 0, factor = 1;

	for (const char *at = text; *at; at++) {
		double copies = copies_for(at);

		if (at != text && strchr(")*+?}", at[-1]))
			factor *= copies;
		else
			size += copies;
	}
	return size * factor;
}

static int visit_pattern(const char *text, cgroup_visitor *visit, void *context,
			 struct prec_error *err)
{
	struct matcher matcher = { .visit = visit, .context = context };

	if (pattern_size(text) > MAX_PATTERN_SIZE)
		return refuse(err,
			      "a cgroup pattern's repetitions pass the limit of %d items: '%s'",
			      MAX_PATTERN_SIZE, text);
	if (regcomp(&matcher.pattern, text, REG_EXTENDED | REG_NOSUB))
		return refuse(err, "'%s' is not a regular expression for cgroups", text);
	int result = cgroup_walk(visit_match, &matcher, err);

	regfree(&matcher.pattern);
	return result || matcher.has_matched ? result : refuse(err, "no cgroup matches '%s'", text);
}

int cgroup_each(const char *list, cgroup_visitor *visit, void *context, struct prec_error *err)
{
	char item[PATH_MAX];

	while (list) {
		if (parse_next_item(&list, item, sizeof(item), err))
			return -1;
		if (strpbrk(item, "{}[]()|*+?^$") ? visit_pattern(item, visit, context, err)
						  : visit(context, item, err))
			return -1;
	}
	return 0;
}
