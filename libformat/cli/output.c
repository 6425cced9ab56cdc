#include "libformat/cli/output.h"

#include "libformat/base/clock.h"
#include "libformat/base/io.h"
#include "libformat/base/map.h"
#include "libformat/cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

static bool is_open_at(int fd, const char *path)
{
	struct stat st;

	return fstat(fd, &st) == 0 && path_leads_to(path, &st);
}

static int fail_to_create(const struct output *out, struct prec_error *err)
{
	prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot create %s", out->path);
	return advise_other_output(err);
}

int output_locate(struct output *out, const char *path, unsigned flags, struct prec_error *err)
{
	bool is_stdout = !path || strcmp(path, "-") == 0;
	struct stat st;

	*out = (struct output){ .fd = -1,
				.flags = flags,
				.path = strdup(path ? path : "standard output") };
	if (!out->path)
		return prec_fail_memory(err);
	int is_descriptor = is_stdout ? 1 : path_follow(path, &out->target);

	if (is_descriptor < 0)
		return fail_to_create(out, err);
	out->in_place = is_descriptor || (stat(path, &st) == 0 && !S_ISREG(st.st_mode));
	if (!out->in_place)
		return protect_check_name(path, out->target.text, flags & OUTPUT_DATABASE, err);
	if (!(flags & OUTPUT_DATABASE))
		return 0;
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
		       "cannot write %s: a database must be a regular file", out->path);
	return advise_other_output(err);
}

