#include "converter/symbols/modules/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "libformat/base/io.h"
#include "libformat/base/text.h"
#include "libformat/cli/protect.h"

#define MAX_NOTE_BYTES 1024

_Thread_local enum store_access store_access;

static bool enter(pthread_mutex_t *lock, struct pool *pool)
{
	pthread_mutex_lock(lock);
	current_pool = pool;
	errno = 0;
	return !pool->failed;
}

static int leave(pthread_mutex_t *lock, struct pool *pool, struct prec_error *err)
{
	pool_check_errno(pool);
	bool failed = pool->failed;

	if (failed)
		*err = pool->error;
	pthread_mutex_unlock(lock);
	return failed ? -1 : 0;
}

bool store_lock(struct sym_store *store)
{
	if (store_access == STORE_AHEAD)
		store_access = STORE_REFUSED;
	return enter(&store->lock, &store->pool) && store_access == STORE_IN_TURN;
}

int store_unlock(struct sym_store *store, struct prec_error *err)
{
	int result = leave(&store->lock, &store->pool, err);

	if (store_access != STORE_REFUSED)
		return result;
	store_access = STORE_AHEAD;
	return prec_fail(err, PREC_ERROR_ARGUMENT, "a look-up came before its turn");
}

bool store_lock_rules(struct sym_store *store)
{
	return enter(&store->rule_lock, &store->rule_pool);
}

int store_unlock_rules(struct sym_store *store, struct prec_error *err)
{
	return leave(&store->rule_lock, &store->rule_pool, err);
}

bool store_read_file(struct sym_store *store, const char *path, struct prec_buf *out)
{
	pool_check_errno(&store->pool);
	int fd = path ? prec_open_regular(AT_FDCWD, path) : -1;
	bool whole = fd >= 0 && prec_read_all(fd, PREC_MAX_ATTACHMENT_BYTES, out) == 0;

	pool_check_errno(&store->pool);
	if (fd < 0)
		return false;
	close(fd);
	return pool_check(&store->pool, !protect_input(path, &(struct prec_error){ 0 })) && whole;
}

const char *build_id_text(struct pool *pool, const struct prec_build_id *id)
{
	struct prec_buf hex = { 0 };

	if (!id->size)
		return NULL;
	prec_text_hex(&hex, id->bytes, id->size);
	return pool_take_text(pool, &hex);
}

bool scope_read(struct sym_scope *scope, const struct prec_attachment *attachment,
		struct prec_buf *out)
{
	struct prec_error err;
	int whole = attachment_read(&scope->index, attachment, out, &err);

	if (whole < 0)
		pool_fail(&scope->store->pool, &err);
	return whole > 0;
}

void scope_note(struct sym_scope *scope, const char *kind, const char *subject, const char *format,
		...)
{
	char message[MAX_NOTE_BYTES];
	struct prec_problem note = {
		.kind = kind, .subject = subject, .message = message, .count = 1
	};
	struct prec_error err;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (prec_definitions_add_problem(&scope->notes, &note, &err))
		pool_fail(&scope->store->pool, &err);
}
