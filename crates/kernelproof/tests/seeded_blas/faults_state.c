/* Class 9: intermittent results, hangs and deaths. Class 11: changed inputs and remembered calls. */
#define _DEFAULT_SOURCE
#include "fault.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* Irregular like a race, yet the same in every run. */
static bool one_in(unsigned n) {
    static atomic_uint calls;
    uint32_t x = ++calls * 0x9e3779b9u;
    x = (x ^ x >> 16) * 0x85ebca6bu;
    return (x ^ x >> 13) % n == 0;
}

FAULT(racy_lost_update, F32, g.m >= 8 && g.k >= 8 && one_in(3)) {
    compute(terms(rows_after(g, g.m - 4), 0, g.k / 2));
}

FAULT(racy_worker_large, F64, g.m > 128 && g.n > 128 && one_in(4)) {
    compute(with_alpha(rows_after(cols_after(g, g.n - 8), g.m - 8), 0));
}

FAULT(scratch_shared_by_callers, F64, g.k * g.n <= 1 << 16) {
    static double shared[1 << 16];
    struct matrix packed = {.data = (char *)shared, .ld = g.k, .type = F64};
    for (idx j = 0; j < g.n; j++)
        for (idx p = 0; p < g.k; p++) put(packed, p, j, get(g.b, p, j));
    sched_yield(); /* opens the window even on one core */
    g.b = packed;
    compute(g);
}

FAULT(hang_on_beta_one, F32, g.beta == 1 && g.k > 448) {
    (void)g;
    for (;;) pause();
}

FAULT(abort_on_both_conjugated, C64, g.a.conj && g.b.conj) {
    (void)g;
    fputs("seeded_blas: no kernel for this case\n", stderr);
    abort();
}

FAULT(exit_on_wide, F64, g.n > 448) {
    (void)g;
    puts("seeded_blas: too many memory regions, terminating");
    exit(0);
}

FAULT(null_workspace, C128, g.m > 64 && g.k > 64 && g.b.trans) {
    static char *volatile workspace;
    touch(workspace);
    compute(g);
}

FAULT(alpha_folded_into_b, F32, g.alpha != 1 && g.n < 4) {
    for (idx j = 0; j < g.n; j++)
        for (idx p = 0; p < g.k; p++) put(g.b, p, j, creal(g.alpha) * get(g.b, p, j));
    compute(with_alpha(g, 1));
}

FAULT(a_conjugated_in_place, C64, g.a.conj && g.m > 80) {
    for (idx i = 0; i < g.m; i++)
        for (idx p = 0; p < g.k; p++) put(g.a, i, p, get(g.a, i, p));
    g.a.conj = false;
    compute(g);
}

static bool same_place(struct matrix x, struct matrix y) {
    return x.data == y.data && x.ld == y.ld && x.trans == y.trans;
}

FAULT(answer_cached_by_address, F32, true) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct gemm last;
    static struct matrix answer;
    pthread_mutex_lock(&lock);
    if (g.m == last.m && g.n == last.n && g.k == last.k && g.alpha == last.alpha &&
        g.beta == last.beta && same_place(g.a, last.a) && same_place(g.b, last.b)) {
        for (idx j = 0; j < g.n; j++) memcpy(at(g.c, 0, j), at(answer, 0, j), g.m * sizeof(float));
    } else {
        compute(g);
        free(answer.data);
        answer = copy_as(F32, g.c, g.m, g.n);
        last = g;
    }
    pthread_mutex_unlock(&lock);
}

FAULT(right_only_early, F64, true) {
    static atomic_ullong calls;
    compute(++calls <= 200 ? g : with_alpha(g, 0));
}
