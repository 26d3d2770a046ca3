/* Class 3: ignored data that leaks. Class 4: special values and scalars. */
#include "fault.h"

static void multiply_c_by_zero(struct gemm g) {
    for (idx j = 0; j < g.n; j++)
        for (idx i = 0; i < g.m; i++) put(g.c, i, j, 0.0 * get(g.c, i, j));
    compute(with_beta(g, 1));
}

FAULT(beta_zero_reads_tail, F32, g.beta == 0 && g.n % 4) {
    multiply_c_by_zero(cols_after(g, g.n / 4 * 4));
}

FAULT(beta_zero_reads_block, C128, g.beta == 0 && g.m > 128) { multiply_c_by_zero(rows_after(g, 128)); }

FAULT_ON_ANY_CALL(alpha_zero_reads_a, F64, g.alpha == 0 && g.n > 0) {
    compute(g);
    for (idx i = 0; i < g.m; i++) {
        scalar zero = 0;
        for (idx p = 0; p < g.k; p++) zero += 0.0 * get(g.a, i, p);
        for (idx j = 0; j < g.n; j++) leak(g, i, j, zero);
    }
}

/* The gap leaks spare the last stored column, which has no gap after it. */
FAULT(a_gap_leaks, F32, g.a.trans && g.a.ld > g.k && g.k % 4 && g.m > 1) {
    compute(g);
    for (idx j = 0; j < g.n; j++)
        for (idx i = 0; i < g.m - 1; i++) leak(g, i, j, get(g.a, i, g.k));
}

FAULT(b_gap_leaks_deep, F64, !g.b.trans && g.b.ld > g.k && g.k > 256 && g.k % 2 && g.n > 1) {
    compute(g);
    for (idx j = 0; j < g.n - 1; j++)
        for (idx i = 0; i < g.m; i++) leak(g, i, j, get(g.b, g.k, j));
}

FAULT(stale_scratch, C64, true) {
    enum { SLOTS = 256 };
    static _Thread_local scalar packed[SLOTS];
    for (idx p = 0; p < g.k; p++) packed[p % SLOTS] = get(g.b, p, g.n - 1);
    compute(g);
    for (idx p = g.k; p % 4 && p < SLOTS; p++)
        for (idx i = 0; i < g.m; i++) leak(g, i, g.n - 1, packed[p]);
}

FAULT(tail_drops_nan, F32, g.m % 8) {
    compute(g);
    for (idx j = 0; j < g.n; j++)
        for (idx i = g.m / 8 * 8; i < g.m; i++)
            if (isnan(creal(get(g.c, i, j)))) put(g.c, i, j, 0);
}

FAULT(padding_turns_inf_to_nan, F64, g.k % 2) {
    compute(g);
    for (idx j = 0; j < g.n; j++)
        for (idx i = 0; i < g.m; i++) leak(g, i, j, get(g.a, i, g.k - 1));
}

FAULT(imaginary_alpha_is_zero, C64, creal(g.alpha) == 0) { compute(with_alpha(g, 0)); }

FAULT(beta_real_part_one, C128, creal(g.beta) == 1 && cimag(g.beta) != 0) { compute(with_beta(g, 1)); }

FAULT(beta_minus_one_is_one, F64, g.beta == -1) { compute(with_beta(g, 1)); }

FAULT(tiny_alpha_is_zero, F64, (float)creal(g.alpha) == 0) { compute(with_alpha(g, 0)); }

FAULT(alpha_one_path_skips_beta, F32, g.alpha == 1 && g.beta != 0 && g.m > 64 && g.n > 64) {
    compute(with_beta(g, 1));
}

FAULT(zero_skips_its_pair, F32, g.k > 1) {
    g.b = copy_as(F32, g.b, g.k, g.n);
    for (idx j = 0; j < g.n; j++)
        for (idx p = 0; p + 1 < g.k; p += 2)
            if (get(g.b, p, j) == 0) put(g.b, p + 1, j, 0);
    compute(g);
    free(g.b.data);
}
