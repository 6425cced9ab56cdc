/*
 * The places to look, in order. A recording without a build id for a file leaves only its path and
 * name to go by; once a file is accepted on those, its own build id finds its debug files.
 */
#include "libformat/binary/search.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

const char source_recording[] = "recording";

/* What is to show that a file is of the build. */
enum evidence {
	BY_BUILD_ID,
	BY_DEBUG_LINK, /* The build id, or the link's checksum where there is none. */
	/* There is no build id, so see identity_allows(). */
	BY_BEING_SUPPLIED,
	BY_BEING_HERE,
};

/* It remembers its first failure, and then looks no further. */
struct search {
	struct file_finder *finder;
	const struct recording_index *index;
	const struct file_identity *identity;
	struct build_files *files;
	bool dwarf_only, failed;
	struct prec_error *err;
};

void build_files_adopt(struct build_files *files, struct elf_file *file)
{
	if (file->has_code && !files->code)
		files->code = elf_file_hold(file);
	if (file->has_dwarf && !files->dwarf) {
		files->dwarf = elf_file_hold(file);
		/* An earlier table may have been stripped in part; one beside DWARF is whole. */
		if (file->has_symbols) {
			elf_file_release(files->symbols);
			files->symbols = NULL;
		}
	}
	if (file->has_symbols && !files->symbols)
		files->symbols = elf_file_hold(file);
}

const struct prec_build_id *build_files_id(const struct build_files *files,
					   const struct file_identity *identity)
{
	return !identity->file.build_id.size && files->code ? &files->code->build_id
							    : &identity->file.build_id;
}

static bool fits(const struct build_files *files, const struct file_identity *identity,
		 const struct elf_file *file)
{
	struct code_layout layout;
	uint64_t shift;

	if (files->code)
		return layout_shift(file, files->code, &shift);
	return layout_of_mapping(identity, file, &layout);
}

/* Only the code shows for certain whether a debug file that was found before it belongs. */
static void check_against_code(struct build_files *files, struct elf_file **file)
{
	uint64_t shift;

	if (!*file || layout_shift(*file, files->code, &shift))
		return;
	files->misfit = (*file)->source;
	elf_file_release(*file);
	*file = NULL;
}

/* Takes @file. */
static void settle(struct build_files *files, const struct file_identity *identity,
		   struct elf_file *file, bool is_of_build)
{
	if (is_of_build && fits(files, identity, file)) {
		if (file->has_code && !files->code) {
			files->code = elf_file_hold(file);
			check_against_code(files, &files->symbols);
			check_against_code(files, &files->dwarf);
		}
		build_files_adopt(files, file);
	} else if (is_of_build) {
		files->misfit = file->source;
	} else if (!files->rejected) {
		files->rejected = file->source;
	}
	elf_file_release(file);
}

void build_files_offer(struct build_files *files, const struct file_identity *identity,
		       struct elf_file *file)
{
	if (file)
		settle(files, identity, file,
		       prec_build_id_matches(&file->build_id, build_files_id(files, identity)));
}

void build_files_release(struct build_files *files)
{
	elf_file_release(files->code);
	elf_file_release(files->symbols);
	elf_file_release(files->dwarf);
}

int check_option_path(const char *option, const char *path, bool is_folder, struct prec_error *err)
{
	struct stat status;

	if (!path)
		return 0;
	if (stat(path, &status) != 0 || access(path, R_OK) != 0)
		return prec_fail_os(err, errno, "%s: cannot read %s", option, path);
	if (is_folder ? !S_ISDIR(status.st_mode) : !S_ISREG(status.st_mode))
		return prec_fail(err, PREC_ERROR_ARGUMENT, "%s: %s is not a %s", option, path,
				 is_folder ? "folder" : "regular file");
	return 0;
}

int file_finder_check(const struct file_finder *finder, struct prec_error *err)
{
	for (size_t i = 0; i < finder->debug_dir_count; i++)
		if (check_option_path("--debug-dir", finder->debug_dirs[i], true, err))
			return -1;
	return check_option_path("--symfs", finder->symfs, true, err);
}

void file_finder_deinit(struct file_finder *finder)
{
	debug_dirs_free(&finder->supplied);
	prec_intern_free(&finder->sources);
}

