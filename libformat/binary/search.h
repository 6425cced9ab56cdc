/* Finding a build's files, in a recording and on this machine. Another build's is never used. */
#pragma once

#include "libformat/binary/debug_dirs.h"
#include "libformat/binary/layout.h"
#include "libformat/record/mapping.h"

#include <limits.h>

/* The `source` of a file that the recording holds. */
extern const char source_recording[];

/* Each kind of information comes from the first file that has it. One file can be all three. */
struct build_files {
	struct elf_file *code;	  /* As it was mapped. */
	struct elf_file *symbols; /* With a .symtab. */
	struct elf_file *dwarf;
	const char *rejected; /* The source of a different build that was found. */
	const char *misfit;   /* That of a file of this build whose code lies otherwise. */
};

/* The file whose addresses are the build's; or NULL. */
static inline struct elf_file *build_files_base(const struct build_files *files)
{
	return files->code ? files->code : files->symbols ? files->symbols : files->dwarf;
}

/* Keep @file, which is of this build, for whatever the files so far lack. */
void build_files_adopt(struct build_files *files, struct elf_file *file);

/* Adopt @file if it has this build's id, and fits. Takes it, and it may be NULL. */
void build_files_offer(struct build_files *files, const struct file_identity *identity,
		       struct elf_file *file);

/* The recording's build id; or, once code has been accepted without one, that file's own. */
const struct prec_build_id *build_files_id(const struct build_files *files,
					   const struct file_identity *identity);
void build_files_release(struct build_files *files);

/* Where to look. Set the first four, which are borrowed, and zero the rest. */
struct file_finder {
	const char *symfs; /* Or NULL. */
	const char *const *debug_dirs;
	size_t debug_dir_count;
	/* elf_file_open_within(), and whatever else it takes to bring the file into memory. */
	int (*open)(const char *path, uint64_t offset, struct elf_file **ret,
		    struct prec_error *err);

	size_t indexed_dirs;
	struct debug_dirs supplied;
	struct prec_intern sources; /* Of the files that were opened. */
};

/* Fail unless the folders can be read. */
int file_finder_check(const struct file_finder *finder, struct prec_error *err);
void file_finder_deinit(struct file_finder *finder);

/* The same for any @path that an option names, if it is not NULL. */
int check_option_path(const char *option, const char *path, bool is_folder, struct prec_error *err);

/* Add to @files until the code and its DWARF are both found. To find nothing is no failure. */
int find_build_files(struct file_finder *finder, const struct recording_index *index,
		     const struct file_identity *identity, struct build_files *files,
		     struct prec_error *err);

/*
 * Find the dwz file that @referrer, a file of the build mapped as @path, links to. It becomes the
 * `code` of @files, since one that holds only strings does not count as DWARF.
 */
int find_alt_file(struct file_finder *finder, const struct recording_index *index, const char *path,
		  const struct elf_file *referrer, struct build_files *files,
		  struct prec_error *err);

/* The list of a kernel's symbols in perf's build-id cache. False if there is none. */
bool find_cached_kallsyms(const struct prec_build_id *id, char path[PATH_MAX]);
