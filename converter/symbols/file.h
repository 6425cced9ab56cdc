/* The modules of programs, libraries and the vDSO, which processes and recordings share. */
#pragma once

#include "converter/symbols/modules/module.h"

struct module *file_bind(struct sym_scope *scope, const struct sym_mapping *mapping,
			 enum sym_kind kind);
/* One whose offsets are the addresses that an earlier conversion stored for @layout. */
struct module *file_bind_stored(struct sym_scope *scope, const struct sym_mapping *mapping,
				const struct sym_layout *layout);
struct module *file_bind_vdso(struct sym_scope *scope, struct sym_mapping mapping);
