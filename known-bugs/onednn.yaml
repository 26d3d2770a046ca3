# Faults of oneDNN 3.13.4. The name in brackets is that of a finding in reproducers/onednn.cpp.
#     kernelproof run -b onednn --known-bugs known-bugs/onednn.yaml
# All hold only `sometimes`, as they depend on the data and on the implementation that oneDNN picks.
definitions:
  - &sometimes {backends: onednn, sometimes: true}
  - &gapped [padded, stepped, distant]
  - &comparisons [eq, ne, lt, le, gt, ge]
known_bugs:
  - <<: *sometimes
    op: [layer_norm, layer_norm_backward, rms_norm]
    when: layout
    outcomes: [memory, wrong]
    reason: layer norm's JIT kernels take every tensor for dense rows, whatever its strides (layer-norm-rows)
  - <<: *sometimes
    op: rms_norm_backward
    when: layout
    outcomes: [memory, wrong, imprecise]
    reason: both the strides and the formula are wrong (layer-norm-rows, rms-backward)
  - <<: *sometimes
    op: rms_norm_backward
    outcomes: [wrong, imprecise]
    reason: the gradient of RMS norm subtracts a mean, as that of layer norm does (rms-backward)

  - <<: *sometimes
    op: [softmax_backward, log_softmax_backward]
    when: layout_out
    outcomes: [memory, wrong]
    reason: softmax's gradient is written densely, whatever its strides (softmax-backward-layout)
  - <<: *sometimes
    op: [softmax, log_softmax]
    dim: 0
    layout: [padded, distant]
    when: shape=1x
    outcomes: [wrong, imprecise]
    reason: nothing is written if the axis has size one and a larger stride than a dense tensor's (softmax-unit-axis)
  - <<: *sometimes
    op: local_response_norm
    outcomes: imprecise
    when: not layout=
    reason: channels-first LRN keeps a running sum of squares, which cancels (lrn-running-sum)

  - <<: *sometimes
    op: [conv_transpose1d, conv_transpose2d, conv_transpose3d]
    bias: true
    layout_out: *gapped
    outcomes: [crash, memory]
    reason: with a bias and gaps in the output, deconvolution writes past its scratchpad (deconvolution-scratchpad)
  - <<: *sometimes
    op: matmul
    k: 0
    outcomes: wrong
    reason: an empty sum leaves the output as it was (matmul-empty)

  - <<: *sometimes
    op: quantized_linear
    out_features: 1
    layout_out: *gapped
    outcomes: [memory, imprecise]
    reason: an int8 product of one column is written densely, whatever its strides (int8-column, int8-saturation)
  - <<: *sometimes
    op: matmul
    dtype: [i8, u8]
    n: 1
    view_out: *gapped
    outcomes: [memory, imprecise]
    reason: an int8 product of one column is written densely, whatever its strides (int8-column, int8-saturation)
  - <<: *sometimes
    op: quantized_conv2d
    dtype: i8
    outcomes: [wrong, imprecise]
    reason: without VNNI, the weights for a signed input are halved and lose their last bit (int8-halved)
  - <<: *sometimes
    op: quantized_linear
    when: weight_zero_point
    outcomes: [wrong, imprecise]
    reason: without VNNI, pairs of stored bytes saturate at 16 bits, however near their zero points (int8-saturation)
  - <<: *sometimes
    op: [matmul, quantized_linear, quantized_conv2d]
    dtype: [i8, u8]
    outcomes: imprecise
    reason: without VNNI, pairs of products saturate at 16 bits (int8-saturation)

  - <<: *sometimes
    op: [quantize, dequantize]
    per_channel: true
    zero_point: true
    outcomes: wrong
    reason: the JIT reorder gives every channel the first one's zero point (reorder-zero-points)
  - <<: *sometimes
    op: [transpose, permute, cat, stack]
    dtype: [f16, bf16]
    outcomes: wrong
    reason: the reference reorder drops the sign of zero, and flushes bf16's subnormals (reorder-bits)
  - <<: *sometimes
    op: [transpose, permute, cat, stack, channel_shuffle]
    layout: distant
    outcomes: wrong
    reason: huge strides reach the reference reorder, which drops the sign of zero and rounds i32 (reorder-bits)
  - <<: *sometimes
    op: *comparisons
    other_shape: 1
    layout_other: stepped
    outcomes: crash
    reason: a comparison of a vector with one element whose stride is not 1 crashes (binary-scalar)
  - <<: *sometimes
    op: *comparisons
    when: layout_out
    outcomes: wrong
    reason: an 8-bit result is written in the layout of the inputs, whatever its strides (binary-layout)

  - <<: *sometimes
    op: [log, log_softmax]
    outcomes: imprecise
    reason: the JIT logarithm is off by up to 3.4e-6 (log)
  - <<: *sometimes
    op: attention
    stats: true
    outcomes: imprecise
    reason: logsumexp takes the JIT logarithm, which is off by up to 3.4e-6 (log)
  - <<: *sometimes
    op: softplus
    outcomes: [imprecise, wrong]
    reason: the JIT softplus is off by 1e-6 however small its result (softplus)
  - <<: *sometimes
    op: mish_backward
    outcomes: wrong
    reason: the slope of mish overflows for huge inputs (mish-backward)
