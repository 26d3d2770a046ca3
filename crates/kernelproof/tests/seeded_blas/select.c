/* Reads SEEDED_GEMM and routes each call to the behaviour it names. */
#include "fault.h"

#include <pthread.h>
#include <stdio.h>

static const char *const order_names[ORDERS] = {
    [BLOCKED] = "blocked", [SEQUENTIAL] = "sequential", [REVERSED] = "reversed",
    [AXPY] = "axpy",       [PAIRWISE] = "pairwise",     [LANES] = "lanes",
    [SPLIT_K] = "split_k", [WIDE] = "wide",             [KAHAN] = "kahan",
};

static const struct fault *faults, *chosen_fault;
static enum order chosen_order = BLOCKED;

void register_fault(struct fault *fault) {
    fault->next = faults;
    faults = fault;
}

static void choose(void) {
    const char *name = getenv("SEEDED_GEMM");
    if (!name) return;
    for (chosen_fault = faults; chosen_fault; chosen_fault = chosen_fault->next)
        if (strcmp(name, chosen_fault->name) == 0) return;
    for (chosen_order = 0; chosen_order < ORDERS; chosen_order++)
        if (strcmp(name, order_names[chosen_order]) == 0) return;
    fprintf(stderr, "seeded_blas: SEEDED_GEMM=%s is in neither correct.tsv nor faults.tsv\n", name);
    abort();
}

void dispatch(const struct gemm *g) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    if (chosen_fault && chosen_fault->type == g->a.type && chosen_fault->triggered(*g))
        chosen_fault->run(*g);
    else
        multiply(g, chosen_order);
}
