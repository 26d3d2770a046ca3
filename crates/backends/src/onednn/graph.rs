//! A graph of operations, and running it through oneDNN's graph API.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use kernelproof_numerics::DType;
use kernelproof_ops::{Operand, Role};

use super::descriptor::{FPMATH_TF32, MAX_RANK, data_type, dims};
use super::library::{CPU, Handle, Library, Owned, call};
use super::plan::require;
use crate::backend::Call;
use crate::fault::Fault;

/// `dnnl_graph_op_kind_t`.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Kind {
    Add = 2,
    Matmul = 39,
    Multiply = 46,
    Softmax = 64,
    Subtract = 74,
    Select = 81,
    GenIndex = 84,
    GreaterEqual = 85,
}

#[derive(Clone, Copy)]
pub enum Attribute {
    Axis(i64),
    TransposeB,
    Mode(&'static CStr),
}

pub struct Node {
    pub kind: Kind,
    pub attributes: Vec<Attribute>,
    /// Positions among the graph's tensors.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

#[derive(Default)]
pub struct Graph {
    /// Views of the operands of these names. One with no name is the graph's own, and holds the value beside it.
    pub tensors: Vec<(Operand, f64)>,
    pub nodes: Vec<Node>,
    pub allows_tf32: bool,
}

impl Graph {
    pub fn operand(&mut self, view: Operand) -> usize {
        self.tensors.push((view, 0.0));
        self.tensors.len() - 1
    }

    pub fn constant(&mut self, dtype: DType, value: f64) -> usize {
        self.tensors.push((Operand::contiguous("", Role::Input, dtype, vec![1]), value));
        self.tensors.len() - 1
    }

    /// Adds a node, and gives its result.
    pub fn apply(&mut self, kind: Kind, attributes: &[Attribute], inputs: &[usize], result: Operand) -> usize {
        let result = self.operand(result);
        self.nodes.push(Node { kind, attributes: attributes.into(), inputs: inputs.into(), outputs: vec![result] });
        result
    }
}

/// `dnnl_graph_logical_tensor_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct LogicalTensor {
    id: usize,
    rank: c_int,
    shape: [i64; MAX_RANK],
    dtype: c_int,
    property: c_int,
    layout: c_int,
    strides: [i64; MAX_RANK],
}

impl LogicalTensor {
    fn new(id: usize, view: &Operand) -> Result<Self, Fault> {
        const BOOLEAN: c_int = 8;
        const VARIABLE: c_int = 1;
        const STRIDED: c_int = 2;
        let dtype = if view.dtype == DType::Bool { BOOLEAN } else { data_type(view.dtype)? };
        let [shape, strides] = [&view.shape, &view.strides].map(|sizes| dims(sizes.iter().map(|&size| size as i64)));
        Ok(Self { id, rank: view.shape.len() as c_int, shape, dtype, property: VARIABLE, layout: STRIDED, strides })
    }
}

struct Partition {
    compiled: Owned,
    /// Its inputs, then its outputs.
    ports: [Vec<LogicalTensor>; 2],
}

pub struct CompiledGraph {
    partitions: Vec<Partition>,
    /// For each tensor, its name and, if it is the graph's own and a partition's port, its memory.
    tensors: Vec<(&'static str, Vec<u32>)>,
}

impl CompiledGraph {
    pub fn new(library: &Library, graph: &Graph) -> Result<Self, Fault> {
        let describe = |(id, tensor): (usize, &(Operand, f64))| LogicalTensor::new(id, &tensor.0);
        let logical = graph.tensors.iter().enumerate().map(describe).collect::<Result<Vec<_>, _>>()?;
        let compile = |partition: &Owned| compile(library, partition, &logical);
        let partitions = partition(library, graph, &logical)?.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
        let memory = |(id, (view, value)): (usize, &(Operand, f64))| {
            let is_port = partitions.iter().flat_map(|partition| partition.ports.concat()).any(|port| port.id == id);
            let mut words = vec![0u32; if is_port && view.name.is_empty() { view.span_bytes().div_ceil(4) } else { 0 }];
            if !words.is_empty() {
                view.dtype.format().encode_into(&[*value], bytemuck::cast_slice_mut(&mut words), 1);
            }
            (view.name, words)
        };
        Ok(Self { tensors: graph.tensors.iter().enumerate().map(memory).collect(), partitions })
    }

    pub fn partition_count(&self) -> usize {
        self.partitions.len()
    }

