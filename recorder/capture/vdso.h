/* The vDSO has no file, so its image goes into every recording whose processes map it. */
#pragma once

#include "libformat/container/writer.h"
#include "libformat/record/sideband.h"

struct vdso_image {
	struct prec_buf bytes; /* Empty until a process is seen to map it. */
	struct prec_attachment_info info;
	bool attached;
};

/* Set `writer`, and zero the rest. */
struct vdso_images {
	struct prec_writer *writer;
	struct vdso_image native, compat; /* The second is that of 32-bit processes. */
};

/* Only such a one is copied from its process. */
static inline bool vdso_is_compat(const struct prec_sideband *mapping)
{
	return sizeof(void *) == 8 && mapping->address <= UINT32_MAX;
}

void vdso_deinit(struct vdso_images *vdso);
int vdso_see(struct vdso_images *vdso, const struct prec_sideband *mapping, struct prec_error *err);
void vdso_begin_file(struct vdso_images *vdso);
int vdso_flush(struct vdso_images *vdso, struct prec_error *err);
