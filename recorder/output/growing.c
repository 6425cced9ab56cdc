#include "recorder/output/growing.h"

#include <errno.h>
#include <unistd.h>

#include "libformat/base/clock.h"
#include "libformat/base/io.h"

/* Each sync costs the machine a flush of the disk's cache. */
#define SYNC_EVERY (2 * SECOND)

int growing_publish(struct growing_file *file, struct output *output, struct prec_error *err)
{
	if (output->in_place)
		return 0;
	*file = (struct growing_file){ .home = output->target,
				       .synced_at = clock_ns(CLOCK_MONOTONIC) };
	prec_read_at(output->fd, file->start, sizeof(file->start), 0);
	return output_publish(output, err);
}

static void *sync_file(void *context)
{
	struct growing_file *file = context;

	if (fdatasync(file->fd) && errno != EINVAL && errno != EROFS)
		file->sync_error = errno;
	path_sync_folder(file->home.text);
	return NULL;
}

void growing_wait(struct growing_file *file)
{
	if (file->is_syncing)
		pthread_join(file->syncer, NULL);
	file->is_syncing = false;
}

/* Go on in a copy, under the name @wanted or a free one beside it. */
static int put_back(struct growing_file *file, struct output *output, struct path_text wanted,
		    struct prec_error *err)
{
	const char *copy = output->temp_path.text;

	growing_wait(file);
	output->target = wanted;
	if (output_recreate(output, err))
		return -1;
	if (path_move(copy, wanted.text) && path_move_aside(copy, wanted.text, &output->target))
		return prec_fail_os(err, errno, "cannot rename %s to %s", copy, wanted.text);
	output_forget_temp_path(output);
	say("%s was removed while it was being recorded, and has been written again", output->path);
	return 0;
}

void growing_tend(struct growing_file *file, struct output *output)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct prec_error ignored;
	struct stat st;

	if (!output->is_published)
		return;
	/* A folder that has gone is left so until the end: the command may want to make it. */
	if (!file->copy_failed && fstat(output->fd, &st) == 0 && !st.st_nlink &&
	    access(path_folder(file->home.text).text, W_OK) == 0)
		file->copy_failed = put_back(file, output, file->home, &ignored);
	if (now - file->synced_at < SYNC_EVERY ||
	    (file->is_syncing && pthread_tryjoin_np(file->syncer, NULL)))
		return;
	file->fd = output->fd;
	file->synced_at = now;
	file->is_syncing = pthread_create(&file->syncer, NULL, sync_file, file) == 0;
}

static int check_contents(const struct growing_file *file, const struct output *output,
			  const struct stat *st, struct prec_error *err)
{
	uint8_t start[sizeof(file->start)] = { 0 };

	if (file->sync_error)
		return prec_fail_os(err, file->sync_error, "cannot write %s", output->path);
	prec_read_at(output->fd, start, sizeof(start), 0);
	if (memcmp(start, file->start, sizeof(start)) == 0 &&
	    st->st_size >= lseek(output->fd, 0, SEEK_CUR))
		return 0;
	return prec_fail(err, PREC_ERROR_SYSTEM,
			 "another program cut %s or wrote over it, while it was being recorded",
			 output->path);
}

int growing_settle(struct growing_file *file, struct output *output, struct prec_error *err)
{
	struct path_text moved = { 0 };
	struct stat st;

	growing_wait(file);
	if (fstat(output->fd, &st))
		return prec_fail_os(err, errno, "cannot write %s", output->path);
	if (check_contents(file, output, &st, err))
		return -1;
	if (path_leads_to(output->target.text, &st))
		return 0;
	if (readlink(path_printf("/proc/self/fd/%d", output->fd).text, moved.text, PATH_MAX) > 0 &&
	    path_leads_to(moved.text, &st)) {
		output->target = moved;
		return 0;
	}
	path_make_folders(file->home.text);
	if (!put_back(file, output, file->home, err))
		return 0;
	return put_back(file, output,
			path_printf("%s/%s", prec_temp_folder(), basename(file->home.text)), err);
}
