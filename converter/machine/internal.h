/* What machine.c, which follows threads, needs of mappings.c. */
#pragma once

#include "converter/machine/machine.h"

int machine_apply_mmap(struct machine *machine, const struct prec_record *record,
		       struct prec_error *err);
int machine_apply_ksymbol(struct machine *machine, const struct prec_record *record,
			  struct prec_error *err);

/* End every mapping that a lost record may have covered: all but the kernel's and its modules'. */
int machine_forget_mappings(struct machine *machine, uint64_t time_ns, struct prec_error *err);
