//! `plugin:PATH` and `plugin:NAME`: kernels in a shared library, behind the C ABI of `kernelproof.h`.

mod abi;
mod arguments;
mod device;
mod hooks;
mod modes;
mod search;
mod table;

use std::path::Path;

use kernelproof_ops::{Case, Outcome};

pub use search::briefing;

use crate::backend::{Backend, Call, Variant};
use crate::catalog::{Family, Setting, path_target};
use crate::fault::Fault;
use crate::memory::Memory;
use crate::offer::Offer;
use crate::spec::Spec;
use arguments::Arguments;
use modes::{Modes, Offered};
use search::Order;
use table::{Kernel, Table};

pub const FAMILY: Family = Family {
    name: "plugin",
    usage: "plugin:PATH|NAME",
    options: &[
        Setting { name: "memory", help: "use only one of the kinds of memory that it offers", values: &modes::NAMES },
        crate::cuda::DEVICE_SETTING,
    ],
    environment: &[
        // An undefined symbol then stops the load, and is not a crash in every case.
        ("LD_BIND_NOW", "1"),
        ("KERNELPROOF_LOAD_TIMEOUT", "60"),
        // Idle threads that spin would take the cores of the other workers.
        ("OMP_WAIT_POLICY", "passive"),
    ],
    target: path_target,
    open,
    discover: search::installed,
};

fn incompatible(reason: String) -> String {
    format!("it is incompatible: {reason}")
}

fn open(spec: &Spec) -> Result<Box<dyn Backend>, String> {
    let path = match Order::received().unwrap_or_else(|| Order::Load(spec.target.clone())) {
        Order::Load(path) => path,
        Order::Name(path) => return Ok(Box::new(Named(Table::load(&path).map_err(incompatible)?.name))),
        Order::Refuse(reason) => return Err(reason),
    };
    if !Path::new(&path).is_file() {
        return Err(format!("there is no file {path}"));
    }
    let table = Table::load(&path).map_err(incompatible)?;
    let (kernels, offered) =
        (table.kernels().map_err(incompatible)?, Offered::of(&table.entries).map_err(incompatible)?);
    let modes = Modes::open(table.entries, &offered, spec)?;
    Ok(Box::new(Plugin { title: format!("{} {}", table.name, table.version), kernels, modes, prepared: None }))
}

/// A library that was loaded only for its name.
struct Named(String);

impl Backend for Named {
    fn describe(&self) -> String {
        self.0.clone()
    }

    fn prepare(&mut self, _: &Case) -> Result<Vec<Variant>, Fault> {
        Ok(Vec::new())
    }

    fn call(&mut self, _: &mut Call) -> Result<(), Fault> {
        unreachable!("it offers no variant")
    }
}

struct Plugin {
    title: String,
    kernels: Vec<Kernel>,
    modes: Modes,
    prepared: Option<Prepared>,
}

struct Prepared {
    arguments: Arguments,
    /// For each variant, a mode and a kernel.
    variants: Vec<(usize, usize)>,
}

impl Plugin {
    /// The first kernel that takes `case` in one mode, by its offer and then by its own word.
    fn choose(&self, case: &Case, arguments: &mut Arguments, mode: usize) -> Result<(usize, Variant), Fault> {
        let (mut first, mut declined) = (0, None);
        loop {
            let offers = self.kernels[first..].iter().map(|kernel| &kernel.offer);
            let (found, variant) = Offer::choose(offers, case).map_err(|refusal| declined.take().unwrap_or(refusal))?;
            let (kernel, mode) = (first + found, &self.modes.all[mode]);
            let ask = |supports| self.modes.hooks.call(("supports", supports), arguments, mode.place());
            match self.kernels[kernel].supports.map_or(Ok(()), ask) {
                Err(fault) if fault.outcome == Outcome::Unsupported => (first, declined) = (kernel + 1, Some(fault)),
                answer => return answer.map(|()| (kernel, Variant { name: mode.name.clone(), ..variant })),
            }
        }
    }
}

impl Backend for Plugin {
    fn describe(&self) -> String {
        let mut ops: Vec<_> = self.kernels.iter().map(|kernel| kernel.offer.op().name()).collect();
        ops.sort_unstable();
        ops.dedup();
        format!("{}: {} {}", self.title, ops.join(", "), self.modes.description)
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        let mut prepared = Prepared { arguments: Arguments::new(case), variants: Vec::new() };
        let (mut variants, mut refusal) = (Vec::new(), None);
        for mode in 0..self.modes.all.len() {
            match self.choose(case, &mut prepared.arguments, mode) {
                Ok((kernel, variant)) => {
                    prepared.variants.push((mode, kernel));
                    variants.push(variant);
                }
                Err(fault) if fault.outcome == Outcome::Unsupported => refusal = Some(fault),
                Err(fault) => return Err(fault),
            }
        }
        self.prepared = Some(prepared);
        refusal.filter(|_| variants.is_empty()).map_or(Ok(variants), Err)
    }

    fn select(&mut self, variant: usize) {
        self.modes.selected = self.prepared.as_ref().expect("a case was prepared").variants[variant].0;
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        let Prepared { arguments, variants } = self.prepared.as_mut().expect("a case was prepared");
        let (mode, kernel) = variants[call.variant];
        arguments.place(call);
        self.modes.hooks.call(("run", self.kernels[kernel].run), arguments, self.modes.all[mode].place())
    }

    fn offers(&self) -> Vec<Offer> {
        self.kernels.iter().map(|kernel| kernel.offer.clone()).collect()
    }

    fn workers(&self) -> Option<usize> {
        self.modes.workers
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        Some(&mut self.modes)
    }
}
