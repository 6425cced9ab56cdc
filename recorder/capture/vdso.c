#include "recorder/capture/vdso.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/base/io.h"
#include "libformat/binary/elf_file.h"
#include "libformat/record/mapping.h"

#define MAX_IMAGE_BYTES (1 << 20)

void vdso_deinit(struct vdso_images *vdso)
{
	prec_buf_free(&vdso->native.bytes);
	prec_buf_free(&vdso->compat.bytes);
}

static void copy_from_process(const struct prec_sideband *mapping, struct prec_buf *out)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", mapping->pid);
	int fd = mapping->length <= MAX_IMAGE_BYTES ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0)
		return;
	if (prec_buf_reserve(out, mapping->length) &&
	    prec_read_at(fd, out->data, mapping->length, mapping->address) ==
		    (ssize_t)mapping->length)
		out->size = mapping->length;
	close(fd);
}

int vdso_see(struct vdso_images *vdso, const struct prec_sideband *mapping, struct prec_error *err)
{
	bool is_compat = vdso_is_compat(mapping);
	struct vdso_image *image = is_compat ? &vdso->compat : &vdso->native;
	struct prec_binary binary = { .path = is_compat ? "[vdso32]" : VDSO_PATH };
	struct prec_buf *bytes = &image->bytes;

	if (bytes->size)
		return 0;
	if (is_compat)
		copy_from_process(mapping, bytes);
	else
		elf_own_vdso(bytes);
	if (bytes->failed)
		return prec_fail_memory(err);
	if (elf_identify_image((struct prec_bytes){ bytes->data, bytes->size }, &binary, err)) {
		bytes->size = 0;
		return err->code == PREC_ERROR_MEMORY ? -1 : 0;
	}
	image->info = (struct prec_attachment_info){ .kind = PREC_ATTACHMENT_ELF,
						     .name = binary.path,
						     .build_id = binary.build_id };
	int result = prec_writer_add_binary(vdso->writer, &binary, err);

	free(binary.segments);
	return result;
}

void vdso_begin_file(struct vdso_images *vdso)
{
	vdso->native.attached = vdso->compat.attached = false;
}

static int attach(struct prec_writer *writer, struct vdso_image *image, struct prec_error *err)
{
	if (image->attached || !image->bytes.size)
		return 0;
	image->attached = true;
	return prec_writer_attach_whole(writer, &image->info, prec_buf_bytes(&image->bytes), err);
}

int vdso_flush(struct vdso_images *vdso, struct prec_error *err)
{
	return attach(vdso->writer, &vdso->native, err) ? -1
							: attach(vdso->writer, &vdso->compat, err);
}
