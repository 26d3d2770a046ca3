# Stands in front of logs, and of a bare list of tests when rocBLAS's own template is not at hand.
Datatypes:
  - element:
      attr: {f16_r: 150, f32_r: 151, f64_r: 152, f16_c: 153, f32_c: 154, f64_c: 155, i8_r: 160, u8_r: 161, i32_r: 162,
             u32_r: 163, i8_c: 164, u8_c: 165, i32_c: 166, u32_c: 167, bf16_r: 168, bf16_c: 169, f8_r: 170, bf8_r: 171}
  - {half: f16_r, single: f32_r, double: f64_r}
  - composite:
      attr: {f32: 300, f8_f8_f32: 301, f8_bf8_f32: 302, bf8_f8_f32: 303, bf8_bf8_f32: 304}
  - flag:
      attr: {none: 0, use_cu_efficiency: 2, fp16_alt_impl: 4, check_solution_index: 8, fp16_alt_impl_rnz: 16,
             stochastic_rounding: 32}
  - interface:
      attr: {C: 0, C_64: 1, FORTRAN: 2, FORTRAN_64: 3}
Arguments:
  - {function: &text c_char*64, name: *text, category: *text, atomics_mode: *text}
  - {M: &size c_int64, N: *size, K: *size, KL: *size, KU: *size, incx: *size, incy: *size, batch_count: *size, scan: *size}
  - {lda: *size, ldb: *size, ldc: *size, ldd: *size}
  - {stride_a: *size, stride_b: *size, stride_c: *size, stride_d: *size, stride_x: *size, stride_y: *size}
  - {alpha: c_double, alphai: c_double, beta: c_double, betai: c_double}
  - {transA: c_char, transB: c_char, side: c_char, uplo: c_char, diag: c_char}
  - {a_type: element, b_type: element, c_type: element, d_type: element, compute_type: element}
  - {composite_compute_type: composite, flags: flag, api: interface, outofplace: c_bool}
  - {algo: c_int, solution_index: c_int, geam_op: c_int, math_mode: c_int, iters: c_int, cold_iters: c_int}
Defaults: {
    name: rocblas-bench, category: nightly, atomics_mode: atomics_allowed,
    M: 128, N: 128, K: 128, KL: 128, KU: 128, incx: 0, incy: 0, batch_count: 1, scan: -999,
    alpha: 1, alphai: 0, beta: 0, betai: 0, transA: '*', transB: '*', side: '*', uplo: '*', diag: '*',
    b_type: -1, c_type: -1, d_type: -1, compute_type: -1, composite_compute_type: -1, flags: none, api: C,
    outofplace: false, algo: 0, solution_index: 0, geam_op: 0, math_mode: 0, iters: 10, cold_iters: 2
  }
Tests:
