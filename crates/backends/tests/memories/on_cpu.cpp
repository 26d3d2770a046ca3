// Runs the device kernels on the CPU, one thread after another, which they allow.

#include <algorithm>

#define __device__
#define __global__
#define __noinline__

static struct { unsigned x, y; } threadIdx, blockIdx, blockDim, gridDim;
static unsigned long long ticks;

static unsigned long long nanoseconds() { return ++ticks; }
static void atomicMax(unsigned long long *at, unsigned long long value) { *at = std::max(*at, value); }
static unsigned long long atomicAdd(unsigned long long *at, unsigned long long value) { return (*at += value) - value; }

#include KERNELS

extern "C" void launch(int inspects, const char *program, Report *report, unsigned operands, unsigned blocks) {
    blockDim.x = 64, gridDim.x = blocks;
    for (blockIdx.y = 0; blockIdx.y < operands; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
            for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) (inspects ? inspect : expand)(program, report);
}
