/*
 * One recording on its way into the database: what all makers of rows share, and the ids that they
 * need. All of it happens on one thread, in time order, so the ids do not depend on -j. Look-ups
 * answer for the time of the record in hand, though the machine may be further on. An id is the
 * database's; 0 stands for none.
 */
#pragma once

#include "converter/ids/tallies.h"
#include "converter/machine/machine.h"
#include "libformat/reader/reader.h"

enum {
	MAX_PRINTED_WARNINGS = 12
};

/* --instructions */
enum instructions_kept {
	INSTRUCTIONS_HOT,
	INSTRUCTIONS_ALL,
	INSTRUCTIONS_NONE,
};

/* What lasts from one recording to the next. */
struct conversion_output {
	struct database *db;
	struct code_catalog catalog;
	struct stack_tree tree;
	struct prec_map code_hashes; /* By the id of a function whose code this run has met. */
	struct sqlite3_stmt *code_search;
	uint64_t recordings_added, samples_added, counts_added, recordings_dropped;
	/* They wait until the end, to be the last thing on the screen. */
	char *warnings[MAX_PRINTED_WARNINGS];
	size_t warning_count;
	bool has_calls_to_join;
};

/* What the machine knew when it came to a record. */
struct record_origin {
	/* The thread that a sample is of, or that a switch takes off its CPU; else NULL. */
	const struct task *task;
	const char *comm; /* Use these two, since the task's own have moved on. */
	bool has_exited;
	uint32_t thread_count;
	/* For a sample. */
	struct address_view view;
	uint64_t probed_pc;
};

struct conversion {
	struct conversion_output *output;
	struct prec_reader *reader;
	struct prec_recording *recording;
	const char *path, *fingerprint;
	bool raw_chains;
	enum instructions_kept instructions;
	bool is_one_of_several; /* So warnings must say which they are about. */

	bool has_row; /* In `recordings`, from a shorter copy. */
	int64_t id, last_sample_id;
	/* The ids that earlier recordings took. The machine's numbers count on from these. */
	int64_t process_base, thread_base, mapping_base, span_base;
	struct event_total *events;
	struct tallies tallies;
	const struct record_origin *origin; /* Of the record in hand. */
	uint64_t time_ns, start_ns; /* Of the record in hand, and of the first that had a time. */
	uint64_t samples, unjoined_samples;
	uint64_t waits, spans; /* Rows of `off_cpu` and `spans`. */
	bool has_open_waits;   /* Some waits reach beyond this file. */
	bool has_every_call;   /* It has system calls, and no hole from its start to its end. */

	struct prec_map command_lines; /* By a process's number, as JSON. They are owned. */

	struct sym_scope *scope;
	struct machine machine;
	struct stack_walker walker;
};

/* What became of a sample. */
struct sample_keys {
	int64_t id, event_id, stack_id; /* All 0 for one that has no row. */
	uint32_t stack;			/* Its number in the tree. */
	const struct task *task;	/* NULL if the sample does not say which thread it is of. */
};

/* Call it with the first group of members and the id set. Free it even if this fails. */
int conversion_begin(struct conversion *c, struct sym_store *symbols, struct prec_error *err);
void conversion_free(struct conversion *c);

/* Give a zeroed walker the settings that all of this recording's have. */
void conversion_set_up_walker(const struct conversion *c, struct stack_walker *walker);

/* The id of the recording's event number @index. */
static inline int64_t conversion_event_id(const struct conversion *c, size_t index)
{
	return index < c->recording->defs.events.count ? c->events[index].id : 0;
}

/* The number of the event that wrote the hardware trace, or -1. */
int conversion_tracer(const struct conversion *c);

static inline int64_t conversion_process_id(const struct conversion *c,
					    const struct process *process)
{
	return process ? c->process_base + process->number : 0;
}

static inline int64_t conversion_thread_id(const struct conversion *c, const struct task *task)
{
	return task ? c->thread_base + task->number : 0;
}

/* Set events.table_name. The name is copied. */
int conversion_set_table_name(struct conversion *c, size_t index, const char *name,
			      struct prec_error *err);

/* The latest holder of @tid, or NULL. */
const struct task *conversion_find_thread(const struct conversion *c, int32_t tid);

/* The mapping that holds @address, in the process of the sample in hand or else in the kernel. */
int64_t conversion_mapping_id(const struct conversion *c, uint64_t address);

/* The real (not inlined) function around @address, likewise. It is cached, and so cheap. */
int conversion_function_id(struct conversion *c, uint64_t address, int64_t *ret,
			   struct prec_error *err);

/* Of that function, whose entry is probed at @address. Without DWARF: the bare registers. */
int conversion_signature(const struct conversion *c, int64_t function_id, uint64_t address,
			 struct sym_signature *ret, struct prec_error *err);

/* The variable at @address in the process of the sample in hand. */
int conversion_variable(const struct conversion *c, uint64_t address, struct sym_variable *ret,
			struct prec_error *err);

/* Keep a warning for the end. With @names_input, the recording's path comes before it. */
int conversion_warn(struct conversion *c, bool names_input, const char *message,
		    struct prec_error *err);

enum problem_level {
	PROBLEM_NOTE,	 /* Only stored. */
	PROBLEM_WARNING, /* Material: also printed when the conversion ends. */
};

/* Add a row to `problems`. The message gives the remedy. @subject may be NULL; count 0 is NULL. */
__attribute__((format(printf, 7, 8))) int
conversion_problem(struct conversion *c, struct prec_error *err, enum problem_level level,
		   const char *kind, const char *subject, uint64_t count, const char *format, ...);
