/*
 * The course of a perf.data survey. In a directory, `data` is an ordinary file that holds the
 * definitions, and `data.0`, `data.1` and so on are bare streams of records.
 */
#include "libformat/perfdata/survey.h"
#include "libformat/base/io.h"
#include "libformat/perfdata/perfdata.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int measure(struct prec_pd_survey *s, struct prec_pd_input *input)
{
	struct stat st;

	if (fstat(input->fd, &st))
		return prec_fail_os(s->err, errno, "cannot examine %s", input->name);
	input->size = st.st_size;
	return 0;
}

/* Open the directory's file called input->name. Leaves `fd` at -1 if there is no such file. */
static int open_member(struct prec_pd_survey *s, int dir, struct prec_pd_input *input)
{
	input->fd = prec_open_regular(dir, input->name);
	if (input->fd >= 0)
		return prec_recording_own_file(s->recording, input->fd, s->err) ? -1
										: measure(s, input);
	if (errno == ENOENT || errno == ENOTDIR || errno == EINVAL)
		return 0;
	prec_error_set(s->err, PREC_ERROR_SYSTEM, errno, "cannot open its file %s", input->name);
	if (s->err->os_errno == EMFILE)
		prec_error_remedy(s->err, "raise the limit on open files with `ulimit -n`");
	return -1;
}

static int open_main(struct prec_pd_survey *s, int fd)
{
	struct stat st;

	if (fstat(fd, &st))
		return prec_fail_os(s->err, errno, "cannot examine the file");
	s->is_directory = S_ISDIR(st.st_mode);
	if (!s->is_directory)
		return 0;
	s->main = (struct prec_pd_input){ .name = "data" };
	if (open_member(s, fd, &s->main))
		return -1;
	if (s->main.fd < 0)
		return prec_fail(s->err, PREC_ERROR_NOT_RECORDING,
				 "this directory is not a recording: it has no file called data");
	return 0;
}

static int end_input(struct prec_pd_survey *s, struct prec_pd_input *input)
{
	s->recording->size += input->size;
	return prec_pd_hash(s, input, input->size, NULL, 0);
}

/* One more than the highest N among the directory's data.N. */
static int count_streams(struct prec_pd_survey *s, int dir, unsigned *ret)
{
	int fd = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!listing) {
		prec_error_set(s->err, PREC_ERROR_SYSTEM, errno, "cannot list the directory");
		if (fd >= 0)
			close(fd);
		return -1;
	}
	*ret = 0;
	while ((entry = readdir(listing))) {
		const char *digits = entry->d_name + strlen("data.");
		char *end;

		if (!prec_starts_with(entry->d_name, "data."))
			continue;
		unsigned long number = strtoul(digits, &end, 10);

		if (end != digits && !*end && number < PREC_PD_MAX_STREAMS && number >= *ret)
			*ret = number + 1;
	}
	closedir(listing);
	return 0;
}

static int walk_stream(struct prec_pd_survey *s, int dir, unsigned number)
{
	struct prec_pd_input input = { 0 };

	snprintf(input.name, sizeof(input.name), "data.%u", number);
	if (open_member(s, dir, &input))
		return -1;
	if (input.fd < 0)
		return prec_recording_flaw(
			s->recording, s->err, PREC_DAMAGED,
			"the directory lacks its file %s, and that ring's records", input.name);
	if (prec_pd_walk(s, &input, (struct prec_pd_section){ .size = input.size }))
		return -1;
	return end_input(s, &input);
}

/* `perf record --kcore` leaves a copy of the kernel's symbols. */
static int attach_kallsyms(struct prec_pd_survey *s, int dir)
{
	struct prec_pd_input input = { .name = "kcore_dir/kallsyms" };
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_KALLSYMS, .name = input.name };

	if (open_member(s, dir, &input))
		return -1;
	if (input.fd < 0 || input.size > PREC_PD_MAX_SECTION_BYTES)
		return 0;
	return prec_pd_attach(s, &info, input.fd, (struct prec_pd_section){ .size = input.size });
}

static int walk_directory(struct prec_pd_survey *s, int dir)
{
	unsigned count;

	if (count_streams(s, dir, &count))
		return -1;
	if (!count && s->features[PREC_PD_DIR_FORMAT].present)
		count = 1;
	for (unsigned number = 0; number < count; number++) {
		if (walk_stream(s, dir, number))
			return -1;
	}
	return attach_kallsyms(s, dir);
}

static int walk_records(struct prec_pd_survey *s, int fd)
{
	s->is_hiperf = s->features[PREC_PD_HIPERF_SYMBOLS].present ||
		       s->features[PREC_PD_HIPERF_STACKS].present;
	/* These two sections bear on the records, and only files have them. */
	if (prec_pd_read_feature(s, PREC_PD_HIPERF_STACKS) ||
	    prec_pd_walk(s, &s->main, s->features[PREC_PD_SIMPLEPERF_INIT_MAP]))
		return -1;
	if (prec_pd_walk(s, &s->main, s->data) || end_input(s, &s->main))
		return -1;
	if (s->is_directory && walk_directory(s, fd))
		return -1;
	return prec_pd_stat_finish(s) || prec_pd_hiperf_finish(s) ? -1 : 0;
}

static int survey(struct prec_pd_survey *s, int fd)
{
	XXH128_canonical_t digest;

	if (!s->hash)
		return prec_fail_memory(s->err);
	XXH3_128bits_reset(s->hash);
	if (open_main(s, fd) || prec_pd_read_header(s) || walk_records(s, fd))
		return -1;
	if (!s->events->count)
		return prec_fail(s->err, PREC_ERROR_MALFORMED,
				 "the file defines no event: it is cut or damaged near its start");
	/* Events that only count need no ids in their records, and in a pipe have none. */
	if (s->chunker.any_sample && prec_events_check(s->events, s->err))
		return -1;
	if (prec_pd_read_features(s) || prec_pd_finish_events(s) || prec_pd_finish_files(s))
		return -1;
	XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(s->hash));
	if (!s->is_export)
		memcpy(s->recording->uuid, digest.digest, sizeof(s->recording->uuid));
	return 0;
}

int prec_perfdata_survey(struct prec_recording *recording, int fd, uint64_t start, uint64_t limit,
			 uint64_t *next, struct prec_error *err)
{
	struct prec_pd_survey s = { .recording = recording,
				    .events = &recording->defs.events,
				    .err = err,
				    .hash = XXH3_createState(),
				    .main = { fd, start, limit - start, .name = "the file" } };
	int result = survey(&s, fd);

	recording->offset = start;
	recording->is_open_ended = s.is_pipe || s.is_directory;
	*next = s.is_directory ? limit : start + s.main.size;
	/* What follows a cut one is taken for its records, and shows only as nonsense. */
	recording->sound_end =
		start + (recording->status != PREC_COMPLETE || s.has_noise ? 1 : s.accounted);
	XXH3_freeState(s.hash);
	prec_buf_free(&s.chunker.copy);
	prec_pd_stat_free(&s.stat);
	prec_map_free(&s.off_cpu.exits);
	prec_buf_free(&s.stack);
	prec_intern_free(&s.texts);
	prec_map_free(&s.names_by_config);
	prec_map_free(&s.tracepoint_names);
	prec_map_free(&s.tracepoint_formats);
	prec_pd_free_files(&s);
	prec_buf_free(&s.split);
	prec_map_free(&s.dso_files);
	prec_map_free(&s.stack_nodes);
	prec_buf_free(&s.rewritten);
	prec_buf_free(&s.mended);
	return result;
}
