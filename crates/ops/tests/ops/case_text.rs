use kernelproof_ops::{Case, Culprit, Scalar};

use crate::case;

#[test]
fn canonical_text_reads_back_unchanged() {
    for text in [
        "gemm:f32:m=193,n=16,k=400,transa=t",
        "gemm:bf16:m=64,n=64,k=4096,out=f32",
        "gemm:c64:m=1,n=2,k=3,transb=c,alpha=1-2i,beta=-0.5i",
        "gemm:c128:m=0,n=0,k=0,alpha=1e-60+3e50i,beta=-1e-7-1e-7i",
        "gemm:f64:m=2,n=3,k=4,alpha=1.0000000001,layout=row,lda=9,batch=3,batching=pointers,stride_b=0",
        "gemm:e4m3:m=1,n=1,k=1,btype=e5m2,out=f16,scale_a=0.25",
    ] {
        assert_eq!(case(text).to_string(), text);
    }
}

#[test]
fn other_spellings_give_the_canonical_text() {
    for (given, canonical) in [
        ("gemm:f32", "gemm:f32:m=128,n=128,k=128"),
        ("gemm:s:beta=1,k=3,transa=t,m=1,n=2", "gemm:f32:m=1,n=2,k=3,transa=t,beta=1"),
        ("gemm:d:m=2,n=3,k=4,transa=n,alpha=1.0,beta=-0,lda=2,ldb=4,batch=1,out=f64", "gemm:f64:m=2,n=3,k=4"),
        ("GEMM:F32_R: M = 1 , N=1,K=1,TransB=T,", "gemm:f32:m=1,n=1,k=1,transb=t"),
        ("gemm:z:m=1,n=1,k=1,alpha=2+0i,beta=0+1I", "gemm:c128:m=1,n=1,k=1,alpha=2,beta=1i"),
        ("gemm:h:m=1,n=1,k=1,out=float32", "gemm:f16:m=1,n=1,k=1,out=f32"),
        ("gemm:c:m=1,n=1,k=1,batch=2,batching=strided", "gemm:c64:m=1,n=1,k=1,batch=2"),
    ] {
        assert_eq!(case(given).to_string(), canonical);
        assert_eq!(case(given), case(canonical));
    }
}

#[test]
fn defaults_follow_the_parameters_before_them() {
    let leading = |rest: &str| {
        let case = case(&format!("gemm:f32:m=2,n=3,k=5,{rest}"));
        ["lda", "ldb", "ldc"].map(|name| case.integer(name))
    };
    assert_eq!(leading(""), [2, 5, 2]);
    assert_eq!(leading("transa=t,transb=c"), [5, 3, 2]);
    assert_eq!(leading("layout=row"), [5, 3, 3]);
    assert_eq!(leading("layout=row,transa=t,transb=t"), [2, 5, 3]);

    let batched = case("gemm:f32:m=2,n=3,k=5,lda=4,batch=7");
    assert_eq!(["stride_a", "stride_b", "stride_c"].map(|name| batched.integer(name)), [20, 15, 6]);
    assert_eq!(batched.choice("batching"), "strided");
    assert_eq!((batched.scalar("alpha"), batched.scalar("beta")), (Scalar::ONE, Scalar::ZERO));
    assert_eq!(batched.work(), 210.0);
    assert_eq!(case("gemm:f32:m=0").integer("lda"), 1);
}

#[test]
fn errors_name_the_culprit_and_the_remedy() {
    let param = |name: &str| Culprit::Param(name.into());
    for (text, culprit, message) in [
        ("gem:f32", Culprit::Op, "`gemm`"),
        ("gemm", Culprit::DType, "as in `gemm:f32`"),
        ("gemm:bf61", Culprit::DType, "`bf16`"),
        ("gemm:i32", Culprit::DType, "gemm has no type i32"),
        ("gemm:f32:m", Culprit::Whole, "expected key=value"),
        ("gemm:f32:alhpa=2", param("alhpa"), "`alpha`"),
        ("gemm:f32:m=1,M=2", param("m"), "given twice"),
        ("gemm:f32:m=-1", param("m"), "not `-1`"),
        ("gemm:f32:k=99999999999999999999", param("k"), "a whole number"),
        ("gemm:f32:transa=x", param("transa"), "`x`"),
        ("gemm:f32:alpha=nan", param("alpha"), "a finite number"),
        ("gemm:f32:alpha=1e39", param("alpha"), "within the range"),
        ("gemm:f32:beta=1i", param("beta"), "must be real"),
        ("gemm:i8:alpha=0.5", param("alpha"), "a whole number"),
        ("gemm:f32:m=4,lda=3", param("lda"), "at least 4, not 3"),
        ("gemm:f32:out=f16", param("out"), "can be f32"),
        ("gemm:f32:scale_a=2", param("scale_a"), "must be 1"),
        ("gemm:f32:stride_a=0", param("stride_a"), "needs a batch"),
        ("gemm:f32:batch=2,stride_c=0", param("stride_c"), "overlap"),
        ("gemm:f32:batch=2,batching=none", param("batching"), "needs `batch=1`"),
    ] {
        let error = text.parse::<Case>().unwrap_err();
        assert_eq!(error.culprit, culprit, "{text}");
        assert!(error.message.contains(message), "{text}: {error}");
    }
}
