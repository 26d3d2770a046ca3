/* Findings in BLAS libraries, with nothing of kernelproof's. Each prints a result or dies.
 *     cc blas.c -ldl && ./a.out LIBRARY FINDING */

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

typedef void Gemm(int, int, int, int, int, int, float, const float *, int, const float *, int, float, float *, int);
typedef void Strided(int, int, int, int, int, int, float, const float *, int, int, const float *, int, int, float,
                     float *, int, int, int);
typedef void Grouped(int, int *, int *, int *, int *, int *, float *, float **, int *, float **, int *, float *,
                     float **, int *, int, int *);
typedef void FortranStrided(const char *, const char *, int *, int *, int *, float *, float *, int *, int *, float *,
                            int *, int *, float *, float *, int *, int *, int *, size_t, size_t);

enum { COL = 102, N = 111, T = 112, PAGE = 1 << 16 };

static float *mapped(size_t bytes) {
    return mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* Zeros that end at an inaccessible page. */
static float *guarded(int count) {
    char *pages = (char *)mapped(2 * PAGE);
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    return (float *)(pages + PAGE) - count;
}

int main(int argc, char **argv) {
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library) return fputs("usage: a.out LIBRARY FINDING\n", stderr), 2;
    Gemm *gemm = dlsym(library, "cblas_sgemm");
    float a[64] = {2, 2}, b[64] = {3, 3, 3, 3}, c[64] = {0}, one = 1, zero = 0, *ap = a, *bp = b, *cp = c;
    int size = 1, plain = N;

    if (!strcmp(argv[2], "past-c")) gemm(COL, N, N, 2, 2, 1, 1, a, 2, b, 1, 1, guarded(4), 2);
    if (!strcmp(argv[2], "past-b")) gemm(COL, T, N, 16, 4, 2, 1, a, 2, guarded(8), 2, 0, c, 16);
    if (!strcmp(argv[2], "huge-stride")) gemm(COL, N, N, 1, 3, 3, 1, a, 1, mapped(16ul << 30), 1 << 30, 0, c, 1);
    if (!strcmp(argv[2], "batch"))
        ((Grouped *)dlsym(library, "cblas_sgemm_batch"))(COL, &plain, &plain, &size, &size, &size, &one, &ap, &size, &bp,
                                                         &size, &zero, &cp, &size, 1, &size);
    int pair[] = {1, 1}, flags[] = {N, T}, plains[] = {N, N}, depths[] = {2, 1}, then_empty[] = {1, 0};
    float ones[] = {1, 1}, *as[] = {a, a}, *bs[] = {b, b}, *cs[] = {c, c + 32};
    if (!strcmp(argv[2], "groups"))
        ((Grouped *)dlsym(library, "cblas_sgemm_batch"))(COL, flags, plains, pair, pair, depths, ones, as, pair, bs, depths,
                                                         ones, cs, pair, 2, pair);
    if (!strcmp(argv[2], "empty-group"))
        ((Grouped *)dlsym(library, "cblas_sgemm_batch"))(COL, plains, plains, then_empty, then_empty, then_empty, ones, as,
                                                         pair, bs, pair, ones, cs, pair, 2, pair);
    if (!strcmp(argv[2], "strided"))
        ((Strided *)dlsym(library, "cblas_sgemm_batch_strided"))(COL, T, N, 1, 2, 1, 1, a, 1, 1, b, 1, 2, 0, c, 1, 2, 2);
    if (!strcmp(argv[2], "lower-case"))
        ((FortranStrided *)dlsym(library, "sgemm_batch_strided_"))("n", "n", &size, &size, &size, &one, a, &size, &size, b,
                                                                   &size, &size, &zero, c, &size, &size, &size, 1, 1);
    printf("returned, with C[0] = %g\n", c[0]);
}
