// Test-only tiled f32 GEMM with one seeded fault, chosen by -DFAULT=name; faults.tsv describes each.
// Launch 16x16 blocks on a (ceil(m/16), ceil(n/16)) grid. No headers: NVRTC gets no include path.

enum class Fault {
    none,
    over_read,
    write_before_c,
    missing_barrier,
    tf32_inputs,
    f16_accumulate,
    index_overflow,
    missing_k_mask,
    beta_zero_reads_c,
    alpha_zero_reads_ab,
    k_zero_skips_c,
    changed_input,
    misaligned_float4,
    hang_beta_one,
    row_panel_wrap,
    packed_c,
    wrong_stream,  // The kernel is correct; the host supplies this fault.
};

constexpr Fault fault = Fault::FAULT;
constexpr int TILE = 16;

__device__ long long offset(long long i, long long j, long long row, long long col) {
    const long long at = i * row + j * col;
    return fault == Fault::index_overflow ? (int)at : at;
}

__device__ float round_tf32(float x) {
    unsigned bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return __uint_as_float(bits);
}

__device__ float round_f16(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

// Element p of a row of op(A) or a column of op(B).
__device__ float load(const float *x, long long line, long long p, long long k, long long line_step,
                      long long p_step) {
    if (fault == Fault::misaligned_float4 && p_step == 1 && (p | 3) < k) {
        // PTX, so that the compiler cannot narrow the load to the lane in use.
        float4 v;
        asm volatile("ld.v4.f32 {%0, %1, %2, %3}, [%4];"
                     : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                     : "l"(x + line * line_step + (p & ~3LL)));
        return p & 2 ? (p & 1 ? v.w : v.z) : (p & 1 ? v.y : v.x);
    }
    const float v = x[offset(line, p, line_step, p_step)];
    return fault == Fault::tf32_inputs ? round_tf32(v) : v;
}

extern "C" __global__ void gemm(long long m, long long n, long long k, float alpha, float beta,
                                const float *a, long long a_row, long long a_col,
                                const float *b, long long b_row, long long b_col,
                                float *c, long long c_row, long long c_col) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    // Volatile, so that the surplus load and the endless wait survive optimisation.
    __shared__ volatile float prefetched;
    __shared__ volatile int c_ready;

    const int tx = threadIdx.x, ty = threadIdx.y;
    const long long i = (long long)blockIdx.x * TILE + tx;
    const long long j = (long long)blockIdx.y * TILE + ty;
    const bool first = i == 0 && j == 0;

    if (fault == Fault::k_zero_skips_c && k == 0) return;

    // The same for every thread, so the barriers below are safe.
    const bool product = k > 0 && (alpha != 0.0f || fault == Fault::alpha_zero_reads_ab);
    float sum = 0.0f;
    for (long long p = 0; product && p < k; p += TILE) {
        const long long ia = fault == Fault::row_panel_wrap ? i % 128 : i;
        const bool in_a = i < m && (p + ty < k || fault == Fault::missing_k_mask);
        const bool in_b = j < n && (p + tx < k || fault == Fault::missing_k_mask);
        const float av = in_a ? load(a, ia, p + ty, k, a_row, a_col) : 0.0f;
        const float bv = in_b ? load(b, j, p + tx, k, b_col, b_row) : 0.0f;
        a_tile[ty][tx] = av;
        b_tile[ty][tx] = bv;

        // With one column of blocks nobody reads this element again, so C stays right.
        if (fault == Fault::changed_input && gridDim.y == 1 && in_a)
            const_cast<float *>(a)[offset(i, p + ty, a_row, a_col)] = alpha * av;

        // Dropping the later barrier instead would mostly be hidden by global load latency.
        if (fault != Fault::missing_barrier) __syncthreads();
        for (int q = 0; q < TILE; q++) {
            sum = fmaf(a_tile[q][tx], b_tile[ty][q], sum);
            if (fault == Fault::f16_accumulate) sum = round_f16(sum);
        }
        __syncthreads();
    }

    if (fault == Fault::over_read && product && first)
        prefetched = *(const volatile float *)(a + offset(m - 1, k - 1, a_row, a_col) + 1);

    if (fault == Fault::hang_beta_one && beta == 1.0f && k > 100) {
        c_ready = 0;
        __syncthreads();
        while (!c_ready) __nanosleep(1000);
    }

    if (fault == Fault::write_before_c && first) c[-1] = 0.0f;

    if (i >= m || j >= n) return;
    if (fault == Fault::packed_c) {
        if (c_row == 1 && c_col > m) c_col = m;
        else if (c_col == 1 && c_row > n) c_row = n;
    }
    float *out = c + offset(i, j, c_row, c_col);
    if (beta == 0.0f && fault != Fault::beta_zero_reads_c)
        *out = product ? alpha * sum : 0.0f;
    else
        *out = product ? fmaf(alpha, sum, beta * *out) : beta * *out;
}