    pub fn run(&mut self, library: &Library, call: &Call) -> Result<(), Fault> {
        // SAFETY: the types are the header's, and each view lies within the memory that it is given.
        unsafe {
            for Partition { compiled, ports } in &self.partitions {
                let mut bind = |port: &LogicalTensor| {
                    let (name, own) = &mut self.tensors[port.id];
                    let data = call.find(name).map_or(own.as_mut_ptr().cast(), |operand| call.pointer(operand));
                    let create = |out| call!(library, graph_tensor_create(out, port, library.engine, data));
                    library.own("dnnl_graph_tensor_destroy", create)
                };
                let tensors = ports.iter().flatten().map(&mut bind).collect::<Result<Vec<_>, _>>()?;
                let handles = Vec::from_iter(tensors.iter().map(|tensor| tensor.handle));
                let (inputs, outputs) = handles.split_at(ports[0].len());
                let [inputs, outputs] = [inputs, outputs].map(|list| (list.len(), list.as_ptr()));
                let (compiled, stream) = (compiled.handle, library.stream);
                call!(
                    library,
                    graph_compiled_partition_execute(compiled, stream, inputs.0, inputs.1, outputs.0, outputs.1)
                )?;
                call!(library, stream_wait(stream))?;
            }
        }
        Ok(())
    }
}

/// The parts that oneDNN fuses, in the order in which they must run.
fn partition(library: &Library, graph: &Graph, logical: &[LogicalTensor]) -> Result<Vec<Owned>, Fault> {
    const FUSION: c_int = 1;
    let mode = if graph.allows_tf32 { FPMATH_TF32 } else { 0 };
    // SAFETY: the types are the header's. The numbers of attributes are `dnnl_graph_op_attr_t`.
    unsafe {
        let create = |out| call!(library, graph_graph_create_with_fpmath_mode(out, CPU, mode));
        let whole = library.own("dnnl_graph_graph_destroy", create)?;
        for (id, node) in graph.nodes.iter().enumerate() {
            let create = |out| call!(library, graph_op_create(out, id, node.kind, c"".as_ptr()));
            let op = library.own("dnnl_graph_op_destroy", create)?;
            for attribute in &node.attributes {
                match attribute {
                    Attribute::Axis(axis) => call!(library, graph_op_set_attr_s64(op.handle, 48i32, axis, 1usize)),
                    Attribute::TransposeB => call!(library, graph_op_set_attr_bool(op.handle, 102i32, &1u8, 1usize)),
                    Attribute::Mode(mode) => {
                        call!(library, graph_op_set_attr_str(op.handle, 132i32, mode.as_ptr(), mode.count_bytes()))
                    }
                }?;
            }
            node.inputs.iter().try_for_each(|&at| call!(library, graph_op_add_input(op.handle, &logical[at])))?;
            node.outputs.iter().try_for_each(|&at| call!(library, graph_op_add_output(op.handle, &logical[at])))?;
            let status = call!(library, graph_add_op(whole.handle, op.handle) -> c_int)?;
            require(status == 0, "oneDNN's graph API lacks one of these operations, or its types")?;
        }
        call!(library, graph_graph_finalize(whole.handle))?;
        call!(library, graph_graph_filter(whole.handle, FUSION))?;
        let mut count = 0usize;
        call!(library, graph_graph_get_partition_num(whole.handle, &raw mut count))?;
        let mut handles: Vec<Handle> = vec![null_mut(); count];
        call!(library, graph_graph_get_partitions(whole.handle, count, handles.as_mut_ptr()))?;
        handles.into_iter().map(|handle| library.adopt("dnnl_graph_partition_destroy", handle)).collect()
    }
}

fn compile(library: &Library, partition: &Owned, logical: &[LogicalTensor]) -> Result<Partition, Fault> {
    const UNIMPLEMENTED: c_int = 3;
    const REFUSAL: &str = "oneDNN's graph API cannot run these types and layouts here";
    let (partition, mut is_supported, mut counts) = (partition.handle, 0u8, [0usize; 2]);
    // SAFETY: the types are the header's, and each list has the length that is passed with it.
    unsafe {
        call!(library, graph_partition_is_supported(partition, &raw mut is_supported))?;
        require(is_supported != 0, REFUSAL)?;
        call!(library, graph_partition_get_input_ports_num(partition, &raw mut counts[0]))?;
        call!(library, graph_partition_get_output_ports_num(partition, &raw mut counts[1]))?;
        let mut ports = counts.map(|count| vec![LogicalTensor::default(); count]);
        call!(library, graph_partition_get_input_ports(partition, counts[0], ports[0].as_mut_ptr()))?;
        call!(library, graph_partition_get_output_ports(partition, counts[1], ports[1].as_mut_ptr()))?;
        ports.iter_mut().flatten().for_each(|port| *port = logical[port.id]);

        let create = |out| call!(library, graph_compiled_partition_create(out, partition));
        let compiled = library.own("dnnl_graph_compiled_partition_destroy", create)?;
        // oneDNN writes to the outputs' descriptions.
        let mut copies = ports.clone();
        let lists = copies.each_mut().map(|side| Vec::from_iter(side.iter_mut().map(std::ptr::from_mut)));
        let ([inputs, outputs], engine) = (lists.each_ref().map(|list| list.as_ptr()), library.engine);
        let status = call!(library,
            graph_partition_compile(partition, compiled.handle, counts[0], inputs, counts[1], outputs, engine) -> c_int)?;
        require(status != UNIMPLEMENTED, REFUSAL)?;
        super::library::check("graph_partition_compile", status)?;
        Ok(Partition { compiled, ports })
    }
}
