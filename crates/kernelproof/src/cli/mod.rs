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
use kernelproof_report::printable;
use kernelproof_runner::Launch;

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

fn list(selection: &Selection, only_count: bool) -> Result<u8, Error> {
    let plan = selection.plan()?;
    let mut out = BufWriter::new(io::stdout().lock());
    let mut count = 0;
    if only_count {
        count = plan.count();
        writeln!(out, "{count}")?;
    } else {
        for planned in plan.cases(None) {
            count += 1;
            writeln!(out, "{}", planned.case)?;
        }
    }
    out.flush()?;
    if count == 0 {
        eprintln!("the selection matches no case");
        return Ok(status::NOTHING_CHECKED);
    }
    Ok(status::OK)
}
