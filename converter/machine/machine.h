/*
 * The recorded machine over time: its processes, threads, names and address spaces. It is given
 * sideband records in time order, and answers for the time of the last one.
 *
 * Nothing is freed before the end, since samples can follow a thread's exit, and since all of it
 * becomes rows then. Memory grows with the number of threads and mappings.
 */
#pragma once

#include "converter/machine/space.h"
#include "libformat/record/record.h"

enum {
	/* In one recording, counting each copy that a forked child inherits and uses. */
	MACHINE_MAX_MAPPINGS = 32 << 20,
	/* Children get copies of all that they inherit up to so many, and so many for each process.
	 */
	MACHINE_FREE_COPIES = 64 << 10,
	MACHINE_COPIES_PER_PROCESS = 8,
};

/* One image of a process: from a fork or an exec to the next exec or the exit. */
struct process {
	uint32_t number;
	int32_t pid;
	const struct process *parent;
	struct task *threads; /* The newest first. */
	const struct task *main_thread;
	size_t live_threads;
	uint64_t start_ns, end_ns;
	struct space *space;
	uint64_t borrowed_ns; /* When that was its owner's: an ancestor may have borrowed it too. */
	bool borrows_space;   /* It is still the parent's. */
	bool borrows_mappings; /* The space is its own, but not all that is in it. */
	bool is_32_bit;
	bool ended;
};

/* A key for a map, from a @number that means something only in @process, as an address does. */
static inline uint64_t process_key(const struct process *process, uint64_t number)
{
	return prec_mix(process->number) ^ number;
}

/* A thread of one process image. */
struct task {
	uint32_t number;
	int32_t pid, tid;
	struct process *process;
	struct task *next;
	const struct task *previous_holder; /* Of its tid, in any process; or NULL. */
	const char *comm;      /* Its name now, or NULL. Equal names are one lasting pointer. */
	const char *last_comm; /* Unlike `comm`, it is kept through a hole. */
	bool announced;	       /* By a FORK or a COMM. */
	bool exited;
	/* For the caller to count: those in the kernel, before it was announced. */
	uint64_t early_samples;
	uint64_t start_ns, end_ns;
};

/* Tells what a mapping holds: sym_scope_bind() and sym_scope_bind_ksymbol(), but for tests. */
struct machine_binder {
	int (*bind)(struct sym_scope *scope, const struct sym_mapping *mapping,
		    struct sym_binding *ret, struct prec_error *err);
	int (*bind_ksymbol)(struct sym_scope *scope, const char *name, uint64_t address,
			    uint64_t size, struct sym_binding *ret, struct prec_error *err);
	struct sym_scope *scope;
};

/* To begin, zero it, and set the binder. */
struct machine {
	struct machine_binder binder;

	/* By number, less 1. */
	struct process **processes;
	struct task **threads;
	struct mapping **mappings;
	size_t process_count, process_capacity;
	size_t thread_count, thread_capacity;
	size_t mapping_count, mapping_capacity;

	/* Each to the latest holder. */
	struct prec_map process_by_pid, thread_by_tid, thread_by_both;
	struct space *kernel;
	uint64_t last_generation;
	size_t copies; /* Of mappings, that children got unasked. */
	unsigned open_holes;
	uint64_t guest_mappings; /* Passed over. */
	/* Early samples that led up to an exec, which turns events on before it is announced. */
	uint64_t samples_entering_exec;
	struct prec_intern texts;
};

void machine_free(struct machine *machine);

/* Apply any record other than a sample. Those that change nothing here are ignored. */
int machine_apply(struct machine *machine, const struct prec_record *record,
		  struct prec_error *err);

/*
 * The thread that something at @time_ns is of; it is made if no record announced it. A thread runs
 * on in the kernel after its exit, so only a sign of life from user space, long after, shows that
 * its id has been given to another. Pass 0 for any other. NULL on failure.
 */
struct task *machine_thread(struct machine *machine, int32_t pid, int32_t tid, uint64_t time_ns,
			    struct prec_error *err);

/* The latest holder of @tid, or NULL. */
struct task *machine_find_thread(const struct machine *machine, int32_t tid);

/* Give a forked child a space of its own. Call it before looking up an address in a process. */
int machine_own_space(struct machine *machine, struct process *process, struct prec_error *err);

/* Then, if it `borrows_mappings`, give it its own copy of the one that holds @address. */
int machine_own_mapping(struct machine *machine, struct process *process, uint64_t address,
			struct prec_error *err);

/* What @process, which owns its space or is NULL, has mapped now. Release it on this thread. */
static inline struct address_view machine_view(const struct machine *machine,
					       const struct process *process)
{
	return (struct address_view){ space_share(process ? process->space : NULL),
				      space_share(machine->kernel) };
}

static inline void machine_release_view(struct address_view view)
{
	space_release(view.user);
	space_release(view.kernel);
}

/* When a mapping ended, by being covered or with its process; or TIME_UNKNOWN. */
uint64_t machine_mapping_end(const struct mapping *mapping);
