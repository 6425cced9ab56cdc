/* The recording's kernel, its modules and its BPF programs. They all end with the scope. */
#pragma once

#include "converter/symbols/modules/module.h"

struct module *kernel_bind(struct sym_scope *scope, const struct sym_mapping *mapping,
			   uint64_t *bias);
struct module *kernel_bind_address(struct sym_scope *scope, uint64_t address);
struct module *kernel_bind_ksymbol(struct sym_scope *scope, const char *name, uint64_t size);

void kernel_free(struct kernel *kernel);
