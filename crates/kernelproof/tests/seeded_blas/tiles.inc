/* Template over REAL: packing and the walk over tiles of C. A complex product runs as a real one
 * of twice the height and depth: an element of A packs as [re -im; im re], one of B as [re; im]. */

/* x *= s, over `count` reals. Zero leaves x unread, and one keeps complex infinities intact. */
INLINE void NAME(scale)(REAL *x, idx count, scalar s, bool cplx) {
    REAL re = creal(s), im = cimag(s);
    if (s == 1) return;
    if (s == 0) {
        memset(x, 0, count * sizeof(REAL));
    } else if (cplx) {
        for (idx i = 0; i < count; i += 2) {
            REAL u = x[i], v = x[i + 1];
            x[i] = re * u - im * v;
            x[i + 1] = re * v + im * u;
        }
    } else {
        idx i = 0;
        for (; i + VL <= count; i += VL) *(VECTOR *)(x + i) *= re;
        for (; i < count; i++) x[i] *= re;
    }
}

static void NAME(pack_a)(REAL *to, struct matrix a, idx first, idx rows, idx k) {
    const REAL *from = (const REAL *)at(a, first, 0);
    idx down = row_step(a), across = col_step(a);
    if (is_complex(a.type)) {
        if (2 * rows < MR) memset(to, 0, 2 * k * MR * sizeof(REAL));
        for (idx p = 0; p < k; p++, to += 2 * MR)
            for (idx i = 0; i < rows; i++) {
                const REAL *x = from + 2 * (i * down + p * across);
                REAL im = a.conj ? -x[1] : x[1];
                to[2 * i] = to[MR + 2 * i + 1] = x[0];
                to[2 * i + 1] = im;
                to[MR + 2 * i] = -im;
            }
    } else if (rows == MR && !a.trans) {
        for (idx p = 0; p < k; p++) memcpy(to + p * MR, from + p * across, MR * sizeof(REAL));
    } else {
        if (rows < MR) memset(to, 0, k * MR * sizeof(REAL));
        for (idx p = 0; p < k; p++)
            for (idx i = 0; i < rows; i++) to[p * MR + i] = from[i * down + p * across];
    }
}

static void NAME(pack_b)(REAL *to, struct matrix b, idx first, idx cols, idx k, scalar factor) {
    const REAL *from = (const REAL *)at(b, 0, first);
    idx down = row_step(b), across = col_step(b);
    bool cplx = is_complex(b.type);
    if (cols < NR) memset(to, 0, (cplx ? 2 : 1) * k * NR * sizeof(REAL));
    if (!cplx) {
        REAL re = creal(factor);
        for (idx j = 0; j < cols; j++)
            for (idx p = 0; p < k; p++) to[p * NR + j] = re * from[p * down + j * across];
        return;
    }
    for (idx p = 0; p < k; p++, to += 2 * NR)
        for (idx j = 0; j < cols; j++) {
            const REAL *x = from + 2 * (p * down + j * across);
            REAL z[2] = {x[0], b.conj ? -x[1] : x[1]};
            NAME(scale)(z, 2, factor, true);
            to[j] = z[0];
            to[NR + j] = z[1];
        }
}

/* Stores or adds the part of a tile that lies inside C. */
INLINE void NAME(store)(REAL *c, idx ldc, const TILE *t, idx rows, idx cols, bool add) {
    for (idx j = 0; j < cols; j++, c += ldc) {
        idx i = 0;
        for (; i + VL <= rows; i += VL) {
            VECTOR *to = (VECTOR *)(c + i), v = t->v[2 * j + i / VL];
            if (add) v += *to;
            *to = v;
        }
        for (; i < rows; i++) c[i] = add ? c[i] + t->e[j * MR + i] : t->e[j * MR + i];
    }
}

UNFUSED static void NAME(multiply)(const struct gemm *g, enum order order, unsigned turn) {
    bool cplx = is_complex(g->c.type);
    idx parts = cplx ? 2 : 1, height = parts * g->m, depth = parts * g->k, ldc = parts * g->c.ld;
    REAL *c = (REAL *)g->c.data;
    if (g->beta != 1)
        for (idx j = 0; j < g->n; j++) NAME(scale)(c + j * ldc, height, g->beta, cplx);
    if (!multiplies(*g)) return;

    /* One panel of A and all of B, starting on a cache line. */
    char *scratch = allocate((MR + g->n + NR) * depth * sizeof(REAL) + 64);
    REAL *a = (REAL *)(scratch + (-(uintptr_t)scratch & 63)), *b = a + MR * depth;
    for (idx j = 0; j < g->n; j += NR)
        NAME(pack_b)(b + j * depth, g->b, j, min(NR, g->n - j), g->k, order == AXPY ? g->alpha : 1);

    idx block = order == BLOCKED ? K_BLOCK : depth;
    for (idx i = 0; i < height; i += MR) {
        idx rows = min(MR, height - i);
        NAME(pack_a)(a, g->a, i >> cplx, rows >> cplx, g->k);
        for (idx p = 0; p < depth; p += block)
            for (idx j = 0; j < g->n; j += NR) {
                idx cols = min(NR, g->n - j);
                REAL *corner = c + i + j * ldc;
                TILE t;
                if (order == AXPY) {
                    t = (TILE){0};
                    for (idx q = 0; q < cols; q++)
                        memcpy(t.e + q * MR, corner + q * ldc, rows * sizeof(REAL));
                }
                NAME(sum)(&t, a + p * MR, b + j * depth + p * NR, min(block, depth - p), order, turn);
                if (order != AXPY) NAME(scale)(t.e, NR * MR, g->alpha, cplx);
                NAME(store)(corner, ldc, &t, rows, cols, order != AXPY);
            }
    }
    free(scratch);
}
