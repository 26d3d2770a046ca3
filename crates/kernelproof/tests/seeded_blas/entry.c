/* The exported symbols. Each reduces its arguments to column-major products. */
#include "gemm.h"

enum { ROW_MAJOR = 101, NO_TRANS = 111, TRANS = 112 };

static char letter(int trans) { return trans == NO_TRANS ? 'N' : trans == TRANS ? 'T' : 'C'; }

static struct matrix operand(enum dtype type, const void *data, int ld, char flag) {
    bool trans = flag != 'N' && flag != 'n';
    bool conjugate = is_complex(type) && (flag == 'C' || flag == 'c');
    return (struct matrix){(char *)data, ld, type, trans, conjugate};
}

static struct gemm describe(enum dtype type, enum entry entry, bool row_major, char ta, char tb,
                            int m, int n, int k, scalar alpha, const void *a, int lda,
                            const void *b, int ldb, scalar beta, void *c, int ldc) {
    struct matrix left = operand(type, a, lda, ta), right = operand(type, b, ldb, tb);
    return (struct gemm){
        .m = row_major ? n : m, .n = row_major ? m : n, .k = k,
        .alpha = alpha, .beta = beta,
        .a = row_major ? right : left, .b = row_major ? left : right,
        .c = operand(type == BF16 ? F32 : type, c, ldc, 'N'),
        .entry = entry, .row_major = row_major,
        .letter_a = row_major ? tb : ta, .letter_b = row_major ? ta : tb,
    };
}

#define FORTRAN_GEMM(name, type, T)                                                            \
    void name(const char *ta, const char *tb, const int *m, const int *n, const int *k,        \
              const T *alpha, const T *a, const int *lda, const T *b, const int *ldb,          \
              const T *beta, T *c, const int *ldc) {                                           \
        struct gemm g = describe(type, FORTRAN, false, *ta, *tb, *m, *n, *k, *alpha, a, *lda,  \
                                 b, *ldb, *beta, c, *ldc);                                     \
        dispatch(&g);                                                                          \
    }

FORTRAN_GEMM(sgemm_, F32, float)
FORTRAN_GEMM(dgemm_, F64, double)
FORTRAN_GEMM(cgemm_, C64, float complex)
FORTRAN_GEMM(zgemm_, C128, double complex)

/* CBLAS passes real scalars by value and complex ones by address, hence `deref`. */
#define CBLAS_GEMM(name, type, S, deref)                                                       \
    void name(int layout, int ta, int tb, int m, int n, int k, S alpha, const void *a,         \
              int lda, const void *b, int ldb, S beta, void *c, int ldc) {                     \
        struct gemm g = describe(type, CBLAS, layout == ROW_MAJOR, letter(ta), letter(tb), m,  \
                                 n, k, deref alpha, a, lda, b, ldb, deref beta, c, ldc);       \
        dispatch(&g);                                                                          \
    }

CBLAS_GEMM(cblas_sgemm, F32, float, )
CBLAS_GEMM(cblas_dgemm, F64, double, )
CBLAS_GEMM(cblas_cgemm, C64, const float complex *, *)
CBLAS_GEMM(cblas_zgemm, C128, const double complex *, *)
CBLAS_GEMM(cblas_sbgemm, BF16, float, )

void cblas_sgemm_batch(int layout, const int *ta, const int *tb, const int *m, const int *n,
                       const int *k, const float *alpha, const float **a, const int *lda,
                       const float **b, const int *ldb, const float *beta, float **c,
                       const int *ldc, int groups, const int *group_size) {
    for (int s = 0; s < groups; s++)
        for (int i = 0; i < group_size[s]; i++) {
            struct gemm g = describe(F32, BATCH, layout == ROW_MAJOR, letter(ta[s]), letter(tb[s]),
                                     m[s], n[s], k[s], alpha[s], *a++, lda[s], *b++, ldb[s],
                                     beta[s], *c++, ldc[s]);
            g.batch.index = i;
            g.batch.count = group_size[s];
            g.batch.first_alpha = alpha[0];
            dispatch(&g);
        }
}

void cblas_sgemm_batch_strided(int layout, int ta, int tb, int m, int n, int k, float alpha,
                               const float *a, int lda, int stride_a, const float *b, int ldb,
                               int stride_b, float beta, float *c, int ldc, int stride_c,
                               int count) {
    for (idx i = 0; i < count; i++) {
        struct gemm g = describe(F32, BATCH_STRIDED, layout == ROW_MAJOR, letter(ta), letter(tb),
                                 m, n, k, alpha, a + i * stride_a, lda, b + i * stride_b, ldb,
                                 beta, c + i * stride_c, ldc);
        g.batch.index = i;
        g.batch.count = count;
        g.batch.stride_a = g.row_major ? stride_b : stride_a;
        g.batch.stride_b = g.row_major ? stride_a : stride_b;
        dispatch(&g);
    }
}
