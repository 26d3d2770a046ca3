// Findings in oneDNN 3, with nothing of kernelproof's. Each prints what it got beside the right answer.
//     c++ -std=c++17 onednn.cpp -ldnnl && ./a.out [FINDING]...

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include <oneapi/dnnl/dnnl.hpp>
#include <sys/mman.h>

using namespace dnnl;
using Dims = memory::dims;
using Type = memory::data_type;
using Floats = std::vector<float>;

static const engine cpu(engine::kind::cpu, 0);
static const auto inference = prop_kind::forward_inference, training = prop_kind::forward_training;

// `values` is the whole buffer, gaps included. With no strides the tensor is dense.
template <typename T> static memory tensor(Type type, Dims dims, std::vector<T> values, Dims strides = {}) {
    return memory({dims, type, strides}, cpu, (new std::vector<T>(values))->data());
}

static memory floats(Dims dims, Floats values, Dims strides = {}) { return tensor(Type::f32, dims, values, strides); }

template <typename T = float> static T at(const memory &tensor, int offset) {
    return static_cast<T *>(tensor.get_data_handle())[offset];
}

static void run(const primitive &op, const std::unordered_map<int, memory> &arguments) {
    stream queue(cpu);
    op.execute(queue, arguments);
    queue.wait();
}

static void show(const char *what, double got, double right) {
    std::printf("  %s is %.9g, and should be %.9g\n", what, got, right);
}

// y = x / rms(x) at x = (1, 1). Scaling x changes nothing, so the gradient for dy = (1, 1) is zero.
static void rms_backward() {
    auto x = floats({1, 2}, {1, 1}), dy = floats({1, 2}, {1, 1}), dx = floats({1, 2}, {9, 9}), square = floats({1}, {1});
    auto desc = x.get_desc();
    const auto rms = normalization_flags::rms_norm;
    layer_normalization_forward::primitive_desc hint(cpu, training, desc, desc, 0.f, rms);
    run(layer_normalization_backward({cpu, prop_kind::backward_data, desc, desc, desc, 0.f, rms, hint}),
        {{DNNL_ARG_SRC, x}, {DNNL_ARG_VARIANCE, square}, {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, dx}});
    show("dx[0]", at(dx, 0), 0);
}

