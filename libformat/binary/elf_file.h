/*
 * The reader of ELF files, of either class and byte order. Their contents are untrusted.
 *
 * Opening a file reads its headers, notes and links. They are read rather than mapped, since a file
 * may shrink meanwhile. The contents of sections are at hand only once the file is in memory.
 */
#pragma once

#include "libformat/base/buf.h"
#include "libformat/record/binary.h"

#include <elf.h>

struct elf_section {
	const char *name;
	uint32_t type, link;
	uint64_t flags, address, offset, size, alignment;
	struct prec_bytes contents; /* Empty unless the file is in memory, and holds them all. */
};

struct elf_file {
	const char *source; /* Its path, or where else it came from. Borrowed. */
	uint64_t start;	    /* Its offset in the archive that holds it; or 0. */
	uint64_t size, mtime_ns;
	size_t word_size; /* 4 or 8 bytes. */
	uint16_t type, machine;
	bool big_endian;
	uint64_t entry;
	struct prec_segment *segments; /* The PT_LOAD headers. */
	size_t segment_count;
	struct prec_segment dynamic, eh_frame_index; /* PT_DYNAMIC and PT_GNU_EH_FRAME; or zero. */
	struct elf_section *sections;		     /* None if their table is cut. */
	size_t section_count;
	bool sections_are_inferred; /* From the segments, so the file's own indexes mean nothing. */

	struct prec_build_id build_id;
	bool has_code;	  /* False for a separate debug file. */
	bool has_symbols; /* A .symtab. */
	bool has_dwarf;
	/* The name and CRC-32 of its separate debug file; or NULL. */
	char *debug_link;
	uint32_t debug_link_checksum;
	/* The path and build id of the file to which dwz moved the DWARF that it shares; or NULL.
	 */
	char *alt_link;
	struct prec_build_id alt_build_id;

	int fd; /* Or -1. It is not needed once there is an image. */
	bool is_mapped;
	uint8_t *image; /* All of the file, writable and private; or NULL. */
	struct prec_buf section_names;
	unsigned references;
	/* What a user has made of the file, to be closed with it; or NULL. */
	void *handle;
	void (*close_handle)(void *handle);
};

/* It never blocks on a FIFO or a device. A file that is not ELF is PREC_ERROR_MALFORMED. */
int elf_file_open(const char *path, struct elf_file **ret, struct prec_error *err);

/*
 * An ELF file that is stored plainly in another, at the start of a page, can be mapped from there.
 * The first tells where the one that holds @offset begins, or gives 0. The second opens that one.
 */
uint64_t elf_start_within(int fd, uint64_t offset);
int elf_file_open_within(const char *path, uint64_t offset, struct elf_file **ret,
			 struct prec_error *err);

/* Takes @fd, which is of a regular file, whether or not that is ELF. */
int elf_file_from_descriptor(int fd, const char *source, struct elf_file **ret,
			     struct prec_error *err);

/* Takes the contents of @image, whether or not they are ELF. */
int elf_file_from_image(struct prec_buf *image, const char *source, struct elf_file **ret,
			struct prec_error *err);

/* Whether a failure is for want of memory or descriptors, and so says nothing about the file. */
bool errno_is_shortage(int os_errno);
bool error_is_shortage(const struct prec_error *err);

/* Bring an open file into memory. If it then shrinks, reading it raises SIGBUS. */
int elf_file_map(struct elf_file *file, struct prec_error *err);

struct elf_file *elf_file_hold(struct elf_file *file);
void elf_file_release(struct elf_file *file);

#define elf_for_each_section(file, section)                          \
	for (const struct elf_section *(section) = (file)->sections; \
	     (section) && (section) < (file)->sections + (file)->section_count; (section)++)

/* NULL if there is no such section. The second gives the first of that name that has contents. */
const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t index);
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);

/* Over the contents of @section, which may be NULL, in the file's byte order. */
struct prec_cursor elf_section_cursor(const struct elf_file *file,
				      const struct elf_section *section);

/* Move @c past the next note of that owner and type, and give its body, which is empty if cut. */
bool elf_next_note(struct prec_cursor *c, size_t align, const char *owner, uint32_t type,
		   struct prec_bytes *ret);

/* From @address to the end of its segment, in a file that is in memory; else empty. */
struct prec_bytes elf_file_bytes_at(const struct elf_file *file, uint64_t address);

/* As much of a range of the file as exists. The bytes may be in @room. */
int elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size,
		  struct prec_buf *room, struct prec_bytes *ret, struct prec_error *err);

/* Of the whole file, as a debug link has it. */
int elf_file_crc32(const struct elf_file *file, uint32_t *ret, struct prec_error *err);

/* The `digest` of a struct prec_binary: 0 for a file that has a build id. */
int elf_file_digest(const struct elf_file *file, uint64_t *ret, struct prec_error *err);

/*
 * Fill in `build_id`, `file_size`, `mtime_ns`, `digest`, `machine` and the segments from the file
 * that begins at @start of @fd, reading no more of it than that takes. The segments' offsets are
 * those of @fd. The caller frees them.
 */
int elf_identify(int fd, uint64_t start, struct prec_binary *binary, struct prec_error *err);

/* The same from an image in memory, such as the vDSO. */
int elf_identify_image(struct prec_bytes image, struct prec_binary *binary, struct prec_error *err);

/* False, with @id as it was, if there are no bytes or too many. */
bool build_id_set(struct prec_build_id *id, struct prec_bytes bytes);

/* From a file of bare notes, such as /sys/kernel/notes. False if it cannot be read, or has none. */
bool elf_notes_build_id(const char *path, struct prec_build_id *ret);

/* Append this process's vDSO, if it has one. */
void elf_own_vdso(struct prec_buf *out);
