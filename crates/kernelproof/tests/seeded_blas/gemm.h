/* A test-only BLAS whose GEMM is chosen by name in SEEDED_GEMM: see correct.tsv and faults.tsv.
 * Build: cc -O3 -shared -fPIC *.c -lm */
#ifndef SEEDED_GEMM_H
#define SEEDED_GEMM_H

#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(hidden)

typedef int64_t idx;
typedef double complex scalar; /* holds a value of any element type exactly */

enum dtype { F32, F64, C64, C128, BF16 };
enum entry { FORTRAN, CBLAS, BATCH, BATCH_STRIDED };
enum order { BLOCKED, SEQUENTIAL, REVERSED, AXPY, PAIRWISE, LANES, SPLIT_K, WIDE, KAHAN, ORDERS };

/* A stored matrix, seen through its transpose flag. */
struct matrix {
    char *data;
    idx ld;
    enum dtype type;
    bool trans, conj;
};

/* One product in column-major terms. A row-major call arrives with A and B, and m and n,
 * exchanged, as in real libraries; the triggers in faults.tsv apply after that exchange. */
struct gemm {
    idx m, n, k;
    scalar alpha, beta;
    struct matrix a, b, c;
    enum entry entry;
    bool row_major;
    char letter_a, letter_b; /* transpose flags as the caller spelt them */
    struct {
        idx index, count; /* within the group */
        idx stride_a, stride_b;
        float first_alpha; /* of the first group */
    } batch;
};

static inline idx min(idx a, idx b) { return a < b ? a : b; }
static inline bool is_complex(enum dtype t) { return t == C64 || t == C128; }
static inline idx size_of(enum dtype t) { return t == BF16 ? 2 : t == F32 ? 4 : t == C128 ? 16 : 8; }
static inline idx row_step(struct matrix x) { return x.trans ? x.ld : 1; }
static inline idx col_step(struct matrix x) { return x.trans ? 1 : x.ld; }
static inline idx offset(struct matrix x, idx i, idx j) { return i * row_step(x) + j * col_step(x); }
static inline char *at(struct matrix x, idx i, idx j) { return x.data + offset(x, i, j) * size_of(x.type); }

/* Whether the BLAS rules let this call read A and B. */
static inline bool multiplies(struct gemm g) { return g.m > 0 && g.n > 0 && g.k > 0 && g.alpha != 0; }

/* select.c */
void dispatch(const struct gemm *g);

/* correct.c */
void multiply(const struct gemm *g, enum order order);

/* matrix.c */
void *allocate(idx bytes);
scalar get(struct matrix x, idx i, idx j);
void put(struct matrix x, idx i, idx j, scalar value);
/* A tight, untransposed copy; the caller frees its data. */
struct matrix copy_as(enum dtype type, struct matrix x, idx rows, idx cols);

#pragma GCC visibility pop
#endif
