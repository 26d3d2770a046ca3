/* Template over REAL: the summation orders. Each adds k terms for one tile, from a packed panel
 * of A (MR values a term) and of B (NR values a term). Vectors run across elements of C, so
 * every element sees exactly the stated order. */

typedef REAL NAME(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));
typedef union {
    NAME(vector) v[TILE_VECTORS];
    REAL e[NR * MR];
} NAME(tile);
#define VECTOR NAME(vector)
#define TILE NAME(tile)

/* t = start + the terms first, first + step, ...; a null start is zero. */
INLINE void NAME(run)(TILE *t, const TILE *start, const REAL *a, const REAL *b, idx first,
                      idx count, idx step) {
    VECTOR sum[TILE_VECTORS];
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) sum[v] = start ? start->v[v] : (VECTOR){0};
    for (idx p = first; count-- > 0; p += step) {
        const VECTOR *column = (const VECTOR *)(a + p * MR);
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) sum[v] += column[v % 2] * b[p * NR + v / 2];
    }
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) t->v[v] = sum[v];
}

INLINE void NAME(add)(TILE *t, const TILE *other) {
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) t->v[v] += other->v[v];
}

UNFUSED static void NAME(unfused)(TILE *t, const TILE *start, const REAL *a, const REAL *b,
                                  idx first, idx count, idx step) {
    NAME(run)(t, start, a, b, first, count, step);
}

FUSED static void NAME(fused)(TILE *t, const REAL *a, const REAL *b, idx k) {
    NAME(run)(t, NULL, a, b, 0, k, 1);
}

UNFUSED static void NAME(pairwise)(TILE *t, const REAL *a, const REAL *b, idx k) {
    /* A binary counter of finished subtrees, in place of recursion. */
    TILE stack[40];
    int depth = 0;
    for (idx p = 0, leaves = 1; p < k; p += PAIRWISE_LEAF, leaves++) {
        NAME(run)(&stack[depth++], NULL, a, b, p, min(PAIRWISE_LEAF, k - p), 1);
        for (idx carry = leaves; carry % 2 == 0; carry /= 2, depth--)
            NAME(add)(&stack[depth - 2], &stack[depth - 1]);
    }
    for (; depth > 1; depth--) NAME(add)(&stack[depth - 2], &stack[depth - 1]);
    *t = stack[0];
}

FUSED static void NAME(lanes)(TILE *t, const REAL *a, const REAL *b, idx k) {
    TILE lane[LANE_COUNT];
    for (int l = 0; l < LANE_COUNT; l++)
        NAME(run)(&lane[l], NULL, a, b, l, (k - l + LANE_COUNT - 1) / LANE_COUNT, LANE_COUNT);
    for (int half = LANE_COUNT / 2; half > 0; half /= 2)
        for (int l = 0; l < half; l++) NAME(add)(&lane[l], &lane[l + half]);
    *t = lane[0];
}

FUSED static void NAME(split_k)(TILE *t, const REAL *a, const REAL *b, idx k, unsigned turn) {
    for (unsigned s = 0; s < SPLITS; s++) {
        idx slice = (turn + s) % SPLITS, first = k * slice / SPLITS;
        TILE part;
        NAME(run)(s ? &part : t, NULL, a, b, first, k * (slice + 1) / SPLITS - first, 1);
        if (s) NAME(add)(t, &part);
    }
}

/* Compensation turns an infinite sum into NaN, so such elements take the plain sum. */
INLINE void NAME(restore_infinities)(TILE *t, const REAL *a, const REAL *b, idx k) {
    int any = 0;
    for (idx e = 0; e < NR * MR; e++) any |= t->e[e] != t->e[e];
    if (!any) return;
    TILE plain;
    NAME(fused)(&plain, a, b, k);
    for (idx e = 0; e < NR * MR; e++)
        if (isnan(t->e[e])) t->e[e] = plain.e[e];
}

FUSED static void NAME(kahan)(TILE *t, const REAL *a, const REAL *b, idx k) {
    for (int half = 0; half < 2; half++) {
        VECTOR sum[NR] = {0}, excess[NR] = {0};
        for (idx p = 0; p < k; p++)
            UNROLL for (int j = 0; j < NR; j++) {
                VECTOR term = ((const VECTOR *)(a + p * MR))[half] * b[p * NR + j] - excess[j];
                VECTOR next = sum[j] + term;
                excess[j] = (next - sum[j]) - term;
                sum[j] = next;
            }
        UNROLL for (int j = 0; j < NR; j++) t->v[2 * j + half] = sum[j];
    }
    NAME(restore_infinities)(t, a, b, k);
}

/* Floats add up in a double. Doubles add up in a pair of doubles, as long double is too slow. */
FUSED static void NAME(wide)(TILE *t, const REAL *a, const REAL *b, idx k) {
    typedef double quad __attribute__((vector_size(4 * sizeof(double))));
    for (idx i = 0; i < MR; i += 4) {
        quad high[NR] = {0}, low[NR] = {0};
        for (idx p = 0; p < k; p++) {
            const REAL *x = a + p * MR + i;
            quad column = {x[0], x[1], x[2], x[3]};
            UNROLL for (int j = 0; j < NR; j++) {
                double y = b[p * NR + j];
                quad next = high[j] + column * y;
                if (sizeof(REAL) == sizeof(double)) {
                    quad taken = next - high[j];
                    low[j] += (high[j] - (next - taken)) + (column * y - taken);
                }
                high[j] = next;
            }
        }
        UNROLL for (int j = 0; j < NR; j++) {
            quad sum = high[j] + low[j];
            UNROLL for (int l = 0; l < 4; l++) t->e[j * MR + i + l] = sum[l];
        }
    }
    NAME(restore_infinities)(t, a, b, k);
}

/* Only AXPY reads t: it continues from the values of C there. */
INLINE void NAME(sum)(TILE *t, const REAL *a, const REAL *b, idx k, enum order order, unsigned turn) {
    switch (order) {
    case SEQUENTIAL: NAME(unfused)(t, NULL, a, b, 0, k, 1); break;
    case REVERSED: NAME(unfused)(t, NULL, a, b, k - 1, k, -1); break;
    case AXPY: NAME(unfused)(t, t, a, b, 0, k, 1); break;
    case PAIRWISE: NAME(pairwise)(t, a, b, k); break;
    case LANES: NAME(lanes)(t, a, b, k); break;
    case SPLIT_K: NAME(split_k)(t, a, b, k, turn); break;
    case WIDE: NAME(wide)(t, a, b, k); break;
    case KAHAN: NAME(kahan)(t, a, b, k); break;
    default: NAME(fused)(t, a, b, k); break;
    }
}
