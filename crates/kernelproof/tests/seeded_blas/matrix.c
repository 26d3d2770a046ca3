/* Element access for any type, for code that need not be fast. */
#include "gemm.h"

#include <stdio.h>

void *allocate(idx bytes) {
    void *p = malloc(bytes > 0 ? bytes : 1);
    if (!p) {
        fputs("seeded_blas: out of memory\n", stderr);
        abort();
    }
    return p;
}

scalar get(struct matrix x, idx i, idx j) {
    const void *p = at(x, i, j);
    switch (x.type) {
    case F32: return *(const float *)p;
    case F64: return *(const double *)p;
    case C64: return x.conj ? conjf(*(const float complex *)p) : *(const float complex *)p;
    case C128: return x.conj ? conj(*(const scalar *)p) : *(const scalar *)p;
    case BF16: break;
    }
    union { uint32_t bits; float value; } wide = {(uint32_t)*(const uint16_t *)p << 16};
    return wide.value;
}

void put(struct matrix x, idx i, idx j, scalar value) {
    void *p = at(x, i, j);
    switch (x.type) {
    case F32: *(float *)p = creal(value); break;
    case F64: *(double *)p = creal(value); break;
    case C64: *(float complex *)p = value; break;
    case C128: *(scalar *)p = value; break;
    case BF16: abort(); /* only ever an input */
    }
}

struct matrix copy_as(enum dtype type, struct matrix x, idx rows, idx cols) {
    struct matrix copy = {.data = allocate(rows * cols * size_of(type)), .ld = rows, .type = type};
    for (idx j = 0; j < cols; j++)
        for (idx i = 0; i < rows; i++) put(copy, i, j, get(x, i, j));
    return copy;
}
