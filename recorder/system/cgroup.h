/* Finding cgroups in the hierarchy that perf events use. */
#pragma once

#include "libformat/base/error.h"
#include "recorder/system/proc.h"

/* Open the folder of a cgroup, named from the hierarchy's root. Returns the descriptor. */
int cgroup_open(const char *name, struct prec_error *err);

/* Append the threads of a cgroup, and of those below it. */
int cgroup_list_threads(const char *name, struct pid_set *out, struct prec_error *err);

/* Both return 0 to go on, or -1 with @err set. */
typedef int cgroup_walker(void *context, const char *path, uint64_t id, struct prec_error *err);
typedef int cgroup_visitor(void *context, const char *name, struct prec_error *err);

/* Visit every cgroup, parents first. A path starts with a slash, as in the kernel's records. */
int cgroup_walk(cgroup_walker *visit, void *context, struct prec_error *err);

/*
 * Visit the cgroups in a comma-separated list. An item with one of {}[]()|*+?^$ in it is a
 * regular expression, which stands for every cgroup whose name it matches.
 */
int cgroup_each(const char *list, cgroup_visitor *visit, void *context, struct prec_error *err);
