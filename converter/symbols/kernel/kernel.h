/* The recording's kernel, its modules and its BPF programs. They all end with the scope. */
#pragma once

#include "converter/symbols/modules/module.h"

struct module *kernel_bind(struct sym_scope *scope, const struct sym_mapping *mapping,
			   uint64_t *bias);
/* For a mapping of an earlier recording, which may be of another boot. NULL if it is not ours. */
struct module *kernel_bind_stored(struct sym_scope *scope, const struct sym_mapping *mapping,
				  uint64_t *bias);
struct module *kernel_bind_address(struct sym_scope *scope, uint64_t address);
struct module *kernel_bind_ksymbol(struct sym_scope *scope, const char *name, uint64_t size);

/* False unless a list of symbols has been taken from outside the recording. */
bool kernel_outside_list(const struct sym_scope *scope, struct sym_outside_file *ret);

void kernel_free(struct kernel *kernel);
