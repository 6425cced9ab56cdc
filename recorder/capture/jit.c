#include "recorder/capture/jit.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/record/mapping.h"
#include "recorder/capture/access.h"
#include "recorder/capture/jit_times.h"
#include "recorder/capture/problem.h"
#include "recorder/system/clock.h"
#include "recorder/system/proc.h"
#include "recorder/system/pseudofs.h"

#define LOOK_EVERY (100 * MILLISECOND)

/* Files' times and processes' are both taken from clocks that tick coarsely. */
#define TICK (20 * MILLISECOND)

/* Only so many refused files are reported, however long the run. */
#define MAX_REFUSALS 20

/* One process, between two execs. */
struct jit_process {
	struct jit_process *next;
	pid_t pid, tid;
	uint64_t first_time; /* Of its first generated code. */
	uint64_t end_time;   /* Not before its end; 0 while it runs. */
	uint64_t born_wall_ns;
	bool inspected, refused;
	bool copied; /* Since it ended, and into the present file. */
	struct task_credentials credentials;
	int tmp; /* A handle on its /tmp, or -1. */
	char map_path[32];
	char *dump_path;
	struct file_tail map, dump;
	struct map_growth growth;
	struct jit_readings readings;
	struct jit_origin origin;
};

static void close_tmp(struct jit_process *p)
{
	if (p->tmp >= 0)
		close(p->tmp);
	p->tmp = -1;
}

static void destroy(struct jit_process *p)
{
	close_tmp(p);
	tail_close(&p->map);
	tail_close(&p->dump);
	free(p->dump_path);
	free(p->growth.rows);
	free(p);
}

void jit_deinit(struct jit_files *jit)
{
	while (jit->processes) {
		struct jit_process *p = jit->processes;

		jit->processes = p->next;
		destroy(p);
	}
	prec_map_free(&jit->running);
}

static struct jit_process *find(const struct jit_files *jit, pid_t pid)
{
	return prec_map_pointer(prec_map_find(&jit->running, pid));
}

/* NULL if memory ran out. */
static struct jit_process *add(struct jit_files *jit, pid_t pid, pid_t tid, uint64_t time)
{
	struct jit_process *p = malloc(sizeof(*p));
	uint64_t *slot = p ? prec_map_insert(&jit->running, pid) : NULL;

	if (!slot) {
		free(p);
		return NULL;
	}
	*p = (struct jit_process){ .next = jit->processes,
				   .pid = pid,
				   .tid = tid,
				   .first_time = time,
				   .tmp = -1,
				   .map = NO_TAIL,
				   .dump = NO_TAIL,
				   .growth.looked_ns = time };
	*slot = (uintptr_t)p;
	return jit->processes = p;
}

/* For a process that has gone, its first code is the earliest time that is known. */
static uint64_t wall_time_of_birth(const struct jit_process *p)
{
	uint64_t wall = clock_ns(CLOCK_REALTIME);
	struct task_stat task;

	if (p->credentials.known && proc_read_stat(p->pid, false, &task))
		return wall - (clock_ns(CLOCK_BOOTTIME) - task.start_ns);
	return p->first_time ? wall - (record_clock_ns() - p->first_time) : wall;
}

/* Find out who the process is and where its map would be, while it can still be asked. */
static int inspect(struct jit_process *p, struct prec_error *err)
{
	p->inspected = true;
	if (access_read_credentials(p->pid, &p->credentials) && errno == ENOMEM)
		return prec_fail_memory(err);
	p->born_wall_ns = wall_time_of_birth(p);
	int root = access_root(p->pid, p->tid);
	pid_t number = root >= 0 ? p->credentials.inner_pid : p->pid;

	/* A map in rec's own /tmp, with the pid that rec knows, can be of no other process. */
	if (root < 0)
		root = open("/", O_PATH | O_CLOEXEC);
	if (root >= 0) {
		p->tmp = access_find(root, "tmp", NULL);
		close(root);
	}
	snprintf(p->map_path, sizeof(p->map_path), "/tmp/perf-%d.map", number);
	return 0;
}

static int refuse_file(struct jit_files *jit, struct jit_process *p, const char *path,
		       const char *reason, struct prec_error *err)
{
	if (p->refused || jit->refusals >= MAX_REFUSALS)
		return 0;
	p->refused = true;
	jit->refusals++;
	return say_problem(jit->writer, err, PREC_KIND(jit_file_refused), path,
			   "%s, of process %d, is not stored: %s", path, p->pid, reason);
}

