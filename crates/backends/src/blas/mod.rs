//! `blas:PATH`: any BLAS library, through its CBLAS and its Fortran entry points.

mod discover;
mod gemm;
mod groups;
mod library;

use kernelproof_ops::{Case, GemmShape};

use crate::backend::{Backend, Call, Variant};
use crate::catalog::{Family, Setting, path_target};
use crate::fault::Fault;
use crate::spec::Spec;
use library::Library;

pub const FAMILY: Family = Family {
    name: "blas",
    usage: "blas:PATH",
    options: &[
        Setting { name: "entry", help: "use only one kind of entry point", values: &["cblas", "fortran"] },
        Setting { name: "prefix", help: "text before each symbol; `scipy_` is found unasked", values: &[] },
        Setting { name: "suffix", help: "text after each symbol; `64_` and `_64` are found unasked", values: &[] },
        Setting { name: "int", help: "bits in the library's integers, where it does not say", values: &["32", "64"] },
        Setting { name: "algorithm", help: "`3m` tests the gemm3m routines", values: &["direct", "3m"] },
    ],
    // Idle threads that spin would take the cores of the other workers.
    environment: &[("OPENBLAS_THREAD_TIMEOUT", "4"), ("OMP_WAIT_POLICY", "passive")],
    target: path_target,
    open,
    discover: discover::installed,
};

struct Blas {
    library: Library,
    choices: gemm::Choices,
    prepared: Option<gemm::Prepared>,
}

fn open(spec: &Spec) -> Result<Box<dyn Backend>, String> {
    let choices = gemm::Choices {
        cblas: spec.option("entry") != Some("fortran"),
        fortran: spec.option("entry") != Some("cblas"),
        three_m: spec.option("algorithm") == Some("3m"),
    };
    Ok(Box::new(Blas { library: Library::open(spec, &gemm::plain_names())?, choices, prepared: None }))
}

impl Backend for Blas {
    fn describe(&self) -> String {
        self.library.describe()
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        let shape = GemmShape::of(case).ok_or_else(|| Fault::lacks_op("BLAS", case))?;
        let prepared = self.prepared.insert(gemm::Prepared::new(&mut self.library, shape, self.choices)?);
        Ok(vec![prepared.variant(case)])
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        self.prepared.as_mut().expect("a case was prepared").call(call);
        Ok(())
    }
}
