//! `kernelproof run`.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use kernelproof_backends::{EMBEDDED, discover};
use kernelproof_report::{Json, Junit, Report, Terminal, printable};
use kernelproof_runner::{Launch, Settings, Summary, Target};

use super::arguments::{Run, or_embedded};
use super::{Error, status};

static STOP: AtomicBool = AtomicBool::new(false);

type Output = Box<dyn Write + Send>;

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// Opens a report's file and leaves it as it is, unless it is an input or another report's.
fn open(path: &Path, in_use: &mut Vec<PathBuf>) -> Result<Option<File>, Error> {
    let identity = || path.canonicalize().unwrap_or_else(|_| path.into());
    if in_use.contains(&identity()) && (is_stdout(path) || path.is_file()) {
        return Err(format!("will not write a report to {}, which this run also uses", path.display()).into());
    }
    // `run --json suite.yaml` most likely lacks the report's name.
    let is_suite =
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"));
    if is_suite && path.is_file() {
        return Err(format!(
            "will not write a report over the suite {}; give the report a name of its own",
            path.display()
        )
        .into());
    }
    let file = (!is_stdout(path)).then(|| File::options().append(true).create(true).open(path)).transpose();
    in_use.push(identity());
    Ok(file.map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}

fn emptied(file: Option<File>) -> io::Result<Output> {
    let Some(file) = file else { return Ok(Box::new(io::stdout())) };
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    Ok(Box::new(file))
}

/// Each report, with the name of its file if it has one.
type Reports<'a> = Vec<(Option<&'a PathBuf>, Box<dyn Report>)>;

fn open_reports(arguments: &Run) -> Result<Reports<'_>, Error> {
    let inputs = arguments.selection.sources.iter().chain(arguments.backends.iter().map(|spec| &spec.target));
    let inputs = inputs.map(Path::new).chain(arguments.selection.known_bugs.iter().map(PathBuf::as_path));
    let mut in_use: Vec<PathBuf> = inputs.filter_map(|input| input.canonicalize().ok()).collect();
    let mut reports: Reports = Vec::new();
    // An earlier report is emptied only once every file has opened.
    let [json, junit] =
        [&arguments.json, &arguments.junit].map(|path| path.as_ref().map(|path| open(path, &mut in_use)).transpose());
    let (json, junit) = (json?, junit?);
    if let Some(file) = json {
        reports.push((arguments.json.as_ref(), Box::new(Json::new(emptied(file)?))));
    }
    if let Some(file) = junit {
        reports.push((arguments.junit.as_ref(), Box::new(Junit::new(emptied(file)?))));
    }
    let out: Output =
        if in_use.iter().any(|path| is_stdout(path)) { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
    reports.push((None, Box::new(Terminal::new(out, arguments.verbose, io::stdout().is_terminal()))));
    Ok(reports)
}

fn exit_status(summary: &Summary) -> u8 {
    if summary.interrupted {
        status::INTERRUPTED
    } else if summary.failures() > 0 {
        status::FAILURES
    } else if !summary.checked_anything() || !summary.unavailable.is_empty() {
        status::NOTHING_CHECKED
    } else {
        status::OK
    }
}

pub fn run(arguments: &Run, launch: &Launch) -> Result<u8, Error> {
    let plan = arguments.selection.plan()?;
    let specs = or_embedded(&arguments.backends);
    let targets: Vec<Target> = specs.iter().map(|spec| Target::new(spec, launch.clone())).collect();
    let settings = Settings {
        seed: arguments.seed,
        jobs: arguments.jobs.map(usize::from),
        timeout: arguments.timeout,
        budget: arguments.budget,
        all_fills: arguments.all_fills,
        strict: arguments.strict,
        against: arguments.against.as_ref().map(|spec| Target::new(spec, launch.clone())),
    };

    ctrlc::set_handler(|| STOP.store(true, Ordering::Relaxed))?;
    let mut reports = open_reports(arguments)?;
    let mut write_error = None;
    // A report that cannot be written drops out, and the others and the verdict still stand.
    let mut sink = |event: &_| {
        reports.retain_mut(|(path, report)| {
            let Err(error) = report.record(event) else { return true };
            write_error = path.map(|path| format!("cannot write {}: {error}", path.display())).or(write_error.take());
            false
        });
    };
    let summary = kernelproof_runner::run(&targets, &plan, &settings, &STOP, &mut sink);

    if arguments.backends.is_empty() {
        let has_driver = Path::new("/proc/driver/nvidia").exists() || Path::new("/dev/nvidiactl").exists();
        let is_other = |name: &String| !EMBEDDED.contains(&name.as_str()) && (name != "cuda" || has_driver);
        let others: Vec<String> = discover().into_iter().filter(is_other).collect();
        if !others.is_empty() {
            let _ = writeln!(
                io::stderr(),
                "\nalso on this machine, to check with -b:\n  {}",
                printable(&others.join("\n  "))
            );
        }
    }
    write_error.map_or(Ok(exit_status(&summary)), |error| Err(error.into()))
}