static const struct prec_build_id *sought_id(const struct search *s)
{
	return build_files_id(s->files, s->identity);
}

static bool is_done(const struct search *s)
{
	return s->failed || (s->files->dwarf && (s->files->code || s->dwarf_only));
}

/* For evidence other than a build id: 1 or 0; or -1. */
static int judge(struct search *s, const struct elf_file *file, enum evidence evidence)
{
	uint32_t crc;

	if (evidence == BY_DEBUG_LINK)
		return elf_file_crc32(file, &crc, s->err)
			       ? -1
			       : crc == s->files->code->debug_link_checksum;
	/* Two files can both have the shape of the mapping, and yet be of different builds. */
	if (s->files->code && !s->identity->file.digest &&
	    !prec_build_id_matches(&file->build_id, sought_id(s)))
		return 0;
	return identity_allows(s->index, s->identity, file, evidence == BY_BEING_SUPPLIED, s->err);
}

/* Takes @file. */
static void offer(struct search *s, struct elf_file *file, enum evidence evidence)
{
	if (evidence == BY_BUILD_ID || (evidence == BY_DEBUG_LINK && sought_id(s)->size)) {
		build_files_offer(s->files, s->identity, file);
		return;
	}
	int verdict = judge(s, file, evidence);

	s->failed = verdict < 0;
	settle(s->files, s->identity, file, verdict > 0);
}

PREC_PRINTF(3, 4)
static void try_path(struct search *s, enum evidence evidence, const char *format, ...)
{
	char path[PATH_MAX];
	struct elf_file *file;
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(path, sizeof(path), format, arguments);

	va_end(arguments);
	if (is_done(s) || (size_t)length >= sizeof(path))
		return;
	if (s->finder->open(path, s->identity->map_offset, &file, s->err)) {
		s->failed = error_is_shortage(s->err);
	} else if ((file->source = prec_intern_text(&s->finder->sources, path))) {
		offer(s, file, evidence);
	} else {
		s->failed = prec_fail_memory(s->err);
		elf_file_release(file);
	}
}

/* A path of the target's, in three parts: under --symfs, and then here. */
static void try_target_path(struct search *s, const char *start, const char *middle,
			    const char *end)
{
	if (*start != '/')
		return;
	if (s->finder->symfs)
		try_path(s, BY_BUILD_ID, "%s%s%s%s", s->finder->symfs, start, middle, end);
	try_path(s, BY_BUILD_ID, "%s%s%s", start, middle, end);
}

/* Takes the contents of @image. */
static void try_image(struct search *s, struct prec_buf *image, const char *source, uint64_t start,
		      enum evidence evidence)
{
	struct elf_file *file;

	if (elf_file_from_image(image, source, &file, s->err)) {
		s->failed = error_is_shortage(s->err);
		return;
	}
	file->start = start;
	offer(s, file, evidence);
}

static void try_attachment(struct search *s, const struct prec_attachment *attachment,
			   enum evidence evidence)
{
	struct prec_buf image = { 0 };
	int whole = attachment_read(s->index, attachment, &image, s->err);

	s->failed = whole < 0;
	if (whole > 0)
		try_image(s, &image, source_recording, attachment->info.start, evidence);
	prec_buf_free(&image);
}

static void try_attachments_by_path(struct search *s, enum evidence evidence)
{
	const struct prec_attachment *found = NULL;

	while (!is_done(s) && (found = attachment_for_file(s->index, PREC_ATTACHMENT_ELF,
							   &s->identity->file, found)))
		try_attachment(s, found, evidence);
}

static void try_own_vdso(struct search *s, enum evidence evidence)
{
	struct prec_buf image = { 0 };

	if (s->failed || s->files->code || strcmp(s->identity->file.path, VDSO_PATH) != 0)
		return;
	elf_own_vdso(&image);
	try_image(s, &image, "running kernel", 0, evidence);
}

/* The folders are read once, and only if they are needed. */
static const struct debug_dirs *supplied_files(struct search *s)
{
	struct file_finder *finder = s->finder;

	while (!is_done(s) && finder->indexed_dirs < finder->debug_dir_count)
		s->failed = debug_dirs_add(&finder->supplied,
					   finder->debug_dirs[finder->indexed_dirs++], s->err);
	return &finder->supplied;
}

