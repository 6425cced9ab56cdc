/*
 * One recording on its way into the database, as the code that fills the detail tables sees it.
 *
 * Everything here happens on the converting thread, in time order, and look-ups answer for the
 * time of the record in hand. An id is the database's; 0 stands for none.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct conversion;
struct database;
struct prec_error;
struct prec_record;
struct prec_recording;

/* A thread of one process image. It stays valid to the end of the recording. */
struct task {
	int64_t id; /* threads.id */
	int32_t pid, tid;
	const char *comm; /* Its name now, or NULL. The text outlives a renaming. */
	bool exited;
};

/* What became of a sample. */
struct sample_keys {
	int64_t id, event_id, stack_id;
	const struct task *task; /* NULL if the sample does not say which thread it is of. */
};

struct database *conversion_database(const struct conversion *c);
const struct prec_recording *conversion_recording(const struct conversion *c);
int64_t conversion_recording_id(const struct conversion *c);
uint64_t conversion_samples(const struct conversion *c); /* So far. */

/* Before the first record: show @see all that will come, in their order. */
int conversion_preview(struct conversion *c,
		       int (*see)(void *context, const struct prec_record *record,
				  struct prec_error *err),
		       void *context, struct prec_error *err);

/* The id of the recording's event number @index. */
int64_t conversion_event_id(const struct conversion *c, size_t index);

/* Set events.table_name. The name is copied. */
int conversion_set_table_name(struct conversion *c, size_t index, const char *name,
			      struct prec_error *err);

/* The latest holder of @tid; NULL if none has been seen. */
const struct task *conversion_find_task(const struct conversion *c, int32_t tid);

/* The same, but a thread that no record announced gets a row. NULL on failure. */
const struct task *conversion_task(struct conversion *c, int32_t pid, int32_t tid,
				   struct prec_error *err);

/* Whether @task runs 32-bit code on a 64-bit kernel: its vDSO lies below 4 GiB. */
bool conversion_task_is_32_bit(const struct conversion *c, const struct task *task);

/* The mapping that holds @address, in @task (which may be NULL) or else in the kernel. */
int conversion_mapping_id(struct conversion *c, const struct task *task, uint64_t address,
			  int64_t *ret, struct prec_error *err);

/* The real (not inlined) function around @address, likewise. It is cached, and so cheap. */
int conversion_function_id(struct conversion *c, const struct task *task, uint64_t address,
			   int64_t *ret, struct prec_error *err);

enum problem_level {
	PROBLEM_NOTE,	 /* Only stored. */
	PROBLEM_WARNING, /* Material: also printed when the conversion ends. */
};

/* Add a row to `problems`. The message gives the remedy. @subject may be NULL; count 0 is NULL. */
__attribute__((format(printf, 7, 8))) int
conversion_problem(struct conversion *c, struct prec_error *err, enum problem_level level,
		   const char *kind, const char *subject, uint64_t count, const char *format, ...);
