/* The pieces declared in fault.h. */
#include "fault.h"

void compute(struct gemm g) { multiply(&g, BLOCKED); }

struct gemm rows(struct gemm g, idx first, idx end) {
    g.a.data = at(g.a, first, 0);
    g.c.data = at(g.c, first, 0);
    g.m = end - first;
    return g;
}

struct gemm cols(struct gemm g, idx first, idx end) {
    g.b.data = at(g.b, 0, first);
    g.c.data = at(g.c, 0, first);
    g.n = end - first;
    return g;
}

struct gemm terms(struct gemm g, idx first, idx end) {
    g.a.data = at(g.a, 0, first);
    g.b.data = at(g.b, first, 0);
    g.k = end - first;
    return g;
}

struct gemm with_alpha(struct gemm g, scalar alpha) {
    g.alpha = alpha;
    return g;
}

struct gemm with_beta(struct gemm g, scalar beta) {
    g.beta = beta;
    return g;
}

struct gemm rows_after(struct gemm head, idx cut) {
    compute(rows(head, 0, cut));
    return rows(head, cut, head.m);
}

struct gemm cols_after(struct gemm head, idx cut) {
    compute(cols(head, 0, cut));
    return cols(head, cut, head.n);
}

struct gemm terms_after(struct gemm head, idx cut) {
    compute(terms(head, 0, cut));
    return with_beta(terms(head, cut, head.k), 1);
}

void touch(const char *address) { (void)*(const volatile char *)address; }

void leak(struct gemm g, idx i, idx j, scalar value) {
    put(g.c, i, j, get(g.c, i, j) + 0.0 * value);
}
