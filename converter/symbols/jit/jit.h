/* One module for all the anonymous code of a process image. It ends with the scope. */
#pragma once

#include "converter/symbols/jit/jit_index.h"
#include "converter/symbols/modules/module.h"

struct module *jit_bind(struct sym_scope *scope, const struct sym_mapping *mapping);

/* A runtime announces its jitdump by mapping it. */
struct module *jit_bind_dump(struct sym_scope *scope, const struct sym_mapping *mapping);

/* What may be at @address at that time. It is valid until the next call. */
void jit_find(struct module *module, uint64_t address, uint64_t time_ns, struct jit_finding *ret);

/* Whether any code that is ever at @address comes with unwind rules. */
bool jit_has_rules(struct module *module, uint64_t address);

/* The function for a finding that is not empty, and its tier or NULL. NULL on failure. */
struct sym_function *jit_function_of(struct module *module, const struct jit_finding *found,
				     const char **tier);

/*
 * How many bytes x86-64 code at @address has put on the stack, if it is one of the trampolines of
 * `python -X perf` that keep no frame pointer; or -1.
 */
int jit_trampoline_height(struct module *module, uint64_t address, uint64_t time_ns);

/* Whether the runtime is known to run its code on stacks of its own, as Erlang's does. */
bool jit_has_own_stacks(struct module *module);

/* Those of its files that the recording does not hold: at most a map and a jitdump. */
size_t jit_outside_files(const struct module *module, struct sym_outside_file ret[2]);