static int refuse_for(struct jit_files *jit, struct jit_process *p, const char *path, int cause,
		      struct prec_error *err)
{
	if (cause == ENOMEM)
		return prec_fail_memory(err);
	return refuse_file(jit, p, path,
			   cause == ELOOP    ? "it is a symbolic link"
			   : cause == EINVAL ? "it is not a regular file"
			   : cause == EACCES ? "that process, or rec, may not read it"
					     : strerror(cause),
			   err);
}

static bool is_followed(const struct file_tail *tail, const struct stat *file)
{
	struct stat st;

	return tail->fd >= 0 && fstat(tail->fd, &st) == 0 && st.st_ino == file->st_ino &&
	       st.st_dev == file->st_dev;
}

/* A process can give up rights at any time. */
static void refresh_credentials(struct jit_process *p)
{
	struct task_credentials now;

	if (access_read_credentials(p->pid, &now) == 0 && now.known)
		p->credentials = now;
}

static int open_map(struct jit_files *jit, struct jit_process *p, struct prec_error *err)
{
	const char *name = basename(p->map_path);
	const struct task_credentials *as = &p->credentials;
	struct stat st;
	uint64_t now = record_clock_ns();

	if (p->tmp < 0 || fstatat(p->tmp, name, &st, AT_SYMLINK_NOFOLLOW)) {
		p->growth.looked_ns = p->map.fd < 0 ? now : p->growth.looked_ns;
		return 0;
	}
	if (is_followed(&p->map, &st))
		return 0;
	refresh_credentials(p);
	int handle = access_find(p->tmp, name, as);
	int fd = handle < 0 ? -1 : access_read(handle, as);

	close_keeping_errno(handle);
	if (fd < 0)
		return errno == ENOENT ? 0 : refuse_for(jit, p, p->map_path, errno, err);
	if (fstat(fd, &st) || (as->known && st.st_uid != as->uid && st.st_uid != 0)) {
		close(fd);
		return refuse_file(jit, p, p->map_path, "it belongs to another user", err);
	}

	/* Nobody removes these files, so an earlier holder of the pid may have left this one. */
	tail_follow(&p->map, fd, timespec_ns(st.st_mtim) + TICK < p->born_wall_ns);
	jit->has_maps = true;
	return growth_look(&p->growth, &p->map, p->pid, err);
}

static bool has_files(const struct jit_process *p)
{
	return p && (p->map.fd >= 0 || p->dump.fd >= 0);
}

static int copy(struct jit_files *jit, struct jit_process *p, struct prec_error *err)
{
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_JIT_MAP,
					     .name = p->map_path,
					     .pid = p->pid,
					     .time = p->first_time };

	if (!jit->has_file || p->copied)
		return 0;
	p->copied = p->end_time != 0;
	if (p->inspected && has_files(find(jit, (pid_t)p->origin.row[0])) &&
	    origin_copy(&p->origin, jit->writer, info, err))
		return -1;
	if (tail_copy(&p->map, jit->writer, &info, err) ||
	    growth_copy(&p->growth, &p->map, jit->writer, info, err))
		return -1;
	uint64_t before = p->dump.end;

	info.kind = PREC_ATTACHMENT_JIT_DUMP;
	info.name = p->dump_path;
	if (tail_copy(&p->dump, jit->writer, &info, err))
		return -1;
	return p->dump.end == before ? 0 : readings_copy(&p->readings, jit->writer, info, err);
}

/* The next holder of its pid would write to the same files, so they are read at once. */
static int end(struct jit_files *jit, struct jit_process *p, uint64_t time, struct prec_error *err)
{
	if (!p)
		return 0;
	if (open_map(jit, p, err))
		return -1;
	prec_map_remove(&jit->running, p->pid);
	p->end_time = time;
	close_tmp(p);
	if (copy(jit, p, err))
		return -1;
	tail_freeze(&p->map);
	tail_freeze(&p->dump);
	return 0;
}

static int open_dump(struct jit_files *jit, struct jit_process *p,
		     const struct prec_sideband *mapping, struct prec_error *err)
{
	struct stat st;

	refresh_credentials(p);
	int fd = access_mapped_file(mapping, &p->credentials);

	if (fd < 0)
		return refuse_for(jit, p, mapping->name, errno, err);
	if (fstat(fd, &st) || is_followed(&p->dump, &st)) {
		close(fd);
		return 0;
	}
	int result = copy(jit, p, err);

	if (p->dump.fd < 0)
		readings_begin(&p->readings, p->pid);
	tail_follow(&p->dump, fd, false);
	free(p->dump_path);
	p->dump_path = strdup(mapping->name);
	return p->dump_path ? result : prec_fail_memory(err);
}

