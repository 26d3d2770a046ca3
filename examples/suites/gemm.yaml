# yaml-language-server: $schema=../../schema/suite.schema.json
#
# A small suite that any right BLAS passes. The format is in docs/suites.md.
#
#     kernelproof run examples/suites/gemm.yaml -b blas:libopenblas.so.0
version: 1
category: quick

definitions:
  - &every_transpose {transa: [n, t, c], transb: [n, t, c]}

tests:
  - name: small_squares
    op: gemm
    dtype: blas
    m=n=k: 1..9 step 2
    <<: *every_transpose

  - name: scalars
    op: gemm
    dtype: real
    m,n,k: [5, 7, 3]
    alpha: [0, 1, -0.5]
    beta: [0, 1, 2]
    layout: [col, row]

  - name: padded
    op: gemm
    dtype: blas
    m, n, k, lda, ldb, ldc:
      - [3, 4, 5, 8, 6, 4]
      - [33, 17, 9, 48, 16, 35]
    beta: 1

  - name: block_edges
    category: standard
    op: gemm
    dtype: real
    m: [63..65, 127..129]
    n: 16
    k: [1, 257]

  - gemm:c64:m=6,n=5,k=4,transa=c,alpha=1-2i,beta=1i
