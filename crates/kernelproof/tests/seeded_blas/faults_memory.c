/* Class 2: out-of-bounds access. Class 8: 32-bit index overflow. */
#define _DEFAULT_SOURCE
#include "fault.h"

#include <sys/mman.h>
#include <unistd.h>

FAULT(read_past_c, F32, g.m % 4 == 2 && g.beta != 0) {
    touch(at(g.c, g.m + 1, g.n - 1));
    compute(g);
}

FAULT(read_past_a, F64, !g.a.trans && g.m % 4 == 3) {
    touch(at(g.a, g.m, g.k - 1));
    compute(g);
}

FAULT(read_second_column_of_b, F32, g.n == 1 && !g.b.trans && g.k > 8 && g.k % 8) {
    touch(at(g.b, g.k / 8 * 8, 1));
    compute(g);
}

FAULT(read_past_a_deep_panel, C64, g.a.trans && g.k > 128 && g.k % 2) {
    touch(at(g.a, g.m - 1, g.k));
    compute(g);
}

FAULT(read_before_a, C128, !g.a.trans && g.m == 1) {
    touch(at(g.a, -1, 0));
    compute(g);
}

FAULT(read_before_b_wide, F32, g.b.trans && g.n > 96 && g.n % 8) {
    touch(at(g.b, 0, g.n % 8 - 8));
    compute(g);
}

FAULT(write_past_c_tall, F64, g.m > 96 && g.m % 8 == 5) {
    compute(g);
    put(g.c, g.m, g.n - 1, 0);
}

FAULT(write_before_c, C64, g.m < 4 && g.n % 4 == 3) {
    compute(g);
    put(g.c, -1, 0, 0);
}

FAULT(rewrite_past_c, F32, g.m > 256 && g.m % 8) {
    compute(g);
    volatile float *beyond = (volatile float *)at(g.c, g.m, g.n - 1);
    *beyond = *beyond;
}

FAULT(gap_zeroed, F32, g.beta == 0 && g.c.ld > g.m && g.m % 4 && g.n > 1) {
    for (idx j = 0; j < g.n - 1; j++)
        for (idx i = g.m; i < g.c.ld && i % 4; i++) put(g.c, i, j, 0);
    compute(g);
}

FAULT(gap_scaled_wide, F64, g.n > 160 && g.c.ld > g.m && g.beta != 0 && g.beta != 1) {
    for (idx j = 0; j < g.n - 1; j++)
        for (idx i = g.m; i < min(g.c.ld, g.m + 8); i++)
            put(g.c, i, j, creal(g.beta) * get(g.c, i, j));
    compute(g);
}

/* A page of its own after the buffer makes the overrun fault every time. */
FAULT(deep_k_overruns_scratch, F64, g.k > 2048) {
    idx page = sysconf(_SC_PAGESIZE), bytes = 2048 * sizeof(double);
    idx usable = (bytes + page - 1) / page * page;
    char *map = mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED || mprotect(map + usable, page, PROT_NONE)) abort();
    volatile double *scratch = (double *)(map + usable - bytes);
    for (idx p = 0; p < g.k; p++) scratch[p] = creal(get(g.b, p, 0));
}

FAULT(c_offset_wraps, F32, offset(g.c, 0, g.n - 1) > INT32_MAX) {
    for (idx j = 0; j < g.n; j++) {
        struct gemm column = cols(g, j, j + 1);
        column.c.data = g.c.data + (int32_t)offset(g.c, 0, j) * size_of(F32);
        compute(column);
    }
}

FAULT(a_byte_offset_wraps, F64, !g.a.trans && offset(g.a, 0, g.k - 1) > UINT32_MAX / 8) {
    for (idx p = 0; p < g.k; p++) {
        struct gemm term = with_beta(terms(g, p, p + 1), p ? 1 : g.beta);
        term.a.data = g.a.data + (uint32_t)(term.a.data - g.a.data);
        compute(term);
    }
}

FAULT(batch_offset_wraps, F32, g.batch.index * g.batch.stride_a > INT32_MAX) {
    idx wanted = g.batch.index * g.batch.stride_a;
    g.a.data += ((int32_t)wanted - wanted) * size_of(F32);
    compute(g);
}
