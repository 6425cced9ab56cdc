#include "tools/perfq/export/chrome_trace.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "tools/perfq/text/text.h"

/* The kernel's ids end at 2^22. */
#define FIRST_MADE_UP_ID 5000000

static const char names_sql[] =
	"SELECT t.comm, p.comm FROM {db}threads t LEFT JOIN {db}processes p ON p.id = t.process_id"
	" WHERE t.id = ?";

enum name_column {
	NAME_OF_THREAD,
	NAME_OF_PROCESS,
};

void trace_deinit(struct chrome_trace *trace)
{
	stack_reader_close(&trace->stack);
	numbered_free(&trace->tracks.set);
	numbered_free(&trace->processes.set);
	numbered_free(&trace->taken_pids.set);
	numbered_free(&trace->taken_tids.set);
	prec_buf_free(&trace->text);
}

struct track_key trace_key_of(sqlite3_stmt *row)
{
	return (struct track_key){ .run = sqlite3_column_int(row, TASK_RUN),
				   .pid = sqlite3_column_int(row, TASK_PID),
				   .tid = sqlite3_column_int(row, TASK_TID),
				   .cpu = sqlite3_column_int(row, TASK_CPU) };
}

/* Give @wanted, if a task can have that id and it is not @taken; otherwise a new one. */
static int claim_id(struct chrome_trace *trace, struct numbered_set *taken, int32_t wanted,
		    int32_t *ret)
{
	uint32_t count = taken->count, number;

	if (numbered_set_add(taken, &wanted, sizeof(wanted), sizeof(wanted), &number))
		return -1;
	*ret = number == count && wanted > 0 && wanted < FIRST_MADE_UP_ID
		       ? wanted
		       : FIRST_MADE_UP_ID + trace->made_up_ids++;
	return 0;
}

static int find_pid(struct chrome_trace *trace, struct track_key key, int64_t thread_id,
		    int32_t *ret)
{
	const struct trace_process wanted = { .run = key.run, .own_pid = key.pid };
	uint32_t number;

	if (numbered_add(&trace->processes, &wanted, offsetof(struct trace_process, pid), &number))
		return -1;
	struct trace_process *process = &trace->processes.at[number];

	if (!process->pid && claim_id(trace, &trace->taken_pids.set, key.pid, &process->pid))
		return -1;
	process->thread_id = MAX(process->thread_id, thread_id);
	*ret = process->pid;
	return 0;
}

int trace_find_track(struct chrome_trace *trace, struct track_key key, sqlite3_stmt *row,
		     uint32_t *ret)
{
	const struct trace_track wanted = { .key = key };
	int64_t thread_id = sqlite3_column_int64(row, TASK_THREAD);

	if (numbered_add(&trace->tracks, &wanted, sizeof(key), ret))
		return prec_fail_memory(trace->err);
	struct trace_track *track = &trace->tracks.at[*ret];

	if (track->tid && track->thread_id >= thread_id)
		return 0;
	track->thread_id = thread_id;
	if (find_pid(trace, key, thread_id, &track->pid) ||
	    (!track->tid &&
	     claim_id(trace, &trace->taken_tids.set, key.lane ? 0 : key.tid, &track->tid)))
		return prec_fail_memory(trace->err);
	return 0;
}

void trace_write_text(struct chrome_trace *trace, const char *text)
{
	json_write_string(trace->file, text, strlen(text));
}

/* Write what has been put together in `text`, and empty that. */
static int write_built_text(struct chrome_trace *trace)
{
	if (!prec_buf_cstr(&trace->text))
		return prec_fail_memory(trace->err);
	trace_write_text(trace, (const char *)trace->text.data);
	trace->text.size = 0;
	return 0;
}

int trace_write_stack(struct chrome_trace *trace)
{
	for (size_t depth = trace->stack.count; depth--;) {
		for (const char *at = trace->stack.frames[depth]->name; *at;) {
			size_t plain = strcspn(at, ";");

			prec_buf_put(&trace->text, at, plain);
			prec_buf_text(&trace->text, at[plain] ? "\\x3b" : "");
			at += plain + !!at[plain];
		}
		prec_buf_text(&trace->text, depth ? ";" : "");
	}
	return write_built_text(trace);
}

