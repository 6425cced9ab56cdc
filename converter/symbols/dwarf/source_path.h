/* Source file names as users would type them. */
#pragma once

#include "converter/symbols/base/pool.h"

/*
 * @name, made absolute if @directory (which may be NULL) is, and without "." or "..". The
 * result is in the pool.
 */
const char *source_path(struct pool *pool, const char *directory, const char *name);
