/* Reading sysfs, tracefs and the kernel's settings. */
#include "recorder/system/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/base/io.h"

PREC_PRINTF(3, 0)
static int open_formatted(int dir, int flags, const char *format, va_list arguments)
{
	char path[PATH_MAX];

	if (vsnprintf(path, sizeof(path), format, arguments) >= (int)sizeof(path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	return openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
}

bool sysfs_read(char text[SYSFS_TEXT_BYTES], int dir, const char *format, ...)
{
	va_list arguments;
	ssize_t length;
	int fd;

	va_start(arguments, format);
	fd = open_formatted(dir, 0, format, arguments);
	va_end(arguments);
	if (fd < 0)
		return false;
	length = prec_read_at(fd, text, SYSFS_TEXT_BYTES - 1, 0);
	close(fd);
	if (length < 0)
		return false;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	text[length] = '\0';
	return true;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int read_names(DIR *folder, struct name_list *list, struct prec_error *err)
{
	for (struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_name[0] == '.')
			continue;
		if (!prec_grow(list->names, list->capacity, list->count + 1))
			return prec_fail_memory(err);
		list->names[list->count] = strdup(entry->d_name);
		if (!list->names[list->count])
			return prec_fail_memory(err);
		list->count++;
	}
	if (list->count)
		qsort(list->names, list->count, sizeof(*list->names), compare_names);
	return 0;
}

int sysfs_list(struct name_list *list, struct prec_error *err, int dir, const char *format, ...)
{
	va_list arguments;
	DIR *folder;
	int fd, result;

	*list = (struct name_list){ 0 };
	va_start(arguments, format);
	fd = open_formatted(dir, O_DIRECTORY, format, arguments);
	va_end(arguments);
	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
		return 0;
	if (fd < 0)
		return prec_fail_os(err, errno, "cannot list the machine's events");
	folder = fdopendir(fd);
	if (!folder) {
		close(fd);
		return prec_fail_memory(err);
	}
	result = read_names(folder, list, err);
	closedir(folder);
	return result;
}

void name_list_deinit(struct name_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->names[i]);
	free(list->names);
}

int sysfs_online_cpus(const char *root, struct cpu_map *map, struct prec_error *err)
{
	char text[SYSFS_TEXT_BYTES];

	if (!sysfs_read(text, AT_FDCWD, "%s/devices/system/cpu/online", root))
		return prec_fail_os(err, errno, "cannot read %s/devices/system/cpu/online", root);
	if (cpu_map_parse(map, text, err))
		return -1;
	return map->count ? 0
			  : prec_fail(err, PREC_ERROR_MALFORMED, "%s lists no online CPU", root);
}

int sysfs_topology(const char *root, struct cpu cpu, const char *file, int otherwise)
{
	char text[SYSFS_TEXT_BYTES];

	if (!sysfs_read(text, AT_FDCWD, "%s/devices/system/cpu/cpu%d/topology/%s", root, cpu.number,
			file))
		return otherwise;
	return (int)strtol(text, NULL, 10);
}

long kernel_setting(const char *name, long otherwise)
{
	char text[SYSFS_TEXT_BYTES];

	if (!sysfs_read(text, AT_FDCWD, "/proc/sys/kernel/%s", name))
		return otherwise;
	return strtol(text, NULL, 10);
}
