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

typedef int find_fn(debuginfod_client *, const unsigned char *, int, char **);

struct debuginfod {
	debuginfod_client *client;
	debuginfod_client *(*begin)(void);
	void (*end)(debuginfod_client *);
	void (*set_progress)(debuginfod_client *, debuginfod_progressfn_t);
	find_fn *find_executable, *find_debug_info;
	double seconds_spent;
};

/* Of the request that this thread is making. */
static _Thread_local double deadline;

static double now(void)
{
	return (double)clock_ns(CLOCK_MONOTONIC) / SECOND;
}

/* The library calls it about once a second. */
static int past_deadline(debuginfod_client *client, long done, long total)
{
	(void)client;
	(void)done;
	(void)total;
	return now() >= deadline;
}

static bool load_library(struct debuginfod *servers)
{
	/* It is never unloaded: libcurl may have left threads and exit handlers behind. */
	void *library = dlopen(LIBRARY, RTLD_NOW);

	return library && (servers->begin = dlsym(library, "debuginfod_begin")) &&
	       (servers->end = dlsym(library, "debuginfod_end")) &&
	       (servers->set_progress = dlsym(library, "debuginfod_set_progressfn")) &&
	       (servers->find_executable = dlsym(library, "debuginfod_find_executable")) &&
	       (servers->find_debug_info = dlsym(library, "debuginfod_find_debuginfo"));
}

/*
 * Newer libraries do not call past_deadline() until a server has answered, so they are also given
 * a limit for each request. They take it only from the environment.
 */
static int limit_requests(unsigned seconds)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", seconds);
	return setenv("DEBUGINFOD_MAXTIME", text, false);
}

int debuginfod_open(unsigned seconds, struct debuginfod **ret, struct prec_error *err)
{
	struct debuginfod *servers = limit_requests(seconds) ? NULL : calloc(1, sizeof(*servers));

	if (!servers)
		return prec_fail_memory(err);
	if (!load_library(servers)) {
		free(servers);
		prec_error_set(err, PREC_ERROR_SYSTEM, 0, "--debuginfod: %s", dlerror());
		prec_error_remedy(err, "install libdebuginfod (on Debian, libdebuginfod1)");
		return -1;
	}
	servers->client = servers->begin();
	if (!servers->client) {
		free(servers);
		return prec_fail_memory(err);
	}
	servers->set_progress(servers->client, past_deadline);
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
	double start = now();
	char *path = NULL;
	int fd = -ETIME;

	pool_check_errno(&store->pool);
	deadline = start + store->options.debuginfod_seconds - servers->seconds_spent;
	if (start < deadline)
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
