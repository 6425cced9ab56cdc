/*
 * recfile pack: a copy of the recording with the files that naming its addresses takes. A file is
 * added only if it is the build that ran, and has something that those before it lacked.
 */
#include "libformat/base/io.h"
#include "tools/recfile/copy.h"
#include "tools/recfile/debug_dirs.h"
#include "tools/recfile/elf_file.h"
#include "tools/recfile/wanted.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define DELETED_SUFFIX " (deleted)"

enum {
	PIECE_BYTES = 1 << 20,
	EVERYTHING = ELF_HAS_CODE | ELF_HAS_SYMBOLS | ELF_HAS_DWARF,
	MAX_LISTED_MISSING = 10,
	PERF_ID_BYTES = 20,
};

struct pack {
	const struct recfile_job *job;
	struct debug_dirs debug_dirs;
	struct wanted_list wanted;
	struct prec_writer *writer;
	struct prec_error *err;
	/* Whether the recording was made on this host, and a time by which it was over (or 0). */
	bool is_local;
	uint64_t ended_ns;
	struct prec_buf piece;
	uint64_t added_files, added_bytes, missing;
};

/* The search for one binary. */
struct search {
	struct pack *pack;
	struct wanted wanted;
	unsigned found; /* ELF_HAS_* */
	bool supplied;	/* The candidates now come from the user's folders. */
	bool saw_another_build;
	char debug_link[NAME_MAX + 1];
};

static int attach_file(struct pack *pack, const struct prec_attachment_info *info, int fd,
		       const char *path)
{
	uint32_t number;

	if (!prec_buf_reserve(&pack->piece, PIECE_BYTES))
		return prec_fail_memory(pack->err);
	if (prec_writer_attach(pack->writer, info, &number, pack->err))
		return -1;
	pack->added_files++;
	for (uint64_t offset = 0;; offset += PIECE_BYTES) {
		ssize_t got = prec_read_at(fd, pack->piece.data, PIECE_BYTES, offset);

		if (got < 0)
			return prec_fail_os(pack->err, errno, "cannot read %s", path);
		if (got &&
		    prec_writer_append(pack->writer, number, pack->piece.data, got, pack->err))
			return -1;
		pack->added_bytes += got;
		if (got < PIECE_BYTES)
			return 0;
	}
}

static bool has_changed_since(const struct elf_file *file, uint64_t wall_ns)
{
	return file->st.st_ctim.tv_sec * 1000000000ull + file->st.st_ctim.tv_nsec > wall_ns;
}

static bool is_the_build(const struct search *search, const struct elf_file *file)
{
	const struct wanted *wanted = &search->wanted;

	if (wanted->build_id.size)
		return prec_build_id_matches(&file->build_id, &wanted->build_id);
	if (wanted->digest)
		return file->digest == wanted->digest;
	/* The recording has only its path: take the user's word, or a file that has not changed. */
	return search->supplied ||
	       (search->pack->is_local && !has_changed_since(file, search->pack->ended_ns) &&
		(!wanted->inode || wanted->inode == file->st.st_ino));
}

/* The DWARF that dwz moved out is one more file to look for. */
static int want_shared_dwarf(struct pack *pack, const struct elf_file *file, const char *path)
{
	char real[PATH_MAX], joined[2 * PATH_MAX];
	struct wanted shared = { .path = file->shared_link, .build_id = file->shared_id };

	if (!shared.build_id.size)
		return 0;
	if (*shared.path != '/' && realpath(path, real)) {
		snprintf(joined, sizeof(joined), "%.*s%s", (int)(basename(real) - real), real,
			 shared.path);
		shared.path = joined;
	}
	return wanted_add(&pack->wanted, shared, pack->err);
}

static int adopt(struct search *search, const struct elf_file *file, const char *path)
{
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_ELF,
					     .name = search->wanted.path,
					     .build_id = file->build_id,
					     .inode = search->wanted.inode };
	bool is_stored = (uint64_t)file->st.st_size == search->wanted.stored_size;
	unsigned gained = file->contents & ~search->found;

	search->found |= file->contents;
	search->wanted.build_id = file->build_id;
	if (*file->debug_link)
		memcpy(search->debug_link, file->debug_link, sizeof(search->debug_link));
	if (gained & ELF_HAS_DWARF && want_shared_dwarf(search->pack, file, path))
		return -1;
	if (!gained || is_stored || (uint64_t)file->st.st_size > PREC_MAX_ATTACHMENT_BYTES)
		return 0;
	return attach_file(search->pack, &info, file->fd, path);
}

