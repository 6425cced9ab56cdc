/*
 * Atomic, private outputs. The bytes go to a file with no name where the file system has those,
 * and it is renamed into place only after a sync, so the final name always holds a whole file.
 */
#include "tools/perfq/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_INPUTS 4

static struct stat inputs[MAX_INPUTS];
static size_t input_count;

static bool is_input(const struct stat *file)
{
	for (size_t i = 0; i < input_count; i++)
		if (inputs[i].st_dev == file->st_dev && inputs[i].st_ino == file->st_ino)
			return true;
	return false;
}

void output_protect(const char *path)
{
	struct stat file;

	if (stat(path, &file) == 0 && !is_input(&file) && input_count < MAX_INPUTS)
		inputs[input_count++] = file;
}

static int fail_write(const struct output *output, struct error *err)
{
	return fail(err, "cannot write %s: %s", output->path, strerror(errno ? errno : EIO));
}

static int check_not_input(const char *path, struct error *err)
{
	struct stat file;

	if (stat(path, &file) == 0 && is_input(&file))
		return fail(err,
			    "the output would replace %s, which is an input; choose another -o",
			    path);
	return 0;
}

static int open_temporary(struct output *output)
{
	char folder[PATH_MAX];

	if (asprintf(&output->temporary, "%s.tmp%d", output->path, (int)getpid()) < 0) {
		output->temporary = NULL;
		return -1;
	}
	snprintf(folder, sizeof(folder), "%s", output->path);
	int fd = open(dirname(folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

	/* Giving it a name later takes /proc. */
	output->unnamed = fd >= 0 && access("/proc/self/fd", X_OK) == 0;
	if (output->unnamed)
		return fd;
	if (fd >= 0)
		close(fd);
	unlink(output->temporary);
	return open(output->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
}

/* Renaming would replace a device, a pipe or the link /dev/stdout, rather than write to it. */
static bool is_stream(const char *path)
{
	struct stat file, out;

	if (stat(path, &file) != 0)
		return false;
	if (!S_ISREG(file.st_mode))
		return true;
	return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file.st_dev &&
	       out.st_ino == file.st_ino;
}

int output_open(struct output *output, const char *path, struct error *err)
{
	char old[PATH_MAX + sizeof(".old")];

	if (!path || strcmp(path, "-") == 0) {
		*output = (struct output){ .file = stdout, .path = "the standard output" };
		return 0;
	}
	*output = (struct output){ .path = path };
	snprintf(old, sizeof(old), "%s.old", path);
	if (check_not_input(path, err) || (access(path, F_OK) == 0 && check_not_input(old, err)))
		return -1;

	int fd = is_stream(path) ? open(path, O_WRONLY | O_CLOEXEC) : open_temporary(output);

	output->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (output->file)
		return 0;
	fail_write(output, err);
	if (fd >= 0)
		close(fd);
	output_discard(output);
	return -1;
}

static int name_temporary(struct output *output)
{
	char self[64];

	if (!output->unnamed)
		return 0;
	snprintf(self, sizeof(self), "/proc/self/fd/%d", fileno(output->file));
	unlink(output->temporary);
	if (linkat(AT_FDCWD, self, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW))
		return -1;
	output->unnamed = false;
	return 0;
}

/* A link keeps the previous file under both names, so that the final one never goes missing. */
static int keep_previous(const char *path)
{
	char old[PATH_MAX + sizeof(".old")];

	if (access(path, F_OK) != 0)
		return 0;
	snprintf(old, sizeof(old), "%s.old", path);
	unlink(old);
	if (link(path, old) == 0 || errno == EEXIST)
		return 0;
	return rename(path, old);
}

static int publish(struct output *output)
{
	sigset_t all, before;

	if (fflush(output->file) || ferror(output->file))
		return -1;
	if (!output->temporary)
		return 0;
	if (fsync(fileno(output->file)))
		return -1;

	/* A signal waits for as long as the file has a temporary name. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	bool failed = name_temporary(output) || keep_previous(output->path) ||
		      rename(output->temporary, output->path);

	sigprocmask(SIG_SETMASK, &before, NULL);
	return failed ? -1 : 0;
}

int output_commit(struct output *output, struct error *err)
{
	int result = publish(output) ? fail_write(output, err) : 0;

	output_discard(output);
	return result;
}

void output_discard(struct output *output)
{
	if (output->file && output->file != stdout)
		fclose(output->file);
	if (output->temporary && !output->unnamed)
		unlink(output->temporary);
	free(output->temporary);
	*output = (struct output){ 0 };
}
