/* A dgemv that only checks its arguments, and mostly gets that wrong. Its own xerbla ends the process. */
#include <stdlib.h>

void xerbla_(const char *routine, const int *argument, size_t length) { exit(1); }

void sgemm_(void) {}

static void refuse(int argument) { xerbla_("DGEMV ", &argument, 6); }

void dgemv_(const char *trans, const int *m, const int *n, const double *alpha, const double *a, const int *lda,
            const double *x, const int *incx, const double *beta, double *y, const int *incy) {
    if (*m < 0 || *n < 0 || *m == 9) {
        refuse(2);
    } else if (*incx == 0) {
        y[0] = 0;
        refuse(8);
    }
}
