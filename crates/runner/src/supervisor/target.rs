//! A backend as the supervisor sees it: a name, a program to start, and a way to repeat a case.

use std::sync::atomic::AtomicBool;

use kernelproof_backends::Spec;
use kernelproof_ops::ContractPatch;

use super::Settings;
use crate::worker::{Job, Launch, Worker};

#[derive(Clone, Debug)]
pub struct Target {
    /// As reports show it and as the worker is told it.
    pub name: String,
    pub launch: Launch,
    /// Declared for every case, on top of what a suite declares.
    pub contract: ContractPatch,
    /// Words a command that repeats a failure.
    pub repeat: fn(&Repeat) -> String,
}

/// What it takes to repeat a failure.
#[derive(Debug)]
pub struct Repeat<'a> {
    pub target: &'a Target,
    pub settings: &'a Settings,
    /// To be run in this order, in one worker.
    pub cases: &'a [&'a str],
    /// The options that select the variant that failed.
    pub variant: Option<&'a str>,
    pub contract: ContractPatch,
    pub all_fills: bool,
}

impl Repeat<'_> {
    /// A `kernelproof run` command line.
    pub fn command(&self) -> String {
        let mut backend = self.target.name.clone();
        for option in self.variant.iter().flat_map(|variant| variant.split(',')) {
            let key = option.split_inclusive('=').next().unwrap_or(option);
            let others = backend.split(',').filter(|given| !given.starts_with(key));
            backend = others.chain([option]).collect::<Vec<_>>().join(",");
        }
        let declared = self.target.contract.entries();
        for (key, value) in self.contract.entries().into_iter().filter(|entry| !declared.contains(entry)) {
            backend += &format!(",contract.{key}={value}");
        }
        let mut words = vec!["kernelproof run -b".into(), quoted(&backend)];
        words.extend(self.cases.iter().map(|case| quoted(case)));
        words.extend((self.cases.len() > 1).then(|| "-j 1".into()));
        words.extend((self.settings.seed != 0).then(|| format!("--seed {}", self.settings.seed)));
        words.extend(self.settings.timeout.map(|timeout| format!("--timeout {}", timeout.as_secs_f64())));
        words.extend(self.settings.against.iter().map(|other| format!("--against {}", quoted(&other.name))));
        words.extend(self.all_fills.then(|| "--all-fills".into()));
        words.extend(self.settings.strict.then(|| "--strict".into()));
        words.join(" ")
    }
}

/// shlex also quotes `=` and `,`, which need it only in a command's first word or within braces.
pub fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=,.:/".contains(c));
    shlex::try_quote(word).ok().filter(|_| !is_plain).unwrap_or(word.into()).into_owned()
}

impl Target {
    /// A backend named on the command line, whose workers `launch` starts unless it has its own.
    pub fn new(spec: &Spec, mut launch: Launch) -> Self {
        if let Some((program, arguments)) = spec.own_worker() {
            (launch.program, launch.arguments) = (program, arguments);
        }
        let unset = spec.family.environment.iter().filter(|(name, _)| std::env::var_os(name).is_none());
        launch.environment.extend(unset.map(|&(name, value)| (name.into(), value.into())));
        launch.environment.extend(spec.environment.iter().cloned());
        let briefing = spec.briefing(&|variable| {
            let mut launch = launch.clone();
            launch.environment.push(variable);
            Ok(Worker::start(&launch, &spec.to_string(), 0, 0, &AtomicBool::new(false))?.profile.description.clone())
        });
        launch.environment.extend(briefing);
        Self { name: spec.to_string(), launch, contract: spec.contract, repeat: |repeat| repeat.command() }
    }

    pub(super) fn start(&self, number: usize, seed: u64, stop: &AtomicBool) -> Result<Worker, String> {
        Worker::start(&self.launch, &self.name, number, seed, stop)
    }

    /// The command that repeats `job`, after `predecessor` if there is one.
    pub(super) fn repeat_command(
        &self,
        settings: &Settings,
        predecessor: Option<&str>,
        job: &Job,
        variants: &[String],
    ) -> String {
        let cases: Vec<&str> = predecessor.into_iter().chain([job.case.as_str()]).collect();
        let variant = variants.last().and_then(|variant| variant.split(' ').next());
        (self.repeat)(&Repeat {
            target: self,
            settings,
            cases: &cases,
            variant,
            contract: job.contract,
            all_fills: job.all_fills,
        })
    }
}
