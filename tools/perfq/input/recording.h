/* Recordings, which perfq has perf2sql read for it. */
#pragma once

#include "libformat/cli/options.h"
#include "libformat/cli/path.h"

/* Whether @path is no database, but something for perf2sql: a recording, a folder or a pipe. */
bool is_recording(const char *path);

/* The start of `recordings.fingerprint` for a file of rec; empty for anything else. */
struct path_text recording_fingerprint(const char *path);

/* The database that belongs beside a recording: perf.db for perf.rec. */
struct path_text recording_database(const char *path);

/* Run perf2sql with @words, writing @database. */
int recording_convert(const struct cli_words *words, const char *database, struct prec_error *err);

/* A private folder for temporary files, and its removal with all that is in it. */
int scratch_create(struct path_text *ret, struct prec_error *err);
void scratch_remove(const char *folder);
