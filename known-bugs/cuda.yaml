# Faults of cuBLAS 13.1 and cuDNN 9.19 on an H100. Each reason ends with the program in reproducers/ that shows it.
# The libraries choose kernels by shape, so most rules also cover cases that pass.
version: 1
definitions:
  - &some {backends: cuda, sometimes: true}
  - &every_engine {backends: "cuda*algo=*", sometimes: true}
known_bugs:
  - <<: *some
    op: gemm
    alpha: 0
    outcomes: wrong
    reason: with alpha = 0, NaN in A or B reaches C (cublas.cu)
  - <<: *some
    op: gemm
    dtype: [f16, bf16, e4m3, e5m2]
    beta: 1
    outcomes: imprecise
    reason: the product is rounded to 16 bits before C is added (cublas.cu)

  - <<: *some
    op:
      [conv2d, conv2d_backward_input, conv2d_backward_weight, conv_transpose2d,
       conv3d, conv3d_backward_input, conv3d_backward_weight, conv_transpose3d]
    when: =transposed
    outcomes: wrong
    reason: a filter with transposed strides is taken for a contiguous one (cudnn.py filter-strides)
  - <<: *some
    op: [conv1d_backward_weight, conv2d_backward_weight, conv3d_backward_weight]
    when: padding_end=
    outcomes: [wrong, memory]
    reason: engines 1 and 20 mishandle uneven padding (cudnn.py uneven-weight-gradient)
  - <<: *some
    op: [conv1d_backward_input, conv2d_backward_input, conv_transpose1d, conv_transpose2d]
    when: padding_end=
    outcomes: [wrong, memory]
    reason: the FFT engine mishandles uneven padding (cudnn.py uneven-fft)
  - <<: *some
    op: [conv2d, conv3d_backward_weight]
    dtype: f16
    groups: 3
    outcomes: memory
    reason: with three groups of four channels, engines 22 and 9 go past an operand (cudnn.py three-groups)
  - <<: *some
    op: [conv1d_backward_input, conv2d_backward_input, conv_transpose1d, conv_transpose2d]
    dtype: f16
    outcomes: imprecise
    reason: engine 2 rounds more than once, and its notes do not say so (cudnn.py narrow-sums)
  - <<: *every_engine
    op: conv2d_backward_weight
    dtype: bf16
    outcomes: imprecise
    reason: engine 47 rounds more than once, and its notes do not say so (cudnn.py narrow-sums)
  - <<: *every_engine
    op: conv2d_backward_weight
    when: kernel_size=3x3 or kernel_size=5x5
    outcomes: wrong
    reason: &transform engine 17 is inexact on integers, and its notes name no transform (cudnn.py unnoted-transform)
  - <<: *some
    op: conv2d_backward_weight
    dtype: tf32
    kernel_size: 3x3
    out_channels: 64..
    outcomes: wrong
    reason: *transform

  - <<: *some
    op: [attention, attention_backward]
    when: =padded
    outcomes: [wrong, memory, crash]
    reason: strides that are no multiple of 8 are accepted, and misread (cudnn.py attention-strides)

  - <<: *some
    op: instance_norm_backward
    when: layout=
    outcomes: [wrong, flaky]
    reason: on a non-blocking stream, engine 0 often gets the weight's gradient wrong (cudnn.py instance-norm)
  - <<: *some
    op: layer_norm
    stats: true
    normalized_shape: [1, 1x1]
    outcomes: wrong
    reason: a row that is one NaN gets a finite rstd (cudnn.py layer-norm-nan)
  - <<: *some
    op: [batch_norm_training, batch_norm_training_backward]
    dtype: [f16, bf16]
    outcomes: crash
    reason: operands that are aligned only to their type crash it (cudnn.py batch-norm-alignment)
  - <<: *some
    op: [local_response_norm, local_response_norm_backward]
    dtype: [f32, f64]
    outcomes: imprecise
    reason: the rounding errors of channels that have left the window stay in its sum (cudnn.py lrn)

  - <<: *some
    op: [softmax, log_softmax, softmax_backward, log_softmax_backward]
    when: layout_out=
    outcomes: [wrong, memory]
    reason: the output's own strides are ignored (cudnn.py softmax-strides)
  - <<: *some
    op: softmax
    dtype: [f16, bf16]
    outcomes: [imprecise, wrong]
    reason: but for short contiguous rows, results are rounded twice (cudnn.py softmax-rounding)
  - <<: *some
    op: [max_pool1d, max_pool2d, max_pool3d]
    outcomes: wrong
    reason: a window of -inf gives the least finite number (cudnn.py max-pool)