static void try_supplied_by_name(struct search *s, const char *name, enum evidence evidence)
{
	size_t position = 0;

	for (const char *path; (path = debug_dirs_named(supplied_files(s), name, &position));)
		try_path(s, evidence, "%s", path);
}

static void try_supplied_by_id(struct search *s)
{
	const struct file_identity *identity = s->identity;
	const struct prec_attachment *found = NULL;
	const struct prec_build_id *id = sought_id(s);
	size_t position = 0;

	while (!is_done(s) && (found = attachment_with_id(s->index, id, found)))
		try_attachment(s, found, BY_BUILD_ID);
	/* Where the recording has no segments, only the very file that ran is sure to have them. */
	if (identity->same_inode && !identity->replaced && !s->files->code)
		try_path(s, BY_BUILD_ID, "%s", identity->file.path);
	for (const char *path; (path = debug_dirs_with_id(supplied_files(s), id, &position));)
		try_path(s, BY_BUILD_ID, "%s", path);
}

/* "ab/cdef...", as folders of debug files name an id. */
struct id_path {
	char text[2 * PREC_MAX_BUILD_ID_BYTES + 2];
};

static struct id_path id_path(const struct prec_build_id *id)
{
	struct id_path path = { "" };

	for (size_t i = 0, at = 0; i < id->size; i++)
		at += sprintf(path.text + at, i ? "%02x" : "%02x/", id->bytes[i]);
	return path;
}

/* perf.data pads the 16 and 8 bytes of other kinds of id with zeros to 20. */
static struct prec_build_id without_padding(struct prec_build_id id)
{
	static const uint8_t zeros[8];

	if (id.size == 20 && !memcmp(id.bytes + 16, zeros, 4))
		id.size = 16;
	if (id.size == 16 && !memcmp(id.bytes + 8, zeros, 8))
		id.size = 8;
	return id;
}

/* Where perf's build-id cache would keep the file of this @kind. False if there is no cache. */
static bool perf_cache_path(const struct prec_build_id *id, const char *kind, char path[PATH_MAX])
{
	const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");

	return id->size && (folder || home) &&
	       snprintf(path, PATH_MAX, "%s%s/.build-id/%s%s", folder ? folder : home,
			folder ? "" : "/.debug", id_path(id).text, kind) < PATH_MAX;
}

bool find_cached_kallsyms(const struct prec_build_id *id, char path[PATH_MAX])
{
	return perf_cache_path(id, "/kallsyms", path) && access(path, R_OK) == 0;
}

static void try_stores_for(struct search *s, const struct prec_build_id *id)
{
	/* Old versions of perf kept the file itself where newer ones keep a folder. */
	static const char *const kinds[] = { "/elf", "/debug", "/vdso", "" };
	char path[PATH_MAX];

	try_target_path(s, SYSTEM_DEBUG_DIR "/.build-id/", id_path(id).text, ".debug");
	for (size_t i = 0; i < PREC_COUNT_OF(kinds); i++)
		if (perf_cache_path(id, kinds[i], path))
			try_path(s, BY_BUILD_ID, "%s", path);
}

/* These name a file by its id, which the recording may have padded or cut. */
static void try_stores(struct search *s)
{
	const struct prec_build_id *id = sought_id(s);

	try_stores_for(s, id);
	struct prec_build_id exact =
		s->files->code ? s->files->code->build_id : without_padding(*id);

	if (exact.size != id->size)
		try_stores_for(s, &exact);
}

static int folder_length(const char *path)
{
	return (int)(basename(path) - path);
}

/* Beside the file at @path, under @root and @base. */
static void try_link_beside(struct search *s, const char *root, const char *base, const char *path)
{
	const char *name = s->files->code->debug_link;
	int folder = folder_length(path);

	if (!root || !folder)
		return;
	try_path(s, BY_DEBUG_LINK, "%s%s%.*s%s", root, base, folder, path, name);
	try_path(s, BY_DEBUG_LINK, "%s%s%.*s.debug/%s", root, base, folder, path, name);
}

