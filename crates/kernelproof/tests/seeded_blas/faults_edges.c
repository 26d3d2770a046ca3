/* Class 1: tile tails, block edges and shape-selected paths. Class 6: degenerate sizes. */
#include "fault.h"

#include <signal.h>

FAULT(m_tail_row_unwritten, F32, g.m % 16 == 15) { compute(rows(g, 0, g.m - 1)); }

FAULT(k_tail_in_edge_tile, F32, g.k > 4 && g.k % 4 == 3 && g.n % 6 == 5) {
    compute(terms(cols_after(g, g.n - 5), 0, g.k - 1));
}

FAULT(tiny_odd_last_element, C64, g.m < 8 && g.n < 8 && g.k < 8 && g.m > 1 && g.m * g.n * g.k % 2) {
    compute(terms(rows_after(cols_after(g, g.n - 1), g.m - 1), 0, g.k - 1));
}

FAULT(short_column_remainder, F32, g.a.trans && g.n == 1 && g.k >= 5 && g.k <= 8 && g.m % 4 >= 2) {
    struct gemm last = rows_after(g, g.m - 1);
    last.a.data = at(g.a, g.m - 2, 0);
    compute(last);
}

FAULT(odd_k_pair_repeated, BF16, g.k > 32 && g.k % 2) {
    compute(g);
    compute(with_beta(terms(g, g.k - 1, g.k), 1));
}

FAULT(m_block_stale_panel, F64, g.m > 192) {
    struct gemm rest = rows_after(g, 192);
    rest.a = g.a;
    compute(rest);
}

FAULT(n_block_stale_panel, F32, g.n > 512 && g.b.trans) {
    struct gemm rest = cols_after(g, 512);
    rest.b = g.b;
    compute(rest);
}

FAULT(k_block_beta_twice, F64, g.k > 384 && g.beta != 0 && g.beta != 1) {
    compute(with_beta(terms_after(g, 384), g.beta));
}

FAULT(corner_tile_no_alpha, F32, g.m > 128 && g.n > 128 && g.m % 16 && g.n % 4 && g.alpha != 1) {
    compute(with_alpha(rows_after(cols_after(g, g.n / 4 * 4), g.m / 16 * 16), 1));
}

FAULT(k_whole_block_lost, C128, g.k > 128 && g.k % 128 == 0) { compute(terms(g, 0, g.k - 128)); }

FAULT(k_block_single_leftover, F64, g.a.trans && g.k > 320 && g.k % 320 == 1) {
    compute(terms(g, 0, g.k - 1));
}

FAULT(m_and_k_block_overwrites, F64, g.m > 96 && g.k > 256) {
    compute(with_beta(terms_after(rows_after(g, 96), 256), 0));
}

FAULT(n_block_overlap, C64, g.n > 240 && g.n % 4 && g.beta != 0) {
    compute(cols(g, 0, g.n / 4 * 4));
    compute(cols(g, g.n - 4, g.n));
}

FAULT(k_block_stale_b, BF16, g.k > 512) {
    struct gemm rest = terms_after(g, 512);
    rest.b = g.b;
    compute(rest);
}

FAULT(halved_m_block_loses_row, F32, g.m > 320 && g.m < 640 && g.m % 2) {
    compute(rows(g, 0, g.m / 2));
    compute(rows(g, g.m - g.m / 2, g.m));
}

FAULT(deep_k_tail_lost, F32, g.k > 4096 && g.k % 64) { compute(terms(g, 0, g.k / 64 * 64)); }

FAULT_ON_ANY_CALL(k_zero_leaves_c, F32, g.k == 0) { (void)g; }

FAULT_ON_ANY_CALL(k_zero_keeps_nan, C128, g.k == 0 && g.beta == 0) {
    for (idx j = 0; j < g.n; j++)
        for (idx i = 0; i < g.m; i++) put(g.c, i, j, 0.0 * get(g.c, i, j));
}

/* Raised directly, as integer division by zero does not trap on every processor. */
FAULT_ON_ANY_CALL(m_zero_divides, F64, g.m == 0 && g.n > 0) {
    (void)g;
    signal(SIGFPE, SIG_DFL);
    raise(SIGFPE);
}

FAULT(dot_path_ignores_beta, F64, g.m == 1 && g.n == 1 && g.beta != 0) { compute(with_beta(g, 0)); }