PREC_PRINTF(2, 3) static int try_path(struct search *search, const char *format, ...)
{
	char path[PATH_MAX];
	struct elf_file file;
	va_list args;

	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);

	va_end(args);
	if (search->found == EVERYTHING || (size_t)length >= sizeof(path))
		return 0;
	int result = elf_file_open(path, &file, search->pack->err);

	if (result <= 0)
		return result;
	if (is_the_build(search, &file)) {
		result = adopt(search, &file, path);
	} else {
		search->saw_another_build = true;
		result = 0;
	}
	elf_file_close(&file);
	return result;
}

/* "ab/cdef...", as folders of debug files name an id. */
static void id_as_path(const struct prec_build_id *id, char *text)
{
	size_t size = id->size;

	/* perf.data pads the 16 and 8 bytes of other kinds of id with zeros. */
	while ((size == PERF_ID_BYTES || size == 16) && !prec_load32(id->bytes + size - 4, false))
		size -= size == 16 ? 8 : 4;
	for (size_t i = 0; i < size; i++)
		text += sprintf(text, i ? "%02x" : "%02x/", id->bytes[i]);
}

/* The entry for that id in perf's build-id cache. False if there is no cache. */
static bool perf_cache_entry(const struct prec_build_id *id, char entry[PATH_MAX])
{
	const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	char name[2 * PREC_MAX_BUILD_ID_BYTES + 2];

	id_as_path(id, name);
	return (folder || home) &&
	       snprintf(entry, PATH_MAX, "%s%s/.build-id/%s", folder ? folder : home,
			folder ? "" : "/.debug", name) < PATH_MAX;
}

static int try_stores(struct search *search, const char *root)
{
	static const char *const cached[] = { "/elf", "/debug", "/vdso", "" };
	char name[2 * PREC_MAX_BUILD_ID_BYTES + 2], entry[PATH_MAX];

	id_as_path(&search->wanted.build_id, name);
	if (try_path(search, "%s" SYSTEM_DEBUG_DIR "/.build-id/%s.debug", root, name))
		return -1;
	if (*root || !perf_cache_entry(&search->wanted.build_id, entry))
		return 0;
	for (size_t i = 0; i < PREC_COUNT_OF(cached); i++) {
		if (try_path(search, "%s%s", entry, cached[i]))
			return -1;
	}
	return 0;
}

/* Look under @root ("" for this machine's own) at @path, and where its debug file would be. */
static int try_root(struct search *search, const char *root, const char *path)
{
	const char *link = search->debug_link;
	int folder = (int)(basename(path) - path);

	search->supplied = *root;
	if (*path == '/' && try_path(search, "%s%s", root, path))
		return -1;
	if (!search->wanted.build_id.size)
		return 0;
	if (try_stores(search, root))
		return -1;
	if (*path != '/')
		return 0;
	if (*link && (try_path(search, "%s%.*s%s", root, folder, path, link) ||
		      try_path(search, "%s%.*s.debug/%s", root, folder, path, link) ||
		      try_path(search, "%s" SYSTEM_DEBUG_DIR "%.*s%s", root, folder, path, link)))
		return -1;
	return try_path(search, "%s" SYSTEM_DEBUG_DIR "%s.debug", root, path);
}

static int try_debug_dirs(struct search *search, const char *path)
{
	const struct debug_dir_file *file = debug_dirs_find(
		&search->pack->debug_dirs, &search->wanted.build_id, basename(path));

	search->supplied = true;
	for (; file; file = file->next) {
		if (try_path(search, "%s", file->path))
			return -1;
	}
	return 0;
}

/* perf keeps the kernel's symbols in its cache, and not in the recording. */
static int try_cached_kallsyms(struct search *search)
{
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_KALLSYMS,
					     .name = search->wanted.path,
					     .build_id = search->wanted.build_id };
	char entry[PATH_MAX], path[PATH_MAX + sizeof("/kallsyms")];

	if (!info.build_id.size || !perf_cache_entry(&info.build_id, entry))
		return 0;
	snprintf(path, sizeof(path), "%s/kallsyms", entry);
	int fd = prec_open_regular(AT_FDCWD, path);

	if (fd < 0)
		return 0;
	int result = attach_file(search->pack, &info, fd, path);

	search->pack->wanted.has_kernel_symbols = true;
	close(fd);
	return result;
}

