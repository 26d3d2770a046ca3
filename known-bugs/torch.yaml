# Faults of PyTorch, for `kernelproof run -b python:torch --known-bugs known-bugs/torch.yaml`.
# Each reason starts with the name under which reproducers/pytorch.py shows it.
definitions:
  - &cpu
    backends: [python:torch, "python:torch,kernel=*", "python:torch,device=cpu*", "python:torch,python=*"]
    sometimes: true
  - &gpu
    backends: ["python:torch*device=cuda*", "python:torch*device=?", "python:torch*device=?,*"]
    sometimes: true
  - &both {backends: "python:torch*", sometimes: true}
known_bugs:
  - <<: *cpu
    op: group_norm
    when: layout=channels_last
    outcomes: [imprecise, wrong]
    reason: "group_norm_variance: channels-last takes the variance from raw moments"
  - <<: *cpu
    op: instance_norm_backward
    when: shape=1x and layout
    outcomes: wrong
    reason: "instance_norm_gradient: a channels-last gradient of one image is read as contiguous"
  - <<: *cpu
    op: [batch_norm_backward, batch_norm_training_backward]
    dtype: halves
    when: layout
    outcomes: [imprecise, wrong]
    reason: "batch_norm_sum: with strided or mixed layouts, the sum of the gradient is rounded to 16 bits"
  - <<: *cpu
    op: layer_norm_backward
    dtype: halves
    weight: true
    outcomes: [imprecise, wrong]
    reason: "layer_norm_sum: the gradients of the weight and the bias are added up in 16 bits"
  - <<: *cpu
    op: prod
    dtype: halves
    outcomes: [imprecise, wrong]
    reason: "prod_accumulator: the running product is kept in 16 bits"
  - <<: *both
    op: hardsigmoid_backward
    dtype: f64
    outcomes: imprecise
    reason: "hardsigmoid_sixth: 1/6 is an f32 constant"
  - <<: *both
    op: [local_response_norm, local_response_norm_backward]
    when: layout
    outcomes: crash
    reason: "local_response_norm_view: it takes a view that a permuted input does not allow"
  - <<: *both
    op: cross_entropy
    dtype: f16
    outcomes: [imprecise, wrong]
    reason: "cross_entropy_overflow: sums overflow f16 before they are divided"
  - <<: *both
    op: square_backward
    dtype: f16
    outcomes: wrong
    reason: "square_overflow: 2x overflows f16 before the gradient scales it"
  - <<: *cpu
    op: [gather, scatter]
    dtype: halves
    outcomes: wrong
    reason: "gather_nan: values pass through f32, which changes the bits of NaN"
  - <<: *both
    op: gemm
    alpha: 0
    outcomes: wrong
    reason: "addmm_alpha: with alpha = 0, NaN in a factor reaches the result in some types and shapes"
  - <<: *both
    op: matmul
    when: batch= and view_out=
    outcomes: crash
    reason: "matmul_out: a strided `out` raises when a batch is folded into one matrix"
  - <<: *cpu
    op: log_softmax
    dtype: f16
    when: shape=655 or x655
    outcomes: [imprecise, wrong]
    reason: "log_softmax_overflow: the sum of exponentials overflows f16"
  - <<: *cpu
    op: [conv1d, conv2d, conv3d]
    dtype: bf16
    when: stride=
    outcomes: wrong
    reason: "amx_conv_one_column: with AMX, a strided result of one column is wrong"
  - <<: *cpu
    op: [conv1d_backward_weight, conv2d_backward_weight, conv3d_backward_weight]
    dtype: bf16
    when: stride= and padding=
    outcomes: [flaky, wrong]
    reason: "amx_conv_unwritten_taps: with AMX, taps that lie only in the padding get stale values"
  - <<: *cpu
    op: [gemm, matmul]
    dtype: bf16
    k: 33..
    outcomes: wrong
    reason: "amx_mm_nan: with AMX, NaN in one row reaches another"
  - <<: *cpu
    op: matmul
    dtype: i8
    k: 1
    outcomes: wrong
    reason: "int_mm_one_term: a transposed factor with k = 1 gives garbage"
  - <<: *cpu
    op: gemm
    dtype: c64
    when: =10737418
    outcomes: wrong
    reason: "complex_mm_distant_rows: a leading dimension of 2^29 or more wraps around"
  - <<: *gpu
    op: [hardsigmoid, hardswish]
    dtype: f64
    outcomes: imprecise
    reason: "hardswish_sixth: 1/6 is an f32 constant"
  - <<: *gpu
    op: [batch_norm_backward, batch_norm_training_backward, instance_norm_backward]
    dtype: halves
    outcomes: [imprecise, wrong]
    reason: "batch_norm_sum: partial sums are rounded to 16 bits"
  - <<: *gpu
    op: cumsum
    dtype: halves
    outcomes: [imprecise, wrong]
    reason: "cumsum_accumulator: the running sum is kept in 16 bits"
  - <<: *gpu
    op: channel_shuffle
    when: layout=
    outcomes: crash
    reason: "channel_shuffle_view: it takes a view that a strided input does not allow"
  - <<: *gpu
    op: [attention, attention_backward]
    when: =padded
    outcomes: [crash, wrong]
    reason: "flash_attention_strides, and likewise efficient and cudnn: a back end is chosen for strides that it cannot take"
  - <<: *gpu
    op: gemm
    m: 1
    beta: 1
    outcomes: crash
    reason: "addmm_one_row: cuBLASLt refuses what PyTorch passes for a column-major C of one row"
  - <<: *gpu
    op: gemm
    dtype: halves
    when: beta=
    outcomes: imprecise
    reason: "addmm_rounding: cuBLAS rounds the product before it adds C"
  - <<: *gpu
    op: [argmax, argmin, var]
    when: =distant
    outcomes: crash
    reason: "reduction_buffer: scratch memory grows with the strides of the output"
  - <<: *gpu
    op: grouped_matmul
    when: =distant
    outcomes: [memory, wrong]
    reason: "mm_distant_rows: offsets past 32 bits wrap around"
  - <<: *gpu
    op: [conv1d_backward_weight, conv2d_backward_weight, conv3d_backward_weight]
    dtype: [f32, tf32]
    outcomes: crash
    reason: "conv_alignment: cuDNN faults on operands that are aligned to one element"
  - <<: *gpu
    op: attention
    dtype: halves
    when: attn_mask=bool or window= or align=
    outcomes: wrong
    reason: "cudnn_attention_blind: a query that a boolean mask leaves no key does not give zeros"
  - <<: *gpu
    op: batch_norm_training
    dtype: [f32, f16]
    bias: true
    outcomes: crash
    reason: "batch_norm_alignment: cuDNN faults on operands that are aligned to one element"
  - <<: *gpu
    op: batch_norm_training
    dtype: f16
    when: layout=
    outcomes: [imprecise, wrong]
    reason: "batch_norm_mean: the mean of a strided input is rounded to f16"
  - <<: *gpu
    op: conv3d
    when: groups= and padding= and layout=
    outcomes: [memory, wrong]
    reason: "depthwise_conv_strides: the stride of a padded axis of size 1 is misused"
  - <<: *gpu
    op: [local_response_norm, local_response_norm_backward]
    dtype: f16
    outcomes: [imprecise, wrong]
    reason: "local_response_norm_overflow: squares overflow f16"
  - <<: *gpu
    op: matmul
    dtype: i8
    m: 65537..
    outcomes: crash
    reason: "int_mm_tall: cuBLASLt refuses a tall product that PyTorch accepts"
  - <<: *cpu
    op: conv2d_backward_weight
    dtype: f32
    when: kernel_size=1x1 and stride= and =channels_last
    outcomes: [crash, memory]
    reason: "conv_heap: on one thread with AVX2, a strided 1x1 gradient damages the heap"
  - <<: *cpu
    op: conv1d
    dtype: bf16
    when: kernel_size=8 and padding=4
    outcomes: wrong
    reason: "amx_conv_wide_padding: with AMX, 8 taps with a padding of 4 give wrong sums"
  - <<: *gpu
    op: conv2d
    dtype: f16
    when: kernel_size=1x1 and groups=
    outcomes: memory
    reason: "conv_over_read: cuDNN reads past the weight of a grouped 1x1 convolution"
