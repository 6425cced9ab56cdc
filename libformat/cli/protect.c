#include "libformat/cli/protect.h"

#include "libformat/base/io.h"
#include "libformat/cli/path.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	START_BYTES = 72,
	APPLICATION_ID_AT = 68,
};

/* Any thread may add to them. They are checked while none does. */
static struct {
	pthread_mutex_t lock;
	struct protected_input {
		char *path;
		struct stat st;
	} * items;
	size_t count, capacity;
} inputs = { .lock = PTHREAD_MUTEX_INITIALIZER };

int protect_input(const char *path, struct prec_error *err)
{
	struct protected_input input;

	if (!path ||
	    (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &input.st) : stat(path, &input.st)))
		return 0;
	if (!S_ISREG(input.st.st_mode) && !S_ISDIR(input.st.st_mode))
		return 0;
	pthread_mutex_lock(&inputs.lock);
	input.path =
		prec_grow(inputs.items, inputs.capacity, inputs.count + 1) ? strdup(path) : NULL;
	if (input.path)
		inputs.items[inputs.count++] = input;
	pthread_mutex_unlock(&inputs.lock);
	return input.path ? 0 : prec_fail_memory(err);
}

int advise_other_output(struct prec_error *err)
{
	return advise(err, "name another output with -o");
}

static int check_inputs(const char *name, const struct stat *file, struct prec_error *err)
{
	for (size_t i = 0; i < inputs.count; i++) {
		if (!is_same_file(file, &inputs.items[i].st))
			continue;
		prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
			       "cannot write %s: %s is an input, and the input would be lost", name,
			       inputs.items[i].path);
		return advise_other_output(err);
	}
	return 0;
}

int protect_check_descriptor(const char *name, int fd, struct prec_error *err)
{
	struct stat st;

	return !inputs.count || fstat(fd, &st) ? 0 : check_inputs(name, &st, err);
}

static bool has_at(const char *path, size_t offset, const char *bytes)
{
	char start[START_BYTES] = "";
	int fd = prec_open_regular(AT_FDCWD, path);

	if (fd < 0)
		return false;
	prec_read_at(fd, start, sizeof(start), 0);
	close(fd);
	return memcmp(start + offset, bytes, strlen(bytes)) == 0;
}

bool file_is_database(const char *path)
{
	return has_at(path, 0, "SQLite format 3") && has_at(path, APPLICATION_ID_AT, "P2SQ");
}

static int refuse_to_replace(const char *name, const char *path, const char *what,
			     struct prec_error *err)
{
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0, "cannot write %s: %s is %s, and would be lost",
		       name, path, what);
	return advise_other_output(err);
}

static int check_file(const char *name, const char *path, struct prec_error *err)
{
	struct stat st;

	if (stat(path, &st))
		return 0;
	if (check_inputs(name, &st, err))
		return -1;
	if (has_at(path, 0, "\177ELF") || (st.st_mode & S_IXUSR && has_at(path, 0, "#!")))
		return refuse_to_replace(name, path, "a program", err);
	return 0;
}

/* A perf.data directory is made of data, data.N and kcore_dir/kallsyms. */
static int check_directory(const char *name, const char *target, struct prec_error *err)
{
	struct path_text folder = path_folder(target);
	const char *part = basename(target);
	struct stat st;
	int end = 0;

	if (!strcmp(part, "kallsyms"))
		folder = path_printf("%s./kcore_dir/..", folder.text);
	else if (strcmp(part, "data") != 0 && (sscanf(part, "data.%*[0-9]%n", &end) || part[end]))
		return 0;
	struct path_text header = path_printf("%s/data", folder.text);

	if (!has_at(header.text, 0, "PERFILE2") && !has_at(header.text, 0, "2ELIFREP"))
		return 0;
	return stat(folder.text, &st) ? 0 : check_inputs(name, &st, err);
}

int protect_check_name(const char *name, const char *target, bool is_database,
		       struct prec_error *err)
{
	if (check_directory(name, target, err))
		return -1;
	if (access(target, F_OK))
		return 0;
	if (check_file(name, target, err) ||
	    check_file(name, path_printf("%s.old", target).text, err))
		return -1;
	if (!is_database && file_is_database(target))
		return refuse_to_replace(name, target, "a database of perf2sql's", err);
	return 0;
}
