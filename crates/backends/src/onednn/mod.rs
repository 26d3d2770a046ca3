//! `onednn[:PATH]`: oneDNN 3 on the CPU, through its C API.
//!
//! `ops` says which primitive a case is, as a `Plan`, and `program` makes that runnable. Attention is a `Graph`.

mod descriptor;
mod graph;
mod library;
mod ops;
mod plan;
mod program;

use kernelproof_ops::Case;

use crate::backend::{Backend, Call, Variant};
use crate::catalog::{Family, Setting};
use crate::fault::Fault;
use crate::spec::Spec;
use graph::CompiledGraph;
use library::Library;
use plan::require;
use program::{Program, Scratch};

/// oneDNN's reference products take tens of nanoseconds for each multiply-add. Past this many, they
/// run only where no other variant does.
const MOST_REFERENCE_WORK: f64 = (1 << 18) as f64;
const EXCLUDED: &str = "the backend's options leave no way to run it";

pub const FAMILY: Family = Family {
    name: "onednn",
    usage: "onednn[:PATH]",
    options: &[
        Setting { name: "isa", help: "the newest instruction set that it may use", values: &library::ISA_NAMES },
        Setting {
            name: "format",
            help: "only our operands in place, or only copies in the layout that it picks or in blocks of channels",
            values: &["strided", "any", "blocked8", "blocked16"],
        },
        Setting { name: "algorithm", help: "only one kind of convolution", values: &["direct", "winograd"] },
        Setting { name: "primitive", help: "only one way to run `linear`", values: &["matmul", "inner_product"] },
    ],
    // Idle threads that spin would take the cores of the other workers.
    environment: &[("OMP_WAIT_POLICY", "passive")],
    target: |path| Ok(path.into()),
    open,
    discover: library::installed,
};

struct OneDnn {
    library: Library,
    spec: Spec,
    /// One for each variant of the prepared case.
    programs: Vec<Program>,
    /// In their place.
    graph: Option<CompiledGraph>,
    scratch: Scratch,
}

fn open(spec: &Spec) -> Result<Box<dyn Backend>, String> {
    let (library, scratch) = (Library::open(spec)?, Scratch::default());
    Ok(Box::new(OneDnn { library, spec: spec.clone(), programs: Vec::new(), graph: None, scratch }))
}

impl OneDnn {
    fn prepare_attention(&mut self, case: &Case) -> Result<Variant, Fault> {
        require(self.spec.option("format").is_none_or(|format| format == "strided"), EXCLUDED)?;
        let graph = ops::attention(case);
        let compiled = self.graph.insert(CompiledGraph::new(&self.library, &graph)?);
        Ok(Variant {
            name: format!("format=strided graph, partitions: {}", compiled.partition_count()),
            contract: ops::contract(case, None),
            workspace: graph
                .tensors
                .iter()
                .filter(|tensor| tensor.0.name.is_empty())
                .map(|tensor| tensor.0.span_bytes() as f64)
                .sum(),
            ..Variant::of(case)
        })
    }
}

impl Backend for OneDnn {
    fn describe(&self) -> String {
        self.library.describe()
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        (self.programs, self.graph) = (Vec::new(), None);
        if case.op().name() == "attention" {
            return Ok(vec![self.prepare_attention(case)?]);
        }
        let (mut variants, mut refusal) = (Vec::new(), None);
        for plan in ops::plans(case)? {
            for &format in plan.formats {
                let options = Vec::from_iter(plan.option.into_iter().chain([("format", format.name())]));
                if options.iter().any(|&(name, value)| self.spec.option(name).is_some_and(|chosen| chosen != value)) {
                    continue;
                }
                match Program::new(&self.library, &plan, format) {
                    Ok(program) => {
                        let options = Vec::from_iter(options.iter().map(|(name, value)| format!("{name}={value}")));
                        variants.push(Variant {
                            name: format!("{} {}", options.join(","), program.implementation),
                            contract: ops::contract(case, Some(&plan.primitive)),
                            workspace: program.bytes as f64,
                            ..Variant::of(case)
                        });
                        self.programs.push(program);
                    }
                    Err(fault) if fault.outcome.is_failure() => return Err(fault),
                    Err(fault) => refusal = refusal.or(Some(fault)),
                }
            }
        }
        let is_large = case.op().product_types(case).is_some() && case.work() > MOST_REFERENCE_WORK;
        if is_large && !self.programs.iter().all(Program::is_reference) {
            let all = variants.into_iter().zip(std::mem::take(&mut self.programs));
            (variants, self.programs) = all.filter(|(_, program)| !program.is_reference()).unzip();
        }
        if variants.is_empty() {
            return Err(refusal.unwrap_or_else(|| Fault::unsupported(EXCLUDED)));
        }
        Ok(variants)
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        match &mut self.graph {
            Some(graph) => graph.run(&self.library, call),
            None => self.programs[call.variant].run(&self.library, &mut self.scratch, call),
        }
    }
}
