#include "libformat/cli/output.h"

#include "libformat/base/clock.h"
#include "libformat/base/map.h"
#include "libformat/cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Room for any path that can be opened, and a suffix. */
enum {
	SUFFIXED_MAX = PATH_MAX + 16
};

static struct {
	struct protected_input {
		const char *path;
		struct stat st;
	} * items;
	size_t count, capacity;
} inputs;

static bool is_file(const char *path, const struct stat *wanted)
{
	struct stat st;

	return stat(path, &st) == 0 && st.st_dev == wanted->st_dev && st.st_ino == wanted->st_ino;
}

static const char *folder_of(const char *path, char folder[SUFFIXED_MAX])
{
	snprintf(folder, SUFFIXED_MAX, "%.*s.", (int)(basename(path) - path), path);
	return folder;
}

int output_protect(const char *path, struct prec_error *err)
{
	struct stat st;

	if (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &st) : stat(path, &st))
		return 0;
	if (!prec_grow(inputs.items, inputs.capacity, inputs.count + 1))
		return prec_fail_memory(err);
	inputs.items[inputs.count++] = (struct protected_input){ path, st };
	return 0;
}

static int refuse_name(struct prec_error *err)
{
	return advise(err, "name another output with -o");
}

/* A perf.data directory is made of files called data and data.N. */
static bool is_name_of_part(const char *name)
{
	int end = 0;

	return !strcmp(name, "data") || (sscanf(name, "data.%*[0-9]%n", &end) == 0 && !name[end]);
}

static int check_inputs(const char *path, struct prec_error *err)
{
	char old[SUFFIXED_MAX], folder[SUFFIXED_MAX];
	bool is_part = is_name_of_part(basename(path));

	snprintf(old, sizeof(old), "%s.old", path);
	for (size_t i = 0; i < inputs.count; i++) {
		const struct stat *input = &inputs.items[i].st;

		if (is_file(path, input) || (access(path, F_OK) == 0 && is_file(old, input)) ||
		    (is_part && is_file(folder_of(path, folder), input))) {
			prec_error_set(
				err, PREC_ERROR_ARGUMENT, 0,
				"cannot write %s: %s is an input, and the input would be lost",
				path, inputs.items[i].path);
			return refuse_name(err);
		}
	}
	return 0;
}

/* Even where it leads to a regular file, a link such as /dev/stdout must not be renamed over. */
static bool is_link_to(const char *path, int fd)
{
	struct stat st;

	return lstat(path, &st) == 0 && S_ISLNK(st.st_mode) && fstat(fd, &st) == 0 &&
	       S_ISREG(st.st_mode) && is_file(path, &st);
}

/* The standard stream that @path stands for, or -1. */
static int standard_stream(const char *path)
{
	if (strcmp(path, "-") == 0 || is_link_to(path, STDOUT_FILENO))
		return STDOUT_FILENO;
	return is_link_to(path, STDERR_FILENO) ? STDERR_FILENO : -1;
}

static void forget_temp_path(struct output *out)
{
	signals_forget_file(out->temp_path);
	free(out->temp_path);
	out->temp_path = NULL;
}

/* Create the file under a temporary name; or give one to the open file, which has none. */
static int make_temp_path(struct output *out)
{
	char self[32];

	snprintf(self, sizeof(self), "/proc/self/fd/%d", out->fd);
	for (;;) {
		unsigned random = prec_mix(clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 32);

		if (asprintf(&out->temp_path, "%s.tmp%06x", out->path, random >> 8) < 0) {
			out->temp_path = NULL;
			errno = ENOMEM;
			return -1;
		}
		signals_remove_file(out->temp_path);
		if (out->fd >= 0
			    ? !linkat(AT_FDCWD, self, AT_FDCWD, out->temp_path, AT_SYMLINK_FOLLOW)
			    : (out->fd = open(out->temp_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
					      0600)) >= 0)
			return 0;
		forget_temp_path(out);
		if (errno != EEXIST)
			return -1;
	}
}

