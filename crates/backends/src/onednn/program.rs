//! A plan made runnable: its primitive, any reorders around it, and their memory.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{null, null_mut};

use kernelproof_ops::{Buffer, Operand, Outcome};

use super::descriptor;
use super::library::{Handle, Library, Owned, call};
use super::plan::argument::*;
use super::plan::{Conversion, Format, Pass, Plan, Primitive};
use crate::backend::Call;
use crate::fault::Fault;
use crate::platform::Arena;

/// `dnnl_query_t`.
const QUERY_IMPLEMENTATION: c_int = 8;
const QUERY_ARGUMENT: c_int = 255;
/// `DNNL_MEMORY_ALLOCATE`.
const ALLOCATE: Handle = usize::MAX as Handle;

/// `dnnl_exec_arg_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Argument(c_int, Handle);

struct Step {
    primitive: Owned,
    arguments: Vec<Argument>,
}

/// Scratch memory that ends at a guard, so that an overrun stops its own case, and spoils no later one's heap.
#[derive(Default)]
pub struct Scratch(Option<Arena>);

impl Scratch {
    fn last(&mut self, bytes: usize) -> Result<*mut u8, Fault> {
        let bytes = bytes.next_multiple_of(64);
        let arena = match self.0.take().filter(|arena| arena.capacity() >= bytes) {
            Some(arena) => arena,
            None => Arena::new(bytes, false).map_err(|_| Fault::plain(Outcome::Skipped, "no room for a scratchpad"))?,
        };
        let start = arena.capacity() - bytes;
        Ok(self.0.insert(arena).bytes()[start..].as_mut_ptr())
    }
}

#[derive(Default)]
pub struct Program {
    /// oneDNN's name for the code that runs.
    pub implementation: String,
    /// Of copies, workspace and scratchpad.
    pub bytes: usize,
    steps: Vec<Step>,
    /// Memory objects that each call points at the tensor of that name.
    views: Vec<(&'static str, Owned)>,
    allocated: Vec<Owned>,
    own: Vec<(Operand, Vec<u32>)>,
    conversions: Vec<Conversion>,
    /// The main primitive's scratch memory, and its size in bytes.
    scratchpad: Option<(Owned, usize)>,
}

impl Program {
    pub fn new(library: &Library, plan: &Plan, format: Format) -> Result<Self, Fault> {
        let own = plan.own.iter().map(|tensor| (tensor.clone(), vec![0; tensor.span_bytes().div_ceil(4)]));
        let mut program = Self { own: own.collect(), conversions: plan.conversions.clone(), ..Self::default() };
        // SAFETY: `build` passes only handles that it holds.
        unsafe { program.build(library, plan, format) }.map(|()| program)
    }

    unsafe fn build(&mut self, library: &Library, plan: &Plan, format: Format) -> Result<(), Fault> {
        let is_copied = |argument: i32| match format {
            Format::Strided => false,
            Format::Any => [SRC, WEIGHTS, DST].contains(&(argument & !DIFF)),
            Format::Blocked8 | Format::Blocked16 => [SRC, DST].contains(&(argument & !DIFF)),
        };
        let ask = |(argument, view): &(i32, Operand)| {
            Ok((
                *argument,
                descriptor::tensor(library, view, if is_copied(*argument) { format } else { Format::Strided })?,
            ))
        };
        let asked = plan.arguments.iter().map(ask).collect::<Result<Vec<_>, Fault>>()?;
        let tensors = Vec::from_iter(asked.iter().map(|(argument, tensor)| (*argument, tensor.handle)));
        let attributes = descriptor::attributes(library, plan)?;
        // SAFETY: the types are the header's. A descriptor that a query gives lives as long as its primitive's.
        unsafe {
            let describe = |pass, attributes, hint| {
                descriptor::primitive(library, (&plan.primitive, pass), &tensors, attributes, hint)
            };
            let layout = |of: &Owned, argument: c_int| call!(library, primitive_desc_query_md(of.handle, QUERY_ARGUMENT, argument) -> Handle);
            let forward =
                (!plan.pass.is_forward()).then(|| describe(Pass::Training, null_mut(), null_mut())).transpose()?;
            let main =
                describe(plan.pass, attributes.handle, forward.as_ref().map_or(null_mut(), |forward| forward.handle))?;
            let mut name: *const c_char = null();
            call!(library, primitive_desc_query(main.handle, QUERY_IMPLEMENTATION, 0i32, &raw mut name))?;
            self.implementation = CStr::from_ptr(name).to_string_lossy().into_owned();

            let (mut arguments, mut results) = (Vec::new(), Vec::new());
            for &(argument, ref view) in &plan.arguments {
                let strided = descriptor::tensor(library, view, Format::Strided)?;
                let memory = memory(library, strided.handle, null_mut())?;
                let mut passed = memory.handle;
                if is_copied(argument) {
                    let chosen = layout(&main, argument)?;
                    passed = self.allocate(library, chosen)?;
                    let (ours, theirs) = ((strided.handle, memory.handle), (chosen, passed));
                    if view.is_output() {
                        results.push(Step::reorder(library, theirs, ours)?);
                    } else {
                        self.steps.push(Step::reorder(library, ours, theirs)?);
                    }
                }
                arguments.push(Argument(argument, passed));
                self.views.push((view.name, memory));
            }
            // Some gradients read a workspace, which only their forward pass can write.
            let workspace = layout(&main, WORKSPACE)?;
            if let Some(forward) = forward
                && call!(library, memory_desc_get_size(workspace) -> usize)? > 0
            {
                let workspace = Argument(WORKSPACE, self.allocate(library, workspace)?);
                let result = Argument(DST, self.allocate(library, layout(&forward, DST)?)?);
                let inputs = arguments.iter().copied().filter(|argument| argument.0 == SRC);
                self.steps.push(Step::new(library, &forward, inputs.chain([workspace, result]).collect())?);
                arguments.push(workspace);
            }
            let scratchpad = layout(&main, SCRATCHPAD)?;
            let bytes = call!(library, memory_desc_get_size(scratchpad) -> usize)?;
            if bytes > 0 {
                let memory = memory(library, scratchpad, null_mut())?;
                arguments.push(Argument(SCRATCHPAD, memory.handle));
                (self.scratchpad, self.bytes) = (Some((memory, bytes)), self.bytes + bytes);
            }
            self.steps.push(Step::new(library, &main, arguments)?);
            self.steps.extend(results);
        }
        Ok(())
    }

