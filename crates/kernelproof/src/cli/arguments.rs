//! The command line's grammar.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use kernelproof_backends::{EMBEDDED, Spec};
use kernelproof_numerics::DType;
use kernelproof_ops::{Case, find_dtype};
use kernelproof_suite::{Plan, Selectors, SuiteError};

#[derive(Debug, Parser)]
#[command(name = "kernelproof", bin_name = "kernelproof", version, about)]
#[command(
    after_help = "Exit status: 0 no failure; 1 failures; 2 bad usage or input; 3 nothing was checked, or a backend is unavailable."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Check cases on backends
    Run(Box<Run>),
    /// Print the selected cases, one on each line
    List {
        #[command(flatten)]
        selection: Selection,
        /// Print only their number
        #[arg(long)]
        count: bool,
    },
    /// List the backends on this machine, and why any is unavailable
    Backends {
        /// Describe only this backend
        #[arg(short, long = "backend", value_name = "BACKEND")]
        backends: Vec<Spec>,
    },
    /// List the ops with their parameters, and the types in which each backend runs them
    Ops {
        /// Only these ops
        #[arg(value_name = "OP")]
        names: Vec<String>,
        /// A backend for the table; by default one of each kind that is found
        #[arg(short, long = "backend", value_name = "BACKEND")]
        backends: Vec<Spec>,
    },
    /// Measure the contract that a backend really keeps, and print it for a suite
    Numerics(Numerics),
    /// Write a starter project with one kernel that passes
    New(super::new::New),
    /// Print the JSON Schema of suite files
    Schema,
    #[command(hide = true)]
    Worker,
}

#[derive(Debug, Args)]
pub struct Selection {
    /// Suite files, or cases such as gemm:f32:m=193,n=16,k=400 [default: the built-in sweeps]
    #[arg(value_name = "SUITE | CASE")]
    pub sources: Vec<String>,
    /// Only these ops
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    op: Vec<String>,
    /// Only these types
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    dtype: Vec<String>,
    /// Only these categories; the sweeps have quick (the default), standard and nightly
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    category: Vec<String>,
    /// Only cases that match, as in pytest: "f32 and not transa=t"
    #[arg(short = 'k', value_name = "EXPR")]
    keyword: Option<String>,
    /// Only cases that match, as in GoogleTest: GLOB:GLOB-EXCLUDED:EXCLUDED
    #[arg(long = "gtest_filter", value_name = "GLOBS", allow_hyphen_values = true)]
    gtest_filter: Option<String>,
    /// A file of rules that mark cases as known bugs or unsupported, in the built-in sweeps too
    #[arg(long, value_name = "FILE")]
    pub known_bugs: Vec<PathBuf>,
}

impl Selection {
    pub fn plan(&self) -> Result<Plan, SuiteError> {
        let selectors = Selectors {
            ops: self.op.clone(),
            dtypes: self.dtype.clone(),
            categories: self.category.clone(),
            keyword: self.keyword.clone(),
            gtest_filter: self.gtest_filter.clone(),
        };
        let plan = Plan::load_with_rules(&self.sources, &self.known_bugs, &selectors)?;
        for warning in plan.warnings() {
            eprintln!("warning: {warning}");
        }
        Ok(plan)
    }
}

#[derive(Debug, Args)]
pub struct Run {
    #[command(flatten)]
    pub selection: Selection,
    /// KIND[:TARGET][,key=value...], such as blas:/usr/lib/libblis.so.4 [default: reference and faer]
    #[arg(short, long = "backend", value_name = "BACKEND")]
    pub backends: Vec<Spec>,
    /// Draws other data and placements for the same cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Worker processes [default: one for each core, or for each GPU]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// The deadline for one call [default: 10, and more for large cases]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Skip a backend's remaining cases after this long [default: for quick on your own kernels, 30 for each op]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub budget: Option<Duration>,
    /// Also demand the same bits as this backend gives on the same data
    #[arg(long, value_name = "BACKEND")]
    pub against: Option<Spec>,
    /// Run every fill on the largest cases too, as the nightly category does
    #[arg(long)]
    pub all_fills: bool,
    /// Count it a failure when a library differs from Netlib's where the specification is silent
    #[arg(long)]
    pub strict: bool,
    /// Write JSON Lines; - is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write JUnit XML; - is standard output
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// List every case
    #[arg(short, long)]
    pub verbose: bool,
}

#[derive(Debug, Args)]
pub struct Numerics {
    /// Products to measure on, since kernels differ by shape [default: 128x128x256 in each type]
    #[arg(value_name = "CASE")]
    pub cases: Vec<Case>,
    /// The backend to measure [default: reference and faer]
    #[arg(short, long = "backend", value_name = "BACKEND")]
    pub backends: Vec<Spec>,
    /// Only these types
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = find_dtype)]
    pub dtype: Vec<DType>,
}

/// The backends that were named, or else the embedded ones.
pub fn or_embedded(named: &[Spec]) -> Vec<Spec> {
    let embedded = || EMBEDDED.iter().map(|name| name.parse().expect("embedded backends are known")).collect();
    if named.is_empty() { embedded() } else { named.to_vec() }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number of seconds")
}