static void try_debug_link(struct search *s)
{
	const struct elf_file *code = s->files->code;
	const char *const roots[] = { s->finder->symfs, "" };

	if (!code || !code->debug_link)
		return;
	if (!sought_id(s)->size)
		try_attachments_by_path(s, BY_DEBUG_LINK);
	try_link_beside(s, "", "", code->source);
	for (size_t i = 0; i < PREC_COUNT_OF(roots); i++) {
		try_link_beside(s, roots[i], "", s->identity->file.path);
		try_link_beside(s, roots[i], SYSTEM_DEBUG_DIR, s->identity->file.path);
	}
	try_supplied_by_name(s, code->debug_link, BY_DEBUG_LINK);
}

static void try_names_by_id(struct search *s, const char *path)
{
	try_target_path(s, path, "", "");
	if (s->finder->symfs)
		try_path(s, BY_BUILD_ID, "%s/%s", s->finder->symfs, basename(path));
	if (!s->files->code)
		try_supplied_by_name(s, basename(path), BY_BUILD_ID);

	/* That this machine's vDSO is another is no news. */
	const char *rejected = s->files->rejected;

	try_own_vdso(s, BY_BUILD_ID);
	s->files->rejected = rejected;
}

static void try_names_unverified(struct search *s, const char *path)
{
	const char *symfs = s->finder->symfs;

	try_attachments_by_path(s, BY_BEING_SUPPLIED);
	if (s->index->ran_on_this_kernel)
		try_own_vdso(s, BY_BEING_SUPPLIED);
	if (*path != '/')
		return;
	if (symfs) {
		try_path(s, BY_BEING_SUPPLIED, "%s%s", symfs, path);
		try_path(s, BY_BEING_SUPPLIED, "%s/%s", symfs, basename(path));
	}
	if (!symfs || s->identity->file.digest)
		try_path(s, BY_BEING_HERE, "%s", path);
	try_supplied_by_name(s, basename(path), BY_BEING_SUPPLIED);
}

static void try_kernel_images(struct search *s)
{
	const char *release = recorded_fact(s->index, PREC_FACT_KERNEL);

	if (!release)
		return;
	try_target_path(s, SYSTEM_DEBUG_DIR "/boot/vmlinux-", release, "");
	try_target_path(s, SYSTEM_DEBUG_DIR "/lib/modules/", release, "/vmlinux");
	try_target_path(s, "/lib/modules/", release, "/build/vmlinux");
	try_target_path(s, "/boot/vmlinux-", release, "");
}

int find_build_files(struct file_finder *finder, const struct recording_index *index,
		     const struct file_identity *identity, struct build_files *files,
		     struct prec_error *err)
{
	struct search s = { finder, index, identity, files, .err = err };
	const char *path = identity->file.path;

	if (!sought_id(&s)->size)
		try_names_unverified(&s, path);
	bool has_id = sought_id(&s)->size;

	if (has_id) {
		try_supplied_by_id(&s);
		try_names_by_id(&s, path);
		try_stores(&s);
		/* What the mapping could not vouch for, the code may. */
		if (files->misfit && files->code)
			try_supplied_by_id(&s);
	}
	try_debug_link(&s);
	if (has_id && *path == '/') {
		try_target_path(&s, SYSTEM_DEBUG_DIR, path, ".debug");
		try_target_path(&s, SYSTEM_DEBUG_DIR, path, "");
	}
	if (has_id && prec_starts_with(path, KERNEL_PATH))
		try_kernel_images(&s);
	return s.failed ? -1 : 0;
}

int find_alt_file(struct file_finder *finder, const struct recording_index *index, const char *path,
		  const struct elf_file *referrer, struct build_files *files,
		  struct prec_error *err)
{
	const char *link = referrer->alt_link;
	struct file_identity alt = { .file = { .path = link, .build_id = referrer->alt_build_id } };
	struct search s = { finder, index, &alt, files, .dwarf_only = true, .err = err };
	char real[PATH_MAX];

	try_supplied_by_id(&s);
	try_target_path(&s, link, "", "");
	if (*link != '/' && !is_done(&s)) {
		if (realpath(referrer->source == source_recording ? path : referrer->source, real))
			try_path(&s, BY_BUILD_ID, "%.*s%s", folder_length(real), real, link);
		else if (errno == ENOMEM)
			s.failed = prec_fail_memory(err);
	}
	try_stores(&s);
	return s.failed ? -1 : 0;
}
