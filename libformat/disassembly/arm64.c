/*
 * arm64 by Capstone. Its tables for all architectures take milliseconds to relocate, so it is
 * loaded only when it is needed.
 */
#include "libformat/disassembly/decoders.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <stdio.h>

#define SPELT(number) #number
#define LIBRARY_OF(major) "libcapstone.so." SPELT(major)
#define LIBRARY LIBRARY_OF(CS_API_MAJOR)

#if CS_API_MAJOR >= 6
#define CS_ARCH_ARM64 CS_ARCH_AARCH64
#endif

/* They last as long as the program. */
static csh handle;
static cs_insn *decoded;
static __typeof__(cs_disasm_iter) *decode_next;

int arm64_load(struct prec_error *err)
{
	if (decoded)
		return 0;
	void *library = dlopen(LIBRARY, RTLD_LAZY);
	__typeof__(cs_open) *open_handle;
	__typeof__(cs_malloc) *make_room;

	if (!library || !(open_handle = dlsym(library, "cs_open")) ||
	    !(make_room = dlsym(library, "cs_malloc")) ||
	    !(decode_next = dlsym(library, "cs_disasm_iter")))
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "cannot list arm64 code without Capstone: %s", dlerror());
	if (open_handle(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK)
		return prec_fail(err, PREC_ERROR_SYSTEM, LIBRARY " cannot decode arm64");
	decoded = make_room(handle);
	return decoded ? 0 : prec_fail_memory(err);
}

size_t spell_arm64(struct prec_bytes code, struct listed_instruction *ret)
{
	uint64_t address = ret->address;

	if (!decode_next(handle, &code.data, &code.size, &address, decoded))
		return 0;
	snprintf(ret->mnemonic, sizeof(ret->mnemonic), "%s", decoded->mnemonic);
	snprintf(ret->text, sizeof(ret->text), "%s%s%s", decoded->mnemonic,
		 *decoded->op_str ? " " : "", decoded->op_str);
	return decoded->size;
}
