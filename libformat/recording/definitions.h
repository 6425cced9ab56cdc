/*
 * All that a recording says apart from its records and attachments: events, facts, binaries and
 * problems. Readers of either format fill one in, and the writer keeps one to repeat at each
 * checkpoint. Whatever is added is copied. A zeroed set is empty.
 */
#pragma once

#include "libformat/record/binary.h"
#include "libformat/record/events.h"
#include "libformat/recording/problem.h"

/* Facts are text; numbers are decimal. spec/container.md says what each one means. */
#define PREC_FACT_HOSTNAME "hostname"
#define PREC_FACT_KERNEL "kernel"	  /* uname -r */
#define PREC_FACT_ARCH "arch"		  /* uname -m */
#define PREC_FACT_COMMAND "command"	  /* The recorder's whole command line. */
#define PREC_FACT_RECORDER "recorder"	  /* Its name and version. */
#define PREC_FACT_CPU_MODEL "cpu_model"	  /* As /proc/cpuinfo names it. */
#define PREC_FACT_CPU_ID "cpu_id"	  /* "GenuineIntel,6,78,3"; on arm64, the MIDR as "0x..." */
#define PREC_FACT_CPU_COUNT "cpu_count"	  /* Online. */
#define PREC_FACT_MEMORY_KIB "memory_kib" /* Total. */
#define PREC_FACT_BOOT_ID "boot_id"
#define PREC_FACT_CONTINUED "continued"	    /* 1 if the run goes on in another file, or else 0. */
#define PREC_FACT_EXIT_STATUS "exit_status" /* Of the command, if that ended the run. */
/* How many runs were asked for. A RESUME record begins each but the first. */
#define PREC_FACT_REPEATS "repeats"
/* Which departures all have an UNSEEN record: the sum of these. */
#define PREC_FACT_LOOKOUTS "lookouts"
#define PREC_LOOKOUT_CPUS 1
#define PREC_LOOKOUT_CGROUPS 2
#define PREC_FACT_PAGE_SIZE "page_size"
#define PREC_FACT_CLOCK_ID "clock_id"
/* One instant on two clocks: the recording's, and nanoseconds since 1970. */
#define PREC_FACT_CLOCK_NS "clock_ns"
#define PREC_FACT_WALL_NS "wall_ns"
/* When recording into this file began and ended, on the recording's clock. */
#define PREC_FACT_START_NS "start_ns"
#define PREC_FACT_END_NS "end_ns"
/* Present if the events were on before that start: the file is a later piece of a run. */
#define PREC_FACT_MIDWAY "midway"
/* When the run began: the same in all its files. */
#define PREC_FACT_RUN_NS "run_ns"
/* An overwritten ring whose oldest record is later than this has lost none. */
#define PREC_FACT_WRAPPED_NS "wrapped_ns"
/* CPU time that the profiled tasks used while they were sampled. */
#define PREC_FACT_USER_NS "user_ns"
#define PREC_FACT_SYSTEM_NS "system_ns"
/* The mask of the user registers that were asked for; samples may hold more, for unwinding. */
#define PREC_FACT_USER_REGS "user_regs"
/* Before a number: "BEGIN,BEGIN END,END NAME", the events of a span between two, by number. */
#define PREC_FACT_SPAN "span_"
#define PREC_MAX_TRACES 64 /* That number is below this. */
/* perf's TIME_CONV as "shift mult zero cycles mask cap_short", for raw ticks. */
#define PREC_FACT_TIME_CONV "time_conv"
#define PREC_TIME_CONV_FIELDS 6
/* What a decoder of the hardware trace needs: see struct prec_tracer_info. */
#define PREC_FACT_TRACER "tracer"
/* "perf.data", in a container that was converted from one. */
#define PREC_FACT_ORIGIN "origin"
/* When that was last written, since 1970. */
#define PREC_FACT_ORIGIN_MODIFIED_NS "origin_modified_ns"

struct prec_fact {
	const char *key, *value;
};

struct prec_definitions {
	struct prec_events events;
	struct prec_fact *facts;
	size_t fact_count, fact_capacity;
	struct prec_binary *binaries;
	size_t binary_count, binary_capacity;
	struct prec_problem *problems;
	size_t problem_count, problem_capacity;

	/* Each numbers its keys as the array above does its items. */
	struct prec_intern fact_keys, binary_keys, problem_keys;
};

/* A later value replaces an earlier one. */
int prec_definitions_set_fact(struct prec_definitions *defs, const char *key, const char *value,
			      struct prec_error *err);
const char *prec_definitions_fact(const struct prec_definitions *defs, const char *key);

/* False if the fact is absent, or is not a number. */
bool prec_definitions_number(const struct prec_definitions *defs, const char *key, uint64_t *ret);

/* How many numbers the fact begins with, between spaces. Up to @room of them go into @ret. */
size_t prec_definitions_numbers(const struct prec_definitions *defs, const char *key, uint64_t *ret,
				size_t room);

/* One that is there already, alike in everything, is not added again. */
int prec_definitions_add_binary(struct prec_definitions *defs, const struct prec_binary *binary,
				struct prec_error *err);

/* Problems of one kind and subject are one: this replaces its count and message. */
int prec_definitions_set_problem(struct prec_definitions *defs, const struct prec_problem *problem,
				 struct prec_error *err);

/* The same, but the count is added, and the first message stays. */
int prec_definitions_add_problem(struct prec_definitions *defs, const struct prec_problem *problem,
				 struct prec_error *err);

/* The problem of that kind that has no subject, or NULL. */
const struct prec_problem *prec_definitions_problem(const struct prec_definitions *defs,
						    const char *kind);

void prec_definitions_free(struct prec_definitions *defs);
