/* PMUs, as sysfs describes them under bus/event_source/devices. */
#include "recorder/event/catalog.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/cli/values.h"
#include "recorder/event/tracers.h"

#define PMU_FOLDER "%s/bus/event_source/devices"

void catalog_init(struct event_catalog *catalog, const char *sysfs)
{
	*catalog = (struct event_catalog){ .sysfs = sysfs, .tracefs = -1 };
}

void catalog_deinit(struct event_catalog *catalog)
{
	for (size_t i = 0; i < catalog->pmu_count; i++)
		cpu_map_deinit(&catalog->pmus[i].cpus);
	free(catalog->pmus);
	programs_deinit(&catalog->programs);
	if (catalog->tracefs >= 0)
		close(catalog->tracefs);
}

bool pmu_read(const struct pmu *pmu, const char *folder, const char *name, const char *suffix,
	      char text[SYSFS_TEXT_BYTES])
{
	return pseudofs_read(text, SYSFS_TEXT_BYTES, AT_FDCWD, PMU_FOLDER "/%s/%s/%s%s", pmu->sysfs,
			     pmu->name, folder, name, suffix);
}

uint64_t pmu_number(const struct pmu *pmu, const char *path, int base, uint64_t otherwise)
{
	char text[SYSFS_TEXT_BYTES];

	return pmu_read(pmu, ".", path, "", text) ? strtoull(text, NULL, base) : otherwise;
}

int pmu_list(const struct pmu *pmu, const char *folder, struct folder_listing *list,
	     struct prec_error *err)
{
	return pseudofs_list(list, err, AT_FDCWD, PMU_FOLDER "/%s/%s", pmu->sysfs, pmu->name,
			     folder);
}

/* A folder without a type is no PMU, and is passed over. */
static int load_pmu(struct event_catalog *catalog, const char *name, struct prec_error *err)
{
	struct pmu *pmu = &catalog->pmus[catalog->pmu_count];
	char text[SYSFS_TEXT_BYTES];
	uint64_t type;

	*pmu = (struct pmu){ .sysfs = catalog->sysfs };
	snprintf(pmu->name, sizeof(pmu->name), "%s", name);
	if (!pmu_read(pmu, ".", "type", "", text) || !parse_number(text, &type) ||
	    type > UINT32_MAX)
		return 0;
	pmu->type = type;
	pmu->tracer = tracer_by_name(name);
	pmu->is_tracer = pmu->tracer || pmu_number(pmu, "nr_addr_filters", 10, 0);
	pmu->has_cpus = pmu_read(pmu, ".", "cpumask", "", text);
	/* SPE's mask names the cores that have it. Of the tracers, only PCIe's follows no task. */
	pmu->is_uncore = pmu->has_cpus && (!pmu->is_tracer || pmu->tracer == PREC_TRACER_HISI_PTT);
	pmu->has_cpus = pmu->has_cpus || pmu_read(pmu, ".", "cpus", "", text);
	pmu->is_core =
		!pmu->is_uncore && !pmu->is_tracer && (pmu->has_cpus || strcmp(name, "cpu") == 0);
	catalog->pmu_count++;
	catalog->core_count += pmu->is_core;
	if (pmu->has_cpus && cpu_map_parse(&pmu->cpus, text, err))
		return blame(err, "the CPUs of PMU %s", name);
	return 0;
}

static int compare_pmus(const void *left, const void *right)
{
	const struct pmu *a = left, *b = right;

	if (a->is_core != b->is_core)
		return a->is_core ? -1 : 1;
	if (a->is_core && a->type != b->type)
		return a->type < b->type ? -1 : 1;
	return strverscmp(a->name, b->name);
}

int catalog_load_pmus(struct event_catalog *catalog, struct prec_error *err)
{
	struct folder_listing list;

	if (catalog->pmus)
		return 0;
	if (pseudofs_list(&list, err, AT_FDCWD, PMU_FOLDER, catalog->sysfs))
		return -1;
	catalog->pmus = calloc(list.count + 1, sizeof(*catalog->pmus));
	int result = catalog->pmus ? 0 : prec_fail_memory(err);

	for (size_t i = 0; !result && i < list.count; i++)
		result = load_pmu(catalog, list.entries[i]->d_name, err);
	if (!result)
		qsort(catalog->pmus, catalog->pmu_count, sizeof(*catalog->pmus), compare_pmus);
	folder_listing_deinit(&list);
	return result;
}

