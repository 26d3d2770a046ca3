use std::time::{Duration, Instant};

use kernelproof_rocblas::{Field, Namer, Record};

use crate::{describe, stored};

const COMMON: &str = "\
Datatypes:
  - whole: c_int64
  - element: {bases: [c_uint32], attr: {f32_r: 1, f64_r: 2, f32_c: 3}}
  - {double: f64_r}
Arguments:
  - {function: c_char*32, name: c_char*8, category: c_char*16, known_bug_platforms: c_char*16}
  - {M: whole, N: whole, K: whole, incx: whole, incy: whole, batch_count: whole, scan: whole, api: c_int, small: c_int8}
  - {lda: whole, ldb: whole, ldc: whole, stride_a: whole, stride_b: whole, stride_c: whole, stride_x: whole, stride_y: whole}
  - {alpha: c_double, alphai: c_double, beta: c_double, a_type: element, outofplace: c_bool}
  - {transA: c_char, transB: c_char, side: c_char}
Dictionary lists to expand: [sizes, precision, function: precision]
Lists to not expand: [whole_list]
Types: &both [&single {a_type: f32_r}, {a_type: double}]
Defaults: {function: gemm, name: t, category: quick, known_bug_platforms: '', M: 2, N: 3, K: 4, incx: 1, incy: 1,
  batch_count: 1, scan: -999, api: 0, small: 0, alpha: 1, alphai: 0, beta: 0, a_type: f32_r, outofplace: no,
  transA: '*', transB: '*', side: '*'}
";

fn read(body: &str, describe_record: impl FnMut(Record) -> String) -> Result<String, String> {
    let suite = format!("---\ninclude: common.yaml # the fields\n{body}\n");
    describe(&[("s.yaml", &suite), ("include/common.yaml", COMMON)], describe_record).map(|lines| lines.join("; "))
}

fn check(rows: &[(&str, &str, &str)]) {
    for (test, keys, expected) in rows {
        assert_eq!(read(&format!("Tests:\n- {{{test}}}"), |record| stored(record, keys)).unwrap(), *expected, "{test}");
    }
}

#[test]
fn scalars_are_those_of_yaml_1_1() {
    check(&[
        ("M: [010, 0x10, 1_000, 1:30, -0b11, true]", "M", "8; 16; 1000; 90; -3; 1"),
        ("alpha: [1.0e-3, .5, 2, -.inf, .NaN, .nan, 0.0, -0.0]", "alpha", "0.001; 0.5; 2.0; -inf; NaN; 0.0; -0.0"),
        ("transA: [N, y], outofplace: [on, '']", "outofplace transA", "1 N; 1 y; 0 N; 0 y"),
        ("small: 200, a_type: [double, 3]", "small a_type", "-56 2; -56 3"),
        ("M: 5, <<: [{M: 6, N: 6}, {N: 7, K: 7}], M: 8", "M N K", "8 6 7"),
    ]);
}

#[test]
fn groups_come_before_lists_and_keys_go_in_code_point_order() {
    check(&[
        ("incx: [1, 2], M: [5, 6]", "M incx", "5 1; 5 2; 6 1; 6 2"),
        ("M: [1..7..3, [9, 1], 5..1, 5 .. 2 .. -2, '11..11']", "M", "1; 4; 7; 9; 5; 11"),
        ("M: 5..1..-1", "M", "5; 4; 3"),
        ("M: []", "M", ""),
        ("M: 9, K: [7, 8], sizes: [{M: 1}, {M: 2..3, K: 5}]", "M K", "1 7; 1 8; 2 5; 3 5"),
        ("precision: {M: 6}, sizes: {M: 5, N: 5}", "M N", "6 5"),
        (
            "function: {scal: *single, axpy: *both}, precision: {a_type: f32_c}",
            "function a_type",
            "axpy 1; axpy 2; scal 1",
        ),
        ("function: [{scal: *single}, dot]", "function", "scal; dot"),
        (
            "whole_list: [], cateogry: [a, b], function: [tmpv, logging]",
            "function",
            "tmpv; logging; dropped key whole_list; dropped key cateogry; dropped function tmpv",
        ),
    ]);
}

