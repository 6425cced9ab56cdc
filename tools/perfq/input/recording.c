#include "tools/perfq/input/recording.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/base/io.h"
#include "libformat/recording/signature.h"
#include "tools/perfq/input/child.h"

struct path_text recording_fingerprint(const char *path)
{
	uint8_t start[PREC_UUID_OFFSET + sizeof(uint64_t)];

	if (!prec_read_start(path, start, sizeof(start)) ||
	    memcmp(start, PREC_MAGIC, PREC_MAGIC_BYTES) != 0)
		return (struct path_text){ "" };
	return path_printf("%016" PRIx64, prec_load64(start + PREC_UUID_OFFSET, true));
}

bool is_recording(const char *path)
{
	uint8_t start[PREC_SIGNATURE_BYTES];
	struct stat file;

	if (!strcmp(path, "-"))
		return true;
	if (stat(path, &file) || !S_ISREG(file.st_mode))
		return !access(path_printf("%s/data", path).text, F_OK) ||
		       (!stat(path, &file) && S_ISFIFO(file.st_mode));
	bool is_read = prec_read_start(path, start, sizeof(start));

	/* perf2sql can often read one whose start is damaged, and else says best what is wrong. */
	return is_read &&
	       (prec_starts_recording(start) || (memcmp(start, "SQLite", 6) != 0 &&
						 (strstr(path, ".rec") || strstr(path, ".data"))));
}

struct path_text recording_database(const char *path)
{
	const char *dot = strrchr(path, '.');
	bool has_suffix = dot && (!strcmp(dot, ".rec") || !strcmp(dot, ".data"));

	return path_printf("%.*s.db", (int)(has_suffix ? (size_t)(dot - path) : strlen(path)),
			   path);
}

int recording_convert(const struct cli_words *words, const char *database, struct prec_error *err)
{
	const char **argv = calloc(words->count + 5, sizeof(*argv));
	struct child child;

	if (!argv)
		return prec_fail_memory(err);
	memcpy(argv, (const char *[]){ "perf2sql", "-q", "-o", database }, 4 * sizeof(*argv));
	memcpy(argv + 4, words->at, words->count * sizeof(*argv));
	int result = child_start(&child, argv, err);

	free(argv);
	if (!result && child_wait(&child, -1) && child.status)
		return prec_fail(err, PREC_ERROR_SYSTEM, "perf2sql did not convert %s",
				 words->at[words->count - 1]);
	return result;
}

/* /tmp is often in memory, and a database can be large. */
int scratch_create(struct path_text *ret, struct prec_error *err)
{
	const char *given = getenv("TMPDIR");
	const char *folder = given && *given		? given
			     : access("/var/tmp", W_OK) ? "/tmp"
							: "/var/tmp";

	*ret = path_printf("%s/perfq.XXXXXX", folder);
	if (mkdtemp(ret->text))
		return 0;
	(void)prec_fail_os(err, errno, "cannot make a temporary folder in %s", folder);
	return advise(err, "set TMPDIR to another");
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
	(void)file, (void)type, (void)place;
	remove(path);
	return 0;
}

void scratch_remove(const char *folder)
{
	nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}