int jit_see_mapping(struct jit_files *jit, const struct prec_sideband *mapping, uint64_t time,
		    struct prec_error *err)
{
	enum prec_mapping_kind kind = prec_mapping_kind(mapping->name);
	struct jit_process *p = find(jit, mapping->pid);

	if (kind == PREC_MAPPING_FILE || kind == PREC_MAPPING_OTHER)
		return 0;
	if (!p && !(p = add(jit, mapping->pid, mapping->tid, time)))
		return prec_fail_memory(err);
	if (!p->inspected && (inspect(p, err) || open_map(jit, p, err)))
		return -1;
	return kind == PREC_MAPPING_JITDUMP ? open_dump(jit, p, mapping, err) : 0;
}

/* A child has its parent's code without mapping any. Most exec soon, so it is not asked yet. */
int jit_see_fork(struct jit_files *jit, pid_t parent, pid_t child, uint64_t time,
		 struct prec_error *err)
{
	if (jit_see_exec(jit, child, time, err))
		return -1;
	const struct jit_process *from = find(jit, parent);
	struct jit_process *p = from ? add(jit, child, child, time) : NULL;

	if (!p)
		return from ? prec_fail_memory(err) : 0;
	bool is_passed_on = from->origin.row[0] && !has_files(from);

	p->origin.row[0] = is_passed_on ? from->origin.row[0] : (uint64_t)parent;
	p->origin.row[1] = is_passed_on ? from->origin.row[1] : time;
	return 0;
}

int jit_see_exec(struct jit_files *jit, pid_t pid, uint64_t time, struct prec_error *err)
{
	return end(jit, find(jit, pid), time, err);
}

int jit_look(struct jit_files *jit, bool now, struct prec_error *err)
{
	if (!jit->running.count || (!now && clock_ns(CLOCK_MONOTONIC) < jit->next_look))
		return 0;
	jit->next_look = clock_ns(CLOCK_MONOTONIC) + LOOK_EVERY;
	for (struct jit_process *p = jit->processes; p; p = p->next) {
		if (p->end_time)
			continue;
		if (!p->inspected && inspect(p, err))
			return -1;
		bool has_gone = kill(p->pid, 0) && errno == ESRCH;

		if (has_gone ? end(jit, p, record_clock_ns(), err) : open_map(jit, p, err))
			return -1;
	}
	return 0;
}

int jit_watch(struct jit_files *jit, struct prec_error *err)
{
	if (!jit->has_maps || clock_ns(CLOCK_MONOTONIC) < jit->next_watch)
		return 0;
	jit->next_watch = clock_ns(CLOCK_MONOTONIC) + JIT_WATCH_EVERY / 2;
	jit->has_maps = false;
	for (struct jit_process *p = jit->processes; p; p = p->next) {
		if (p->end_time || p->map.fd < 0)
			continue;
		jit->has_maps = true;
		if (growth_look(&p->growth, &p->map, p->pid, err))
			return -1;
	}
	return 0;
}

void jit_advance(struct jit_files *jit, uint64_t watermark)
{
	for (struct jit_process **link = &jit->processes, *p; (p = *link);) {
		bool is_needed = p->end_time > watermark || (jit->has_file && !p->copied);

		if (p->end_time && !(has_files(p) && is_needed)) {
			*link = p->next;
			destroy(p);
		} else {
			growth_advance(&p->growth, watermark);
			link = &p->next;
		}
	}
}

void jit_begin_file(struct jit_files *jit)
{
	jit->has_file = true;
	for (struct jit_process *p = jit->processes; p; p = p->next) {
		tail_rewind(&p->map);
		tail_rewind(&p->dump);
		growth_rewind(&p->growth);
		p->readings.attachment.is_attached = p->origin.attachment.is_attached = false;
		p->copied = false;
	}
}

int jit_flush(struct jit_files *jit, struct prec_error *err)
{
	if (jit_look(jit, true, err))
		return -1;
	for (struct jit_process *p = jit->processes; p; p = p->next)
		if (copy(jit, p, err))
			return -1;
	return 0;
}

void jit_end_file(struct jit_files *jit)
{
	jit->has_file = false;
}
