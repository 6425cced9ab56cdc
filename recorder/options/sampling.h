/* Parsing what samples are to hold, which is given both by options and by an event's terms. */
#pragma once

#include "recorder/options/options.h"

/*
 * Masks of registers. Unwind rules can use any that may hold an address. A leaf's caller may be in
 * a link register, and the size of a frame may depend on the length of vectors.
 */
#if defined(__x86_64__)
#define GENERAL_REGISTERS 0xff0fffULL
#define ADDRESS_REGISTERS 0xff01ffULL
#define STACK_AND_PC_REGISTERS (3ULL << 7)
#define LINK_REGISTER 0ULL
#define VECTOR_LENGTH_REGISTER 0ULL
#elif defined(__aarch64__)
#define GENERAL_REGISTERS 0x1ffffffffULL
#define ADDRESS_REGISTERS GENERAL_REGISTERS
#define STACK_AND_PC_REGISTERS (3ULL << 31)
#define LINK_REGISTER (1ULL << 30)
#define VECTOR_LENGTH_REGISTER (1ULL << 46)
#else
#error "rec knows the registers of x86-64 and arm64 only"
#endif

int value_stack_bytes(const char *text, uint32_t *ret, struct prec_error *err);
int value_call_graph(const char *text, struct call_graph *ret, struct prec_error *err);
int value_branch_filter(const char *text, uint64_t *ret, struct prec_error *err);
int value_clock(const char *text, int *ret, struct prec_error *err);

/* Register names with commas between them. NULL stands for all general registers. */
int value_registers(const char *text, uint64_t *ret, struct prec_error *err);

/* Those that unwind rules can use on this machine. */
uint64_t unwinding_registers(void);
