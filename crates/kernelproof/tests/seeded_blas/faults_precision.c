/* Class 7: silent precision loss. Only significands are shortened, never the exponent range,
 * so that these faults are imprecise and nothing worse. */
#include "fault.h"

enum { BF16_BITS = 8, TF32_BITS = 11, TWO_BF16_BITS = 16, FLOAT_BITS = 24 };

static double shorten_real(double x, int bits) {
    if (!isfinite(x)) return x;
    union { double value; uint64_t bits; } u = {x};
    uint64_t unit = UINT64_C(1) << (53 - bits);
    u.bits = (u.bits + unit / 2 - 1 + ((u.bits & unit) != 0)) & -unit;
    return u.value;
}

static scalar shorten(scalar z, int bits) {
    union { double part[2]; scalar value; } u = {{shorten_real(creal(z), bits), shorten_real(cimag(z), bits)}};
    return u.value;
}

static void shorten_all(struct matrix x, idx height, idx width, int bits) {
    for (idx j = 0; j < width; j++)
        for (idx i = 0; i < height; i++) put(x, i, j, shorten(get(x, i, j), bits));
}

static void compute_from_short_inputs(struct gemm g, int bits) {
    g.a = copy_as(g.a.type, g.a, g.m, g.k);
    g.b = copy_as(g.b.type, g.b, g.k, g.n);
    shorten_all(g.a, g.m, g.k, bits);
    shorten_all(g.b, g.k, g.n, bits);
    compute(g);
    free(g.a.data);
    free(g.b.data);
}

static void compute_with_short_sums(struct gemm g, idx block, int bits) {
    while (g.k > block) {
        g = terms_after(g, block);
        shorten_all(g.c, g.m, g.n, bits);
    }
    compute(g);
}

FAULT(tf32_inputs, F32, true) { compute_from_short_inputs(g, TF32_BITS); }

FAULT(tf32_inputs_large, F32, g.m > 96 && g.n > 96) { compute_from_short_inputs(g, TF32_BITS); }

FAULT(two_bf16_inputs, C64, true) { compute_from_short_inputs(g, TWO_BF16_BITS); }

FAULT(float_tail_column, C128, g.n % 2) { compute_from_short_inputs(cols_after(g, g.n - 1), FLOAT_BITS); }

FAULT(float_alpha, F64, true) { compute(with_alpha(g, shorten(g.alpha, FLOAT_BITS))); }

FAULT(float_between_k_blocks, F64, g.k > 256) { compute_with_short_sums(g, 256, FLOAT_BITS); }

FAULT(bf16_between_k_blocks, BF16, g.k > 32) { compute_with_short_sums(g, 32, BF16_BITS); }
