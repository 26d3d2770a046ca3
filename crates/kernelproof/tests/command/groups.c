/* A grouped sgemm with integers of type INT. MIXED names one argument, which each group takes from
 * the group that FROM names: first, last, previous or next. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int source(const char *argument, int group, int count) {
    const char *mixed = getenv("MIXED"), *from = getenv("FROM");
    if (!mixed || strcmp(mixed, argument)) return group;
    if (*from == 'p') return group > 0 ? group - 1 : group;
    if (*from == 'n') return group + 1 < count ? group + 1 : group;
    return *from == 'f' ? 0 : count - 1;
}

#define TAKE(argument) argument[source(#argument, g, count)]

static void product(int ta, int tb, INT m, INT n, INT k, float alpha, const float *a, int64_t lda,
                    const float *b, int64_t ldb, float beta, float *c, int64_t ldc) {
    for (INT j = 0; j < n; j++)
        for (INT i = 0; i < m; i++) {
            float sum = 0;
            for (INT p = 0; p < k && alpha != 0; p++)
                sum += a[ta ? p + i * lda : i + p * lda] * b[tb ? j + p * ldb : p + j * ldb];
            c[i + j * ldc] = alpha * sum + (beta != 0 ? beta * c[i + j * ldc] : 0);
        }
}

void cblas_sgemm_batch(int layout, const int *transa, const int *transb, const INT *m, const INT *n,
                       const INT *k, const float *alpha, const float **a, const INT *lda,
                       const float **b, const INT *ldb, const float *beta, float **c,
                       const INT *ldc, INT count, const INT *size) {
    INT offset[count + 1];
    offset[0] = 0;
    for (int g = 0; g < count; g++) offset[g + 1] = offset[g] + size[g];
    for (int g = 0; g < count; g++) {
        int ta = TAKE(transa) != 111, tb = TAKE(transb) != 111;
        for (INT i = TAKE(offset); i < TAKE(offset) + TAKE(size) && i < offset[count]; i++)
            if (layout == 101)
                product(tb, ta, TAKE(n), TAKE(m), TAKE(k), TAKE(alpha), b[i], TAKE(ldb), a[i],
                        TAKE(lda), TAKE(beta), c[i], TAKE(ldc));
            else
                product(ta, tb, TAKE(m), TAKE(n), TAKE(k), TAKE(alpha), a[i], TAKE(lda), b[i],
                        TAKE(ldb), TAKE(beta), c[i], TAKE(ldc));
    }
}

void sgemm_batch_(const char *transa, const char *transb, const INT *m, const INT *n, const INT *k,
                  const float *alpha, const float **a, const INT *lda, const float **b,
                  const INT *ldb, const float *beta, float **c, const INT *ldc, const INT *count,
                  const INT *size) {
    int ta[*count], tb[*count];
    for (int g = 0; g < *count; g++) {
        ta[g] = (transa[g] | 32) == 'n' ? 111 : 112;
        tb[g] = (transb[g] | 32) == 'n' ? 111 : 112;
    }
    cblas_sgemm_batch(102, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, *count, size);
}

/* The symbol by which a BLAS is known. No test calls it. */
void sgemm_(void) { abort(); }
