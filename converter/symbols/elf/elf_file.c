/* Opening ELF files through libelf. The mapping is private, so headers may be changed in it. */
#include "converter/symbols/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/base/io.h"

#define XZ_MEMORY_LIMIT (256 << 20)

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	size_t names;
	const char *name = NULL;

	if (elf_getshdrstrndx(file->elf, &names) == 0)
		name = elf_strptr(file->elf, names, header->sh_name);
	return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	GElf_Shdr own;

	if (!header)
		header = &own;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    header->sh_size && !strcmp(elf_file_section_name(file, header), name))
			return section;
	return NULL;
}

struct prec_bytes elf_file_section_bytes(const struct elf_file *file, const char *name)
{
	Elf_Data *data = elf_getdata(elf_file_section(file, name, NULL), NULL);

	if (!data || !data->d_buf)
		return (struct prec_bytes){ 0 };
	return (struct prec_bytes){ data->d_buf, data->d_size };
}

struct prec_bytes elf_file_bytes(const struct elf_file *file)
{
	size_t size = 0;
	const char *data = elf_rawfile(file->elf, &size);

	return (struct prec_bytes){ (const uint8_t *)data, data ? size : 0 };
}

bool elf_file_is_big_endian(const struct elf_file *file)
{
	return file->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

static void survey_sections(struct elf_file *file)
{
	bool lacks_code = false;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || !header.sh_size)
			continue;
		if (header.sh_type == SHT_NOBITS && header.sh_flags & SHF_EXECINSTR)
			lacks_code = true;
		if (header.sh_type == SHT_SYMTAB)
			file->has_symbols = true;
	}
	file->has_code = !lacks_code;
	file->has_dwarf = elf_file_section(file, ".debug_info", NULL) ||
			  elf_file_section(file, ".zdebug_info", NULL);
}

static struct elf_file *identify(struct pool *pool, struct elf_file *file, const char *source)
{
	const void *id;

	if (!gelf_getehdr(file->elf, &file->header) || !(file->source = pool_text(pool, source))) {
		pool_check_errno(pool);
		elf_file_release(file);
		return NULL;
	}
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

	if (size > 0 && size <= PREC_MAX_BUILD_ID_BYTES) {
		file->build_id.size = (uint8_t)size;
		memcpy(file->build_id.bytes, id, size);
	}
	survey_sections(file);
	pool_check_errno(pool);
	return file;
}

struct elf_file *elf_file_open(struct pool *pool, const char *path)
{
	pool_check_errno(pool);
	int fd = path ? prec_open_regular(AT_FDCWD, path) : -1;
	struct elf_file *file = fd < 0 ? NULL : calloc(1, sizeof(*file));

	if (!file) {
		pool_check_errno(pool);
		if (fd >= 0)
			close(fd);
		return NULL;
	}
	file->references = 1;
	file->fd = fd;
	/* Distributions compress their kernel modules whole. */
	if (strstr(basename(path), ".ko."))
		file->elf = dwelf_elf_begin(fd);
	else
		file->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	file = identify(pool, file, path);

	/* libdw finds .dwo files beside the descriptor's path. No other file need hold one open. */
	if (file && !elf_file_section(file, ".debug_addr", NULL) &&
	    elf_cntl(file->elf, ELF_C_FDREAD) == 0) {
		close(fd);
		file->fd = -1;
	}
	return file;
}

struct elf_file *elf_file_from_image(struct pool *pool, struct prec_buf *image, const char *source)
{
	struct elf_file *file = calloc(1, sizeof(*file));

	if (!pool_check(pool, file)) {
		prec_buf_free(image);
		return NULL;
	}
	file->references = 1;
	file->fd = -1;
	file->image = image->data;
	file->elf = elf_memory(file->image, image->size);
	*image = (struct prec_buf){ 0 };
	return identify(pool, file, source);
}

struct elf_file *elf_file_hold(struct elf_file *file)
{
	file->references++;
	return file;
}

void elf_file_release(struct elf_file *file)
{
	if (!file || --file->references)
		return;
	elf_end(file->elf);
	if (file->fd >= 0)
		close(file->fd);
	for (size_t i = 0; i < file->section_count; i++)
		free(file->sections[i]);
	free(file->sections);
	free(file->image);
	free(file);
}

struct prec_segment *elf_file_segments(struct pool *pool, const struct elf_file *file,
				       size_t *count)
{
	size_t total;
	GElf_Phdr header;

	*count = 0;
	if (elf_getphdrnum(file->elf, &total) != 0 || total > PREC_MAX_SEGMENTS)
		return NULL;
	struct prec_segment *segments = pool_alloc(pool, total * sizeof(*segments));

	for (size_t i = 0; segments && i < total; i++)
		if (gelf_getphdr(file->elf, (int)i, &header) && header.p_type == PT_LOAD)
			segments[(*count)++] = (struct prec_segment){
				.offset = header.p_offset,
				.address = header.p_vaddr,
				.file_size = header.p_filesz,
				.memory_size = header.p_memsz,
				.flags = header.p_flags,
			};
	return segments;
}

static bool unpack_xz(struct pool *pool, struct prec_bytes packed, struct prec_buf *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);

	stream.next_in = packed.data;
	stream.avail_in = packed.size;
	while (result == LZMA_OK && out->size / ELF_MAX_EXPANSION <= packed.size &&
	       prec_buf_reserve(out, packed.size)) {
		stream.next_out = out->data + out->size;
		stream.avail_out = out->capacity - out->size;
		result = lzma_code(&stream, LZMA_FINISH);
		out->size = stream.total_out;
	}
	lzma_end(&stream);
	pool_check(pool, !out->failed && result != LZMA_MEM_ERROR);
	return result == LZMA_STREAM_END;
}

struct elf_file *elf_file_mini_debug(struct pool *pool, const struct elf_file *file)
{
	struct prec_bytes packed = elf_file_section_bytes(file, ".gnu_debugdata");
	struct prec_buf image = { 0 };

	if (packed.size && unpack_xz(pool, packed, &image))
		return elf_file_from_image(pool, &image, file->source);
	prec_buf_free(&image);
	return NULL;
}
