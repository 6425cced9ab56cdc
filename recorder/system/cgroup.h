/* Finding cgroups in the hierarchy that perf events use. */
#pragma once

#include <limits.h>

struct prec_error;

/* Where that hierarchy is mounted: version 1's perf_event controller, or else version 2. */
int cgroup_find_mount(char path[PATH_MAX], struct prec_error *err);

/* Open the folder of a cgroup, named from the hierarchy's root. Returns the descriptor. */
int cgroup_open(const char *name, struct prec_error *err);

/* Returns 0 to go on, or -1 with @err set. */
typedef int cgroup_visitor(void *context, const char *name, struct prec_error *err);

/*
 * Visit the cgroups in a comma-separated list. An item with one of {}[]()|*+?^$ in it is a
 * regular expression, which stands for every cgroup whose name it matches.
 */
int cgroup_each(const char *list, cgroup_visitor *visit, void *context, struct prec_error *err);
