#include "converter/symbols/elf/elf_load.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <unistd.h>

#include "libformat/base/io.h"
#include "libformat/binary/debug_dirs.h"

#define XZ_MEMORY_LIMIT (256 << 20)

/* libdw knows each kind of compression. It tells of a shortage only through errno. */
static int load_module(const char *path, struct elf_file **ret, struct prec_error *err)
{
	int fd = prec_open_regular(AT_FDCWD, path);
	struct prec_buf image = { 0 };
	size_t size = 0;

	if (fd < 0)
		return prec_fail_os(err, errno, "cannot open %s", path);
	errno = 0;
	Elf *elf = dwelf_elf_begin(fd);
	const char *bytes = elf_rawfile(elf, &size);

	image.failed = errno == ENOMEM;
	prec_buf_put(&image, bytes, bytes ? size : 0);
	elf_end(elf);
	close(fd);
	return elf_file_from_image(&image, path, ret, err);
}

int elf_load(const char *path, uint64_t offset, struct elf_file **ret, struct prec_error *err)
{
	struct elf_file *file;

	if (elf_file_open_within(path, offset, &file, err))
		return err->code == PREC_ERROR_MALFORMED && is_compressed_module(path)
			       ? load_module(path, ret, err)
			       : -1;
	if (elf_file_map(file, err)) {
		elf_file_release(file);
		return -1;
	}
	/* libdw finds .dwo files beside the descriptor's path. No other file need hold one open. */
	if (file->start || !elf_file_section(file, ".debug_addr")) {
		close(file->fd);
		file->fd = -1;
	}
	*ret = file;
	return 0;
}

struct elf_file *elf_try_load(struct pool *pool, const char *path)
{
	struct elf_file *file = NULL;
	struct prec_error err;

	pool_check_errno(pool);
	if (path && elf_load(path, 0, &file, &err) && error_is_shortage(&err))
		pool_fail(pool, &err);
	return file;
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

struct elf_file *elf_load_mini_debug(struct pool *pool, const struct elf_file *file)
{
	const struct elf_section *packed = elf_file_section(file, ".gnu_debugdata");
	struct elf_file *mini = NULL;
	struct prec_buf image = { 0 };
	struct prec_error err;

	if (packed && unpack_xz(pool, packed->contents, &image) &&
	    elf_file_from_image(&image, file->source, &mini, &err) && error_is_shortage(&err))
		pool_fail(pool, &err);
	prec_buf_free(&image);
	return mini;
}
