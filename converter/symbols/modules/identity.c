/*
 * The evidence, strongest first: a build id in the mapping's record; the recorder's digest of the
 * code; the inode, its generation and its time, on the machine that recorded; the mapping's shape.
 */
#include "converter/symbols/modules/identity.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "libformat/base/io.h"

#define DELETED_SUFFIX " (deleted)"
#define NS_PER_SECOND 1000000000ULL

static const uint64_t page_sizes[] = { 4096, 16384, 65536 };

size_t path_length(const char *path)
{
	size_t length = strlen(path), suffix = strlen(DELETED_SUFFIX);

	return length > suffix && !strcmp(path + length - suffix, DELETED_SUFFIX) ? length - suffix
										  : length;
}

bool same_path(const char *a, const char *b)
{
	size_t length = path_length(a);

	return length == path_length(b) && !memcmp(a, b, length);
}

static bool describes(const struct prec_binary *binary, const struct prec_binary *mapped)
{
	if (mapped->build_id.size)
		return prec_build_id_matches(&binary->build_id, &mapped->build_id);
	if (!binary->inode)
		return true;
	return binary->inode == mapped->inode && binary->major == mapped->major &&
	       binary->minor == mapped->minor &&
	       (!binary->generation || !mapped->generation ||
		binary->generation == mapped->generation);
}

static bool same_contents(const struct prec_binary *a, const struct prec_binary *b)
{
	if (a->build_id.size || b->build_id.size)
		return prec_build_id_matches(&a->build_id, &b->build_id);
	return a->digest == b->digest;
}

/* The recording's entry for this file. If it has two that differ, neither can be trusted. */
static const struct prec_binary *find_entry(const struct sym_scope *scope,
					    const struct prec_binary *mapped, bool *conflict)
{
	const struct prec_binary *found = NULL, *entry = NULL;

	while ((entry = scope_binary_at(scope, mapped->path, entry))) {
		if (!describes(entry, mapped))
			continue;
		if (found && !same_contents(found, entry)) {
			*conflict = true;
			return NULL;
		}
		if (!found || !found->segment_count)
			found = entry;
	}
	return found;
}

static uint64_t nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* A wall-clock time that is not before @time_ns of the recording. */
static uint64_t wall_time_after(const struct sym_scope *scope, uint64_t time_ns)
{
	const struct prec_recording *recording = scope->recording;
	uint64_t clock_ns, wall_ns;

	if (time_ns && prec_definitions_number(&recording->defs, PREC_FACT_CLOCK_NS, &clock_ns) &&
	    prec_definitions_number(&recording->defs, PREC_FACT_WALL_NS, &wall_ns))
		return wall_ns + (time_ns - clock_ns);
	if (!recording->modified_ns)
		return UINT64_MAX;
	if (time_ns && time_ns < scope->end_ns && scope->end_ns - time_ns < recording->modified_ns)
		return recording->modified_ns - (scope->end_ns - time_ns);
	return recording->modified_ns;
}

/* File systems reuse an inode's number at once, but most give it a new generation. */
static bool generation_differs(const struct prec_binary *mapped)
{
	int fd = mapped->generation ? prec_open_regular(AT_FDCWD, mapped->path) : -1;
	long generation = 0;

	if (fd < 0)
		return false;
	bool known = ioctl(fd, FS_IOC_GETVERSION, &generation) == 0;

	close(fd);
	return known && (uint32_t)generation != (uint32_t)mapped->generation;
}

static bool has_build_id(const struct prec_binary *mapped)
{
	int fd = prec_open_regular(AT_FDCWD, mapped->path);
	struct prec_binary found = { 0 };
	struct prec_error err;

	if (fd < 0)
		return false;
	bool matches = !prec_binary_identify(fd, &found, &err) &&
		       prec_build_id_matches(&found.build_id, &mapped->build_id);

	free(found.segments);
	close(fd);
	return matches;
}

/*
 * perf reads the build ids for its table when it exits, by path. So the id is another file's if
 * the path had changed hands by then. The usurper's ctime can be later all the same, because perf
 * links it into its cache.
 */
static bool id_is_of_usurper(const struct sym_scope *scope, const struct prec_binary *mapped,
			     const struct stat *status)
{
	uint64_t exit_ns = scope->recording->modified_ns;
	struct statx birth;

	if (nanoseconds(status->st_ctim) < exit_ns)
		return true;
	if (statx(AT_FDCWD, mapped->path, 0, STATX_BTIME, &birth) == 0 &&
	    birth.stx_mask & STATX_BTIME &&
	    (uint64_t)birth.stx_btime.tv_sec * NS_PER_SECOND + birth.stx_btime.tv_nsec > exit_ns)
		return false;
	return nanoseconds(status->st_mtim) <= exit_ns && has_build_id(mapped);
}

static void compare_with_local_file(const struct sym_scope *scope, uint64_t time_ns,
				    struct identity *identity)
{
	struct prec_binary *mapped = &identity->file;
	struct stat status;

	if (!mapped->inode || stat(mapped->path, &status) != 0)
		return;
	bool same_device =
		major(status.st_dev) == mapped->major && minor(status.st_dev) == mapped->minor;

	identity->same_inode = same_device && status.st_ino == mapped->inode;
	if (status.st_ino != mapped->inode)
		identity->replaced = same_device || scope->host != HOST_UNKNOWN;
	else if (scope->host != HOST_OTHER)
		identity->replaced = generation_differs(mapped) ||
				     nanoseconds(status.st_mtim) > wall_time_after(scope, time_ns);
	if (identity->replaced && same_device && scope->from_perf && scope->host == HOST_SAME &&
	    id_is_of_usurper(scope, mapped, &status))
		mapped->build_id.size = 0;
}

