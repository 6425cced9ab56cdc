#include "recorder/capture/sleepers.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <xxhash.h>

#include "recorder/capture/kallsyms.h"
#include "recorder/options/sampling.h"
#include "recorder/system/clock.h"
#include "recorder/system/pseudofs.h"

enum {
	/* A status file has two lines that grow with the number of CPUs. */
	TEXT_BYTES = 16 << 10,
};

bool sleepers_are_wanted(const struct event_plan *plan)
{
	const struct rec_options *options = plan->options;

	return (options->off_cpu || options->locks) && !options->overwrite &&
	       (!options_target_is_command(options) || options_may_pause(options));
}

struct prec_event sleepers_event(const struct event_plan *plan)
{
	const struct rec_options *options = plan->options;
	const struct prec_attr *first = &plan->events.items[0].attr;
	bool sees_kernel = false;

	for (size_t i = 0; i < plan->events.count; i++)
		sees_kernel |= plan->events.items[i].off_cpu;
	return (struct prec_event){
		.name = "asleep",
		.pmu = "software",
		.flags = PREC_EVENT_OFF_CPU | PREC_EVENT_PRUNED | PREC_EVENT_UNWIND_REGS,
		.attr = {
			.type = PERF_TYPE_SOFTWARE,
			.config = PERF_COUNT_SW_DUMMY,
			.size = first->size,
			.sample_period = 1,
			.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN |
				       PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
			.sample_regs_user = STACK_AND_PC_REGISTERS,
			.sample_stack_user = SLEEPER_STACK_BYTES,
			.exclude_kernel = !sees_kernel,
			.exclude_callchain_kernel = !sees_kernel || options->user_callchains,
			.exclude_callchain_user = options->kernel_callchains,
			.sample_id_all = true,
			.use_clockid = first->use_clockid,
			.clockid = first->clockid,
		},
	};
}

/* A module's name is left off. */
static uint64_t function_key(const char *name, uint64_t size)
{
	return XXH3_64bits_withSeed(name, strcspn(name, "+\t"), size);
}

static int add_function(void *functions, const struct kernel_symbol *symbol, struct prec_error *err)
{
	uint64_t *address = prec_map_insert(functions, function_key(symbol->name, symbol->size));

	if (!address)
		return prec_fail_memory(err);
	*address = symbol->start;
	return 0;
}

int sleeper_reader_init(struct sleeper_reader *reader, const struct event_plan *plan,
			struct prec_error *err)
{
	struct kallsyms table = { 0 };
	char byte[2];

	if (!sleepers_are_wanted(plan))
		return 0;
	reader->with_futexes = plan->options->locks;
	reader->stack = malloc(SLEEPER_STACK_BYTES);
	if (!reader->stack)
		return prec_fail_memory(err);
	if (plan->options->user_callchains || !plan->options->off_cpu ||
	    !pseudofs_read(byte, sizeof(byte), AT_FDCWD, "/proc/self/stack"))
		return 0;
	bool failed = kallsyms_load(&table, "/proc/kallsyms", err) ||
		      kallsyms_find(&table, NULL, 0, add_function, &reader->kernel, err);

	kallsyms_deinit(&table);
	return failed ? -1 : 0;
}

void sleeper_reader_deinit(struct sleeper_reader *reader)
{
	prec_map_free(&reader->kernel);
	free(reader->stack);
}

/* Its lines are "[<0>] NAME+0xOFFSET/0xSIZE". The chain ends before a function that is unknown. */
static void read_kernel_stack(struct sleeper_reader *reader, struct prec_sample *sample)
{
	char text[TEXT_BYTES];
	size_t count = 1;

	if (!reader->kernel.count || reader->attr->exclude_callchain_kernel ||
	    !pseudofs_read(text, sizeof(text), AT_FDCWD, "/proc/%d/task/%d/stack", sample->pid,
			   sample->tid))
		return;
	reader->chain[0] = PERF_CONTEXT_KERNEL;
	for (char *at = text; count < PREC_COUNT_OF(reader->chain) && (at = strstr(at, ">] "));) {
		const char *name = at + strlen(">] ");

		at = strchr(name, '+');
		if (!at)
			break;
		uint64_t offset = strtoull(at + 1, &at, 16);
		uint64_t size = *at == '/' ? strtoull(at + 1, &at, 16) : 0;
		const uint64_t *start = prec_map_find(&reader->kernel, function_key(name, size));

		if (!start)
			break;
		reader->chain[count++] = *start + offset;
	}
	if (count == 1)
		return;
	sample->callchain =
		(struct prec_words){ (uint8_t *)reader->chain, count, PREC_HOST_BIG_ENDIAN };
	sample->ip = reader->chain[1];
}

