#include "recorder/capture/host.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "libformat/base/text.h"
#include "libformat/cli/path.h"
#include "recorder/plan/tracer_info.h"
#include "recorder/system/clock.h"
#include "recorder/system/pseudofs.h"

/* A longer command line is cut: a shell's wildcards can make one of megabytes. */
#define MAX_COMMAND_BYTES (64 << 10)

static int note_command(struct prec_writer *writer, char **argv, struct prec_error *err)
{
	struct prec_buf line = { 0 };

	for (; *argv && line.size < MAX_COMMAND_BYTES; argv++)
		prec_text_shell_word(&line, *argv);
	if (*argv)
		prec_buf_text(&line, " ...");
	const char *text = prec_buf_cstr(&line);
	int result = text ? prec_writer_set_fact(writer, PREC_FACT_COMMAND, text, err)
			  : prec_fail_memory(err);

	prec_buf_free(&line);
	return result;
}

/* The first CPU's is enough, and reading on would ask every CPU for its speed. */
static int note_cpu_model(struct prec_writer *writer, struct prec_error *err)
{
	char text[512];
	char *model = pseudofs_read(text, sizeof(text), AT_FDCWD, "/proc/cpuinfo")
			      ? strstr(text, "model name\t: ")
			      : NULL;

	if (!model)
		return 0;
	model[strcspn(model, "\n")] = '\0';
	return prec_writer_set_fact(writer, PREC_FACT_CPU_MODEL, strchr(model, ':') + 2, err);
}

int host_note_facts(struct prec_writer *writer, const struct event_plan *plan, char **argv,
		    struct prec_error *err)
{
	struct utsname names = { 0 };
	struct sysinfo memory = { 0 };

	uname(&names);
	sysinfo(&memory);
	if (prec_writer_set_fact(writer, PREC_FACT_RECORDER, "rec " PREC_VERSION, err) ||
	    prec_writer_set_fact(writer, PREC_FACT_HOSTNAME, names.nodename, err) ||
	    prec_writer_set_fact(writer, PREC_FACT_KERNEL, names.release, err) ||
	    prec_writer_set_fact(writer, PREC_FACT_ARCH, names.machine, err) ||
	    prec_writer_set_number(writer, PREC_FACT_CPU_COUNT, plan->online.count, err) ||
	    prec_writer_set_number(writer, PREC_FACT_PAGE_SIZE, sysconf(_SC_PAGESIZE), err) ||
	    prec_writer_set_number(writer, PREC_FACT_MEMORY_KIB,
				   (uint64_t)memory.totalram * memory.mem_unit / 1024, err))
		return -1;
	if (plan->options->user_regs &&
	    prec_writer_set_number(writer, PREC_FACT_USER_REGS, plan->options->user_regs, err))
		return -1;
	return note_cpu_model(writer, err) ? -1 : note_command(writer, argv, err);
}

int host_note_clocks(struct prec_writer *writer, struct prec_error *err)
{
	uint64_t own = record_clock_ns(), wall = clock_ns(CLOCK_REALTIME);

	if ((record_clock() != PERF_CLOCK &&
	     prec_writer_set_number(writer, PREC_FACT_CLOCK_ID, record_clock(), err)) ||
	    prec_writer_set_number(writer, PREC_FACT_CLOCK_NS, own, err))
		return -1;
	return prec_writer_set_number(writer, PREC_FACT_WALL_NS, wall, err);
}

static int note_conversion(struct prec_writer *writer, struct tick_conversion ticks,
			   struct prec_error *err)
{
	struct path_text text = path_printf(
		"%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %d", ticks.shift,
		ticks.mult, ticks.zero, ticks.cycles, ticks.mask, ticks.is_short);

	return ticks.has_zero ? prec_writer_set_fact(writer, PREC_FACT_TIME_CONV, text.text, err)
			      : 0;
}

int host_note_tracer(struct prec_writer *writer, const struct event_plan *plan,
		     struct prec_error *err)
{
	struct tick_conversion ticks = perf_clock_conversion();
	struct prec_tracer_info info;
	char cpu_id[CPU_ID_BYTES];

	if (!event_list_tracer(&plan->events))
		return 0;
	if ((plan_cpu_id(plan, cpu_id) &&
	     prec_writer_set_fact(writer, PREC_FACT_CPU_ID, cpu_id, err)) ||
	    note_conversion(writer, ticks, err) || plan_describe_tracer(plan, ticks, &info, err))
		return -1;
	char *text = prec_tracer_text(&info);
	int result = text ? prec_writer_set_fact(writer, PREC_FACT_TRACER, text, err)
			  : prec_fail_memory(err);

	free(text);
	free(info.words);
	return result;
}
