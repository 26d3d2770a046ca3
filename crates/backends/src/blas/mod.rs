//! `blas:PATH`: any BLAS library, through its CBLAS and its Fortran entry points.

mod discover;
mod gemm;
mod groups;
mod library;
mod routine;
pub mod xerbla;

use kernelproof_ops::{BlasCall, Case, GemmShape};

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

#[derive(Clone, Copy, Debug)]
struct Choices {
    cblas: bool,
    fortran: bool,
    three_m: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Entry {
    Cblas,
    /// BLAS takes its flags in either letter case.
    Fortran {
        is_upper_case: bool,
    },
}

impl Entry {
    /// The entries that take turns, with their addresses.
    fn in_turn(cblas: Option<usize>, fortran: Option<usize>) -> Vec<(Self, usize)> {
        let [upper, lower] =
            [true, false].map(|is_upper_case| fortran.map(|address| (Self::Fortran { is_upper_case }, address)));
        let cblas = cblas.map(|address| (Self::Cblas, address));
        [cblas, upper, cblas, lower].into_iter().flatten().collect()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Cblas => "CBLAS",
            Self::Fortran { is_upper_case: true } => "Fortran",
            Self::Fortran { .. } => "Fortran with lower-case flags",
        }
    }

    fn transposes(self) -> &'static [u8; 3] {
        if self == (Self::Fortran { is_upper_case: false }) { b"ntc" } else { b"NTC" }
    }
}

enum Prepared {
    Gemm(Box<gemm::Prepared>),
    Routine(routine::Prepared),
}

struct Blas {
    library: Library,
    choices: Choices,
    prepared: Option<Prepared>,
    /// Whether the library calls our `xerbla`, once that is known.
    is_heard: Option<bool>,
}

fn open(spec: &Spec) -> Result<Box<dyn Backend>, String> {
    let choices = Choices {
        cblas: spec.option("entry") != Some("fortran"),
        fortran: spec.option("entry") != Some("cblas"),
        three_m: spec.option("algorithm") == Some("3m"),
    };
    Ok(Box::new(Blas { library: Library::open(spec, &gemm::plain_names())?, choices, prepared: None, is_heard: None }))
}

impl Backend for Blas {
    fn describe(&self) -> String {
        self.library.describe()
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        if let Some(shape) = GemmShape::of(case) {
            let prepared = gemm::Prepared::new(&mut self.library, shape, self.choices)?;
            let variant = prepared.variant(case);
            self.prepared = Some(Prepared::Gemm(prepared.into()));
            return Ok(vec![variant]);
        }
        let blas = BlasCall::of(case).ok_or_else(|| Fault::lacks_op("BLAS", case))?;
        if blas.invalid.is_some() && !*self.is_heard.get_or_insert_with(|| routine::calls_our_xerbla(&mut self.library))
        {
            return Err(Fault::unsupported(
                "the library's xerbla cannot be replaced here, so its complaints go unheard",
            ));
        }
        let prepared = routine::Prepared::new(&mut self.library, case, blas, self.choices)?;
        let variant =
            Variant { entries: prepared.entries.iter().map(|entry| entry.0.name()).collect(), ..Variant::of(case) };
        self.prepared = Some(Prepared::Routine(prepared));
        Ok(vec![variant])
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        xerbla::take();
        match self.prepared.as_mut().expect("a case was prepared") {
            Prepared::Gemm(prepared) => {
                prepared.call(call);
                xerbla::judge(None, false)
            }
            Prepared::Routine(prepared) => {
                prepared.call(call);
                xerbla::judge(prepared.blas.invalid, prepared.entries[call.entry].0 == Entry::Cblas)
            }
        }
    }
}