#[test]
fn leading_dimensions_and_strides_are_derived() {
    let (matrices, vectors) = ("lda ldb ldc stride_a stride_b stride_c", "stride_a stride_x stride_y");
    check(&[
        ("transA: n, transB: T", matrices, "2 3 2 8 12 6"),
        ("transA: T, transB: N, K: 0, ldc: 9", matrices, "1 1 9 2 3 27"),
        ("transA: N, transB: N, batch_count: 0, M: -1", matrices, "-1 4 -1 0 0 0"),
        ("transA: N, lda: 7", matrices, "7 0 0 0 0 0"),
        (
            "function: trmm_strided_batched, side: [l, R], lda: 5, ldb: 6, stride_scale: 2",
            matrices,
            "5 6 0 20 36 0; 5 6 0 30 36 0",
        ),
        (
            "function: geam_strided_batched, transA: N, transB: T, lda: 5, ldb: 6, stride_scale: 2",
            matrices,
            "5 6 2 30 24 6",
        ),
        ("function: axpy_strided_batched_ex, incx: -1, stride_x: 99, stride_scale: 1.5", vectors, "0 4 4"),
        ("function: gbmv_strided_batched, transA: [T, t], lda: 5, stride_scale: 1", vectors, "15 2 3; 15 3 2"),
        ("function: hpmv_strided_batched, stride_scale: 1.5", vectors, "9 4 4"),
        ("function: tbmv_strided_batched, lda: 2, stride_a: 1, incx: -2, stride_scale: 1", vectors, "1 6 0"),
        ("function: rotmg_strided_batched, stride_scale: 2.5", "stride_a stride_c stride_y", "2 10 2"),
        ("function: symv_strided_batched, stride_scale: 2", vectors, "0 0 0"),
    ]);
    let scanned = read("Tests: [{M: -999, scan: 5..6}]", |record| record.integer(Field::M).to_string());
    assert_eq!(scanned.unwrap(), "5; 6");
}

#[test]
fn the_first_known_bug_that_matches_counts() {
    let suite = "\
Known bugs:
- {M: [1]}
- {function: 'g[a-f]m?', M: 1, known_bug_platforms: 'gfx1,gfx2'}
- {function: gem*, a_type: double, alpha: 1, category: ignored}
Tests:
- {M: [1, 2], precision: *both, known_bug_platforms: erased}
- {a_type: double, category: bug}";
    let found = read(suite, |record| stored(record, "category known_bug_platforms")).unwrap();
    assert_eq!(found, "quick gfx1 gfx2; quick ; quick gfx1 gfx2; known_bug ; bug ");
}

#[test]
fn equal_records_count_once_across_documents() {
    let suite = "Tests: [{M: 9}]\nTests: [{M: 1}, {M: 1, name: other}]\n...\n---\n---\ninclude : common.yaml\nTests: [{M: 1..2}]";
    assert_eq!(read(suite, |record| stored(record, "name M")).unwrap(), "t 1; other 1; t 2");
}

#[test]
fn includes_look_beside_the_file_first_and_a_bare_list_gets_the_template() {
    let template = "---\ninclude: common.yaml\nFunctions: {rocblas_mine: {function: dot, <<: *single}}\nTests:\n";
    let nearer = COMMON.replace("M: 2", "M: 77");
    let shared =
        [("include/common.yaml", COMMON), ("include/rocblas_template.yaml", template), ("common.yaml", &nearer)];
    let read = |text: &str| {
        describe(&[&[("s.yaml", text)], &shared[..]].concat(), |record| stored(record, "function M")).unwrap()
    };
    assert_eq!(read("- rocblas_function: rocblas_mine\n- rocblas_function: rocblas_gemm_ex\n"), ["dot 2", "gemm_ex 2"]);
    assert_eq!(read("Tests:\n- {function: scal, precision: *single}\n"), ["scal 2"]);
    assert_eq!(read("---\ninclude: common.yaml\nTests:\n- {function: scal}\n"), ["scal 77"]);
    assert_eq!(
        read("\u{feff}---\r\ninclude: common.yaml\r\nTests:\r\n- function: scal\r\n  M: 1..2\r\n"),
        ["scal 1", "scal 2"]
    );
}

