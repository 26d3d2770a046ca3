//! The supervisor's hold on one worker process.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kernelproof_backends::Fault;
use kernelproof_backends::platform::{Channel, describe_exit, kill_worker, spawn_worker};
use kernelproof_ops::{Case, Outcome};

use super::serve::take_output;
use super::slate::{Phase, Slate};
use super::wire::{Greeting, Job, Profile, Setup, Verdict, send};

const POLL: Duration = Duration::from_millis(20);
/// For loading a backend, compiling a kernel, or the harness's own steps.
const LONG_DEADLINE: Duration = Duration::from_secs(300);
/// A kernel that prints without end must not fill the disk.
const MAX_OUTPUT_BYTES: u64 = 16 << 20;

/// How to start a program that calls [`serve`](super::serve).
#[derive(Clone, Debug)]
pub struct Launch {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub environment: Vec<(String, String)>,
}

impl Launch {
    /// How long its backend may take to load.
    fn load_deadline(&self) -> Duration {
        const SECONDS: &str = "KERNELPROOF_LOAD_TIMEOUT";
        let own = self.environment.iter().rfind(|(name, _)| name == SECONDS).map(|(_, value)| value.clone());
        let seconds = own.or_else(|| std::env::var(SECONDS).ok()).and_then(|seconds| seconds.parse().ok());
        seconds.map_or(LONG_DEADLINE, Duration::from_secs)
    }
}

/// How long one call may take.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    pub call: Duration,
    /// For a call that may have to compile its kernel.
    pub first_call: Duration,
}

pub struct Worker {
    child: Child,
    channel: Channel,
    slate: Slate,
    output: File,
    pub profile: Profile,
    /// How long it took to start, which is what its death costs.
    pub start_time: Duration,
    /// False once it must get no more jobs.
    pub usable: bool,
}

enum Ending {
    Reported,
    Died,
    Overran(Duration),
    Stopped,
}

impl Worker {
    /// Starts a worker and waits for its backend to load. The error says why that is unavailable.
    pub fn start(launch: &Launch, backend: &str, number: usize, seed: u64, stop: &AtomicBool) -> Result<Self, String> {
        let start = Instant::now();
        let spawn = || {
            let [slate, output] =
                [false, true].map(|append| tempfile::Builder::new().prefix("kernelproof").append(append).tempfile());
            let ((slate, slate_path), (output, output_path)) = (slate?.into_parts(), output?.into_parts());
            let slate = Slate::map(&slate)?;
            let mut command = Command::new(&launch.program);
            command.args(&launch.arguments).envs(launch.environment.iter().cloned());
            let (child, channel) = spawn_worker(command, &output)?;
            let mut worker = Self {
                child,
                channel,
                slate,
                output,
                profile: Profile::default(),
                start_time: Duration::ZERO,
                usable: true,
            };
            worker.channel.set_read_timeout(Some(POLL))?;
            let setup = Setup {
                version: env!("CARGO_PKG_VERSION").into(),
                backend: backend.into(),
                worker: number,
                seed,
                slate: slate_path.to_path_buf(),
                output: output_path.to_path_buf(),
            };
            let ending = worker.ask(&setup, &|_, _| launch.load_deadline(), stop);
            io::Result::Ok((worker, ending))
        };
        let (mut worker, ending) =
            spawn().map_err(|error| format!("cannot start {}: {error}", launch.program.display()))?;
        let problem = match (ending, worker.slate.take::<Greeting>().pop()) {
            (_, Some(greeting)) => {
                (worker.profile, worker.start_time) = (greeting?, start.elapsed());
                return Ok(worker);
            }
            (Ending::Overran(limit), _) => format!("it did not load within {} s", limit.as_secs()),
            (Ending::Stopped, _) => "the run was stopped while it loaded".into(),
            _ => format!("while loading, it {}", worker.end()),
        };
        Err(format!("{problem}\n{}", take_output(&worker.output).unwrap_or_default()).trim_end().into())
    }

    /// Runs the first of `jobs`, or more. A worker that dies or hangs gives its job a verdict too,
    /// so there is none only if the run was stopped.
    pub fn run(&mut self, jobs: &[(&Case, Job, Deadline)], stop: &AtomicBool) -> Vec<Verdict> {
        let deadline = |done: usize, phase| match (jobs.get(done), phase) {
            (Some(job), Phase::Kernel) => job.2.call,
            (Some(job), Phase::FirstCall) => job.2.first_call,
            (job, _) => job.map_or(LONG_DEADLINE, |job| job.2.call.max(LONG_DEADLINE)),
        };
        let ending = self.ask(&jobs.iter().map(|job| &job.1).collect::<Vec<_>>(), &deadline, stop);
        let exit = (!matches!(ending, Ending::Reported)).then(|| self.end());
        let mut verdicts: Vec<Verdict> = self.slate.take();
        verdicts.truncate(jobs.len());
        self.usable &= !verdicts.iter().filter_map(|verdict| verdict.fault.as_ref()).any(|fault| fault.fatal);
        let phase = self.slate.header().progress.read().1;
        let fault = match (ending, exit) {
            (Ending::Overran(limit), _) => Fault::new(
                Outcome::Timeout,
                "no answer",
                format!("a call did not return within {:.3} s", limit.as_secs_f64()),
            ),
            (Ending::Died, Some(exit)) if phase == Phase::Harness => {
                Fault::new(Outcome::Crash, exit.clone(), format!("the worker {exit}, between calls"))
            }
            (Ending::Died, Some(exit)) => Fault::new(Outcome::Crash, exit.clone(), format!("the kernel {exit}")),
            (Ending::Reported, _) if verdicts.is_empty() => {
                self.end();
                Fault::plain(Outcome::Crash, "the worker's report was overwritten")
            }
            _ => return verdicts,
        };
        if let Some((case, ..)) = jobs.get(verdicts.len()) {
            let operands = case.operands();
            let strayed = self.slate.header().trap.violation().filter(|violation| violation.operand < operands.len());
            let fault = strayed.map_or(fault, |violation| violation.to_fault(&operands)).fatal();
            verdicts.push(Verdict { output: take_output(&self.output).unwrap_or_default(), ..fault.into() });
        }
        verdicts
    }

    /// Sends a message and waits for the report. `deadline` gets the jobs done and the phase.
    fn ask(
        &mut self,
        message: &impl serde::Serialize,
        deadline: &dyn Fn(usize, Phase) -> Duration,
        stop: &AtomicBool,
    ) -> Ending {
        if send(&mut self.channel, message).is_err() {
            return Ending::Died;
        }
        let header = self.slate.header();
        let (mut last_step, mut since) = (header.progress.read().0, Instant::now());
        loop {
            match self.channel.read(&mut [0]) {
                Ok(1) => return Ending::Reported,
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                }
                _ => return Ending::Died,
            }
            let (step, phase) = header.progress.read();
            let limit = deadline(header.records(), phase);
            if stop.load(Ordering::Relaxed) {
                return Ending::Stopped;
            } else if !matches!(self.child.try_wait(), Ok(None)) {
                return Ending::Died;
            } else if step != last_step {
                (last_step, since) = (step, Instant::now());
            } else if since.elapsed() > limit && header.progress.read().0 == step {
                return Ending::Overran(limit);
            }
            if self.output.metadata().is_ok_and(|file| file.len() > MAX_OUTPUT_BYTES) {
                let _ = self.output.set_len(0);
            }
        }
    }

    /// Ends the process, and says how it went.
    fn end(&mut self) -> String {
        self.usable = false;
        kill_worker(&mut self.child).map_or_else(|error| format!("was lost: {error}"), describe_exit)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}
