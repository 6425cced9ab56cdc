/*
 * Reads source text for `lines`. The path comes from someone's debug information, so only a
 * regular file of bounded size is opened. The last file read is kept.
 */
#include "tools/perfq/commands/source.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "libformat/base/io.h"
#include "libformat/cli/protect.h"

#define MAX_SOURCE_BYTES (64 << 20)
#define MAX_LINE_BYTES 500
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct source {
	char *path;
	struct prec_buf text; /* Empty if it cannot be read. */
	time_t modified;
	bool warned;
};

/* Fails only if memory runs out. */
static int load(struct source *source, const char *path)
{
	struct stat file;

	free(source->path);
	source->path = strdup(path);
	source->text.size = 0;
	/* The files of /proc claim to be empty, and reading some of them has effects. */
	if (source->path && stat(path, &file) == 0 && file.st_size > 0 &&
	    file.st_size <= MAX_SOURCE_BYTES) {
		source->modified = file.st_mtime;
		if (protect_input(path, &(struct prec_error){ 0 }))
			return -1;
		if (prec_read_file(path, MAX_SOURCE_BYTES, &source->text))
			source->text.size = 0;
	}
	return source->path && prec_buf_cstr(&source->text) ? 0 : -1;
}

/* The start of line @number, counting from 1; NULL if there is none. */
static const char *find_line(const char *text, sqlite3_int64 number)
{
	if (number < 1)
		return NULL;
	if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		text += strlen(BYTE_ORDER_MARK);
	while (--number > 0 && *text) {
		text += strcspn(text, "\r\n");
		text += text[0] == '\r' && text[1] == '\n' ? 2 : text[0] != '\0';
	}
	return *text ? text : NULL;
}

static void source_line(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	struct source *source = sqlite3_user_data(context);
	const char *path = (const char *)sqlite3_value_text(arguments[0]);
	sqlite3_int64 recorded = sqlite3_value_int64(arguments[2]);

	(void)count;
	if (sqlite3_value_type(arguments[0]) == SQLITE_NULL)
		return;
	if (!path || ((!source->path || strcmp(source->path, path) != 0) && load(source, path))) {
		sqlite3_result_error_nomem(context);
		return;
	}
	const char *line = find_line((char *)source->text.data, sqlite3_value_int64(arguments[1]));

	if (!line)
		return;
	if (recorded && source->modified > recorded + 1 && !source->warned) {
		say("%s is newer than the recording, so its lines may have moved", path);
		source->warned = true;
	}
	size_t length = strcspn(line, "\r\n");

	sqlite3_result_text(context, line, length < MAX_LINE_BYTES ? (int)length : MAX_LINE_BYTES,
			    SQLITE_TRANSIENT);
}

static void source_destroy(void *data)
{
	struct source *source = data;

	free(source->path);
	prec_buf_free(&source->text);
	free(source);
}

int source_register(const struct scope *scope, struct prec_error *err)
{
	struct source *source = calloc(1, sizeof(*source));

	if (!source)
		return prec_fail_memory(err);
	if (sqlite3_create_function_v2(scope->db, "source_line", 3, SQLITE_UTF8 | SQLITE_DIRECTONLY,
				       source, source_line, NULL, NULL,
				       source_destroy) != SQLITE_OK)
		return scope_fail(scope, err);
	return 0;
}
