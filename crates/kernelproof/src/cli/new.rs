//! `kernelproof new`. A starter is an example, with its paths into this repository made its own.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use kernelproof_runner::quoted;

use super::{Error, status};

#[derive(Debug, Args)]
pub struct New {
    language: Language,
    /// Where to write it. No file is overwritten [default: kernelproof-LANGUAGE]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// For Rust, the checkout or git repository to depend on [default: the source of this binary]
    #[arg(long, value_name = "PATH | URL")]
    source: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Language {
    C,
    Cuda,
    Rust,
    Python,
}

/// The names and texts of files under a folder of the repository.
macro_rules! files {
    ($folder:literal: $($name:literal),*) => {
        vec![$(($name, include_str!(concat!("../../../../", $folder, $name)))),*]
    };
}

/// How the examples reach the rest of the repository.
const CMAKE_HELPER: &str = "../../cmake/";
const DEPENDENCY: &str = r#"{ path = "../../crates/kernelproof" }"#;

impl Language {
    fn files(self) -> Vec<(&'static str, &'static str)> {
        let plugin = |own| [own, files!("": "include/kernelproof.h", "cmake/Kernelproof.cmake")].concat();
        match self {
            Self::C => plugin(files!("examples/c/": "matmul.c", "CMakeLists.txt")),
            Self::Cuda => plugin(files!("examples/cuda/": "matmul.cu", "CMakeLists.txt")),
            Self::Rust => {
                files!("examples/rust/": "Cargo.toml", "src/lib.rs", "tests/sweep.rs", "tests/combinations.rs")
            }
            Self::Python => files!("examples/numpy/": "matmul.py"),
        }
    }

    fn next_commands(self) -> &'static [&'static str] {
        match self {
            Self::C => &[
                "cc -O2 -shared -fPIC -Iinclude matmul.c -o matmul.so",
                "kernelproof run -b plugin:matmul.so",
                "# or with CMake: cmake -B build && cmake --build build --target quick-check",
            ],
            Self::Cuda => &[
                "nvcc -arch=native -shared -Xcompiler -fPIC -Iinclude matmul.cu -o matmul.so",
                "kernelproof run -b plugin:matmul.so",
                "# or with CMake: cmake -B build && cmake --build build --target quick-check",
            ],
            Self::Rust => &["cargo test --release"],
            Self::Python => &["kernelproof run -b python:matmul.py"],
        }
    }
}

/// The starter's dependency on this crate, which no registry has.
fn dependency(source: Option<&str>) -> Result<String, String> {
    // JSON's escapes are TOML's too.
    let entry = |key, value: &str| format!("{{ {key} = {} }}", serde_json::Value::from(value));
    if let Some(url) = source.filter(|source| source.contains("://")) {
        return Ok(entry("git", url));
    }
    let given = Path::new(source.unwrap_or(env!("CARGO_MANIFEST_DIR")));
    let is_ours = |folder: &PathBuf| {
        fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|text| text.contains("\nname = \"kernelproof\""))
    };
    let found = [given.join("crates/kernelproof"), given.into()].into_iter().find(is_ours);
    found.and_then(|folder| Some(entry("path", folder.canonicalize().ok()?.to_str()?))).ok_or_else(|| {
        format!("kernelproof's source is not in {}; name a checkout or a git URL with --source", given.display())
    })
}

pub fn new(arguments: &New) -> Result<u8, Error> {
    let New { language, folder, source } = arguments;
    if source.is_some() && *language != Language::Rust {
        return Err("--source is only for the Rust starter".into());
    }
    let folder = folder.clone().unwrap_or_else(|| format!("kernelproof-{language:?}").to_lowercase().into());
    let mut files = Vec::new();
    for (name, text) in language.files() {
        let text = match name {
            "CMakeLists.txt" => text.replace(CMAKE_HELPER, "cmake/"),
            // An empty workspace keeps it building inside someone else's.
            "Cargo.toml" => text.replace(DEPENDENCY, &dependency(source.as_deref())?) + "\n[workspace]\n",
            _ => text.into(),
        };
        files.push((folder.join(name), text));
    }
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(format!("{} exists already, so nothing was written", path.display()).into());
    }
    for (path, text) in &files {
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            File::create_new(path)?.write_all(text.as_bytes())
        };
        write().map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    let written: String = files.iter().map(|(path, _)| format!("wrote {}\n", path.display())).collect();
    let (folder, commands) = (quoted(&folder.to_string_lossy()), language.next_commands().join("\n    "));
    writeln!(io::stdout(), "{written}\nNext:\n    cd {folder}\n    {commands}")?;
    Ok(status::OK)
}
