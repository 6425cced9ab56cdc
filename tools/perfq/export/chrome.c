/* The Trace Event format, which Perfetto and chrome://tracing read: what happened in each thread.
 */
#include "tools/perfq/export/chrome_trace.h"
#include "tools/perfq/export/formats.h"
#include "tools/perfq/query/notices.h"

static int write_trace(struct chrome_trace *trace)
{
	const struct scope *scope = trace->scope;

	if (stack_reader_open(&trace->stack, scope, trace->err) || trace_write_intervals(trace) ||
	    trace_write_samples(trace))
		return -1;
	if (trace->has_events)
		return trace_finish(trace);
	if (scope->filters.weighing)
		return fail_without_samples(scope, trace->err);
	return prec_fail(
		trace->err, PREC_ERROR_ARGUMENT,
		"%s has no samples, waits, system calls or spans that match; to see what it has, run: %s summary",
		scope->name, scope->perfq.text);
}

int chrome_stream(FILE *file, const struct scope *scope, struct prec_error *err)
{
	struct chrome_trace trace = { file, scope, .err = err };
	int status = write_trace(&trace);

	trace_deinit(&trace);
	if (status || scope->filters.weighing)
		return status;
	return notice_uncertain_waits(scope, err);
}
