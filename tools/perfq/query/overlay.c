#include "tools/perfq/query/overlay.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROOM_TO_GROW (64 << 20)
#define WRITE_VERSION_AT 18 /* In the file's header. It is 1 unless there is a write-ahead log. */

/* Closing any descriptor of a file drops SQLite's locks on it, so this one waits for those. */
struct mapped_file {
	int fd;
	unsigned char *data;
	size_t size, capacity;
};

static void do_nothing(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	(void)context, (void)count, (void)arguments;
}

/* A connection releases the data of its functions as it closes, or at once on failure. */
static int keep(sqlite3 *db, const char *name, void *thing, void (*release)(void *thing))
{
	return sqlite3_create_function_v2(db, name, 0, SQLITE_UTF8, thing, do_nothing, NULL, NULL,
					  release) == SQLITE_OK
		       ? 0
		       : -1;
}

static void close_connection(void *db)
{
	sqlite3_close_v2(db);
}

int overlay_keep(sqlite3 *db, const char *name, sqlite3 *other)
{
	return keep(db, name, other, close_connection);
}

/* Older versions lack sqlite3_deserialize(), unless they were built to have it. */
#if SQLITE_VERSION_NUMBER >= 3036000
static void unmap(void *context)
{
	struct mapped_file *map = context;

	if (map->data != MAP_FAILED)
		munmap(map->data, map->capacity);
	if (map->fd >= 0)
		close(map->fd);
	free(map);
}

static bool map_file(struct mapped_file *map, sqlite3 *original)
{
	const int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_NORESERVE;
	struct stat file;
	int has_moved = 1;

	map->fd = open(sqlite3_db_filename(original, "main"), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	sqlite3_file_control(original, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
	if (map->fd < 0 || has_moved || fstat(map->fd, &file) || file.st_size <= WRITE_VERSION_AT ||
	    __builtin_add_overflow(file.st_size, ROOM_TO_GROW, &map->capacity))
		return false;
	map->size = file.st_size;
	map->data = mmap(NULL, map->capacity, access, flags | MAP_ANONYMOUS, -1, 0);
	return map->data != MAP_FAILED &&
	       mmap(map->data, map->size, access, flags | MAP_FIXED, map->fd, 0) != MAP_FAILED &&
	       map->data[WRITE_VERSION_AT] == 1;
}

bool overlay_open(sqlite3 *db, sqlite3 *original)
{
	struct mapped_file *map = malloc(sizeof(*map));

	if (!map)
		return false;
	*map = (struct mapped_file){ .fd = -1, .data = MAP_FAILED };
	return !keep(original, "kept_mapping", map, unmap) && map_file(map, original) &&
	       sqlite3_deserialize(db, "main", map->data, (sqlite3_int64)map->size,
				   (sqlite3_int64)map->capacity, 0) == SQLITE_OK;
}

bool overlay_share(sqlite3 *db, const char *name, sqlite3 *source)
{
	sqlite3_int64 size;
	unsigned char *data = sqlite3_serialize(source, "main", &size, SQLITE_SERIALIZE_NOCOPY);

	return data && sqlite3_deserialize(db, name, data, size, size,
					   SQLITE_DESERIALIZE_READONLY) == SQLITE_OK;
}
#else
bool overlay_open(sqlite3 *db, sqlite3 *original)
{
	(void)db, (void)original;
	return false;
}

bool overlay_share(sqlite3 *db, const char *name, sqlite3 *source)
{
	(void)db, (void)name, (void)source;
	return false;
}
#endif
