/* How a fault is declared, and the pieces faults are built from. */
#ifndef SEEDED_FAULT_H
#define SEEDED_FAULT_H

#include "gemm.h"

#pragma GCC visibility push(hidden)

struct fault {
    const char *name;
    enum dtype type;
    bool (*triggered)(struct gemm g);
    void (*run)(struct gemm g);
    const struct fault *next;
};

void register_fault(struct fault *fault);

/* The body that follows replaces every call `g` of the type that meets the condition. */
#define FAULT_ON_ANY_CALL(name, type, condition)                              \
    static void name(struct gemm g);                                          \
    static bool name##_triggered(struct gemm g) { return (void)g, condition; }\
    __attribute__((constructor)) static void name##_register(void) {          \
        static struct fault fault = {#name, type, name##_triggered, name, 0}; \
        register_fault(&fault);                                               \
    }                                                                         \
    static void name(struct gemm g)

/* Most faults lie behind the quick returns for empty products and alpha = 0. */
#define FAULT(name, type, condition) FAULT_ON_ANY_CALL(name, type, multiplies(g) && (condition))

void compute(struct gemm g);

/* The part of a product from index `first` up to, but without, `end`. */
struct gemm rows(struct gemm g, idx first, idx end);
struct gemm cols(struct gemm g, idx first, idx end);
struct gemm terms(struct gemm g, idx first, idx end);

struct gemm with_alpha(struct gemm g, scalar alpha);
struct gemm with_beta(struct gemm g, scalar beta);

/* Runs `head` correctly up to the cut and returns what is left, for the fault to spoil. */
struct gemm rows_after(struct gemm head, idx cut);
struct gemm cols_after(struct gemm head, idx cut);
struct gemm terms_after(struct gemm head, idx cut);

/* A load whose value is thrown away. */
void touch(const char *address);
/* Adds 0 * value to an element of C: harmless unless the value is NaN or infinite. */
void leak(struct gemm g, idx i, idx j, scalar value);

#pragma GCC visibility pop
#endif