static void layer_norm_rows() {
    auto x = floats({2, 2}, {1, 3, 0, 0, 5, 9}, {4, 1}), y = floats({2, 2}, Floats(6, 7), {4, 1});
    run(layer_normalization_forward({cpu, inference, x.get_desc(), y.get_desc(), 1e-9f, normalization_flags::none}),
        {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
    show("y[1,0]", at(y, 4), -1);
    show("the gap after row 0", at(y, 2), 7);
}

static void softmax_backward_layout() {
    auto y = floats({2, 2}, Floats(4, 0.5)), dy = floats({2, 2}, {4, 0, 8, 0}), dx = floats({2, 2}, Floats(4), {1, 2});
    const auto kind = algorithm::softmax_accurate;
    softmax_forward::primitive_desc hint(cpu, training, kind, y.get_desc(), y.get_desc(), 1);
    run(softmax_backward({cpu, kind, dx.get_desc(), dy.get_desc(), y.get_desc(), 1, hint}),
        {{DNNL_ARG_DST, y}, {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, dx}});
    show("dx[1,0]", at(dx, 1), 2);
}

// A softmax along an axis of size one is 1. Here that axis has a stride of 4.
static void softmax_unit_axis() {
    auto x = floats({1, 1}, Floats(64, 3), {4, 1}), y = floats({1, 1}, Floats(64, 7), {4, 1});
    run(softmax_forward({cpu, inference, algorithm::softmax_accurate, x.get_desc(), y.get_desc(), 0}),
        {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
    show("y[0,0]", at(y, 0), 1);
    show("the float after y", at(y, 1), 7);
}

// Channel 0 is far outside the window of channel 10.
static void lrn_running_sum() {
    Floats values(16 * 8, 1);
    std::fill_n(values.begin(), 8, 1e4f);
    auto x = floats({1, 16, 1, 8}, values), y = floats({1, 16, 1, 8}, values);
    run(lrn_forward({cpu, inference, algorithm::lrn_across_channels, x.get_desc(), y.get_desc(), 5, 5.f, 0.75f, 1.f}),
        {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
    show("y[0,10,0,0]", at(y, 10 * 8), std::pow(6, -0.75));
}

// The two 100s lie past the end of x.
static void group_norm_2d() {
    auto x = floats({1, 2}, {1, 3, 100, 100}), y = floats({1, 2}, Floats(4, 7));
    const auto none = normalization_flags::none, shift = normalization_flags::use_shift;
    auto desc = x.get_desc();
    run(group_normalization_forward({cpu, inference, desc, desc, 1, 1e-9f, none}), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
    show("y[0,1]", at(y, 1), 1);
    show("the float after y", at(y, 2), 7);

    auto dy = floats({1, 2}, {1, 1}), dshift = floats({2}, {0, 0});
    group_normalization_forward::primitive_desc hint(cpu, training, desc, desc, 1, 1e-9f, shift);
    run(group_normalization_backward({cpu, prop_kind::backward, desc, desc, desc, 1, 1e-9f, shift, hint}),
        {{DNNL_ARG_SRC, x}, {DNNL_ARG_MEAN, floats({1, 1}, {2})}, {DNNL_ARG_VARIANCE, floats({1, 1}, {1})},
         {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, y}, {DNNL_ARG_DIFF_SHIFT, dshift}});
    show("dshift[0]", at(dshift, 0), 1);
}

// With its own scratchpad, which is the default, oneDNN corrupts the heap instead.
static void deconvolution_scratchpad() {
    const int length = 1000;
    auto x = floats({1, 1, length}, Floats(length, 1)), y = floats({1, 1, length}, Floats(2 * length), {2 * length, 2 * length, 2});
    auto weight = floats({1, 1, 1}, {1}), bias = floats({1}, {1});
    primitive_attr attributes;
    attributes.set_scratchpad_mode(scratchpad_mode::user);
    deconvolution_forward::primitive_desc desc(cpu, inference, algorithm::deconvolution_direct, x.get_desc(),
                                               weight.get_desc(), bias.get_desc(), y.get_desc(), {1}, {0}, {0}, attributes);
    const size_t size = desc.scratchpad_desc().get_size();
    std::vector<char> scratch(size + 8 * length, 7);
    run(deconvolution_forward(desc), {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, weight}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, y},
                                      {DNNL_ARG_SCRATCHPAD, memory(desc.scratchpad_desc(), cpu, scratch.data())}});
    show("the count of bytes changed past the scratchpad",
         std::count_if(scratch.begin() + size, scratch.end(), [](char byte) { return byte != 7; }), 0);
}

static memory less(memory a, memory b, memory c) {
    run(binary({cpu, algorithm::binary_lt, a.get_desc(), b.get_desc(), c.get_desc()}),
        {{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, c}});
    return c;
}

static void binary_layout() {
    auto c = less(floats({2, 2}, {9, 0, 9, 9}), floats({2, 2}, Floats(4, 5)),
                  tensor<uint8_t>(Type::u8, {2, 2}, {7, 7, 7, 7}, {1, 2}));
    show("c[0,1]", at<uint8_t>(c, 2), 1);
}

// This one dies.
static void binary_scalar() {
    auto c = less(floats({2}, {0, 9}), floats({1}, {5}, {2}), tensor<uint8_t>(Type::u8, {2}, {7, 7}));
    show("c[0]", at<uint8_t>(c, 0), 1);
}

static void reorder_zero_points() {
    auto x = tensor<int8_t>(Type::s8, {2}, {10, 10}), y = floats({2}, {0, 0});
    primitive_attr attributes;
    attributes.set_zero_points_mask(DNNL_ARG_SRC, 1);
    run(reorder(x, y, attributes), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y},
                                    {DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC, tensor<int32_t>(Type::s32, {2}, {1, 5})}});
    show("y[1]", at(y, 1), 5);
}

static void reorder_bits() {
    for (auto [type, bits, what] : {std::tuple{Type::f16, 0x8000, "the code of -0 in f16"},
                                    {Type::bf16, 0x0020, "the code of a subnormal in bf16"}}) {
        auto x = tensor(type, {2, 2}, std::vector<uint16_t>(4, bits));
        auto y = tensor(type, {2, 2}, std::vector<uint16_t>(4, 1), {1, 2});
        run(reorder(x, y), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
        show(what, at<uint16_t>(y, 0), bits);
    }
    // A huge stride sends wider types the same way.
    const memory::dim stride = (1 << 30) + 16;
    void *pages = mmap(0, 8 * stride, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *static_cast<int32_t *>(pages) = 123456789;
    memory x({{2}, Type::s32, Dims{stride}}, cpu, pages);
    memory y({{2}, Type::s32, Dims{stride + 16}}, cpu, static_cast<int32_t *>(pages) + 1);
    run(reorder(x, y), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
    show("a copied s32", at<int32_t>(y, 0), 123456789);
}

static memory multiply(memory a, memory b, memory c) {
    run(matmul({cpu, a.get_desc(), b.get_desc(), c.get_desc()}), {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
    return c;
}

static void matmul_empty() {
    show("an empty sum", at(multiply(floats({1, 0}, {0}, {1, 1}), floats({0, 1}, {0}, {1, 1}), floats({1, 1}, {7})), 0), 0);
}

static void int8_saturation() {
    auto c = multiply(tensor<uint8_t>(Type::u8, {1, 2}, {255, 255}), tensor<int8_t>(Type::s8, {2, 1}, {127, 127}),
                      tensor<int32_t>(Type::s32, {1, 1}, {0}));
    show("255 * 127 + 255 * 127", at<int32_t>(c, 0), 64770);
}

static void int8_column() {
    auto c = multiply(tensor<uint8_t>(Type::u8, {2, 1}, {2, 3}), tensor<int8_t>(Type::s8, {1, 1}, {5}),
                      tensor<int32_t>(Type::s32, {2, 1}, {7, 7, 7, 7, 7}, {4, 1}));
    show("c[1,0]", at<int32_t>(c, 4), 15);
    show("the gap after row 0", at<int32_t>(c, 1), 7);
}

static void int8_halved() {
    auto x = tensor<int8_t>(Type::s8, {1, 1, 1, 1}, {100}), plain = tensor<int8_t>(Type::s8, {1, 1, 1, 1}, {1});
    auto y = tensor<int32_t>(Type::s32, {1, 1, 1, 1}, {7});
    convolution_forward::primitive_desc desc(cpu, inference, algorithm::convolution_direct, x.get_desc(),
                                             {{1, 1, 1, 1}, Type::s8, memory::format_tag::any}, y.get_desc(), {1, 1}, {0, 0}, {0, 0});
    memory weight(desc.weights_desc(), cpu);
    run(reorder(plain, weight), {{DNNL_ARG_SRC, plain}, {DNNL_ARG_DST, weight}});
    run(convolution_forward(desc), {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, weight}, {DNNL_ARG_DST, y}});
    show("100 * 1", at<int32_t>(y, 0), 100);
}

// Prints the worst absolute error on a grid from `first` to `last`.
static void scan(algorithm kind, float first, float last, double (*exact)(double)) {
    const int count = 10000;
    Floats inputs(count);
    for (int i = 0; i < count; i++) inputs[i] = first + (last - first) * i / count;
    auto x = floats({count}, inputs), y = floats({count}, inputs);
    run(eltwise_forward({cpu, inference, kind, x.get_desc(), y.get_desc(), 1.f}), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
    auto error = [&](int i) { return std::abs(at(y, i) - exact(inputs[i])); };
    int worst = 0;
    for (int i = 0; i < count; i++) worst = error(i) > error(worst) ? i : worst;
    show(("f(" + std::to_string(inputs[worst]) + ")").c_str(), at(y, worst), exact(inputs[worst]));
}

static void mish_backward() {
    auto x = floats({2}, {1e30f, -3e38f}), dx = floats({2}, {0, 0});
    auto desc = x.get_desc();
    eltwise_forward::primitive_desc hint(cpu, training, algorithm::eltwise_mish, desc, desc);
    run(eltwise_backward({cpu, algorithm::eltwise_mish, desc, desc, desc, hint}),
        {{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, floats({2}, {1, 1})}, {DNNL_ARG_DIFF_SRC, dx}});
    show("the slope at 1e30", at(dx, 0), 1);
    show("the slope at -3e38", at(dx, 1), 0);
}

int main(int argc, char **argv) {
    const std::vector<std::pair<std::string, void (*)()>> findings = {
        {"rms-backward", rms_backward},
        {"layer-norm-rows", layer_norm_rows},
        {"softmax-backward-layout", softmax_backward_layout},
        {"softmax-unit-axis", softmax_unit_axis},
        {"lrn-running-sum", lrn_running_sum},
        {"group-norm-2d", group_norm_2d},
        {"deconvolution-scratchpad", deconvolution_scratchpad},
        {"reorder-zero-points", reorder_zero_points},
        {"reorder-bits", reorder_bits},
        {"matmul-empty", matmul_empty},
        {"int8-saturation", int8_saturation},
        {"int8-column", int8_column},
        {"int8-halved", int8_halved},
        {"log", [] { scan(algorithm::eltwise_log, 1, 2, [](double x) { return std::log(x); }); }},
        {"softplus", [] { scan(algorithm::eltwise_soft_relu, -16, -8, [](double x) { return std::log1p(std::exp(x)); }); }},
        {"mish-backward", mish_backward},
        {"binary-layout", binary_layout},
        {"binary-scalar", binary_scalar},
    };
    for (const auto &[name, reproduce] : findings) {
        if (argc == 1 || std::count(argv + 1, argv + argc, name)) {
            std::puts(name.c_str());
            std::fflush(stdout);
            reproduce();
        }
    }
}
