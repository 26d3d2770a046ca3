//! Exports the command's `xerbla`, so that a BLAS library that it loads calls that one.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        for symbol in ["xerbla_", "cblas_xerbla"] {
            println!("cargo::rustc-link-arg-bins=-Wl,--undefined={symbol},--export-dynamic-symbol={symbol}");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