/* The file has the call's number, or -1; then six arguments, unless it is -1; then SP and PC. */
static bool read_call(struct sleeper_reader *reader, struct prec_sample *sample)
{
	char text[256], *at;

	if (!pseudofs_read(text, sizeof(text), AT_FDCWD, "/proc/%d/task/%d/syscall", sample->pid,
			   sample->tid))
		return false;
	int32_t call = (int32_t)strtol(text, &at, 10);

	memset(reader->registers, 0, sizeof(reader->registers));
	for (size_t i = 0; *at == ' '; i++) {
		reader->registers[0] = reader->registers[1];
		reader->registers[1] = strtoull(at + 1, &at, 16);
		if (i < SLEEPER_FUTEX_ARGUMENTS)
			memcpy(reader->raw + sizeof(call) + i * sizeof(uint64_t),
			       &reader->registers[1], sizeof(uint64_t));
	}
	/* A kernel thread has zeros. */
	if (!reader->registers[1])
		return false;
	memcpy(reader->raw, &call, sizeof(call));
	if (reader->with_futexes && call == SYS_futex && !proc_is_32_bit(sample->tid))
		sample->raw.size = sizeof(reader->raw);
	return true;
}

static void read_user_stack(struct sleeper_reader *reader, struct prec_sample *sample)
{
	uint64_t sp = reader->registers[0];
	struct iovec here = { reader->stack, SLEEPER_STACK_BYTES };
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's. */
	struct iovec there = { (void *)(uintptr_t)sp, SLEEPER_STACK_BYTES };
	ssize_t size = process_vm_readv(sample->tid, &here, 1, &there, 1, 0);

	sample->regs_user = (struct prec_regs){
		.abi = proc_is_32_bit(sample->tid) ? PERF_SAMPLE_REGS_ABI_32
						   : PERF_SAMPLE_REGS_ABI_64,
		.mask = STACK_AND_PC_REGISTERS,
		.values = { (uint8_t *)reader->registers, 2, PREC_HOST_BIG_ENDIAN },
	};
	sample->stack.size = SLEEPER_STACK_BYTES;
	sample->stack.used = (struct prec_bytes){ reader->stack, size < 0 ? 0 : (size_t)size };
	if (!sample->ip)
		sample->ip = reader->registers[1];
}

/* The number of times that a blocked thread has left a CPU; -1 if it is not blocked. */
static int64_t switches_if_blocked(pid_t tid, pid_t *pid)
{
	char text[TEXT_BYTES];

	if (!pseudofs_read(text, sizeof(text), AT_FDCWD, "/proc/%d/status", tid))
		return -1;
	const char *state = proc_status_field(text, "State");

	state += strspn(state, " \t");
	*pid = (pid_t)strtol(proc_status_field(text, "Tgid"), NULL, 10);
	if (!*state || strchr("RZX", *state))
		return -1;
	return strtoll(proc_status_field(text, "voluntary_ctxt_switches"), NULL, 10) +
	       strtoll(proc_status_field(text, "nonvoluntary_ctxt_switches"), NULL, 10);
}

bool sleeper_has_woken(const struct sleeper_reader *reader, pid_t tid)
{
	pid_t pid;

	return switches_if_blocked(tid, &pid) != reader->switches;
}

bool sleeper_read(struct sleeper_reader *reader, pid_t tid, struct prec_sample *ret)
{
	*ret = (struct prec_sample){
		.fields = reader->attr->sample_type,
		.identifier = SLEEPERS_ID,
		.tid = tid,
		.raw = { reader->raw, sizeof(int32_t) },
	};
	reader->switches = switches_if_blocked(tid, &ret->pid);
	if (reader->switches < 0)
		return false;
	ret->time = record_clock_ns();
	memset(reader->raw, 0xff, sizeof(int32_t));
	read_kernel_stack(reader, ret);
	if (read_call(reader, ret) && !reader->attr->exclude_callchain_user)
		read_user_stack(reader, ret);
	return !sleeper_has_woken(reader, tid);
}
