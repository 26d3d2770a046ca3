//! Describing tensors, attributes and primitives to oneDNN.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use kernelproof_numerics::DType;
use kernelproof_ops::Operand;

use super::library::{Handle, Library, Owned, call};
use super::plan::argument::*;
use super::plan::{Algorithm, Format, Pass, Plan, Primitive, Windows, require};
use crate::fault::Fault;

pub const MAX_RANK: usize = 12;
const ACROSS_CHANNELS: Algorithm = 0xaff;
const SELECT: Algorithm = 0x1fffc;
pub const FPMATH_TF32: c_int = 4;
const USER_SCRATCHPAD: c_int = 1;

/// `dnnl_data_type_t`.
pub fn data_type(dtype: DType) -> Result<c_int, Fault> {
    Ok(match dtype {
        DType::F16 => 1,
        DType::Bf16 => 2,
        DType::F32 | DType::Tf32 => 3,
        DType::I32 => 4,
        DType::I8 => 5,
        DType::U8 | DType::Bool => 6,
        DType::F64 => 7,
        DType::E5m2 => 9,
        DType::E4m3 => 10,
        _ => return Err(Fault::unsupported(format!("oneDNN has no tensors of {dtype}"))),
    })
}

/// `dnnl_dims_t`.
pub fn dims(numbers: impl IntoIterator<Item = i64>) -> [i64; MAX_RANK] {
    let mut dims = [0; MAX_RANK];
    dims.iter_mut().zip(numbers).for_each(|(dim, number)| *dim = number);
    dims
}

pub fn tensor(library: &Library, view: &Operand, format: Format) -> Result<Owned, Fault> {
    let (rank, dtype) = (view.shape.len() as c_int, data_type(view.dtype)?);
    require(view.shape.len() <= MAX_RANK, "oneDNN's tensors have at most 12 axes")?;
    let [shape, strides] = [&view.shape, &view.strides].map(|sizes| dims(sizes.iter().map(|&size| size as i64)));
    // `dnnl_format_tag_t`: any, then aBc8b to aBcde8b, and aBc16b to aBcde16b.
    let tag: Option<c_int> = match (format, view.shape.len()) {
        (Format::Strided, _) => None,
        (Format::Any, _) => Some(1),
        (Format::Blocked8, rank @ 3..=5) => Some([69, 102, 142][rank - 3]),
        (Format::Blocked16, rank @ 3..=5) => Some([56, 78, 121][rank - 3]),
        _ => return Err(Fault::unsupported("blocks of channels need one to three axes of positions")),
    };
    // SAFETY: the types are the header's, and the arrays are copied.
    unsafe {
        library.own("dnnl_memory_desc_destroy", |out| match tag {
            None => call!(library, memory_desc_create_with_strides(out, rank, shape.as_ptr(), dtype, strides.as_ptr())),
            Some(tag) => call!(library, memory_desc_create_with_tag(out, rank, shape.as_ptr(), dtype, tag)),
        })
    }
}

pub fn attributes(library: &Library, plan: &Plan) -> Result<Owned, Fault> {
    // SAFETY: the types are the header's.
    unsafe {
        let made = library.own("dnnl_primitive_attr_destroy", |out| call!(library, primitive_attr_create(out)))?;
        call!(library, primitive_attr_set_scratchpad_mode(made.handle, USER_SCRATCHPAD))?;
        if plan.allows_tf32 {
            call!(library, primitive_attr_set_fpmath_mode(made.handle, FPMATH_TF32))?;
        }
        for &(argument, mask) in &plan.masks {
            if argument & ZERO_POINTS == 0 {
                call!(library, primitive_attr_set_scales_mask(made.handle, argument - SCALES, mask))?;
            } else {
                call!(library, primitive_attr_set_zero_points_mask(made.handle, argument - ZERO_POINTS, mask))?;
            }
        }
        Ok(made)
    }
}

