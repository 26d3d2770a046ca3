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

// 64-bit division is slow, and rarely needed.
__device__ inline u64 quotient(u64 a, u64 b) { return (a | b) >> 32 ? a / b : (u32)a / (u32)b; }

__device__ inline u64 place(const char *program, const Walk &walk, u64 position) {
    if (walk.table) return ((const u32 *)(program + walk.table))[position];
    return (position - quotient(position, walk.period) * walk.period) * walk.step;
}

// Calls visit(axis, position) for each outer axis of a line, finest first.
template <class Visit> __device__ inline void for_each_axis(const View &view, u64 line, Visit visit) {
    for (int axis = (int)view.rank - 1; axis >= 0; axis--) {
        u64 rest = quotient(line, view.sizes[axis]);
        visit(axis, line - rest * view.sizes[axis]);
        line = rest;
    }
}

__device__ inline long long line_offset(const View &view, u64 line) {
    u64 offset = 0;
    for_each_axis(view, line, [&](int axis, u64 position) { offset += position * view.strides[axis]; });
    return offset;
}

// Calls visit(position, place in the pool) for this thread's share of one chunk of a line.
template <class Visit>
__device__ inline void for_each_element(const char *program, const View &view, const Source &source, u64 line, u64 chunk, Visit visit) {
    u64 base = source.fixed;
    for_each_axis(view, line, [&](int axis, u64 position) { base += place(program, source.outer[axis], position); });
    const u64 first = chunk * view.chunk, left = view.line_len - first;
    const u32 count = left < view.chunk ? left : view.chunk, thread = threadIdx.x % WARP;
    if (source.inner.table) {
        const u32 *table = (const u32 *)(program + source.inner.table) + first;
#pragma unroll 4
        for (u32 at = thread; at < count; at += WARP) visit(first + at, base + table[at]);
    } else {
        const u64 period = source.inner.period, step = source.inner.step, advance = WARP - quotient(WARP, period) * period;
        u64 phase = first + thread - quotient(first + thread, period) * period;
#pragma unroll 4
        for (u32 at = thread; at < count; at += WARP) {
            visit(first + at, base + phase * step);
            phase += advance;
            if (phase >= period) phase -= period;
        }
    }
}

// Shares out the operand: on_chunk(line, chunk, offset of the line) for each piece of each line,
// and on_poison(lane) for each lane of the margins and of the poisoned parts of the gaps.
template <int LANES, class OnChunk, class OnPoison>
__device__ inline void share_out(const View &view, OnChunk on_chunk, OnPoison on_poison) {
    auto poison = [&](long long from, long long to) {
        for (long long lane = from * LANES + threadIdx.x % WARP; lane < to * LANES; lane += WARP) on_poison(lane);
    };
    const u64 warp = ((u64)blockIdx.x * blockDim.x + threadIdx.x) / WARP, warps = (u64)gridDim.x * blockDim.x / WARP;
    if (warp == 0) {
        long long end = view.lines ? line_offset(view, view.lines - 1) + view.line_len : 0;
        poison(-(long long)view.margins[0], 0);
        poison(end, end + view.margins[1]);
    }
    const u64 chunks = quotient(view.line_len + view.chunk - 1, view.chunk);
    for (u64 task = warp; task < view.lines * chunks; task += warps) {
        const u64 line = quotient(task, chunks), chunk = task - line * chunks;
        const long long offset = line_offset(view, line);
        on_chunk(line, chunk, offset);
        if (chunk == 0 && line + 1 < view.lines) {
            long long from = offset + view.line_len, to = line_offset(view, line + 1);
            bool whole = (u64)(to - from) <= view.whole_gap;
            poison(from, whole ? to : from + view.gap_end);
            if (!whole) poison(to - view.gap_end, to);
        }
    }
}

struct Expand {
    template <class Lane, int LANES> __device__ static void run(const char *program, const View &view, Report *report) {
        Lane *__restrict__ data = (Lane *)view.address;
        const Lane *__restrict__ pool = (const Lane *)(program + view.before.low);
        const Lane poison = view.poison;
        auto fill = [&](u64 line, u64 chunk, long long offset) {
            for_each_element(program, view, view.before, line, chunk, [&](u64 position, u64 at) {
                for (int lane = 0; lane < LANES; lane++) data[(offset + position) * LANES + lane] = pool[at * LANES + lane];
            });
        };
        share_out<LANES>(view, fill, [&](long long lane) { data[lane] = poison; });
        if (threadIdx.x == 0) atomicMax(&report->filled_at, nanoseconds());
    }
};

// The circular order of order.rs.
template <class Lane> struct Order {
    Lane sign, max_ordered;
    bool sign_is_nan;

    __device__ Lane key(Lane bits) const {
        Lane magnitude = bits & ~sign;
        if (magnitude > max_ordered || (sign_is_nan && bits == sign)) return sign;
        return magnitude == bits ? magnitude : (Lane)-magnitude;
    }
    __device__ bool admits(Lane low, Lane high, Lane actual) const {
        return actual == low || (Lane)(key(actual) - key(low)) <= (Lane)(key(high) - key(low));
    }
};

