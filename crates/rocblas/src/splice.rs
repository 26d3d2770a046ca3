//! Replaces include lines by the files that they name, before any parsing.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernelproof_input::yaml::Position;
use kernelproof_input::{Budget, OpenFiles, Place, Problem, Text};

/// The file that an include line names.
pub fn included_name(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("include")?.trim_start().strip_prefix(':')?.trim_start();
    let name = rest.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c)).next()?;
    Some(name).filter(|name| !name.is_empty())
}

/// Looks for `name` beside the file `from`, and then in each directory of `search`.
pub fn find(name: &str, from: &Path, search: &[PathBuf]) -> Option<PathBuf> {
    let directories = from.parent().into_iter().chain(search.iter().map(PathBuf::as_path));
    directories.map(|directory| directory.join(name)).find(|path| path.is_file())
}

/// Lines of the spliced text that come from one file, one after another.
struct Stretch {
    first_line: u32,
    file: Arc<str>,
    line_in_file: usize,
}

#[derive(Default)]
pub struct Origins(Vec<Stretch>);

impl Origins {
    pub fn place(&self, at: Position) -> Place {
        let stretch = &self.0[self.0.partition_point(|stretch| stretch.first_line <= at.line).saturating_sub(1)];
        let line = stretch.line_in_file + at.line.saturating_sub(stretch.first_line) as usize;
        Place::File { name: stretch.file.clone(), line, column: at.column as usize }
    }
}

pub struct Splicer<'a> {
    pub text: String,
    pub origins: Origins,
    search: &'a [PathBuf],
    budget: &'a mut Budget,
    open_files: OpenFiles,
    finished_lines: u32,
}

impl<'a> Splicer<'a> {
    pub fn new(search: &'a [PathBuf], budget: &'a mut Budget) -> Self {
        let (text, origins, open_files) = Default::default();
        Self { text, origins, search, budget, open_files, finished_lines: 0 }
    }

    pub fn add_file(&mut self, path: &Path, named_at: &Place) -> Result<(), Problem> {
        let text = Text::read_yaml(path, named_at, self.budget)?;
        self.add(path, &text, named_at)
    }

    pub fn add(&mut self, path: &Path, text: &str, named_at: &Place) -> Result<(), Problem> {
        self.open_files.enter(path, named_at)?;
        let file: Arc<str> = path.to_string_lossy().into();
        self.resume(&file, 1);
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            let Some(name) = included_name(line) else {
                self.text.push_str(line);
                self.finished_lines += u32::from(line.ends_with('\n'));
                continue;
            };
            let place = Place::File { name: file.clone(), line: number, column: 1 };
            let found = find(name, path, self.search).ok_or_else(|| place.problem(not_found(name, path)))?;
            self.add_file(&found, &place)?;
            self.resume(&file, number + 1);
        }
        self.open_files.leave();
        Ok(())
    }

    fn resume(&mut self, file: &Arc<str>, line_in_file: usize) {
        self.origins.0.push(Stretch { first_line: self.finished_lines + 1, file: file.clone(), line_in_file });
    }
}

fn not_found(name: &str, from: &Path) -> String {
    // Where rocBLAS's tree has the files that its suites share.
    let usual = from.parent().unwrap_or(from).join("../include");
    let remedy = match usual.join(name).is_file() {
        true => format!("add `-I {}`", usual.display()),
        false => "name its directory with `-I DIR`".into(),
    };
    format!("cannot find `{name}` beside this file or in an include directory; {remedy}")
}