#[test]
fn cases_have_their_gtest_names() {
    let suite = "\
Tests:
- {transA: N, transB: t, alpha: -0.5, beta: .nan, small: [0, 1]}
- {function: gemm_bad_arg, api: 3}
- {function: axpy_strided_batched, alpha: 1234567.0, alphai: 0.25, incy: -1, stride_scale: 1}
- {function: geam, a_type: f32_c, transA: N, transB: N, alphai: -2, beta: .nan}";
    let mut namer = Namer::default();
    let expected = [
        "_/gemm.blas3_tensile/quick_t_f32_r_NT_2_3_4_n0p5_2_3_nan_2",
        "_/gemm.blas3_tensile/quick_t_f32_r_NT_2_3_4_n0p5_2_3_nan_2_t2",
        "_/gemm.blas3_tensile/quick_t_f32_r_bad_arg_I64_F",
        "_/axpy_strided_batched.blas1/quick_t_f32_r_3_1p23457e+06_0p25_1_3_n1_3_1",
        "_/geam.blas3/quick_t_f32_c_NN_2_3_1rn2i_2_0r0i_4_2",
    ];
    assert_eq!(read(suite, |record| namer.name(&record).into()).unwrap(), expected.join("; "));
}

#[test]
fn bad_input_is_refused_quickly_with_its_place() {
    let level = |level| format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(","));
    let bomb = format!("a0: &a0 [1]\n{}Tests: [{{M: *a12}}]", String::from_iter((1..=12).map(level)));
    let keys = format!("Tests: [{{{}}}]", String::from_iter((0..200).map(|key| format!("k{key}: 1, "))));
    let rows = [
        ("Tests: [{alpha: 1e-3}]", "s.yaml:3:17: expected a number (YAML 1.1"),
        ("Tests: [{M: 1.5}]", "s.yaml:3:13: expected an integer for `M`, found the float 1.5"),
        ("Tests: [{name: 942}]", "s.yaml:3:16: expected text of at most 8 bytes"),
        ("Tests: [{transA: NT}]", "expected one letter for `transA`"),
        ("Tests: [{a_type: f31_r}]", "expected one of f32_r, f64_r, f32_c for `a_type`"),
        ("Tests: [{sizes: [[{M: 1}]]}]", "expected a mapping of fields in `sizes`, found a list"),
        ("Defaults: {}\nTests: [{function: gemm}]", "s.yaml:4:9: this test lacks `name`"),
        ("Tests: [{M: 1..9..0}]", "s.yaml:3:13: this range has a step of 0"),
        ("Tests: [{M: 1..99999999999999999999999}]", "s.yaml:3:13: this takes the suite past the limit"),
        ("Tests: [{K: 1..1000, M: 1..1000, N: 1..1000}]", "s.yaml:3:37: this takes the suite past the limit"),
        ("Functions: {f: {rocblas_function: f}}\nTests: [{rocblas_function: f}]", "still expanding"),
        (&bomb, "this alias takes the suites past the limit"),
        (&keys, "the limit of 128 different keys"),
        ("include: s.yaml", "s.yaml:3:1: include cycle: s.yaml -> s.yaml"),
        ("include: gone.yaml", "s.yaml:3:1: cannot find `gone.yaml`"),
        ("Tests: [{M: !!python/name:os.getpid ''}]", "means nothing in a suite"),
        ("---\nTests: [{precision: *both}]", "the `---` on line 3 starts a new document"),
        ("---\nTests: [{function: gemm}]", "s.yaml:4:9: no `Arguments` declare"),
    ];
    let start = Instant::now();
    for (suite, expected) in rows {
        let message = read(suite, |_| String::new()).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
    assert!(start.elapsed() < Duration::from_secs(5));
}

#[test]
fn other_suites_are_not_taken_for_rocblas() {
    for text in ["tests:\n- op: gemm\n", "Tests:\n- op: gemm\n", "include: s.yaml\n", "# rocblas-bench -f gemm\n", ""] {
        assert_eq!(describe(&[("s.yaml", text)], |_| String::new()).unwrap_err(), "not recognised");
    }
}
