//! Building plugins and running commands.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const KERNELPROOF: &str = env!("CARGO_BIN_EXE_kernelproof");
pub const CASE: &str = "matmul:f32:m=3,n=4,k=5";
/// Hides any GPU.
pub const NO_GPU: (&str, &str) = ("CUDA_VISIBLE_DEVICES", "");

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// How a command ended.
pub struct Ended {
    pub status: i32,
    pub stdout: String,
    /// Both streams.
    pub text: String,
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let text = stdout.clone() + &String::from_utf8_lossy(&output.stderr);
        Self { status: output.status.code().unwrap_or(-1), stdout, text }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text.contains(words), "`{words}` is not in:\n{}", self.text);
        self
    }

    /// The events of this kind, from a run with `--json -`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["event"] == kind).collect()
    }

    #[track_caller]
    pub fn only_case(&self) -> Value {
        let [case] = self.events("case").try_into().unwrap_or_else(|_| panic!("not one case:\n{}", self.text));
        case
    }
}

/// A folder to work in, which is also the plugin search path.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The command under test is the first `kernelproof` on its `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let (own, inherited) = (Path::new(KERNELPROOF).parent().unwrap(), std::env::var_os("PATH").unwrap());
        let path = std::env::join_paths([own.into()].into_iter().chain(std::env::split_paths(&inherited))).unwrap();
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("KERNELPROOF_PLUGIN_PATH", self.0.path()).env("PATH", path).envs([NO_GPU]);
        command
    }

    pub fn shell(&self, script: &str) -> Ended {
        Ended::of(self.command("sh").args(["-ec", script]))
    }

    /// Builds a source from beside these tests as `NAME.so`.
    pub fn build(&self, source: &str, name: &str, defines: &[&str]) -> &Self {
        let mut cc = self.command("cc");
        cc.args(["-std=gnu99", "-shared", "-fPIC", "-fvisibility=hidden", "-I"]).arg(in_repository("include"));
        cc.args(defines.iter().map(|define| format!("-D{define}")));
        cc.arg(in_repository("crates/kernelproof/tests/plugins").join(source)).args(["-o", &format!("{name}.so")]);
        Ended::of(&mut cc).exits(0);
        self
    }

    /// `kernelproof run` with JSON on its standard output. Spaces separate the arguments.
    pub fn run(&self, arguments: &str) -> Ended {
        Ended::of(self.command(KERNELPROOF).args(["run", "--json", "-"]).args(arguments.split(' ')))
    }
}
