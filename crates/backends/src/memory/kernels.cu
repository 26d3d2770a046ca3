// Expands and compares recipes on a device. Nothing here knows an op or a fill.
// The structs mirror those of program.rs. Threads never wait for each other.

typedef unsigned long long u64;
typedef unsigned int u32;

enum { MAX_RANK = 8, MAX_EXAMPLES = 8, OFFSET_BIAS = 256, WARP = 32 };

struct Walk { u64 period, step, table; };
struct Source { u64 low, high, fixed; Walk inner, outer[MAX_RANK]; };

struct View {
    u64 address, lane_bytes, lanes;
    u64 is_output; // 2 for the output whose extent is reported
    u64 digest, poison, sign, max_ordered, sign_is_nan;
    u64 margins[2], whole_gap, gap_end, line_len, lines, chunk, rank, sizes[MAX_RANK], strides[MAX_RANK];
    Source before, after;
    u64 samples, sample_count, first_sample;
};

struct Report {
    u64 filled_at, not_inspected_at, not_violation, wrong, digest, example_count;
    u64 examples[MAX_EXAMPLES][4], not_first[MAX_RANK + 1], last[MAX_RANK + 1];
};

#ifdef __CUDA_ARCH__
__device__ inline u64 nanoseconds() {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}
#endif

// Every worker compiles this file, so only the innermost loops are inlined and made for each type.
#define ONCE __device__ __noinline__

ONCE u64 wide_quotient(u64 a, u64 b) { return a / b; }

__device__ inline u64 quotient(u64 a, u64 b) { return (a | b) >> 32 ? wide_quotient(a, b) : (u32)a / (u32)b; }

__device__ inline u64 modulo(u64 a, u64 b) { return a - quotient(a, b) * b; }

ONCE u64 load(const View &view, long long lane) {
    const char *at = (const char *)view.address + lane * (long long)view.lane_bytes;
    switch (view.lane_bytes) {
    case 1: return *(const unsigned char *)at;
    case 2: return *(const unsigned short *)at;
    case 4: return *(const u32 *)at;
    default: return *(const u64 *)at;
    }
}

// A line's distance from the operand's start, and its place in a pool, both in elements.
struct Line { u64 offset, base; };

ONCE Line locate(const char *program, const View &view, const Source &source, u64 line) {
    Line located = {0, source.fixed};
#pragma unroll 1
    for (int axis = (int)view.rank - 1; axis >= 0; axis--) {
        const u64 rest = quotient(line, view.sizes[axis]), position = line - rest * view.sizes[axis];
        const Walk &walk = source.outer[axis];
        located.offset += position * view.strides[axis];
        located.base += walk.table ? ((const u32 *)(program + walk.table))[position] : modulo(position, walk.period) * walk.step;
        line = rest;
    }
    return located;
}

// One thread's share of a chunk of a line: every 32nd lane, and where each lies in the pool.
struct Run {
    u64 start, base, phase, period, step, advance;
    const u32 *table;
    u32 lanes, shift;

    __device__ Run(const char *program, const View &view, const Source &source, Line line, u64 chunk) {
        const u64 first = chunk * view.chunk, left = view.line_len - first;
        shift = view.lanes - 1;
        lanes = (left < view.chunk ? left : view.chunk) << shift;
        start = (line.offset + first) << shift;
        base = (line.base << shift) + (threadIdx.x & shift);
        table = source.inner.table ? (const u32 *)(program + source.inner.table) + first : 0;
        period = source.inner.period, step = source.inner.step << shift;
        phase = modulo(first + (threadIdx.x % WARP >> shift), period), advance = modulo(WARP >> shift, period);
    }

    // Calls visit(lane within the chunk, lane within the pool).
    template <class Visit> __device__ void for_each(Visit visit) {
#pragma unroll 2
        for (u32 lane = threadIdx.x % WARP; lane < lanes; lane += WARP) {
            visit(lane, base + (table ? (u64)table[lane >> shift] << shift : phase * step));
            phase += advance;
            if (phase >= period) phase -= period;
        }
    }
};

