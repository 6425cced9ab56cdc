/*
 * Loads the BPF programs of programs/, which are compiled into rec. It does the little linking that
 * they need: their maps, and the layout of the kernel's structs, as programs/kernel.h asks for it.
 */
#pragma once

#include "libformat/binary/elf_file.h"
#include "recorder/bpf/btf.h"

/* A zeroed one can be closed. */
struct bpf_object {
	struct elf_file *file;
	struct kernel_types types;
	int *descriptors; /* Its maps, in the order of their definitions, and then all the rest. */
	size_t count, capacity;
};

/* Make the maps of the ELF object @image, which is empty if rec was built without a compiler. */
int bpf_object_open(struct bpf_object *object, struct prec_bytes image, struct prec_error *err);
void bpf_object_close(struct bpf_object *object);

/*
 * Load the program @name, and have it run until the object is closed: at the raw tracepoint of that
 * name; or at each hit of the tracepoint with that id, before any event sees it.
 */
int bpf_object_run_raw(struct bpf_object *object, const char *name, const char *tracepoint,
		       struct prec_error *err);
int bpf_object_run(struct bpf_object *object, const char *name, uint64_t tracepoint,
		   struct prec_error *err);

/* Free what only loading needs. */
void bpf_object_settle(struct bpf_object *object);

int bpf_object_set(const struct bpf_object *object, const char *map, uint32_t key,
		   const void *value, struct prec_error *err);
