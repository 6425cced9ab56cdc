/* Sets of CPUs, as sorted arrays. */
#include "recorder/system/cpumap.h"

#include <errno.h>
#include <stdlib.h>

#include "libformat/cli/values.h"
#include "recorder/system/pseudofs.h"

/* Where @cpu is, or would go. */
static size_t position_of(const struct cpu_map *map, struct cpu cpu)
{
	size_t low = 0, high = map->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (map->cpus[middle].number < cpu.number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool cpu_map_find(const struct cpu_map *map, struct cpu cpu, size_t *index)
{
	size_t position = position_of(map, cpu);

	if (position == map->count || map->cpus[position].number != cpu.number)
		return false;
	if (index)
		*index = position;
	return true;
}

int cpu_map_add(struct cpu_map *map, struct cpu cpu, struct prec_error *err)
{
	size_t at = position_of(map, cpu);

	if (cpu_map_find(map, cpu, NULL))
		return 0;
	if (!prec_grow(map->cpus, map->capacity, map->count + 1))
		return prec_fail_memory(err);
	memmove(map->cpus + at + 1, map->cpus + at, (map->count++ - at) * sizeof(cpu));
	map->cpus[at] = cpu;
	return 0;
}

int cpu_map_add_all(struct cpu_map *map, const struct cpu_map *from, struct prec_error *err)
{
	for (size_t i = 0; i < from->count; i++) {
		if (cpu_map_add(map, from->cpus[i], err))
			return -1;
	}
	return 0;
}

int cpu_map_parse(struct cpu_map *map, const char *text, struct prec_error *err)
{
	for (const char *at = text; *at;) {
		int64_t first, last;

		if (!parse_next_range(&at, &first, &last) || first < 0 || last >= CPU_NUMBER_LIMIT)
			return refuse(err, "'%s' is not a list such as 0,2-3 of CPUs below %d",
				      text, CPU_NUMBER_LIMIT);
		for (int64_t number = first; number <= last; number++) {
			if (cpu_map_add(map, (struct cpu){ (int)number }, err))
				return -1;
		}
	}
	return 0;
}

void cpu_map_intersect(struct cpu_map *map, const struct cpu_map *with)
{
	size_t kept = 0;

	for (size_t i = 0; i < map->count; i++) {
		if (cpu_map_find(with, map->cpus[i], NULL))
			map->cpus[kept++] = map->cpus[i];
	}
	map->count = kept;
}

bool cpu_map_equal(const struct cpu_map *a, const struct cpu_map *b)
{
	return a->count == b->count &&
	       (!a->count || memcmp(a->cpus, b->cpus, a->count * sizeof(*a->cpus)) == 0);
}

void cpu_map_deinit(struct cpu_map *map)
{
	free(map->cpus);
	*map = (struct cpu_map){ 0 };
}

int cpu_map_online(const char *sysfs, struct cpu_map *map, struct prec_error *err)
{
	char text[SYSFS_TEXT_BYTES];

	if (!pseudofs_read(text, sizeof(text), AT_FDCWD, "%s/devices/system/cpu/online", sysfs))
		return prec_fail_os(err, errno, "cannot read %s/devices/system/cpu/online", sysfs);
	if (cpu_map_parse(map, text, err))
		return -1;
	return map->count ? 0
			  : prec_fail(err, PREC_ERROR_MALFORMED, "%s lists no online CPU", sysfs);
}

int cpu_topology(const char *sysfs, struct cpu cpu, const char *file, int otherwise)
{
	return (int)pseudofs_number(otherwise, "%s/devices/system/cpu/cpu%d/topology/%s", sysfs,
				    cpu.number, file);
}

/* The list ends in the highest number that a CPU can have. */
unsigned cpu_count_possible(void)
{
	char list[SYSFS_TEXT_BYTES] = "", *last = list;

	pseudofs_read(list, sizeof(list), AT_FDCWD, "/sys/devices/system/cpu/possible");
	while (strpbrk(last, ",-"))
		last++;
	return strtoul(last, NULL, 10) + 1;
}