/* `perf inject --jit` makes these files afterwards, and maps them with the jitdump's inode. */
static bool is_injected(const struct sym_scope *scope, const char *path)
{
	return scope->from_perf && fnmatch("*/jitted-[0-9]*-[0-9]*.so", path, 0) == 0;
}

void identity_of_mapping(struct sym_scope *scope, const struct sym_mapping *mapping,
			 struct identity *ret)
{
	struct prec_binary mapped = {
		.path = pool_printf(&scope->store->pool, "%.*s", (int)path_length(mapping->path),
				    mapping->path),
		.major = mapping->major,
		.minor = mapping->minor,
		.inode = mapping->inode,
		.generation = mapping->inode_generation,
	};

	if (is_injected(scope, mapping->path))
		mapped.inode = mapped.generation = 0;
	if (mapping->build_id_size && mapping->build_id_size <= sizeof(mapped.build_id.bytes)) {
		mapped.build_id.size = (uint8_t)mapping->build_id_size;
		memcpy(mapped.build_id.bytes, mapping->build_id, mapping->build_id_size);
	}
	*ret = (struct identity){ .file = mapped };
	if (!mapping->data) {
		ret->map_offset = mapping->file_offset;
		ret->map_size = mapping->size;
	}
	if (!mapped.path)
		return;
	const struct prec_binary *entry = find_entry(scope, &mapped, &ret->replaced);

	if (entry) {
		if (!mapped.build_id.size)
			ret->file.build_id = entry->build_id;
		ret->file.digest = entry->digest;
		ret->file.machine = entry->machine;
		ret->file.segments = entry->segments;
		ret->file.segment_count = entry->segment_count;
	}
	bool entry_is_exact = entry && entry->inode;

	if (!mapped.build_id.size && !entry_is_exact && !ret->replaced)
		compare_with_local_file(scope, mapping->time_ns, ret);
}

static uint64_t pages_spanned(uint64_t start, uint64_t end, uint64_t page)
{
	return ((end + page - 1) & -page) - (start & -page);
}

bool identity_place_segment(const struct identity *identity, struct prec_segment *segment)
{
	uint64_t end = segment->address + segment->memory_size;

	for (size_t i = 0; i < PREC_COUNT_OF(page_sizes); i++)
		if (identity->map_size == pages_spanned(segment->address, end, page_sizes[i])) {
			segment->offset = identity->map_offset + segment->address % page_sizes[i];
			segment->file_size = segment->memory_size;
			return true;
		}
	return false;
}

/* A loader maps a segment by itself, or first maps the whole image as the first segment. */
static bool fits_exactly(const struct identity *identity, const struct prec_segment *segment,
			 uint64_t image_end)
{
	for (size_t i = 0; i < PREC_COUNT_OF(page_sizes); i++) {
		uint64_t page = page_sizes[i], start = segment->address;

		if (identity->map_offset == (segment->offset & -page) &&
		    (identity->map_size == pages_spanned(start, start + segment->file_size, page) ||
		     identity->map_size == pages_spanned(start, image_end, page)))
			return true;
	}
	return false;
}

static bool has_mapped_shape(const struct identity *identity, const struct prec_binary *file,
			     bool exactly)
{
	if (!identity->map_size)
		return !exactly;
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct prec_segment *segment = &file->segments[i];
		const struct prec_segment *last = &file->segments[file->segment_count - 1];
		bool overlaps = identity->map_offset < segment->offset + segment->file_size &&
				segment->offset < identity->map_offset + identity->map_size;

		if (segment->flags & PF_X && overlaps &&
		    (!exactly ||
		     fits_exactly(identity, segment, last->address + last->memory_size)))
			return true;
	}
	return false;
}

static bool runs_on(const char *arch, unsigned machine)
{
	if (arch && !strcmp(arch, "x86_64"))
		return machine == EM_X86_64 || machine == EM_386;
	if (arch && !strcmp(arch, "aarch64"))
		return machine == EM_AARCH64 || machine == EM_ARM;
	if (arch && prec_starts_with(arch, "arm"))
		return machine == EM_ARM || machine == EM_AARCH64;
	if (arch && !strcmp(arch, "i686"))
		return machine == EM_386;
	return true;
}

/* Every machine has files of its own at these paths, and small ones often have the same shape. */
static bool is_system_path(const char *path)
{
	static const char *const prefixes[] = { "/usr/", "/lib", "/bin/", "/sbin/" };

	for (size_t i = 0; i < PREC_COUNT_OF(prefixes); i++)
		if (prec_starts_with(path, prefixes[i]))
			return true;
	return false;
}

/* Whether this machine's file at the mapping's path is worth comparing with it. */
static bool may_be_local(const struct sym_scope *scope, const struct identity *identity)
{
	return !identity->replaced && (scope->host == HOST_SAME || identity->same_inode ||
				       !is_system_path(identity->file.path));
}

bool identity_allows(const struct sym_scope *scope, const struct identity *identity,
		     const struct elf_file *file, bool supplied)
{
	struct prec_binary found = { 0 };
	struct prec_error err;
	bool allowed;

	if (!file->has_code || prec_binary_identify_image(elf_file_bytes(file), &found, &err)) {
		pool_check_errno(&scope->store->pool);
		return false;
	}
	if (identity->file.digest) {
		allowed = found.digest == identity->file.digest;
	} else {
		bool trusted = supplied || scope->host == HOST_SAME;

		allowed = (supplied || may_be_local(scope, identity)) &&
			  runs_on(scope_fact(scope, PREC_FACT_ARCH), found.machine) &&
			  has_mapped_shape(identity, &found, !trusted);
	}
	free(found.segments);
	return allowed;
}
