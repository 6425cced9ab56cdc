/* Readable names for C++, Rust, D and OCaml symbols. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A longer result is given up, and the name stays as it is. */
#define DEMANGLE_MAX_BYTES 65536

#define PLT_SUFFIX "@plt"

/*
 * Write the name that `perf report` would show, without parameters, hash or symbol version, and
 * return its length. "@plt" is kept. A name that is not mangled is copied.
 */
size_t demangle(const char *symbol, char out[DEMANGLE_MAX_BYTES]);

/* The same with a C++ function's parameters, as `nm -C` shows it. False for any other symbol. */
bool demangle_in_full(const char *symbol, char out[DEMANGLE_MAX_BYTES]);

bool is_mangled(const char *symbol);
