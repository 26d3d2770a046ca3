//! Which of cuDNN's engines run a graph, and what each one promises.

use std::ops::Range;
use std::rc::Rc;

use cudarc::cudnn::sys::cudnnBackendAttributeName_t::*;
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::*;
use cudarc::cudnn::sys::cudnnBackendHeurMode_t::{CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
use cudarc::cudnn::sys::cudnnBackendNumericalNote_t::{self as Note, *};
use kernelproof_numerics::DType;
use kernelproof_ops::{Algorithm, Case, Contract};

use super::descriptor::{Descriptor, Draft};
use super::graph::{ALIGNMENT, Graph};
use super::library::{Handle, version_text};
use super::request::{Addresses, Place, Request, Route, Step};
use crate::backend::Variant;
use crate::fault::Fault;

/// Engines that ask for more are passed over, as frameworks pass them over.
const MAX_WORKSPACE_BYTES: usize = 4 << 30;

/// The backend's `math` and `algo` options.
pub struct Choice {
    pub math: String,
    pub algos: Range<usize>,
}

struct Engine {
    number: usize,
    notes: Vec<u32>,
}

impl Engine {
    fn of(configuration: &Descriptor) -> Result<Self, Fault> {
        let engine = &configuration.descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR)?[0];
        Ok(Self { number: engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)?, notes: engine.numerical_notes()? })
    }

    fn has(&self, note: Note) -> bool {
        self.notes.contains(&(note as u32))
    }

    fn uses_tf32(&self, dtype: DType) -> bool {
        dtype == DType::F32 && self.has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE)
    }

    fn suits(&self, dtype: DType, math: &str) -> bool {
        let is_free = matches!(math, "default" | "all");
        // Such an engine turns f32 into f16, whose range no contract describes.
        !(dtype.bytes() >= 4 && self.has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS))
            && (is_free || !self.has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION))
            && (is_free || math == "tf32" || !self.uses_tf32(dtype))
    }

    /// What the types promise, less what the engine's numerical notes take back.
    fn contract(&self, case: &Case) -> Contract {
        let mut contract = case.op().contract(case);
        contract.alignment = ALIGNMENT;
        contract.deterministic = !self.has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
        if self.uses_tf32(case.dtype()) {
            (contract.input_bits, contract.truncates) = (11, true);
        }
        if self.has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) {
            contract.intermediate_bits = contract.output_bits;
        }
        if self.has(CUDNN_NUMERICAL_NOTE_WINOGRAD) {
            contract.algorithm = Algorithm::Winograd;
        } else if self.has(CUDNN_NUMERICAL_NOTE_FFT) {
            contract.algorithm = Algorithm::Fft;
        }
        contract
    }
}

fn step(handle: Handle, plan: Descriptor, tensors: &[(i64, Place)], workspace: Place) -> Step {
    let (ids, places): (Vec<_>, Vec<_>) = tensors.iter().cloned().unzip();
    Rc::new(move |at: &Addresses| {
        let pack = Draft::new(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
            .list(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, &ids)
            .list(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, &Vec::from_iter(places.iter().map(|place| at.of(place))))
            .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, at.of(&workspace));
        plan.execute(handle, &pack.finish()?)
    })
}

/// The chosen engines among those that cuDNN's heuristics suggest, each in its first configuration that builds.
pub fn routes(request: &Request, graph: Graph) -> Result<Vec<Route>, Fault> {
    let Request { case, handle, choice: Choice { math, algos }, scratch_bytes, .. } = *request;
    let (graph, tensors) = graph.finish(handle)?;
    let (mut routes, mut built) = (Vec::new(), Vec::new());
    let mut refusal = Fault::unsupported("cuDNN suggests no such engine for this case");
    for mode in [CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK] {
        let suggested = Draft::new(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
            .part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, &graph)
            .set(CUDNN_ATTR_ENGINEHEUR_MODE, mode)
            .finish()
            .and_then(|found| found.descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
        for configuration in suggested.inspect_err(|fault| refusal.detail = fault.detail.clone()).unwrap_or_default() {
            let engine = Engine::of(&configuration)?;
            if built.contains(&engine.number) || !engine.suits(case.dtype(), math) {
                continue;
            }
            let plan = Draft::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle.0)
                .part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, &configuration)
                .finish();
            // A suggestion need not support the graph, and only building its plan tells.
            let Ok(plan) = plan.inspect_err(|fault| refusal.detail = fault.detail.clone()) else { continue };
            let (workspace, algo) = (plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)?, built.len());
            if workspace > MAX_WORKSPACE_BYTES {
                continue;
            }
            built.push(engine.number);
            if algos.contains(&algo) {
                let contract = engine.contract(case);
                let note = format!("cuDNN {}, engine {}, {}", version_text(), engine.number, contract.algorithm);
                let name = format!("math={math},algo={algo} ({note})");
                routes.push(Route {
                    variant: Variant { name, contract, compiles: true, ..Variant::of(case) },
                    steps: vec![step(handle, plan, &tensors, Place::Scratch(scratch_bytes))],
                    scratch_bytes: scratch_bytes + workspace,
                });
            }
            if built.len() == algos.end {
                return Ok(routes);
            }
        }
    }
    if routes.is_empty() { Err(refusal) } else { Ok(routes) }
}
