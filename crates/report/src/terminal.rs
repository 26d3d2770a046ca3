//! What a person reads: a progress bar on a terminal, plain lines when piped, and failures at the end.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use kernelproof_ops::Outcome;
use kernelproof_runner::{CaseResult, Event, Summary, Unmapped};

use crate::Report;
use crate::groups::Groups;
use crate::text::{counted, printable};

/// Without a bar, a line this often shows that the run is alive.
const QUIET_LIMIT: Duration = Duration::from_secs(30);

pub struct Terminal<W> {
    out: W,
    verbose: bool,
    is_live: bool,
    bar: ProgressBar,
    groups: Groups,
    cases_each: u64,
    last_line: Instant,
}

impl<W: Write> Terminal<W> {
    /// The bar goes to standard error, if `with_bar` and that is a terminal.
    pub fn new(out: W, verbose: bool, with_bar: bool) -> Self {
        let target = if with_bar { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let style = ProgressStyle::with_template("{elapsed:>4} {wide_bar} {human_pos}/{human_len} cases")
            .expect("a valid template");
        let bar = ProgressBar::with_draw_target(None, target).with_style(style);
        Self { out, verbose, is_live: true, bar, groups: Groups::default(), cases_each: 0, last_line: Instant::now() }
    }

    /// For text that is read only when the run is over.
    pub fn without_progress(self) -> Self {
        Self { is_live: false, ..self }
    }

    pub fn groups(&self) -> &Groups {
        &self.groups
    }

    fn say(&mut self, text: &str) -> io::Result<()> {
        self.last_line = Instant::now();
        self.bar.suspend(|| writeln!(self.out, "{}", printable(text)))
    }

    fn case(&mut self, result: &CaseResult) -> io::Result<()> {
        self.bar.inc(1);
        let is_new_symptom = self.groups.add(result);
        let CaseResult { outcome, backend, case, .. } = result;
        if let Some(ulps) = result.worst_ulps {
            self.say(&format!("  {case}: the worst error is {ulps:.2} ULPs"))?;
        }
        if self.verbose {
            let gap = if result.name.is_empty() { "" } else { "  " };
            self.say(format!("{outcome:<12} {backend}  {case}{gap}{}  {}", result.name, result.detail).trim_end())
        } else if !self.is_live {
            Ok(())
        } else if is_new_symptom && self.cases_each > 1 {
            self.say(&format!("  {outcome}  {case}: {}", result.symptom))
        } else if self.bar.is_hidden() && self.last_line.elapsed() > QUIET_LIMIT {
            self.say(&format!(
                "  {} of {} done",
                HumanCount(self.bar.position()),
                counted(self.bar.length().unwrap_or(0), "case")
            ))
        } else {
            Ok(())
        }
    }

    fn summary(&mut self, summary: &Summary) -> io::Result<()> {
        self.bar.finish_and_clear();
        for paragraph in self.groups.failures() {
            self.say(&format!("\n{paragraph}"))?;
        }
        self.say("")?;
        for line in self.groups.reasons() {
            self.say(&line)?;
        }
        let tally = |keep: fn(Outcome) -> bool| {
            let counts = summary.counts.iter().filter(|(outcome, _)| keep(**outcome));
            counts.map(|(outcome, &count)| format!("{} {outcome}", HumanCount(count))).collect::<Vec<_>>()
        };
        let mut parts = vec![format!("{} passed", HumanCount(summary.count(Outcome::Pass)))];
        parts.push(match summary.failures() {
            0 => "none failed".into(),
            failures => format!("{} failed ({})", HumanCount(failures), tally(Outcome::is_failure).join(", ")),
        });
        parts.extend(tally(|outcome| outcome > Outcome::Pass));
        let calls = counted(summary.calls, "checked call");
        self.say(&format!(
            "{}; {calls} in {:.2} s, {:.2} s of them in kernels",
            parts.join(", "),
            summary.seconds,
            summary.kernel_seconds
        ))?;
        if summary.compared > 0 {
            self.say(&format!("{} equal the other backend's, bit for bit", counted(summary.compared, "output")))?;
        }
        if summary.interrupted {
            let left = self.bar.length().unwrap_or(0).saturating_sub(summary.counts.values().sum());
            self.say(&format!("interrupted: {} did not run", counted(left, "case")))?;
        } else if !summary.unavailable.is_empty() {
            self.say(&format!("unavailable: {}", summary.unavailable.join(", ")))?;
        } else if !summary.checked_anything() {
            self.say(if self.cases_each == 0 {
                "nothing was checked: the selection matches no case"
            } else {
                "nothing was checked"
            })?;
        }
        self.out.flush()
    }
}

impl<W: Write + Send> Report for Terminal<W> {
    fn record(&mut self, event: &Event) -> io::Result<()> {
        match event {
            &Event::Run { cases, backends, seed, .. } => {
                self.cases_each = cases;
                self.bar.set_length(cases * backends as u64);
                if !self.bar.is_hidden() {
                    self.bar.enable_steady_tick(Duration::from_millis(250));
                }
                let heading =
                    format!("{} on {}, seed {seed}", counted(cases, "case"), counted(backends as u64, "backend"));
                if self.is_live { self.say(&heading) } else { Ok(()) }
            }
            Event::Backend { backend, available, detail, cases } => {
                self.bar.dec_length(self.cases_each);
                self.bar.inc_length(*cases);
                let fitted = if *cases == self.cases_each {
                    String::new()
                } else {
                    format!("; the sweeps fitted to it have {}", counted(*cases, "case"))
                };
                self.say(&if *available {
                    format!("{backend}: {detail}{fitted}")
                } else {
                    format!("{backend} is unavailable: {detail}")
                })
            }
            Event::Case(result) => self.case(result),
            Event::Unmapped(Unmapped { name, backend, outcome, detail, .. }) => {
                self.bar.inc(1);
                self.groups.add_reason(backend, *outcome, detail, detail);
                if self.verbose { self.say(&format!("{outcome:<12} {backend}  {name}  {detail}")) } else { Ok(()) }
            }
            Event::Summary(summary) => self.summary(summary),
        }
    }
}
