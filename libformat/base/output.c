#include "libformat/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Room for any path that can be opened, and a suffix. */
enum {
	SUFFIXED_MAX = PATH_MAX + 16
};

static bool is_file(const char *path, const struct stat *wanted)
{
	struct stat st;

	return stat(path, &st) == 0 && st.st_dev == wanted->st_dev && st.st_ino == wanted->st_ino;
}

/* Even where it leads to a regular file, a link such as /dev/stdout must not be renamed over. */
static bool is_link_to(const char *path, int fd)
{
	struct stat st;

	return lstat(path, &st) == 0 && S_ISLNK(st.st_mode) && fstat(fd, &st) == 0 &&
	       S_ISREG(st.st_mode) && is_file(path, &st);
}

int prec_output_open(struct prec_output *out, const char *path, struct prec_error *err)
{
	struct stat st;

	*out = (struct prec_output){ .fd = -1, .path = strdup(path) };
	if (!out->path)
		return prec_fail_memory(err);
	if (strcmp(path, "-") == 0 || is_link_to(path, STDOUT_FILENO)) {
		out->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	} else if (is_link_to(path, STDERR_FILENO)) {
		out->fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
	} else if (stat(path, &st) == 0 && !S_ISREG(st.st_mode)) {
		out->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	} else if (asprintf(&out->temp_path, "%s.tmpXXXXXX", path) < 0) {
		out->temp_path = NULL;
		errno = ENOMEM;
	} else {
		out->fd = mkostemp(out->temp_path, O_CLOEXEC);
	}
	if (out->fd >= 0)
		return 0;
	prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot create %s", path);
	prec_error_remedy(err, "name another output with -o");
	prec_output_close(out);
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

int prec_output_publish(struct prec_output *out, struct prec_error *err)
{
	char *temp_path = out->temp_path;

	if (!temp_path)
		return 0;
	if (keep_previous(out->path))
		return prec_fail_os(err, errno, "cannot keep %s as %s.old", out->path, out->path);
	if (rename(temp_path, out->path))
		return prec_fail_os(err, errno, "cannot rename %s to %s", temp_path, out->path);
	out->temp_path = NULL;
	free(temp_path);
	return 0;
}

/* A folder that cannot be opened or synced puts only the new name at risk, and not the data. */
static void sync_folder(const char *path)
{
	char copy[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s", path);
	int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
}

int prec_output_commit(struct prec_output *out, struct prec_error *err)
{
	/* Pipes and terminals cannot be synced. */
	if (fdatasync(out->fd))
		return errno == EINVAL || errno == EROFS
			       ? prec_output_publish(out, err)
			       : prec_fail_os(err, errno, "cannot write %s", out->path);
	if (prec_output_publish(out, err))
		return -1;
	sync_folder(out->path);
	return 0;
}

void prec_output_close(struct prec_output *out)
{
	struct prec_output closing = *out;

	if (closing.path && closing.fd >= 0) {
		close(closing.fd);
		if (closing.temp_path)
			unlink(closing.temp_path);
	}
	*out = (struct prec_output){ .fd = -1 };
	free(closing.temp_path);
	free(closing.path);
}

int prec_output_check_input(const char *output, const char *input, struct prec_error *err)
{
	char old[SUFFIXED_MAX];
	struct stat st;

	if (strcmp(output, "-") == 0 ||
	    (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &st) : stat(input, &st)))
		return 0;
	snprintf(old, sizeof(old), "%s.old", output);
	if (!is_file(output, &st) && !(access(output, F_OK) == 0 && is_file(old, &st)))
		return 0;
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0, "writing %s would replace the input %s", output,
		       input);
	prec_error_remedy(err, "name another output with -o");
	return -1;
}
