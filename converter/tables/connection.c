/* Opens a database that other programs may have open too. */
#include "converter/tables/internal.h"

#include "libformat/base/clock.h"

#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#define RETRY_EVERY (10 * MILLISECOND)
#define SILENT_WAIT SECOND

/*
 * SQLite's locks are the process's, and go when any of its descriptors of the file is closed. The
 * search for binaries opens whatever a recording or --debug-dir leads to. So they are made to be
 * the descriptor's own, which other programs respect alike.
 */
static int fcntl_with_own_locks(int fd, int command, ...)
{
	va_list arguments;

	va_start(arguments, command);
	void *argument = va_arg(arguments, void *);

	va_end(arguments);
	if (command != F_GETLK && command != F_SETLK)
		return fcntl(fd, command, argument);
	struct flock *lock = argument;

	lock->l_pid = 0;
	return fcntl(fd, command == F_GETLK ? F_OFD_GETLK : F_OFD_SETLK, lock);
}

/* The time is for all waits together. */
static int wait_for_lock(void *context, int attempts)
{
	struct database *db = context;

	(void)attempts;
	if (db->waited_ns >= LOCK_PATIENCE_SECONDS * SECOND || db->is_hurried)
		return 0;
	uint64_t start = clock_ns(CLOCK_MONOTONIC), before = db->waited_ns;

	usleep(RETRY_EVERY / 1000);
	db->waited_ns += clock_ns(CLOCK_MONOTONIC) - start;
	if (before < SILENT_WAIT && db->waited_ns >= SILENT_WAIT)
		say("another program has a lock on %s; waiting up to %d seconds", db->output.path,
		    LOCK_PATIENCE_SECONDS);
	return 1;
}

int connection_open(struct database *db, const char *path, sqlite3 **ret, struct prec_error *err)
{
	sqlite3_vfs *files = sqlite3_vfs_find(NULL);

	if (!files)
		return prec_fail_memory(err);
	files->xSetSystemCall(files, "fcntl", (sqlite3_syscall_ptr)(void *)fcntl_with_own_locks);
	/* A relative name could be taken for a URI, or for ":memory:". */
	if (sqlite3_open_v2(path_printf("%s%s", *path == '/' ? "" : "./", path).text, ret,
			    SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
		return sql_fail(db, *ret, "open", err);
	sqlite3_busy_handler(*ret, wait_for_lock, db);
	return 0;
}
