/* Reading the small files and the folders of sysfs and tracefs. */
#pragma once

#include <limits.h>

#include "libformat/base/error.h"
#include "libformat/base/map.h"
#include "recorder/system/cpumap.h"

/* The kernel shows at most a page in a sysfs file. */
#define SYSFS_TEXT_BYTES 4096

/*
 * Read the file at a formatted path, relative to @dir (or AT_FDCWD), without its final white
 * space. False, with errno set, if it cannot be read.
 */
PREC_PRINTF(3, 4) bool sysfs_read(char text[SYSFS_TEXT_BYTES], int dir, const char *format, ...);

/* The sorted names in a folder, but for hidden ones. A folder that is absent has none. */
struct name_list {
	char **names;
	size_t count, capacity;
};

/* Call name_list_deinit() whatever the result. */
PREC_PRINTF(4, 5)
int sysfs_list(struct name_list *list, struct prec_error *err, int dir, const char *format, ...);
void name_list_deinit(struct name_list *list);

/* @root is where sysfs is mounted, here and below. */
int sysfs_online_cpus(const char *root, struct cpu_map *map, struct prec_error *err);

/* The number that a file in a CPU's topology folder starts with; @otherwise if there is none. */
int sysfs_topology(const char *root, struct cpu cpu, const char *file, int otherwise);

/* The value of kernel.NAME; @otherwise if it cannot be read. */
long kernel_setting(const char *name, long otherwise);
