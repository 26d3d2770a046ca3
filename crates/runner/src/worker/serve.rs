//! The loop that a worker runs.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use kernelproof_backends::platform::{become_worker, flush_c_streams, record_traps_in};
use kernelproof_backends::{Backend, Rig};

use super::slate::{Progress, Slate};
use super::wire::{Greeting, Job, Profile, Setup, receive};
use crate::check::Checker;

/// A worker reports back after this long, even with jobs left, so that results keep coming.
const TURN: Duration = Duration::from_millis(250);
/// The most that is kept of what a kernel prints, and of a message from a backend.
const MAX_TEXT: usize = 8 << 10;

static PROGRESS: OnceLock<&Progress> = OnceLock::new();

/// Says, from any thread of a worker, that the present call is compiling and has not hung.
pub fn still_compiling() {
    PROGRESS.get().inspect(|progress| progress.tick());
}

/// Takes what has been printed to `file`, or the end of it.
pub(super) fn take_output(mut file: &File) -> io::Result<String> {
    let len = file.seek(SeekFrom::End(0))?;
    let mut bytes = Vec::new();
    if len > 0 {
        file.seek(SeekFrom::Start(len.saturating_sub(MAX_TEXT as u64)))?;
        file.take(MAX_TEXT as u64).read_to_end(&mut bytes)?;
        file.set_len(0)?;
    }
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}

fn cut(text: &mut String) {
    text.truncate(text.floor_char_boundary(MAX_TEXT));
}

/// Serves a supervisor, which started this process, until it hangs up.
///
/// `open` gets the backend's name as the supervisor has it, and this worker's number.
pub fn serve(open: impl FnOnce(&str, usize) -> Result<Box<dyn Backend>, String>) -> io::Result<()> {
    let mut channel = become_worker()?;
    let setup: Setup = receive(&mut channel)?;
    // Both files live on through their handles alone, so nothing is left behind however we end.
    let take_file =
        |path: &Path| File::options().read(true).write(true).open(path).inspect(|_| drop(std::fs::remove_file(path)));
    let slate: &'static Slate = Box::leak(Box::new(Slate::map(&take_file(&setup.slate)?)?));
    let output = take_file(&setup.output)?;
    let printed = || {
        flush_c_streams();
        io::stdout().flush()?;
        take_output(&output)
    };

    PROGRESS.get_or_init(|| &slate.header().progress);
    let opened = match env!("CARGO_PKG_VERSION") {
        ours if ours == setup.version => open(&setup.backend, setup.worker),
        ours => Err(format!(
            "its worker has kernelproof {ours}, and this is {}; install the same version in both",
            setup.version
        )),
    };
    let profile = |backend: &dyn Backend| Profile {
        description: backend.describe(),
        workers: backend.workers(),
        offers: backend.offers(),
    };
    let mut greeting: Greeting = opened.as_deref().map(profile).map_err(Clone::clone);
    let (Ok(Profile { description: text, .. }) | Err(text)) = &mut greeting;
    cut(text);
    printed()?;
    slate.append(&greeting);
    channel.write_all(&[0])?;
    let Ok(backend) = opened else { return Ok(()) };

    let mut checker = Checker { rig: Rig::new(backend), seed: setup.seed, progress: &slate.header().progress };
    while let Ok(jobs) = receive::<Vec<Job>>(&mut channel) {
        // A library may set its own handlers at any time, not only while it loads.
        record_traps_in(&slate.header().trap);
        let start = Instant::now();
        for job in &jobs {
            let mut verdict = checker.check(job);
            verdict.output = printed()?;
            verdict.fault.iter_mut().flat_map(|fault| [&mut fault.symptom, &mut fault.detail]).for_each(cut);
            if !slate.append(&verdict) || verdict.fault.is_some_and(|fault| fault.fatal) || start.elapsed() > TURN {
                break;
            }
        }
        channel.write_all(&[0])?;
    }
    Ok(())
}