static void begin_object(struct chrome_trace *trace, char phase, int32_t pid, int32_t tid)
{
	fputs(trace->has_events ? ",\n" : "{\"traceEvents\":[\n", trace->file);
	fprintf(trace->file, "{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d", phase, pid, tid);
	trace->has_events = true;
}

/* The format's unit is the microsecond. */
static void write_time(FILE *file, const char *key, int64_t ns)
{
	fprintf(file, ",\"%s\":%" PRId64, key, ns / 1000);
	if (ns % 1000)
		fprintf(file, ".%03d", (int)(ns % 1000));
}

void trace_begin_event(struct chrome_trace *trace, uint32_t track, const char *category,
		       const char *name, int64_t start_ns, int64_t duration_ns)
{
	begin_object(trace, duration_ns < 0 ? 'I' : 'X', trace->tracks.at[track].pid,
		     trace->tracks.at[track].tid);
	write_time(trace->file, "ts", start_ns);
	if (duration_ns < 0)
		fputs(",\"s\":\"t\"", trace->file);
	else
		write_time(trace->file, "dur", duration_ns);
	fprintf(trace->file, ",\"cat\":\"%s\",\"name\":", category);
	trace_write_text(trace, name);
	fputs(",\"args\":{", trace->file);
}

/* Start `text` with a name, and with the task's own id if the file gives it another. */
static int begin_name(struct chrome_trace *trace, sqlite3_stmt *names, enum name_column column,
		      int64_t thread_id, int32_t own_id, int32_t id)
{
	sqlite3_reset(names);
	sqlite3_bind_int64(names, 1, thread_id);
	int found = scope_step(trace->scope, names, trace->err);

	if (found < 0)
		return -1;
	prec_buf_text(&trace->text, found && sqlite3_column_type(names, column) == SQLITE_TEXT
					    ? (const char *)sqlite3_column_text(names, column)
					    : "[unknown]");
	if (id != own_id)
		prec_buf_printf(&trace->text, " %d", own_id);
	return 0;
}

static int write_name(struct chrome_trace *trace, const char *kind, int32_t pid, int32_t tid)
{
	begin_object(trace, 'M', pid, tid);
	fprintf(trace->file, ",\"name\":\"%s_name\",\"args\":{\"name\":", kind);
	if (write_built_text(trace))
		return -1;
	fputs("}}", trace->file);
	return 0;
}

/* The sort index keeps the tracks of a thread together. */
static int name_track(struct chrome_trace *trace, sqlite3_stmt *names,
		      const struct trace_track *track)
{
	if (begin_name(trace, names, NAME_OF_THREAD, track->thread_id, track->key.tid, track->tid))
		return -1;
	if (track->key.cpu >= 0)
		prec_buf_printf(&trace->text, " on CPU %d", track->key.cpu);
	if (track->key.lane)
		prec_buf_text(&trace->text,
			      track->key.lane == LANE_OF_SAMPLES ? " samples" : " overlapping");
	if (write_name(trace, "thread", track->pid, track->tid))
		return -1;
	begin_object(trace, 'M', track->pid, track->tid);
	fprintf(trace->file, ",\"name\":\"thread_sort_index\",\"args\":{\"sort_index\":%d}}",
		track->key.tid);
	return 0;
}

int trace_finish(struct chrome_trace *trace)
{
	sqlite3_stmt *names;
	bool failed = scope_prepare(trace->scope, names_sql, NULL, &names, trace->err);

	for (uint32_t i = 0; !failed && i < trace->processes.count; i++) {
		const struct trace_process *process = &trace->processes.at[i];

		failed = begin_name(trace, names, NAME_OF_PROCESS, process->thread_id,
				    process->own_pid, process->pid) ||
			 write_name(trace, "process", process->pid, 0);
	}
	for (uint32_t i = 0; !failed && i < trace->tracks.count; i++)
		failed = name_track(trace, names, &trace->tracks.at[i]);
	sqlite3_finalize(names);
	if (failed)
		return -1;
	fputs("\n],\"displayTimeUnit\":\"ms\"}\n", trace->file);
	return 0;
}
