tests:
  - {op: matmul, dtype: f32, m=n=k: 1..3, category: quick}
  - {op: matmul, dtype: f32, m=n=k: 4..5, category: nightly}
  - {op: matmul, dtype: f32, m=n=k: 6, category: smoke}
