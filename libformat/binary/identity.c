/*
 * The evidence, strongest first: a build id in the mapping's record; the recorder's digest of the
 * code; the inode, its generation and its time, on the machine that recorded; the mapping's shape.
 */
#include "libformat/binary/identity.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "libformat/base/clock.h"
#include "libformat/base/io.h"
#include "libformat/binary/layout.h"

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

/* Each file of an archive has an entry of its own, whose offsets are the archive's. */
static bool is_of_other_member(const struct prec_binary *entry, uint64_t offset)
{
	const struct prec_segment *first = entry->segments;
	uint64_t end = 0;

	for (size_t i = 0; i < entry->segment_count; i++)
		end = MAX(end, first[i].offset + first[i].file_size);
	return entry->inode && end && (offset >= end || offset < first->offset);
}

static enum layout_fit fit_of(const struct prec_binary *entry, const struct file_identity *identity)
{
	return layout_fit(identity, entry->segments, entry->segment_count, 0);
}

/*
 * The recording's entry for this file. One path can have held several layouts of a build. If it has
 * two entries whose contents differ, neither can be trusted.
 */
static const struct prec_binary *find_entry(const struct recording_index *index,
					    struct file_identity *identity)
{
	const struct prec_binary *found = NULL, *entry = NULL;

	while ((entry = recorded_binary_at(index, identity->file.path, entry))) {
		if (!describes(entry, &identity->file) ||
		    is_of_other_member(entry, identity->map_offset))
			continue;
		if (found && !same_contents(found, entry)) {
			identity->replaced = true;
			return NULL;
		}
		if (!found || !found->segment_count ||
		    fit_of(entry, identity) > fit_of(found, identity))
			found = entry;
	}
	return found;
}

/* A wall-clock time that is not before @time_ns of the recording. */
static uint64_t wall_time_after(const struct recording_index *index, uint64_t time_ns)
{
	const struct prec_recording *recording = index->recording;
	uint64_t clock_ns, wall_ns;

	if (time_ns && prec_definitions_number(&recording->defs, PREC_FACT_CLOCK_NS, &clock_ns) &&
	    prec_definitions_number(&recording->defs, PREC_FACT_WALL_NS, &wall_ns))
		return wall_ns + (time_ns - clock_ns);
	if (!index->modified_ns)
		return UINT64_MAX;
	if (time_ns && time_ns < index->end_ns && index->end_ns - time_ns < index->modified_ns)
		return index->modified_ns - (index->end_ns - time_ns);
	return index->modified_ns;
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

/* Here and below: 1 or 0; or -1. */
static int has_build_id(const struct prec_binary *mapped, struct prec_error *err)
{
	struct elf_file *file;

	if (elf_file_open(mapped->path, &file, err))
		return error_is_shortage(err) ? -1 : 0;
	bool matches = prec_build_id_matches(&file->build_id, &mapped->build_id);

	elf_file_release(file);
	return matches;
}

/*
 * perf reads the build ids for its table when it exits, by path. So the id is another file's if
 * the path had changed hands by then. The usurper's ctime can be later all the same, because perf
 * links it into its cache.
 */
static int id_is_of_usurper(const struct recording_index *index, const struct prec_binary *mapped,
			    const struct stat *status, struct prec_error *err)
{
	uint64_t exit_ns = index->modified_ns;
	struct statx birth;

	if (timespec_ns(status->st_ctim) < exit_ns)
		return 1;
	if (statx(AT_FDCWD, mapped->path, 0, STATX_BTIME, &birth) == 0 &&
	    birth.stx_mask & STATX_BTIME &&
	    (uint64_t)birth.stx_btime.tv_sec * SECOND + birth.stx_btime.tv_nsec > exit_ns)
		return 0;
	return timespec_ns(status->st_mtim) <= exit_ns ? has_build_id(mapped, err) : 0;
}

static int compare_with_local_file(const struct recording_index *index, uint64_t time_ns,
				   struct file_identity *identity, struct prec_error *err)
{
	struct prec_binary *mapped = &identity->file;
	struct stat status;

	if (!mapped->inode || stat(mapped->path, &status) != 0)
		return 0;
	bool same_device =
		major(status.st_dev) == mapped->major && minor(status.st_dev) == mapped->minor;

	identity->same_inode = same_device && status.st_ino == mapped->inode;
	if (status.st_ino != mapped->inode)
		identity->replaced = same_device || index->host != HOST_UNKNOWN;
	else if (index->host != HOST_OTHER)
		identity->replaced = generation_differs(mapped) ||
				     timespec_ns(status.st_mtim) > wall_time_after(index, time_ns);
	if (!identity->replaced || !same_device || !index->from_perf || index->host != HOST_SAME)
		return 0;
	int is_usurped = id_is_of_usurper(index, mapped, &status, err);

	if (is_usurped > 0)
		mapped->build_id.size = 0;
	return is_usurped < 0 ? -1 : 0;
}

/* `perf inject --jit` makes these files afterwards, and maps them with the jitdump's inode. */
static bool is_injected(const struct recording_index *index, const char *path)
{
	return index->from_perf && fnmatch("*/jitted-[0-9]*-[0-9]*.so", path, 0) == 0;
}

int identity_complete(const struct recording_index *index, uint64_t time_ns,
		      struct file_identity *identity, struct prec_error *err)
{
	struct prec_binary *mapped = &identity->file;
	bool has_own_id = mapped->build_id.size;

	if (is_injected(index, mapped->path))
		mapped->inode = mapped->generation = 0;
	const struct prec_binary *entry = find_entry(index, identity);

	if (entry) {
		if (!has_own_id)
			mapped->build_id = entry->build_id;
		mapped->digest = entry->digest;
		mapped->machine = entry->machine;
	}
	/* The recorder may have found another layout at the path than the one that was mapped. */
	if (entry && !layout_has_moved(identity, entry->segments, entry->segment_count)) {
		mapped->segments = entry->segments;
		mapped->segment_count = entry->segment_count;
	}
	if (has_own_id || (entry && entry->inode) || identity->replaced)
		return 0;
	return compare_with_local_file(index, time_ns, identity, err);
}

static bool has_mapped_shape(const struct file_identity *identity, const struct elf_file *file,
			     bool exactly)
{
	if (!identity->map_size)
		return !exactly;
	return layout_fit(identity, file->segments, file->segment_count, file->start) >=
	       (exactly ? FIT_EXACT : FIT_OVERLAPS);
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
static bool may_be_local(const struct recording_index *index, const struct file_identity *identity)
{
	return !identity->replaced && (index->host == HOST_SAME || identity->same_inode ||
				       !is_system_path(identity->file.path));
}

int identity_allows(const struct recording_index *index, const struct file_identity *identity,
		    const struct elf_file *file, bool supplied, struct prec_error *err)
{
	bool trusted = supplied || index->host == HOST_SAME;
	uint64_t digest;

	if (!file->has_code || (file->start && identity->map_offset - file->start >= file->size))
		return 0;
	if (identity->file.digest)
		return elf_file_digest(file, &digest, err) ? -1 : digest == identity->file.digest;
	return (supplied || may_be_local(index, identity)) &&
	       runs_on(recorded_fact(index, PREC_FACT_ARCH), file->machine) &&
	       has_mapped_shape(identity, file, !trusted);
}
