//! `matmul` and `linear`, as the gemm that their strides amount to.

use kernelproof_ops::{Batching, Case, GemmShape, Scalar, Transpose};

use super::view::View;
use crate::fault::Fault;

/// The gemm for a case, if its op is one of the products.
pub fn gemm_shape(case: &Case) -> Option<Result<GemmShape, Fault>> {
    let matrices = match case.op().name() {
        "matmul" => matmul,
        "linear" => linear,
        _ => return GemmShape::of(case).map(Ok),
    };
    let views = Vec::from_iter(case.operands().iter().map(View::of));
    let views = views.try_into().map_err(|_| Fault::unsupported("cuBLAS's gemm adds no bias"));
    Some(views.and_then(|views| strided_batch(case, matrices(case, views)?)))
}

fn matmul(case: &Case, [mut a, mut b, out]: [View; 3]) -> Result<[View; 3], Fault> {
    let [rows, columns] = ["a", "b"].map(|side| usize::from(![side, "both"].contains(&case.choice("vector"))));
    a = a.merged(&[case.shape("batch_a").len(), rows, 1])?;
    b = b.merged(&[case.shape("batch_b").len(), 1, columns])?;
    Ok([a, b, out.merged(&[case.shape("batch").len(), rows, columns])?])
}

fn linear(_: &Case, [input, weight, out]: [View; 3]) -> Result<[View; 3], Fault> {
    let rows = [0, input.rank() - 1, 1];
    Ok([input.merged(&rows)?, weight.transposed().unsqueezed(0), out.merged(&rows)?])
}

/// The leading dimension of a batch of matrices, if they are row-major.
fn leading(view: &View) -> Option<usize> {
    let (rows, columns) = (view.sizes[1], view.sizes[2]);
    let leading = if rows <= 1 || columns == 0 { columns.max(1) } else { view.strides[1] };
    ((columns <= 1 || view.strides[2] == 1) && leading >= columns).then_some(leading)
}

/// Each view has a batch, rows and columns.
fn strided_batch(case: &Case, views: [View; 3]) -> Result<GemmShape, Fault> {
    let (row_major, batch) = (leading(&views[2]).is_some(), views[2].sizes[0]);
    let stored = |view: &View| {
        if view.sizes[0] != 1 && view.sizes[0] != batch {
            return Err(Fault::unsupported("cuBLAS broadcasts a factor over the whole batch, or not at all"));
        }
        let mut ways = [leading(view), leading(&view.clone().transposed())];
        ways.rotate_left(usize::from(!row_major));
        let found = ways.into_iter().zip([Transpose::No, Transpose::Yes]).find_map(|(way, flag)| Some((flag, way?)));
        found.ok_or_else(|| Fault::unsupported("cuBLAS needs contiguous rows or columns"))
    };
    let [a, b, out] = [stored(&views[0])?, stored(&views[1])?, stored(&views[2])?];
    Ok(GemmShape {
        m: views[2].sizes[1],
        n: views[2].sizes[2],
        k: views[0].sizes[2],
        transposes: [a.0, b.0],
        alpha: Scalar::ONE,
        beta: Scalar::ZERO,
        row_major,
        leading: [a.1, b.1, out.1],
        batch,
        batching: if batch == 1 { Batching::None } else { Batching::Strided },
        strides: views.each_ref().map(|view| if view.sizes[0] == 1 { 0 } else { view.strides[0] }),
        dtypes: views.each_ref().map(|view| view.dtype),
        compute: case.op().product_types(case).expect("the op is a product")[2],
        scales: [1.0; 2],
    })
}
