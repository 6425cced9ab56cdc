/* libdebuginfod is loaded on request only: with libcurl and its TLS, it slows every start. */
#include "converter/symbols/modules/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/base/clock.h"

#define LIBRARY "libdebuginfod.so.1"
#define LIMIT_NAME "DEBUGINFOD_MAXTIME"

typedef int find_fn(debuginfod_client *, const unsigned char *, int, char **);

struct debuginfod {
	debuginfod_client *client;
	debuginfod_client *(*begin)(void);
	void (*end)(debuginfod_client *);
	find_fn *find_executable, *find_debug_info;
	double seconds_spent;
	unsigned users_limit; /* For one request; or 0. */
};

/*
 * The library takes its limit on a request only from the environment. A request that is cancelled
 * in any other way goes into its cache as "not found".
 */
static char limit_setting[32] = LIMIT_NAME "=0";

static double now(void)
{
	return (double)clock_ns(CLOCK_MONOTONIC) / SECOND;
}

static bool load_library(struct debuginfod *servers)
{
	/* It is never unloaded: libcurl may have left threads and exit handlers behind. */
	void *library = dlopen(LIBRARY, RTLD_NOW);

	return library && (servers->begin = dlsym(library, "debuginfod_begin")) &&
	       (servers->end = dlsym(library, "debuginfod_end")) &&
	       (servers->find_executable = dlsym(library, "debuginfod_find_executable")) &&
	       (servers->find_debug_info = dlsym(library, "debuginfod_find_debuginfo"));
}

int debuginfod_open(struct debuginfod **ret, struct prec_error *err)
{
	const char *given = getenv(LIMIT_NAME);
	unsigned users_limit = given ? (unsigned)strtoul(given, NULL, 10) : 0;
	struct debuginfod *servers = putenv(limit_setting) ? NULL : calloc(1, sizeof(*servers));

	if (!servers)
		return prec_fail_memory(err);
	servers->users_limit = users_limit;
	if (!load_library(servers)) {
		free(servers);
		prec_error_set(err, PREC_ERROR_SYSTEM, 0, "--debuginfod: %s", dlerror());
		prec_error_remedy(err, "install libdebuginfod (on Debian, libdebuginfod1)");
		return -1;
	}
	servers->client = servers->begin();
	if (!servers->client) {
		free(servers);
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "--debuginfod: " LIBRARY
				 " does not start; it may be built without its client");
	}
	*ret = servers;
	return 0;
}

void debuginfod_close(struct debuginfod *servers)
{
	if (servers)
		servers->end(servers->client);
	free(servers);
}

static void note_failure(struct sym_store *store, int error)
{
	unsigned limit = store->options.debuginfod_seconds;

	if (store->debuginfod->seconds_spent >= limit)
		scope_note(store->scope, PREC_KIND(debuginfod), "deadline",
			   "debuginfod used up its %u s, and further files were not fetched; "
			   "raise --debuginfod-timeout, or convert again to go on from its cache",
			   limit);
	else if (error == ENOSYS)
		scope_note(store->scope, PREC_KIND(debuginfod), "no server",
			   "--debuginfod has no server to ask; name one in DEBUGINFOD_URLS");
	else if (error != ENOENT)
		scope_note(store->scope, PREC_KIND(debuginfod), strerror(error),
			   "debuginfod failed: %s; check DEBUGINFOD_URLS", strerror(error));
}

const char *debuginfod_fetch(struct sym_store *store, const struct prec_build_id *id,
			     enum debuginfod_file which)
{
	struct debuginfod *servers = store->debuginfod;
	find_fn *find = which == DEBUGINFOD_EXECUTABLE ? servers->find_executable
						       : servers->find_debug_info;
	double start = now(), left = store->options.debuginfod_seconds - servers->seconds_spent;
	unsigned limit = left < 1 ? 1 : (unsigned)(left + 0.5);
	char *path = NULL;
	int fd = -ETIME;

	pool_check_errno(&store->pool);
	if (servers->users_limit && servers->users_limit < limit)
		limit = servers->users_limit;
	snprintf(limit_setting, sizeof(limit_setting), LIMIT_NAME "=%u", limit);
	if (left > 0)
		fd = find(servers->client, id->bytes, id->size, &path);
	servers->seconds_spent += now() - start;
	if (fd < 0) {
		note_failure(store, -fd);
		return NULL;
	}
	close(fd);
	const char *shared = pool_text(&store->pool, path);

	free(path);
	return shared;
}