static int look_everywhere(struct search *search)
{
	const char *symfs = search->pack->job->symfs;
	const char *mapped = search->wanted.path;
	size_t length = strlen(mapped), suffix = strlen(DELETED_SUFFIX);
	char path[PATH_MAX];

	if (length > suffix && strcmp(mapped + length - suffix, DELETED_SUFFIX) == 0)
		length -= suffix;
	snprintf(path, sizeof(path), "%.*s", (int)length, mapped);
	if ((symfs && try_root(search, symfs, path)) || try_root(search, "", path) ||
	    try_debug_dirs(search, path))
		return -1;
	if (search->wanted.is_kernel && !search->pack->wanted.has_kernel_symbols)
		return try_cached_kallsyms(search);
	return 0;
}

static void note_missing(const struct search *search)
{
	const struct wanted *wanted = &search->wanted;
	char id[2 * PREC_MAX_BUILD_ID_BYTES + 1] = "unknown";

	if (search->pack->missing++ >= MAX_LISTED_MISSING)
		return;
	for (size_t i = 0; i < wanted->build_id.size; i++)
		sprintf(id + 2 * i, "%02x", wanted->build_id.bytes[i]);
	say("%s: %s (build id %s)",
	    search->saw_another_build ? "found only another build" : "not found", wanted->path, id);
}

static int begin(void *context, const struct prec_recording *recording, struct prec_error *err)
{
	struct pack *pack = context;
	const char *host = prec_definitions_fact(&recording->defs, PREC_FACT_HOSTNAME);
	struct utsname ours;

	pack->is_local = !host || (uname(&ours) == 0 && strcmp(host, ours.nodename) == 0);
	if (!prec_definitions_number(&recording->defs, FACT_ORIGIN_MODIFIED_NS, &pack->ended_ns))
		pack->ended_ns = recording->modified_ns;
	wanted_free(&pack->wanted);
	return wanted_add_definitions(&pack->wanted, recording, err);
}

static int see_mapping(void *context, const struct prec_record *record, struct prec_error *err)
{
	struct pack *pack = context;

	return wanted_add_mapping(&pack->wanted, record, err);
}

static int add_files(void *context, struct prec_writer *writer, struct prec_error *err)
{
	struct pack *pack = context;

	pack->writer = writer;
	pack->err = err;
	progress_begin("binaries");
	/* The list can grow, and move, along the way. */
	for (size_t i = 0; i < pack->wanted.count; i++) {
		struct search search = { .pack = pack, .wanted = pack->wanted.items[i] };

		search.found = search.wanted.stored_size ? ELF_HAS_CODE : 0;
		if (look_everywhere(&search))
			return -1;
		if (!search.found && !(search.wanted.is_kernel && pack->wanted.has_kernel_symbols))
			note_missing(&search);
		progress_update((double)i / pack->wanted.count);
	}
	return 0;
}

int pack_input(struct recfile_job *job, struct prec_error *err)
{
	struct pack pack = { .job = job };
	const struct copy_hooks hooks = { &pack, begin, see_mapping, add_files };
	struct stat st;
	int result = 0;

	if (job->symfs && stat(job->symfs, &st))
		return prec_fail_os(err, errno, "cannot search %s", job->symfs);
	for (size_t i = 0; i < job->debug_dirs.count && !result; i++)
		result = debug_dirs_add(&pack.debug_dirs, job->debug_dirs.at[i], err);
	job->hooks = &hooks;
	if (!result)
		result = each_recording(job, copy_recording, err);
	job->hooks = NULL;
	if (!result && pack.missing)
		say("files that are missing: %" PRIu64 "; supply them with --debug-dir or --symfs",
		    pack.missing);
	if (!result)
		say("files added: %" PRIu64 " (%s before compression)", pack.added_files,
		    size_text(pack.added_bytes).text);
	debug_dirs_free(&pack.debug_dirs);
	wanted_free(&pack.wanted);
	prec_buf_free(&pack.piece);
	return result;
}
