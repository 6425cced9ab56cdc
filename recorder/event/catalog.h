/*
 * The events that a machine offers: its PMUs and its tracepoints, each read from the sysfs root
 * when first needed, so that a run with software events alone reads neither.
 */
#pragma once

#include "recorder/event/event.h"
#include "recorder/probe/programs.h"
#include "recorder/system/pseudofs.h"

/* The most of tracefs's lists of probes that is read. */
#define PROBE_LIST_BYTES (64 << 20)

struct pmu {
	char name[NAME_MAX + 1];
	const char *sysfs;
	uint32_t type;
	bool is_core;	/* Counts what the generic hardware events name. */
	bool is_uncore; /* Counts for a part of the machine and not for a task, on `cpus` only. */
	bool is_tracer; /* Writes a hardware trace, of the kind `tracer`. */
	enum prec_tracer tracer;
	bool has_cpus;
	struct cpu_map cpus;
};

struct event_catalog {
	const char *sysfs;
	struct pmu *pmus; /* NULL until loaded. Core PMUs first, by type; then the rest, by name. */
	size_t pmu_count, core_count;
	int tracefs;		       /* Its `events` folder; -1 until it is opened. */
	struct program_files programs; /* None, until it is given its options. */
};

void catalog_init(struct event_catalog *catalog, const char *sysfs);
void catalog_deinit(struct event_catalog *catalog);

int catalog_load_pmus(struct event_catalog *catalog, struct prec_error *err);

/* Among those loaded; NULL if there is none. */
const struct pmu *catalog_find_pmu(const struct event_catalog *catalog, const char *name);

/* Whether a name or glob selects this PMU: "imc" and "uncore_imc" both select uncore_imc_0. */
bool pmu_matches(const struct pmu *pmu, const char *pattern);

/* Read FOLDER/NAME with SUFFIX after it, from the PMU's folder. */
bool pmu_read(const struct pmu *pmu, const char *folder, const char *name, const char *suffix,
	      char text[SYSFS_TEXT_BYTES]);
uint64_t pmu_number(const struct pmu *pmu, const char *path, int base, uint64_t otherwise);
int pmu_list(const struct pmu *pmu, const char *folder, struct folder_listing *list,
	     struct prec_error *err);

/* Find one of the PMU's named events in either case. Gives its file's name and its terms. */
bool pmu_find_alias(const struct pmu *pmu, const char *name, char alias[NAME_MAX + 1],
		    char terms[SYSFS_TEXT_BYTES]);

/* Put @value into the attr's bits for a term of the PMU's format. 1 if there is no such term. */
int pmu_set_format(const struct pmu *pmu, const char *term, uint64_t value, struct prec_attr *attr,
		   struct prec_error *err);

/* A term's value in the attr, and its bits in their field. Both are 0 if there is no such term. */
uint64_t pmu_get_format(const struct pmu *pmu, const char *term, const struct prec_attr *attr);
uint64_t pmu_format_mask(const struct pmu *pmu, const char *term);

/* The attr's field that "config", "config1" and so on name; otherwise NULL. */
uint64_t *attr_config_field(struct prec_attr *attr, const char *name);

/* Open tracefs: where it is mounted, or else through a private mount if we may make one. */
int catalog_open_tracefs(struct event_catalog *catalog, struct prec_error *err);

/* Returns 0 to go on, or -1 with @err set. */
typedef int tracepoint_visitor(void *context, const char *system, const char *name,
			       struct prec_error *err);

/* Visit the tracepoints that match two globs, in order. tracefs must be open. */
int catalog_each_tracepoint(const struct event_catalog *catalog, const char *systems,
			    const char *names, tracepoint_visitor *visit, void *context,
			    struct prec_error *err);

/* Give @event the tracepoint's id, name and format. */
int catalog_read_tracepoint(const struct event_catalog *catalog, const char *system,
			    const char *name, struct event *event, struct prec_error *err);
