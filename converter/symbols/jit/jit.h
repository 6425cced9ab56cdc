/* One module for all the anonymous code of a process image. It ends with the scope. */
#pragma once

#include "converter/symbols/jit/jit_code.h"
#include "converter/symbols/modules/module.h"

struct module *jit_bind(struct sym_scope *scope, const struct sym_mapping *mapping);

/* A runtime announces its jitdump by mapping it. */
struct module *jit_bind_dump(struct sym_scope *scope, const struct sym_mapping *mapping);

/* The function at @address at that time, and its number; or NULL. Valid until the next load. */
struct jit_function *jit_find(struct jit *jit, uint64_t address, uint64_t time_ns, size_t *number);

/* Whether any code that is ever at @address comes with unwind rules. */
bool jit_has_rules(const struct jit *jit, uint64_t address);
