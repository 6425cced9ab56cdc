#include "recorder/output/files.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/base/buf.h"
#include "recorder/system/clock.h"

static int open_output(struct output_files *files, const char *path, struct prec_error *err)
{
	return output_open(&files->output, strcmp(path, "-") == 0 ? NULL : path,
			   OUTPUT_NAMED | OUTPUT_RECORDING | files->output_flags, err);
}

int files_open(struct output_files *files, struct prec_error *err)
{
	if (files->output.path)
		return 0;
	/* A collector may have taken the folder too. */
	path_make_folders(files->stem.text);
	return open_output(files, files->stem.text, err);
}

/* The recording takes its name as the command starts, before that has opened its files. */
static int protect_inputs(char **command, struct prec_error *err)
{
	for (const char *folder = command ? getenv("PATH") : NULL; folder && *folder;) {
		int length = (int)strcspn(folder, ":");

		if (protect_input(path_printf("%.*s/%s", length, folder, *command).text, err))
			return -1;
		folder += length + (folder[length] == ':');
	}
	for (char **word = command; word && *word; word++) {
		const char *value = strchr(*word, '=');

		if (protect_input(*word, err) || protect_input(value ? value + 1 : NULL, err))
			return -1;
	}
	return protect_input("-", err);
}

int files_init(struct output_files *files, const struct rec_options *options,
	       struct prec_error *err)
{
	*files = (struct output_files){ .path = options->output,
					.max_kept = options->switch_max_files,
					.output_flags =
						options->command ? OUTPUT_BESIDE_COMMAND : 0 };
	if (protect_inputs(options->command, err) || open_output(files, files->path, err))
		return -1;
	files->stem = files->output.target;
	return 0;
}

void files_deinit(struct output_files *files)
{
	growing_wait(&files->growing);
	output_close(&files->output);
	free(files->stamps);
}

int files_publish(struct output_files *files, struct prec_error *err)
{
	return growing_publish(&files->growing, &files->output, err);
}

void files_discard(struct output_files *files)
{
	if (!files->output.in_place)
		output_close(&files->output);
}

/* In UTC, so that the names sort by age whatever the time zone does. */
static struct path_text stamped_name(const char *stem, uint64_t stamp)
{
	time_t seconds = (time_t)(stamp / 100);
	struct tm date = { 0 };
	char digits[32];

	gmtime_r(&seconds, &date);
	strftime(digits, sizeof(digits), "%Y%m%d%H%M%S", &date);
	return path_printf("%s.%s%02u", stem, digits, (unsigned)(stamp % 100));
}

static struct path_text choose_stamp(struct output_files *files, const char *stem)
{
	uint64_t now = clock_ns(CLOCK_REALTIME) / (10 * MILLISECOND);
	struct path_text name;

	do {
		files->last_stamp = now > files->last_stamp ? now : files->last_stamp + 1;
		name = stamped_name(stem, files->last_stamp);
	} while (access(name.text, F_OK) == 0);
	return name;
}

/* Only files that this run made are ever removed. */
static int remove_oldest(struct output_files *files, struct prec_error *err)
{
	if (!prec_grow(files->stamps, files->stamp_capacity, files->stamp_count + 1))
		return prec_fail_memory(err);
	files->stamps[files->stamp_count++] = files->last_stamp;
	if (files->stamp_count <= files->max_kept)
		return 0;
	struct path_text name = stamped_name(files->stem.text, files->stamps[0]);

	memmove(files->stamps, files->stamps + 1, --files->stamp_count * sizeof(*files->stamps));
	if (unlink(name.text) && errno != ENOENT)
		return prec_fail_os(err, errno, "cannot remove %s", name.text);
	return 0;
}

/*
 * Make the stamped name the file's own, whether or not it has been published. One that a collector
 * has moved is stamped where it is, if that may be done, or the next to be moved would replace it.
 */
static int stamp(struct output_files *files, struct prec_error *err)
{
	struct output *output = &files->output;
	const char *now = output->target.text, *own = basename(files->stem.text);
	bool was_moved = strcmp(now, files->stem.text) != 0;
	struct path_text stem = path_printf("%.*s%s", (int)(basename(now) - now), now, own);
	struct path_text name = choose_stamp(files, stem.text);

	if (!prec_starts_with(basename(now), own))
		return 0;
	if (!output->is_published || path_move(now, name.text) == 0) {
		output->target = name;
		return 0;
	}
	/* A collector that has come this very moment has the whole file. */
	if (was_moved || errno == ENOENT)
		return 0;
	return prec_fail_os(err, errno, "cannot rename %s to %s", now, name.text);
}

int files_finish(struct output_files *files, bool stamped, struct prec_error *err)
{
	struct output *output = &files->output;

	stamped &= !output->in_place;
	if ((output->is_published && growing_settle(&files->growing, output, err)) ||
	    (stamped && stamp(files, err)) || output_commit(output, err))
		return -1;
	bool is_home = strcmp(output->target.text, files->stem.text) == 0;

	files->finished = is_home ? path_printf("%s", files->path) : output->target;
	if (!is_home && !stamped)
		say_always("%s was moved or replaced meanwhile; this recording is in %s",
			   files->path, files->finished.text);
	files_discard(files);
	return stamped && files->max_kept ? remove_oldest(files, err) : 0;
}
