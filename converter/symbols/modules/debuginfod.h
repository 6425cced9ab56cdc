/* Files from the servers in DEBUGINFOD_URLS, within one time limit for all requests together. */
#pragma once

#include "converter/symbols/modules/store.h"

enum debuginfod_file {
	DEBUGINFOD_EXECUTABLE,
	DEBUGINFOD_DEBUG_INFO,
};

int debuginfod_open(struct debuginfod **ret, struct prec_error *err);
void debuginfod_close(struct debuginfod *servers);

/* The file's path in libdebuginfod's cache; or NULL. Failures but "not found" are noted. */
const char *debuginfod_fetch(struct sym_store *store, const struct prec_build_id *id,
			     enum debuginfod_file which);