// Shares out the operand among warps. Calls on_chunk(line, run) for each piece of each line, and
// on_poison(from, to) for the lanes of each margin and of each poisoned part of a gap.
template <class OnChunk, class OnPoison>
__device__ inline void share_out(const char *program, const View &view, const Source &source, OnChunk on_chunk, OnPoison on_poison) {
    auto poison = [&](long long from, long long to) { on_poison(from * (long long)view.lanes, to * (long long)view.lanes); };
    const u64 warp = ((u64)blockIdx.x * blockDim.x + threadIdx.x) / WARP, warps = (u64)gridDim.x * blockDim.x / WARP;
    if (warp == 0) {
        const long long end = view.lines ? locate(program, view, source, view.lines - 1).offset + view.line_len : 0;
        poison(-(long long)view.margins[0], 0);
        poison(end, end + view.margins[1]);
    }
    const u64 chunks = quotient(view.line_len + view.chunk - 1, view.chunk);
#pragma unroll 1
    for (u64 task = warp; task < view.lines * chunks; task += warps) {
        const u64 line = quotient(task, chunks), chunk = task - line * chunks;
        const Line located = locate(program, view, source, line);
        on_chunk(line, Run(program, view, source, located, chunk));
        if (chunk == 0 && line + 1 < view.lines) {
            const u64 from = located.offset + view.line_len, to = locate(program, view, source, line + 1).offset;
            const bool whole = to - from <= view.whole_gap;
            poison(from, whole ? to : from + view.gap_end);
            if (!whole) poison(to - view.gap_end, to);
        }
    }
}

// Calls work(zero), where zero has the type of the operand's lanes.
template <class Work> __device__ inline void with_lane(const View &view, Work work) {
    if (view.lane_bytes == 1) work((unsigned char)0);
    else if (view.lane_bytes == 2) work((unsigned short)0);
    else if (view.lane_bytes == 4) work(0u);
    else work(0ull);
}

ONCE void write_poison(const View &view, long long from, long long to) {
#pragma unroll 1
    for (long long lane = from + threadIdx.x % WARP; lane < to; lane += WARP)
        with_lane(view, [&](auto zero) { ((decltype(zero) *)view.address)[lane] = view.poison; });
}

extern "C" __global__ void expand(const char *__restrict__ program, Report *report) {
    const View &view = ((const View *)program)[blockIdx.y];
    auto fill = [&](u64, Run run) {
        with_lane(view, [&](auto zero) {
            auto *__restrict__ data = (decltype(zero) *)view.address + run.start;
            const auto *__restrict__ pool = (const decltype(zero) *)(program + view.before.low);
            run.for_each([&](u32 lane, u64 at) { data[lane] = pool[at]; });
        });
    };
    share_out(program, view, view.before, fill, [&](long long from, long long to) { write_poison(view, from, to); });
    if (threadIdx.x == 0) atomicMax(&report->filled_at, nanoseconds());
}

ONCE void report_change(const View &view, long long lane, Report *report) {
    const u64 byte = (lane & -(long long)view.lanes) * (long long)view.lane_bytes + OFFSET_BIAS;
    atomicMax(&report->not_violation, ~((u64)blockIdx.y << 56 | byte));
}

ONCE void check_poison(const View &view, long long from, long long to, Report *report) {
#pragma unroll 1
    for (long long lane = from + threadIdx.x % WARP; lane < to; lane += WARP)
        if (load(view, lane) != view.poison) return report_change(view, lane, report);
}

// The circular order of order.rs.
ONCE bool admits(const View &view, u64 low, u64 high, u64 actual) {
    auto key = [&](u64 bits) {
        const u64 magnitude = bits & ~view.sign;
        if (magnitude > view.max_ordered || (view.sign_is_nan && bits == view.sign)) return view.sign;
        return magnitude == bits ? magnitude : -magnitude;
    };
    const int unused = 64 - 8 * view.lane_bytes;
    return (key(actual) - key(low)) << unused <= (key(high) - key(low)) << unused;
}

// The lanes that are not as expected among one thread's share of a chunk.
struct Misses { u32 count, first, last; };

