/* Makes one row of each wait and system call that spans files of one of rec's runs. */
#pragma once

#include "converter/tables/sql.h"

/* For the waits of the recording @id, which are the last @count rows of `off_cpu`. */
int seams_join_waits(struct database *db, int64_t id, uint64_t count, struct prec_error *err);

/* Say that the recording @id `has_every_call`. */
int seams_note_calls(struct database *db, int64_t id, struct prec_error *err);

/* For the runs of those, of which there must be one. Call it once, after the last recording. */
int seams_join_calls(struct database *db, struct prec_error *err);

/* Before a recording is dropped: leave the other files their parts of what it shares with them. */
int seams_part(struct database *db, int64_t id, struct prec_error *err);