/* A file with no name leaves nothing behind even after SIGKILL. Naming it later takes /proc. */
static void open_temporary(struct output *out, unsigned flags)
{
	char folder[SUFFIXED_MAX];

	if (!(flags & OUTPUT_NAMED) && access("/proc/self/fd", X_OK) == 0)
		out->fd = open(folder_of(out->path, folder), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (out->fd < 0)
		make_temp_path(out);
}

static int open_file(struct output *out, const char *path, unsigned flags, struct prec_error *err)
{
	int stream = standard_stream(path);
	struct stat st;

	out->in_place = stream >= 0 || (stat(path, &st) == 0 && !S_ISREG(st.st_mode));
	if (out->in_place && flags & OUTPUT_DATABASE) {
		prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
			       "cannot write %s: a database must be a regular file", path);
		return refuse_name(err);
	}
	if (stream >= 0)
		out->fd = fcntl(stream, F_DUPFD_CLOEXEC, 3);
	else if (out->in_place)
		out->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	else
		open_temporary(out, flags);
	if (out->fd < 0 || (flags & OUTPUT_STDIO && !(out->file = fdopen(out->fd, "w")))) {
		prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot create %s", out->path);
		return refuse_name(err);
	}
	if (!(flags & OUTPUT_RECORDING) || !isatty(out->fd))
		return 0;
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0, "a recording cannot be written to a terminal");
	return advise(err, "pipe it to `perf2sql -`, or name a file with -o");
}

int output_open(struct output *out, const char *path, unsigned flags, struct prec_error *err)
{
	*out = (struct output){ .fd = -1, .path = strdup(path ? path : "standard output") };
	if (!out->path)
		return prec_fail_memory(err);
	if (!path)
		path = "-";
	if ((strcmp(path, "-") == 0 || !check_inputs(path, err)) &&
	    !open_file(out, path, flags, err))
		return 0;
	output_close(out);
	return -1;
}

/* A second link keeps the name whole throughout; not every file system has links. */
static int keep_previous(const char *path)
{
	char old[SUFFIXED_MAX];

	snprintf(old, sizeof(old), "%s.old", path);
	if (access(path, F_OK))
		return 0;
	unlink(old);
	if (link(path, old) == 0 || errno == EEXIST || rename(path, old) == 0 || errno == ENOENT)
		return 0;
	return -1;
}

int output_publish(struct output *out, struct prec_error *err)
{
	if (out->in_place || out->is_published)
		return 0;
	if (!out->temp_path && make_temp_path(out))
		return prec_fail_os(err, errno, "cannot write %s", out->path);
	if (keep_previous(out->path))
		return prec_fail_os(err, errno, "cannot keep %s as %s.old", out->path, out->path);
	if (rename(out->temp_path, out->path))
		return prec_fail_os(err, errno, "cannot rename %s to %s", out->temp_path,
				    out->path);
	forget_temp_path(out);
	out->is_published = true;
	return 0;
}

/* A folder that cannot be opened or synced puts only the new name at risk, and not the data. */
static void sync_folder(const char *path)
{
	char folder[SUFFIXED_MAX];
	int fd = open(folder_of(path, folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
}

int output_commit(struct output *out, struct prec_error *err)
{
	if (out->file && (fflush(out->file) || ferror(out->file)))
		return prec_fail_os(err, errno ? errno : EIO, "cannot write %s", out->path);
	/* Text for a screen or a pipeline does not wait for a disk. */
	if (out->file && out->in_place)
		return 0;
	/* Pipes and terminals cannot be synced. */
	if (fdatasync(out->fd) && errno != EINVAL && errno != EROFS)
		return prec_fail_os(err, errno, "cannot write %s", out->path);
	if (output_publish(out, err))
		return -1;
	if (!out->in_place)
		sync_folder(out->path);
	return 0;
}

void output_close(struct output *out)
{
	if (out->file)
		fclose(out->file);
	else if (out->path && out->fd >= 0)
		close(out->fd);
	if (out->temp_path) {
		unlink(out->temp_path);
		forget_temp_path(out);
	}
	free(out->path);
	*out = (struct output){ .fd = -1 };
}