ONCE void report_misses(const View &view, u64 line, u64 line_offset, u64 chunk_start, Misses misses, Report *report) {
    const u64 shift = view.lanes - 1, first = (chunk_start + misses.first) >> shift, last = (chunk_start + misses.last) >> shift;
    atomicAdd(&report->wrong, (u64)misses.count);
    const u64 slot = atomicAdd(&report->example_count, 1ull);
    if (slot < MAX_EXAMPLES) {
        u64 *example = report->examples[slot];
        example[0] = blockIdx.y, example[1] = first;
        example[2] = load(view, first << shift), example[3] = load(view, (first << shift) + shift);
    }
    if (view.is_output != 2) return;
    atomicMax(&report->not_first[MAX_RANK], ~(first - line_offset));
    atomicMax(&report->last[MAX_RANK], last - line_offset);
#pragma unroll 1
    for (int axis = (int)view.rank - 1; axis >= 0; line = quotient(line, view.sizes[axis--])) {
        atomicMax(&report->not_first[axis], ~modulo(line, view.sizes[axis]));
        atomicMax(&report->last[axis], modulo(line, view.sizes[axis]));
    }
}

// As in placed.rs.
ONCE void add_digest(const View &view, u64 from, u64 to, Report *report) {
    u64 digest = 0;
#pragma unroll 1
    for (u64 lane = from + threadIdx.x % WARP; lane < to; lane += WARP) {
        const u64 mixed = (load(view, lane) ^ (lane + 1) * 0x9e3779b97f4a7c15ull) * 0xbf58476d1ce4e5b9ull;
        digest += (mixed ^ mixed >> 32) * 0x94d049bb133111ebull;
    }
    if (digest) atomicAdd(&report->digest, digest);
}

extern "C" __global__ void inspect(const char *__restrict__ program, Report *report) {
    if (threadIdx.x == 0) atomicMax(&report->not_inspected_at, ~nanoseconds());
    const View &view = ((const View *)program)[blockIdx.y];
    const bool is_output = view.is_output, is_judged = !is_output || view.after.low;
    const Source &source = is_output && is_judged ? view.after : view.before;
    auto check = [&](u64 line, Run run) {
        Misses misses = {0, ~0u, 0};
        auto compare = [&](auto zero) {
            typedef const decltype(zero) *__restrict__ Lanes;
            Lanes data = (Lanes)view.address + run.start, low = (Lanes)(program + source.low), high = (Lanes)(program + source.high);
            run.for_each([&](u32 lane, u64 at) {
                if (data[lane] == low[at] || (is_output && admits(view, low[at], high[at], data[lane]))) return;
                // An element counts once: its imaginary part only if its real part is right.
                if (is_output && (lane & run.shift) && !admits(view, low[at - 1], high[at - 1], data[lane - 1])) return;
                misses = {misses.count + 1, misses.count ? misses.first : lane, lane};
            });
        };
        if (is_judged) with_lane(view, compare);
        if (misses.count && !is_output) report_change(view, run.start + misses.first, report);
        if (misses.count && is_output) report_misses(view, line, locate(program, view, source, line).offset, run.start, misses, report);
        if (view.digest) add_digest(view, run.start, run.start + run.lanes, report);
    };
    share_out(program, view, source, check, [&](long long from, long long to) { check_poison(view, from, to, report); });

    const u64 *samples = (const u64 *)(program + view.samples);
#pragma unroll 1
    for (u64 sample = (u64)blockIdx.x * blockDim.x + threadIdx.x; sample < view.sample_count; sample += (u64)gridDim.x * blockDim.x)
        ((u64 *)(report + 1))[view.first_sample + sample] = load(view, samples[sample]);
}

// Stalls its stream until the host has made the call, or is itself waiting for the stream, and
// then long enough for a kernel on another stream to start.
extern "C" __global__ void hold(const volatile u64 *released, u64 ticket) {
    u64 start = nanoseconds();
    while (*released < ticket && nanoseconds() - start < 1000000) {}
    for (start = nanoseconds(); nanoseconds() - start < 15000;) {}
}
