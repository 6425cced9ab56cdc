/* What the name in an MMAP or MMAP2 record says that the mapping holds. */
#pragma once

#include <stddef.h>

#define VDSO_PATH "[vdso]"
#define KERNEL_PATH "[kernel.kallsyms]"

enum prec_mapping_kind {
	PREC_MAPPING_FILE,
	/* Memory with no file behind it, even where the kernel makes up a path. */
	PREC_MAPPING_ANONYMOUS,
	/* Some runtimes map their code twice through one. Others load whole ELF files from one. */
	PREC_MAPPING_MEMFD,
	/* A runtime maps its jitdump file as code, only to announce it. */
	PREC_MAPPING_JITDUMP,
	/* Not a path, such as "[vdso]". */
	PREC_MAPPING_OTHER,
};

enum prec_mapping_kind prec_mapping_kind(const char *name);

/* The length of @name without the " (deleted)" that the kernel adds. */
size_t prec_mapping_path_length(const char *name);
