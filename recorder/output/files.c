#include "recorder/output/files.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/base/buf.h"
#include "recorder/system/clock.h"

int files_open(struct output_files *files, struct prec_error *err)
{
	if (files->output.path)
		return 0;
	return output_open(&files->output, strcmp(files->path, "-") == 0 ? NULL : files->path,
			   OUTPUT_NAMED | OUTPUT_RECORDING, err);
}

int files_init(struct output_files *files, const struct rec_options *options,
	       struct prec_error *err)
{
	*files = (struct output_files){ .path = options->output,
					.max_kept = options->switch_max_files };
	return files_open(files, err);
}

void files_deinit(struct output_files *files)
{
	output_close(&files->output);
	free(files->stamps);
}

void files_discard(struct output_files *files)
{
	if (!files->output.in_place)
		output_close(&files->output);
}

/* In UTC, so that the names sort by age whatever the time zone does. */
static void stamped_name(const struct output_files *files, uint64_t stamp, char name[PATH_MAX])
{
	time_t seconds = (time_t)(stamp / 100);
	struct tm date = { 0 };
	char digits[32];

	gmtime_r(&seconds, &date);
	strftime(digits, sizeof(digits), "%Y%m%d%H%M%S", &date);
	snprintf(name, PATH_MAX, "%s.%s%02u", files->path, digits, (unsigned)(stamp % 100));
}

static void choose_stamp(struct output_files *files)
{
	uint64_t now = clock_ns(CLOCK_REALTIME) / (10 * MILLISECOND);

	do {
		files->last_stamp = now > files->last_stamp ? now : files->last_stamp + 1;
		stamped_name(files, files->last_stamp, files->finished);
	} while (access(files->finished, F_OK) == 0);
}

/* Only files that this run made are ever removed. */
static int remove_oldest(struct output_files *files, struct prec_error *err)
{
	char name[PATH_MAX];

	if (!prec_grow(files->stamps, files->stamp_capacity, files->stamp_count + 1))
		return prec_fail_memory(err);
	files->stamps[files->stamp_count++] = files->last_stamp;
	if (files->stamp_count <= files->max_kept)
		return 0;
	stamped_name(files, files->stamps[0], name);
	memmove(files->stamps, files->stamps + 1, --files->stamp_count * sizeof(*files->stamps));
	if (unlink(name) && errno != ENOENT)
		return prec_fail_os(err, errno, "cannot remove %s", name);
	return 0;
}

/* Make the stamped name the file's own, whether or not it has been published. */
static int stamp(struct output_files *files, struct prec_error *err)
{
	struct output *output = &files->output;

	choose_stamp(files);
	char *name = strdup(files->finished);

	if (!name)
		return prec_fail_memory(err);
	if (output->is_published && rename(output->path, name)) {
		prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot rename %s to %s",
			       output->path, name);
		free(name);
		return -1;
	}
	free(output->path);
	output->path = name;
	return 0;
}

int files_finish(struct output_files *files, bool stamped, struct prec_error *err)
{
	stamped &= !files->output.in_place;
	snprintf(files->finished, sizeof(files->finished), "%s", files->path);
	if ((stamped && stamp(files, err)) || output_commit(&files->output, err))
		return -1;
	files_discard(files);
	return stamped && files->max_kept ? remove_oldest(files, err) : 0;
}
