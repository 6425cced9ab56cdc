/*
 * Loads the BPF programs of programs/, which are compiled into rec. It does the little linking that
 * they need: their maps and functions, and the layout of the kernel's structs, as programs/kernel.h
 * asks for it.
 */
#pragma once

#include <linux/bpf.h>

#include "libformat/binary/elf_file.h"
#include "recorder/bpf/btf.h"

/* The programs know the registers and the system calls of only these. */
#if defined(__x86_64__) || (defined(__aarch64__) && !defined(__AARCH64EB__))
#define BPF_KNOWS_MACHINE 1
#else
#define BPF_KNOWS_MACHINE 0
#endif

#define BPF_IMAGE(name) ((struct prec_bytes){ (const uint8_t *)(name), sizeof(name) - 1 })

/* A zeroed one can be closed. */
struct bpf_object {
	struct elf_file *file;
	struct kernel_types types;
	int maps[16];	  /* In the order of their definitions. Another thread may use them. */
	int *descriptors; /* Those and all the rest. */
	size_t count, capacity;
};

/* Make the maps of the ELF object @image, which is empty if rec was built without a compiler. */
int bpf_object_open(struct bpf_object *object, struct prec_bytes image, struct prec_error *err);
void bpf_object_close(struct bpf_object *object);

/* The descriptor of the program @name, which lasts until the object is closed; or -1. */
int bpf_object_load(struct bpf_object *object, const char *name, enum bpf_prog_type type,
		    struct prec_error *err);

/*
 * Have a program run until the object is closed: at the raw tracepoint of that name; or at each hit
 * of the tracepoint with that id, before any event sees it.
 */
int bpf_object_run_raw(struct bpf_object *object, const char *name, const char *tracepoint,
		       struct prec_error *err);
int bpf_object_run(struct bpf_object *object, int program, uint64_t tracepoint,
		   struct prec_error *err);

/* Free what only loading needs. */
void bpf_object_settle(struct bpf_object *object);

int bpf_object_set(const struct bpf_object *object, const char *map, uint32_t key,
		   const void *value, struct prec_error *err);

/* False if the map has no such entry. */
bool bpf_object_get(const struct bpf_object *object, const char *map, uint32_t key, void *ret);
void bpf_object_remove(const struct bpf_object *object, const char *map, uint32_t key);
