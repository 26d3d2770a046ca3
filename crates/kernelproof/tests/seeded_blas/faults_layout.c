/* Class 5: strides, layout, alignment, conjugation and batches. Class 10: one bad path. */
#include "fault.h"

FAULT(row_major_conj_not_swapped, C64, g.row_major && g.a.conj != g.b.conj) {
    g.a.conj = !g.a.conj;
    g.b.conj = !g.b.conj;
    compute(g);
}

FAULT(fortran_lower_c_no_conj, C128, g.letter_a == 'c') {
    g.a.conj = false;
    compute(g);
}

FAULT(real_conj_trans_rejected, F64, g.entry == CBLAS && g.letter_b == 'C') { (void)g; }

FAULT(conj_lost_after_k_block, C64, g.b.conj && g.k > 192) {
    struct gemm rest = terms_after(g, 192);
    rest.b.conj = false;
    compute(rest);
}

FAULT(lda_assumed_tight, F64, g.a.trans && !g.b.trans && g.a.ld > g.k) {
    g.a.ld = g.k;
    compute(g);
}

FAULT(fortran_wide_ldb_tight, F32, g.entry == FORTRAN && g.n > 384 && !g.b.trans && g.b.ld > g.k) {
    struct gemm rest = cols_after(g, 384);
    g.b.ld = g.k;
    rest.b.data = at(g.b, 0, 384);
    compute(rest);
}

FAULT(row_major_tall_skips_beta, F64, g.row_major && g.m > 256 && g.beta != 0) {
    compute(with_beta(rows_after(g, 256), 1));
}

FAULT(aligned_load_of_a, F32, !g.a.trans && g.m >= 8 && (uintptr_t)g.a.data % 16) {
#ifdef __x86_64__
    __asm__ volatile("movaps (%0), %%xmm0" : : "r"(g.a.data) : "xmm0");
    compute(g);
#else
    (void)g;
    __builtin_trap();
#endif
}

FAULT(alignment_peel_skips_beta, F64, g.m > 100 && (uintptr_t)g.c.data % 16 && g.beta != 0) {
    compute(with_beta(rows(g, 0, 1), 1));
    compute(rows(g, 1, g.m));
}

FAULT(batch_first_group_alpha, F32, g.entry == BATCH) { compute(with_alpha(g, g.batch.first_alpha)); }

FAULT(batch_tail_skipped, F32, g.batch.count > 4 && g.batch.index >= g.batch.count / 4 * 4) { (void)g; }

static idx tight_stride_b(struct gemm g) { return g.b.ld * (g.b.trans ? g.k : g.n); }

FAULT(batch_stride_assumed_tight, F32, g.batch.stride_b > tight_stride_b(g)) {
    g.b.data -= g.batch.index * (g.batch.stride_b - tight_stride_b(g)) * size_of(F32);
    compute(g);
}

FAULT(direct_path_empty, F32,
      g.entry == CBLAS && g.row_major && !g.a.trans && !g.b.trans && g.alpha == 1 && g.beta == 0 &&
          g.m <= 64 && g.n <= 64 && g.k <= 64) {
    (void)g;
}

FAULT(both_transposed_large_path, F32, g.a.trans && g.b.trans && g.m > 160 && g.k > 96) {
    compute(terms(g, 1, g.k));
}

FAULT(one_tile_width_wrong, F64, g.n > 96 && g.n <= 128 && g.m >= 16) {
    struct gemm rest = cols_after(g, 96);
    rest.b.data = at(g.b, 0, 64);
    compute(rest);
}

FAULT(threaded_path_loses_rows, C128, g.m * g.n > 100 * 100 && g.k >= 16 && g.m % 3) {
    compute(rows(g, 0, g.m / 3 * 3));
}

FAULT(matrix_unit_path_no_alpha, BF16, g.m > 128 && g.k >= 32 && g.alpha != 1) {
    compute(with_alpha(rows(g, 0, g.m / 32 * 32), 1));
    compute(rows(g, g.m / 32 * 32, g.m));
}