    /// `tensor` must be a live descriptor.
    unsafe fn allocate(&mut self, library: &Library, tensor: Handle) -> Result<Handle, Fault> {
        // SAFETY: the types are the header's.
        let (bytes, memory) =
            unsafe { (call!(library, memory_desc_get_size(tensor) -> usize)?, memory(library, tensor, ALLOCATE)?) };
        let handle = memory.handle;
        self.bytes += bytes;
        self.allocated.push(memory);
        Ok(handle)
    }

    pub fn is_reference(&self) -> bool {
        self.implementation.split('+').any(|part| part.starts_with("ref"))
    }

    pub fn run(&mut self, library: &Library, scratch: &mut Scratch, call: &mut Call) -> Result<(), Fault> {
        self.convert(call, false);
        // SAFETY: the types are the header's, and each view lies within the tensor of its name.
        unsafe {
            for (name, memory) in &self.views {
                let own = self.own.iter_mut().find(|own| own.0.name == *name).map(|own| own.1.as_mut_ptr().cast());
                let data = own.or(call.find(name).map(|operand| call.pointer(operand))).expect("a view has a tensor");
                call!(library, memory_set_data_handle(memory.handle, data))?;
            }
            if let Some((memory, bytes)) = &self.scratchpad {
                let data = scratch.last(*bytes)?;
                call!(library, memory_set_data_handle(memory.handle, data))?;
            }
            for Step { primitive, arguments } in &self.steps {
                let count = arguments.len() as c_int;
                call!(library, primitive_execute(primitive.handle, library.stream, count, arguments.as_ptr()))?;
            }
            call!(library, stream_wait(library.stream))?;
        }
        self.convert(call, true);
        Ok(())
    }

    /// Runs the conversions to outputs, or those to inputs.
    fn convert(&mut self, call: &mut Call, to_outputs: bool) {
        let mut buffers = call.buffers();
        buffers.extend(
            self.own.iter_mut().map(|(operand, words)| Buffer { operand, bytes: bytemuck::cast_slice_mut(words) }),
        );
        for Conversion { to, from, formula } in &self.conversions {
            let find =
                |name: &str| buffers.iter().position(|buffer| buffer.operand.name == name).expect("it is a tensor");
            let target = find(to);
            if buffers[target].operand.is_output() == to_outputs && !buffers[target].operand.is_empty() {
                let len = buffers[target].operand.len();
                let row = [(1, len), (len, 1)];
                let sources = Vec::from_iter(from.iter().map(|name| buffers[find(name)].read_rows(0, row, 0)));
                let element = |at: usize| formula(&Vec::from_iter(sources.iter().map(|source| source[at])));
                buffers[target].write_rows(0, row, 0, &Vec::from_iter((0..len).map(element)));
            }
        }
    }
}

/// `tensor` must be a live descriptor.
unsafe fn memory(library: &Library, tensor: Handle, data: Handle) -> Result<Owned, Fault> {
    // SAFETY: the types are the header's.
    unsafe {
        library.own("dnnl_memory_destroy", |out| call!(library, memory_create(out, tensor, library.engine, data)))
    }
}

impl Step {
    fn new(library: &Library, descriptor: &Owned, arguments: Vec<Argument>) -> Result<Self, Fault> {
        // SAFETY: the types are the header's.
        let primitive = unsafe {
            library.own("dnnl_primitive_destroy", |out| call!(library, primitive_create(out, descriptor.handle)))
        };
        Ok(Self { primitive: primitive?, arguments })
    }

    /// Each side is a live descriptor with its memory.
    unsafe fn reorder(library: &Library, from: (Handle, Handle), to: (Handle, Handle)) -> Result<Self, Fault> {
        let (reorder, tensors) = ((&Primitive::Reorder, Pass::Inference), [(SRC, from.0), (DST, to.0)]);
        // SAFETY: a reorder needs no attributes and no hint.
        let descriptor = unsafe { descriptor::primitive(library, reorder, &tensors, null_mut(), null_mut()) }?;
        Self::new(library, &descriptor, vec![Argument(SRC, from.1), Argument(DST, to.1)])
    }
}
