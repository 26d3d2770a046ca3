//! Starting, joining and ending worker processes.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

/// A two-way byte stream. It is the worker's standard input, which leaves its output to kernels.
pub type Channel = UnixStream;

/// Starts a worker in a process group of its own, so that Ctrl-C reaches the supervisor alone.
pub fn spawn_worker(mut command: Command, output: &File) -> io::Result<(Child, Channel)> {
    let (ours, theirs) = UnixStream::pair()?;
    command.stdin(OwnedFd::from(theirs)).stdout(output.try_clone()?).stderr(output.try_clone()?).process_group(0);
    Ok((command.spawn()?, ours))
}

/// Takes the channel over from standard input, and arranges to die with the supervisor, quickly.
pub fn become_worker() -> io::Result<Channel> {
    let channel = io::stdin().as_fd().try_clone_to_owned()?;
    let null = File::open("/dev/null")?;
    // SAFETY: plain system calls on this process, with valid arguments.
    unsafe {
        libc::dup2(null.as_raw_fd(), libc::STDIN_FILENO);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
    }
    Ok(channel.into())
}

/// Ends a worker and whatever it started. One that is already dying keeps its own status.
pub fn kill_worker(child: &mut Child) -> io::Result<ExitStatus> {
    // SAFETY: a plain system call. The group's number cannot be reused while it has a member.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    child.wait()
}

/// Writes out what C code has printed and not flushed.
pub fn flush_c_streams() {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Such as `was killed by SIGSEGV (invalid memory access)`.
pub fn describe_exit(status: ExitStatus) -> String {
    let signal = match status.signal() {
        None => return format!("called exit({})", status.code().unwrap_or_default()),
        Some(libc::SIGSEGV) => "SIGSEGV (invalid or misaligned memory access)",
        Some(libc::SIGBUS) => "SIGBUS (bus error)",
        Some(libc::SIGABRT) => "SIGABRT (abort)",
        Some(libc::SIGILL) => "SIGILL (illegal instruction)",
        Some(libc::SIGFPE) => "SIGFPE (arithmetic fault)",
        Some(libc::SIGKILL) => "SIGKILL (perhaps for lack of memory)",
        Some(other) => return format!("was killed by signal {other}"),
    };
    format!("was killed by {signal}")
}
