//! The `kernelproof` command.

mod arguments;
mod catalog;
mod new;
mod numerics;
mod run;
mod support;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};

use clap::Parser;
use kernelproof_backends::Spec;
use kernelproof_ops::{Case, Outcome};
use kernelproof_report::printable;
use kernelproof_runner::Launch;
use kernelproof_suite::Origin;

use arguments::{Arguments, Command, Selection};

/// The exit statuses.
mod status {
    pub const OK: u8 = 0;
    pub const FAILURES: u8 = 1;
    pub const BAD_INPUT: u8 = 2;
    pub const NOTHING_CHECKED: u8 = 3;
    /// As shells report a program ended by Ctrl-C.
    pub const INTERRUPTED: u8 = 130;
}

type Error = Box<dyn std::error::Error>;

/// How this program starts itself as a worker.
pub fn own_launch() -> Launch {
    let program = std::env::current_exe().map_or_else(|_| "kernelproof".into(), Into::into);
    Launch { program, arguments: vec!["worker".into()], environment: Vec::new() }
}

/// Runs a command line and gives its exit status. `launch` must reach the `worker` command.
pub fn main(arguments: impl IntoIterator<Item = OsString>, launch: &Launch) -> u8 {
    let result = match Arguments::parse_from(arguments).command {
        Command::Run(arguments) => run::run(&arguments, launch),
        Command::List { selection, count } => list(&selection, count),
        Command::Backends { backends } => catalog::backends(&backends, launch),
        Command::Ops { names, backends } => catalog::ops(&names, &backends, launch),
        Command::Numerics(arguments) => numerics::numerics(&arguments, launch),
        Command::New(arguments) => new::new(&arguments),
        Command::Schema => {
            writeln!(io::stdout(), "{:#}", kernelproof_suite::schema()).map(|()| status::OK).map_err(Into::into)
        }
        Command::Worker => kernelproof_runner::serve(|backend, number| backend.parse::<Spec>()?.open(number))
            .map(|()| status::OK)
            .map_err(Into::into),
    };
    result.unwrap_or_else(|error| {
        // A reader such as `head` has all that it wants.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return status::OK;
        }
        eprintln!("error: {}", printable(&error.to_string()));
        status::BAD_INPUT
    })
}

/// A rocBLAS case has more columns: its name, its calls if it is from a log, and any reason why it cannot run.
fn write_listed(out: &mut impl Write, case: Result<Case, String>, origin: Option<Origin>) -> io::Result<()> {
    match &case {
        Ok(case) => write!(out, "{case}")?,
        Err(_) => write!(out, "{}", Outcome::Unsupported)?,
    }
    if let Some(Origin { name, weight }) = origin {
        write!(out, "\t{name}")?;
        weight.map_or(Ok(()), |weight| write!(out, "\tcalls={weight}"))?;
    }
    case.err().map_or(Ok(()), |reason| write!(out, "\t{}", printable(&reason)))?;
    writeln!(out)
}

fn list(selection: &Selection, only_count: bool) -> Result<u8, Error> {
    let plan = selection.plan()?;
    let mut out = BufWriter::new(io::stdout().lock());
    let mut count = 0;
    if only_count {
        count = plan.count();
        writeln!(out, "{count}")?;
    } else {
        let mut written = Ok(());
        plan.list(|case, origin| {
            count += 1;
            if written.is_ok() {
                written = write_listed(&mut out, case, origin);
            }
        });
        written?;
    }
    out.flush()?;
    if count == 0 {
        eprintln!("the selection matches no case");
        return Ok(status::NOTHING_CHECKED);
    }
    Ok(status::OK)
}
