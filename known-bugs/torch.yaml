# Faults of PyTorch, for `kernelproof run -b python:torch --known-bugs known-bugs/torch.yaml`.
# Each reason starts with the name under which reproducers/pytorch.py shows it.
definitions:
  - &cpu
    backends: [python:torch, "python:torch,kernel=*", "python:torch,device=cpu*", "python:torch,python=*"]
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
    when: layout=
    outcomes: crash
    reason: "local_response_norm_view: it takes a view that a permuted input does not allow"
  - <<: *both
    op: [cross_entropy, cross_entropy_backward]
    dtype: f16
    outcomes: wrong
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
