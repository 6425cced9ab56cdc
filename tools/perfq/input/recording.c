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
	if (stat(path, &file))
		return false;
	if (!S_ISREG(file.st_mode))
		return S_ISFIFO(file.st_mode) || !access(path_printf("%s/data", path).text, F_OK);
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
	const struct cli_words first = { (const char *[]){ "perf2sql", "-q", "-o", database },
					 .count = 4 };
	struct child child;

	if (child_start(&child, first, *words, err))
		return -1;
	if (child_wait(&child, -1) && child.status)
		return prec_fail(err, PREC_ERROR_SYSTEM, "perf2sql did not convert %s",
				 words->at[words->count - 1]);
	return 0;
}

int scratch_create(struct path_text *ret, struct prec_error *err)
{
	const char *folder = prec_temp_folder();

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
