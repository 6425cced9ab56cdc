/*
 * Sets of CPUs. A CPU's number is a `struct cpu` and a position in a map is a size_t, so that
 * one cannot be passed for the other: CPU lists can skip numbers.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct prec_error;

/* CPU numbers are below this. */
#define CPU_NUMBER_LIMIT 65536

struct cpu {
	int number;
};

/* Wherever the task runs. */
#define CPU_ANY ((struct cpu){ -1 })

/* Ascending and without repeats. All zeros is the empty map. */
struct cpu_map {
	struct cpu *cpus;
	size_t count, capacity;
};

/* Parse a list such as "0,2-3" into the empty @map. An empty text gives an empty map. */
int cpu_map_parse(struct cpu_map *map, const char *text, struct prec_error *err);
int cpu_map_add(struct cpu_map *map, struct cpu cpu, struct prec_error *err);
int cpu_map_add_all(struct cpu_map *map, const struct cpu_map *from, struct prec_error *err);
void cpu_map_intersect(struct cpu_map *map, const struct cpu_map *with);
void cpu_map_deinit(struct cpu_map *map);

/* Whether @cpu is in the map; if so, and @index is not NULL, where. */
bool cpu_map_find(const struct cpu_map *map, struct cpu cpu, size_t *index);
bool cpu_map_equal(const struct cpu_map *a, const struct cpu_map *b);

/* Fill the empty @map. @sysfs is where that is mounted, here and below. */
int cpu_map_online(const char *sysfs, struct cpu_map *map, struct prec_error *err);

/* The number that a file in a CPU's topology folder starts with; @otherwise if there is none. */
int cpu_topology(const char *sysfs, struct cpu cpu, const char *file, int otherwise);

/* Every CPU that this machine can have has a number below this. */
unsigned cpu_count_possible(void);