const struct pmu *catalog_find_pmu(const struct event_catalog *catalog, const char *name)
{
	for (size_t i = 0; name && i < catalog->pmu_count; i++) {
		if (strcmp(catalog->pmus[i].name, name) == 0)
			return &catalog->pmus[i];
	}
	return NULL;
}

/* The name itself, or the name and the number of an instance. */
static bool matches_instance(const char *name, const char *pattern)
{
	size_t length = strlen(pattern);
	const char *number;

	if (fnmatch(pattern, name, 0) == 0)
		return true;
	if (strncmp(name, pattern, length) != 0)
		return false;
	number = name + length + (name[length] == '_');
	return isdigit((unsigned char)*number) && !number[strspn(number, "0123456789abcdef")];
}

bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
	return matches_instance(pmu->name, pattern) ||
	       (prec_starts_with(pmu->name, "uncore_") && matches_instance(pmu->name + 7, pattern));
}

bool pmu_find_alias(const struct pmu *pmu, const char *name, char alias[NAME_MAX + 1],
		    char terms[SYSFS_TEXT_BYTES])
{
	/* Files with a dot in their name hold an event's scale, unit and so on. */
	if (strpbrk(name, "./") || snprintf(alias, NAME_MAX + 1, "%s", name) > NAME_MAX)
		return false;
	if (pmu_read(pmu, "events", alias, "", terms))
		return true;
	for (char *at = alias; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return pmu_read(pmu, "events", alias, "", terms);
}

uint64_t *attr_config_field(struct prec_attr *attr, const char *name)
{
	uint64_t *fields[] = { &attr->config, &attr->config1, &attr->config2, &attr->config3,
			       &attr->config4 };
	static const char *const names[] = { "config", "config1", "config2", "config3", "config4" };

	for (size_t i = 0; i < PREC_COUNT_OF(names); i++) {
		if (strcmp(name, names[i]) == 0)
			return fields[i];
	}
	return NULL;
}

/* The mask for a list such as "0-7,32-35"; 0 if it is not one. */
static uint64_t parse_bits(const char *text)
{
	uint64_t mask = 0;

	for (int64_t first, last; *text;) {
		if (!parse_next_range(&text, &first, &last) || first < 0 || last > 63)
			return 0;
		mask |= (UINT64_MAX >> (63 - last)) & (UINT64_MAX << first);
	}
	return mask;
}

/* The field and the bits of a term: NULL and 0 if they make no sense. False if there is none. */
static bool find_format(const struct pmu *pmu, const char *term, struct prec_attr *attr,
			uint64_t **field, uint64_t *mask)
{
	char text[SYSFS_TEXT_BYTES], *bits = text;

	if (!pmu_read(pmu, "format", term, "", text))
		return false;
	*field = attr_config_field(attr, strsep(&bits, ":"));
	*mask = bits ? parse_bits(bits) : 0;
	return true;
}

uint64_t pmu_format_mask(const struct pmu *pmu, const char *term)
{
	uint64_t *field, mask;

	return find_format(pmu, term, &(struct prec_attr){ 0 }, &field, &mask) ? mask : 0;
}

uint64_t pmu_get_format(const struct pmu *pmu, const char *term, const struct prec_attr *attr)
{
	struct prec_attr copy = *attr;
	uint64_t *field, mask, value = 0;

	if (!find_format(pmu, term, &copy, &field, &mask) || !field)
		return 0;
	for (uint64_t bit = 1; mask; mask &= mask - 1, bit <<= 1)
		value |= *field & mask & -mask ? bit : 0;
	return value;
}

int pmu_set_format(const struct pmu *pmu, const char *term, uint64_t value, struct prec_attr *attr,
		   struct prec_error *err)
{
	uint64_t *field, mask;
	int width;

	if (!find_format(pmu, term, attr, &field, &mask))
		return 1;
	if (!field || !mask)
		return prec_fail(err, PREC_ERROR_MALFORMED,
				 "cannot understand %s's format for '%s'", pmu->name, term);
	width = __builtin_popcountll(mask);
	if (width < 64 && value >> width)
		return refuse(err, "%s=0x%" PRIx64 " is too large: %s takes at most 0x%" PRIx64,
			      term, value, pmu->name, UINT64_MAX >> (64 - width));

	/* The value's bits, lowest first, go to the mask's. */
	for (*field &= ~mask; mask; mask &= mask - 1, value >>= 1) {
		if (value & 1)
			*field |= mask & -mask;
	}
	return 0;
}