/// `hint` is the forward pass of a gradient.
///
/// # Safety
/// The handles must be live or null: descriptors of tensors by argument, attributes, and a primitive's descriptor.
pub unsafe fn primitive(
    library: &Library,
    (primitive, pass): (&Primitive, Pass),
    tensors: &[(i32, Handle)],
    attr: Handle,
    hint: Handle,
) -> Result<Owned, Fault> {
    use Primitive::*;
    let find = |argument| tensors.iter().find(|tensor| tensor.0 == argument).map(|tensor| tensor.1);
    let [diff_src, diff_weights, diff_bias, diff_dst, src_1, src_2] =
        [DIFF + SRC, DIFF + WEIGHTS, DIFF + BIAS, DIFF + DST, SRC_1, SRC_2].map(|at| find(at).unwrap_or(null_mut()));
    // A tensor that a gradient does not take is like its own gradient.
    let [src, weights, bias, dst] =
        [SRC, WEIGHTS, BIAS, DST].map(|at| find(at).or(find(DIFF + at)).unwrap_or(null_mut()));
    let stats = find(VARIANCE).unwrap_or(null_mut());
    let windows = match primitive {
        Convolution(_, Windows { taps, strides, gaps, before, after })
        | Deconvolution(_, Windows { taps, strides, gaps, before, after })
        | Pooling(_, Windows { taps, strides, gaps, before, after }) => {
            [taps, strides, gaps, before, after].map(|numbers| dims(numbers.iter().copied()))
        }
        _ => Default::default(),
    };
    let [taps, strides, gaps, before, after] = windows.each_ref().map(|dims| dims.as_ptr());
    let (engine, forward) = (library.engine, pass.is_forward());
    // SAFETY: the types and their order are the header's.
    unsafe {
        library.own("dnnl_primitive_desc_destroy", |out| {
            macro_rules! create {
                ($name:ident: $($argument:expr),*) => { call!(library, $name(out, engine, $($argument,)* attr)) };
            }
            match *primitive {
                Convolution(algorithm, _) if forward => create!(convolution_forward_primitive_desc_create:
                    pass, algorithm, src, weights, bias, dst, strides, gaps, before, after),
                Convolution(algorithm, _) if pass == Pass::BackwardData => {
                    create!(convolution_backward_data_primitive_desc_create:
                        algorithm, diff_src, weights, diff_dst, strides, gaps, before, after, hint)
                }
                Convolution(algorithm, _) => create!(convolution_backward_weights_primitive_desc_create:
                    algorithm, src, diff_weights, diff_bias, diff_dst, strides, gaps, before, after, hint),
                Deconvolution(algorithm, _) => create!(deconvolution_forward_primitive_desc_create:
                    pass, algorithm, src, weights, bias, dst, strides, gaps, before, after),
                Pooling(algorithm, _) => create!(pooling_forward_primitive_desc_create:
                    pass, algorithm, src, dst, strides, taps, gaps, before, after),
                InnerProduct => create!(inner_product_forward_primitive_desc_create: pass, src, weights, bias, dst),
                Matmul => create!(matmul_primitive_desc_create: src, weights, bias, dst),
                Softmax { algorithm, axis } if forward => {
                    create!(softmax_forward_primitive_desc_create: pass, algorithm, src, dst, axis)
                }
                Softmax { algorithm, axis } => {
                    create!(softmax_backward_primitive_desc_create: algorithm, diff_src, diff_dst, dst, axis, hint)
                }
                LayerNorm { eps, flags } if forward => {
                    create!(layer_normalization_forward_primitive_desc_create: pass, src, dst, stats, eps, flags)
                }
                LayerNorm { eps, flags } => create!(layer_normalization_backward_primitive_desc_create:
                    pass, diff_src, diff_dst, src, stats, eps, flags, hint),
                GroupNorm { groups, eps, flags } if forward => {
                    create!(group_normalization_forward_primitive_desc_create: pass, src, dst, groups, eps, flags)
                }
                GroupNorm { groups, eps, flags } => create!(group_normalization_backward_primitive_desc_create:
                    pass, diff_src, diff_dst, src, groups, eps, flags, hint),
                BatchNorm { eps, flags } if forward => {
                    create!(batch_normalization_forward_primitive_desc_create: pass, src, dst, eps, flags)
                }
                BatchNorm { eps, flags } => create!(batch_normalization_backward_primitive_desc_create:
                    pass, diff_src, diff_dst, src, eps, flags, hint),
                Lrn { size, alpha, beta, k } if forward => {
                    create!(lrn_forward_primitive_desc_create: pass, ACROSS_CHANNELS, src, dst, size, alpha, beta, k)
                }
                Lrn { size, alpha, beta, k } => create!(lrn_backward_primitive_desc_create:
                    ACROSS_CHANNELS, diff_src, diff_dst, src, size, alpha, beta, k, hint),
                Eltwise { algorithm, alpha, beta } if forward => {
                    create!(eltwise_forward_primitive_desc_create: pass, algorithm, src, dst, alpha, beta)
                }
                Eltwise { algorithm, alpha, beta } => create!(eltwise_backward_primitive_desc_create:
                    algorithm, diff_src, diff_dst, find(DST).unwrap_or(src), alpha, beta, hint),
                Binary(algorithm) => create!(binary_primitive_desc_create: algorithm, src, src_1, dst),
                Select => create!(binary_primitive_desc_create_v2: SELECT, src, src_1, src_2, dst),
                Prelu if forward => create!(prelu_forward_primitive_desc_create: pass, src, weights, dst),
                Prelu => {
                    create!(prelu_backward_primitive_desc_create: src, weights, diff_src, diff_weights, diff_dst, hint)
                }
                Reduction { algorithm, power } => {
                    create!(reduction_primitive_desc_create: algorithm, src, dst, power, 0f32)
                }
                Resampling(algorithm) => {
                    create!(resampling_forward_primitive_desc_create: pass, algorithm, null::<f32>(), src, dst)
                }
                Shuffle { group_size } => {
                    create!(shuffle_forward_primitive_desc_create: pass, src, dst, 1i32, group_size)
                }
                Concat { axis } => {
                    let sources = [0, 1].map(|source| find(MULTIPLE_SRC + source).unwrap_or(null_mut()));
                    create!(concat_primitive_desc_create: dst, 2i32, axis, sources.as_ptr())
                }
                Reorder => call!(library, reorder_primitive_desc_create(out, src, engine, dst, engine, attr)),
            }
        })
    }
}