/* A descriptor of ours is shared, so that it keeps its place in the file. */
static int open_in_place(const char *target)
{
	int number = *target ? (int)strtol(basename(target), NULL, 10) : STDOUT_FILENO;

	if (!*target || (number && is_open_at(number, target)))
		return fcntl(number, F_DUPFD_CLOEXEC, 3);
	return open(target, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
}

void output_forget_temp_path(struct output *out)
{
	signals_forget_file(out->temp_path.text);
	*out->temp_path.text = '\0';
}

/* Give the nameless file at @fd a temporary name; or for -1, create one. Gives its descriptor. */
static int make_temp_path(struct output *out, int fd)
{
	for (;;) {
		unsigned random = prec_mix(clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 32);
		const char *name = out->temp_path.text;
		int made = fd;

		out->temp_path = path_printf("%s.tmp%06x", out->target.text, random >> 8);
		signals_remove_file(name);
		if (fd < 0)
			made = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		else if (linkat(AT_FDCWD, path_printf("/proc/self/fd/%d", fd).text, AT_FDCWD, name,
				AT_SYMLINK_FOLLOW))
			made = -1;
		if (made >= 0)
			return made;
		output_forget_temp_path(out);
		if (errno != EEXIST)
			return -1;
	}
}

/* A file with no name leaves nothing behind even after SIGKILL. Naming it later takes /proc. */
static int open_temporary(struct output *out)
{
	int fd = -1;

	if (!(out->flags & OUTPUT_NAMED) && access("/proc/self/fd", X_OK) == 0)
		fd = open(path_folder(out->target.text).text, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	return fd < 0 ? make_temp_path(out, -1) : fd;
}

static bool takes_messages(int fd)
{
	struct stat ours, messages;

	return !fstat(fd, &ours) && !fstat(STDERR_FILENO, &messages) &&
	       is_same_file(&ours, &messages) && !S_ISCHR(ours.st_mode);
}

void output_keep_notes_out(const char *path)
{
	if (!path || strcmp(path, "-") == 0 || is_open_at(STDOUT_FILENO, path))
		say_is_quiet |= takes_messages(STDOUT_FILENO);
}

static int check_place_of_recording(const struct output *out, struct prec_error *err)
{
	if (isatty(out->fd)) {
		prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
			       "a recording cannot be written to a terminal");
		return advise(err, "pipe it to `perf2sql -`, or name a file with -o");
	}
	if ((say_is_quiet && !(out->flags & OUTPUT_BESIDE_COMMAND)) || !takes_messages(out->fd))
		return 0;
	prec_error_set(
		err, PREC_ERROR_ARGUMENT, 0,
		"cannot write %s: standard error goes there too, and would damage the recording",
		out->path);
	return advise(err, "leave out 2>&1");
}

int output_create(struct output *out, struct prec_error *err)
{
	out->fd = out->in_place ? open_in_place(out->target.text) : open_temporary(out);
	if (out->fd >= 0 && (fcntl(out->fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return prec_fail_os(err, EBADF, "cannot write %s", out->path);
	if (out->fd < 0 || (out->flags & OUTPUT_STDIO && !(out->file = fdopen(out->fd, "w"))))
		return fail_to_create(out, err);
	if (!out->in_place)
		return 0;
	if (protect_check_descriptor(out->path, out->fd, err))
		return -1;
	return out->flags & OUTPUT_RECORDING ? check_place_of_recording(out, err) : 0;
}

int output_open(struct output *out, const char *path, unsigned flags, struct prec_error *err)
{
	if (!output_locate(out, path, flags, err) && !output_create(out, err))
		return 0;
	output_close(out);
	return -1;
}

int output_recreate(struct output *out, struct prec_error *err)
{
	off_t offset = 0;

	output_forget_temp_path(out);
	int fd = make_temp_path(out, -1);
	ssize_t copied = fd;

	while (copied >= 0 && (copied = sendfile(fd, out->fd, &offset, INT_MAX)) > 0)
		;
	bool failed = copied < 0 || fdatasync(fd) || dup3(fd, out->fd, O_CLOEXEC) < 0;

	if (failed) {
		prec_error_set(
			err, PREC_ERROR_SYSTEM, errno,
			"%s was removed while it was being written, and cannot be made again",
			out->path);
		unlink(out->temp_path.text);
		output_forget_temp_path(out);
	} else if (out->is_published) {
		flock(fd, LOCK_EX | LOCK_NB);
	}
	if (fd >= 0)
		close(fd);
	return failed ? -1 : 0;
}

static bool is_being_written(const char *path)
{
	int fd = prec_open_regular(AT_FDCWD, path);
	bool is_locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return is_locked;
}

static int move_aside(const char *path, const char *what)
{
	struct path_text aside;

	if (path_move_aside(path, path, &aside))
		return errno == ENOENT ? 0 : -1;
	say("%s %s, and is now %s", path, what, aside.text);
	return 0;
}

/* A second link keeps the name whole throughout; not every file system has links. */
static int keep_previous(const struct output *out)
{
	const char *path = out->target.text;
	struct path_text old = path_printf("%s.old", path);

	if (access(path, F_OK))
		return 0;
	if (is_being_written(path))
		return move_aside(path, "is still being recorded");
	if (!(out->flags & OUTPUT_DATABASE) && file_is_database(old.text) &&
	    move_aside(old.text, "may be a collection"))
		return -1;
	unlink(old.text);
	if (link(path, old.text) == 0 || errno == EEXIST || rename(path, old.text) == 0)
		return 0;
	return errno == ENOENT ? 0 : -1;
}

static int take_name(struct output *out, struct prec_error *err)
{
	const char *target = out->target.text, *temp_path = out->temp_path.text;

	/* More inputs have come to light since it was opened. */
	if (protect_check_name(out->path, target, out->flags & OUTPUT_DATABASE, err))
		return -1;
	if (!*temp_path && make_temp_path(out, out->fd) < 0)
		return prec_fail_os(err, errno, "cannot write %s", out->path);
	if (!is_open_at(out->fd, temp_path)) {
		path_make_folders(target);
		if (output_recreate(out, err))
			return -1;
	}
	if (keep_previous(out))
		return prec_fail_os(err, errno, "cannot keep %s as %s.old", target, target);
	if (rename(temp_path, target))
		return prec_fail_os(err, errno, "cannot rename %s to %s", temp_path, target);
	output_forget_temp_path(out);
	out->is_published = true;
	return 0;
}

int output_publish(struct output *out, struct prec_error *err)
{
	if (out->in_place || out->is_published)
		return 0;
	/* Where there are no locks, its writer has to notice that it has been replaced. */
	flock(out->fd, LOCK_EX | LOCK_NB);
	return take_name(out, err);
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
	if (out->in_place)
		return 0;
	if (!out->is_published && take_name(out, err))
		return -1;
	path_sync_folder(out->target.text);
	return 0;
}

void output_close(struct output *out)
{
	if (out->file)
		fclose(out->file);
	else if (out->path && out->fd >= 0)
		close(out->fd);
	if (*out->temp_path.text) {
		unlink(out->temp_path.text);
		output_forget_temp_path(out);
	}
	free(out->path);
	*out = (struct output){ .fd = -1 };
}
