//! Building a graph of cuDNN operations.

use cudarc::cudnn::sys::cudnnBackendAttributeName_t::{self as Name, *};
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::*;
use cudarc::cudnn::sys::{cudnnPointwiseMode_t, cudnnReduceTensorOp_t};
use kernelproof_numerics::DType;

use super::descriptor::{Descriptor, Draft};
use super::library::{Handle, data_type};
use super::request::Place;
use crate::cuda::view::View;
use crate::fault::Fault;

/// What every tensor is said to have. Most engines need it.
pub const ALIGNMENT: usize = 16;

/// One of a graph's tensors. Its number is its identifier in cuDNN.
#[derive(Clone, Copy, Debug)]
pub struct Tensor(usize);

#[derive(Default)]
pub struct Graph {
    /// A tensor whose place is absent is virtual: it exists only inside the kernel.
    tensors: Vec<(View, Place)>,
    operations: Vec<(Draft, Vec<(Name, Tensor)>)>,
}

impl Graph {
    pub fn tensor(&mut self, view: View, place: Place) -> Tensor {
        self.tensors.push((view, place));
        Tensor(self.tensors.len() - 1)
    }

    pub fn inner(&mut self, dtype: DType, sizes: &[usize]) -> Tensor {
        self.tensor(View::contiguous(dtype, sizes), Place::Absent)
    }

    pub fn number(&mut self, dtype: DType, value: f64) -> Tensor {
        self.tensor(View::contiguous(dtype, &[1; 4]), Place::number(dtype, value))
    }

    pub fn view(&self, tensor: Tensor) -> &View {
        &self.tensors[tensor.0].0
    }

    /// Changes a result's type, or makes it a real tensor.
    pub fn redefine(&mut self, tensor: Tensor, view: View, place: Place) {
        self.tensors[tensor.0] = (view, place);
    }

    pub fn convert(&mut self, tensor: Tensor, dtype: DType) -> Tensor {
        self.tensors[tensor.0].0.dtype = dtype;
        tensor
    }

    pub fn add(&mut self, operation: Draft, ports: &[(Name, Tensor)]) {
        self.operations.push((operation, ports.into()));
    }

    /// Computes in `dtype`, and gives that type in the shape of the first input.
    pub fn pointwise_as(&mut self, function: Draft, dtype: DType, inputs: &[Tensor]) -> Result<Tensor, Fault> {
        let function = function.set(CUDNN_ATTR_POINTWISE_MATH_PREC, data_type(dtype)).finish()?;
        let result = self.tensor(View { dtype, ..self.view(inputs[0]).clone() }, Place::Absent);
        let names = [
            CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_TDESC,
        ];
        let ports = names.into_iter().zip(inputs.iter().copied());
        let operation = Draft::new(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
            .part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, &function);
        self.add(operation, &Vec::from_iter(ports.chain([(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result)])));
        Ok(result)
    }

    pub fn pointwise(&mut self, mode: cudnnPointwiseMode_t, inputs: &[Tensor]) -> Result<Tensor, Fault> {
        self.pointwise_as(function(mode), DType::F32, inputs)
    }

    /// Each element's position along `axis`.
    pub fn positions(&mut self, tensor: Tensor, axis: i64) -> Result<Tensor, Fault> {
        let function = function(cudnnPointwiseMode_t::CUDNN_POINTWISE_GEN_INDEX).set(CUDNN_ATTR_POINTWISE_AXIS, axis);
        let positions = self.pointwise_as(function, DType::F32, &[tensor])?;
        Ok(self.convert(positions, DType::I32))
    }

    /// Reduces `axis` to `size` elements.
    pub fn reduce(
        &mut self,
        operator: cudnnReduceTensorOp_t,
        input: Tensor,
        axis: usize,
        size: usize,
    ) -> Result<Tensor, Fault> {
        let reduction = Draft::new(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
            .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, data_type(DType::F32))
            .set(CUDNN_ATTR_REDUCTION_OPERATOR, operator)
            .finish()?;
        let mut sizes = self.view(input).sizes.clone();
        sizes[axis] = size;
        let result = self.inner(DType::F32, &sizes);
        self.add(
            Draft::new(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                .part(CUDNN_ATTR_OPERATION_REDUCTION_DESC, &reduction),
            &[(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, input), (CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result)],
        );
        Ok(result)
    }

    /// Of tensors with two batch axes.
    pub fn matmul(&mut self, left: Tensor, right: Tensor) -> Result<Tensor, Fault> {
        let product = Draft::new(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
            .set(CUDNN_ATTR_MATMUL_COMP_TYPE, data_type(DType::F32))
            .finish()?;
        let result = self.inner(DType::F32, &[&self.view(left).sizes[..3], &self.view(right).sizes[3..]].concat());
        self.add(
            Draft::new(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR).part(CUDNN_ATTR_OPERATION_MATMUL_DESC, &product),
            &[
                (CUDNN_ATTR_OPERATION_MATMUL_ADESC, left),
                (CUDNN_ATTR_OPERATION_MATMUL_BDESC, right),
                (CUDNN_ATTR_OPERATION_MATMUL_CDESC, result),
            ],
        );
        Ok(result)
    }

    pub fn transpose(&mut self, input: Tensor, dtype: DType) -> Tensor {
        let result = self.tensor(View { dtype, ..self.view(input).clone().transposed() }, Place::Absent);
        self.add(
            Draft::new(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR),
            &[(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, input), (CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result)],
        );
        result
    }

    /// The graph's descriptor, and the identifier and place of each tensor that is not virtual.
    pub fn finish(self, handle: Handle) -> Result<(Descriptor, Vec<(i64, Place)>), Fault> {
        let describe = |((view, place), id): (&(View, Place), i64)| {
            Draft::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
                .set(CUDNN_ATTR_TENSOR_DATA_TYPE, data_type(view.dtype))
                .sizes(CUDNN_ATTR_TENSOR_DIMENSIONS, &view.sizes)
                .sizes(CUDNN_ATTR_TENSOR_STRIDES, &view.strides)
                .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
                .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, ALIGNMENT as i64)
                .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, matches!(place, Place::Absent))
                .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, matches!(place, Place::Number(_)))
                .finish()
        };
        let tensors = self.tensors.iter().zip(1..).map(describe).collect::<Result<Vec<_>, _>>()?;
        let connect = |(operation, ports): (Draft, Vec<(Name, Tensor)>)| {
            ports.iter().fold(operation, |operation, (name, tensor)| operation.part(*name, &tensors[tensor.0])).finish()
        };
        let operations = self.operations.into_iter().map(connect).collect::<Result<Vec<_>, _>>()?;
        let graph = Draft::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
            .parts(CUDNN_ATTR_OPERATIONGRAPH_OPS, &operations)
            .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle.0)
            .finish()?;
        let places = (1..).zip(self.tensors.into_iter().map(|tensor| tensor.1));
        Ok((graph, places.filter(|(_, place)| !matches!(place, Place::Absent)).collect()))
    }
}

pub fn function(mode: cudnnPointwiseMode_t) -> Draft {
    Draft::new(CUDNN_BACKEND_POINTWISE_DESCRIPTOR).set(CUDNN_ATTR_POINTWISE_MODE, mode)
}
