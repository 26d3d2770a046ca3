/* The correct implementations, instantiated for both real types. */
#include "gemm.h"

#include <stdatomic.h>

/* The AVX clone has no FMA to contract into, so its products are rounded on their own. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define UNFUSED __attribute__((target_clones("avx", "default")))
#define FUSED __attribute__((target_clones("fma", "default")))
#else
#define UNFUSED
#define FUSED
#endif
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

/* A tile of C is two vectors high and NR columns wide. */
enum { VECTOR_BYTES = 32, NR = 4, TILE_VECTORS = 2 * NR };
enum { K_BLOCK = 256, PAIRWISE_LEAF = 8, LANE_COUNT = 8, SPLITS = 4 };
#define VL ((idx)(VECTOR_BYTES / sizeof(REAL)))
#define MR (2 * VL)

#define REAL float
#define NAME(x) x##_f32
#include "sums.inc"
#include "tiles.inc"
#undef REAL
#undef NAME

#define REAL double
#define NAME(x) x##_f64
#include "sums.inc"
#include "tiles.inc"

void multiply(const struct gemm *g, enum order order) {
    static atomic_uint calls;
    if (g->m <= 0 || g->n <= 0) return;
    if (g->a.type == BF16 && multiplies(*g)) {
        struct gemm wide = *g;
        wide.a = copy_as(F32, g->a, g->m, g->k);
        wide.b = copy_as(F32, g->b, g->k, g->n);
        multiply(&wide, order);
        free(wide.a.data);
        free(wide.b.data);
        return;
    }
    unsigned turn = order == SPLIT_K ? calls++ : 0;
    if (g->c.type == F32 || g->c.type == C64)
        multiply_f32(g, order, turn);
    else
        multiply_f64(g, order, turn);
}