// As in placed.rs.
__device__ inline u64 mix(u64 lane, u64 bits) {
    u64 mixed = (bits ^ (lane + 1) * 0x9e3779b97f4a7c15ull) * 0xbf58476d1ce4e5b9ull;
    return (mixed ^ mixed >> 32) * 0x94d049bb133111ebull;
}

struct Inspect {
    template <class Lane, int LANES> __device__ static void run(const char *program, const View &view, Report *report) {
        if (threadIdx.x == 0) atomicMax(&report->not_inspected_at, ~nanoseconds());
        const Lane *__restrict__ data = (const Lane *)view.address;
        const Source &source = view.is_output ? view.after : view.before;
        const Lane *__restrict__ low = (const Lane *)(program + source.low);
        const Lane *__restrict__ high = (const Lane *)(program + source.high);
        const Order<Lane> order = {(Lane)view.sign, (Lane)view.max_ordered, view.sign_is_nan != 0};
        const Lane poison = view.poison;
        u64 changed = ~0ull, digest = 0;
        auto note_change = [&](long long lane) {
            u64 byte = lane * (long long)sizeof(Lane) + OFFSET_BIAS;
            changed = byte < changed ? byte : changed;
        };

        auto check_input = [&](u64 line, u64 chunk, long long offset) {
            for_each_element(program, view, source, line, chunk, [&](u64 position, u64 at) {
                for (int lane = 0; lane < LANES; lane++)
                    if (data[(offset + position) * LANES + lane] != low[at * LANES + lane]) note_change((offset + position) * LANES);
            });
        };
        auto check_output = [&](u64 line, u64 chunk, long long offset) {
            u64 wrong = 0, first = ~0ull, last = 0;
            for_each_element(program, view, source, line, chunk, [&](u64 position, u64 at) {
                bool right = true;
                for (int lane = 0; lane < LANES; lane++)
                    right &= order.admits(low[at * LANES + lane], high[at * LANES + lane], data[(offset + position) * LANES + lane]);
                if (!right) wrong++, first = position < first ? position : first, last = position;
            });
            if (!wrong) return;
            atomicAdd(&report->wrong, wrong);
            u64 slot = atomicAdd(&report->example_count, 1ull), element = offset + first;
            if (slot < MAX_EXAMPLES) {
                u64 *example = report->examples[slot];
                example[0] = blockIdx.y, example[1] = element;
                example[2] = data[element * LANES], example[3] = data[element * LANES + LANES - 1];
            }
            auto extend = [&](int axis, u64 position) {
                atomicMax(&report->not_first[axis], ~position);
                atomicMax(&report->last[axis], position);
            };
            if (view.is_output == 2) for_each_axis(view, line, extend), extend(MAX_RANK, first), extend(MAX_RANK, last);
        };
        auto check = [&](u64 line, u64 chunk, long long offset) {
            if (!view.is_output) check_input(line, chunk, offset);
            else if (source.low) check_output(line, chunk, offset);
            if (view.digest)
                for_each_element(program, view, view.before, line, chunk, [&](u64 position, u64) {
                    for (u64 lane = (offset + position) * LANES; lane < (offset + position + 1) * LANES; lane++) digest += mix(lane, data[lane]);
                });
        };
        share_out<LANES>(view, check, [&](long long lane) {
            if (data[lane] != poison) note_change(lane - (lane & (LANES - 1)));
        });
        if (changed != ~0ull) atomicMax(&report->not_violation, ~((u64)blockIdx.y << 56 | changed));
        if (digest) atomicAdd(&report->digest, digest);

        const u64 *samples = (const u64 *)(program + view.samples);
        for (u64 sample = (u64)blockIdx.x * blockDim.x + threadIdx.x; sample < view.sample_count; sample += (u64)gridDim.x * blockDim.x)
            ((u64 *)(report + 1))[view.first_sample + sample] = data[samples[sample]];
    }
};

template <class Step> __device__ inline void for_this_operand(const char *program, Report *report) {
    const View &view = ((const View *)program)[blockIdx.y];
    if (view.lane_bytes == 1) Step::template run<unsigned char, 1>(program, view, report);
    else if (view.lane_bytes == 2) Step::template run<unsigned short, 1>(program, view, report);
    else if (view.lane_bytes == 4 && view.lanes == 1) Step::template run<u32, 1>(program, view, report);
    else if (view.lane_bytes == 4) Step::template run<u32, 2>(program, view, report);
    else if (view.lanes == 1) Step::template run<u64, 1>(program, view, report);
    else Step::template run<u64, 2>(program, view, report);
}

extern "C" __global__ void expand(const char *__restrict__ program, Report *report) { for_this_operand<Expand>(program, report); }

extern "C" __global__ void inspect(const char *__restrict__ program, Report *report) { for_this_operand<Inspect>(program, report); }

// Stalls its stream until the host has made the call, or is itself waiting for the stream, and
// then long enough for a kernel on another stream to start.
extern "C" __global__ void hold(const volatile u64 *released, u64 ticket) {
    u64 start = nanoseconds();
    while (*released < ticket && nanoseconds() - start < 1000000) {}
    for (start = nanoseconds(); nanoseconds() - start < 15000;) {}
}
