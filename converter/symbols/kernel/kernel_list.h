/* Choosing the list of kernel symbols that a recording vouches for. */
#pragma once

#include "converter/symbols/base/table.h"
#include "converter/symbols/modules/store.h"

/* What the recording says of its kernel. Whatever it does not say is zero. */
struct kernel_facts {
	struct prec_build_id build_id;
	const char *reference_name; /* "_text" or "_stext"; never NULL. */
	uint64_t reference;	    /* That symbol's address while it ran. */
	uint64_t size;		    /* From there to the end of its mapping. */
};

struct kernel_list {
	struct prec_buf text;
	struct symbol_table table; /* At the addresses that were sampled. Empty if none is sound. */
	bool is_recorded;	   /* So it is known to be of the same boot. */
	enum sym_status status;
	const char *source, *reason;
};

void kernel_list_load(struct sym_scope *scope, const struct kernel_facts *facts,
		      struct kernel_list *list);
void kernel_list_free(struct kernel_list *list);
