//! Finding and loading plugins, and the reasons given when that fails.

use std::collections::HashSet;
use std::fs;

use crate::support::{CASE, Folder};

/// What `tables.c` is built with, and what must be said of it.
const INCOMPATIBLE: &[(&[&str], &str)] = &[
    // The table must not be asked for.
    (&[r#"ABI="2.0.0""#, "EDIT=abort()"], "built for ABI 2.0.0, and this kernelproof has 1."),
    (&[r#"ABI="0.9.0""#], "built for ABI 0.9.0"),
    (&[r#"ABI="1.0""#], "`1.0` is not MAJOR.MINOR.PATCH"),
    (&[r#"ABI="1.+0.0""#], "`1.+0.0` is not MAJOR.MINOR.PATCH"),
    (&["ABI=NULL"], "its ABI version is null"),
    (&["NO_VERSION"], "exports no `kernelproof_abi_version`"),
    (&["NO_TABLE"], "exports no `kernelproof_plugin`"),
    (&["EDIT=undefined_function()"], "undefined symbol: undefined_function"),
    (&["ON_LOAD=abort()"], "while loading, it was killed by SIGABRT"),
    (&["EDIT=p.version=(char*)8"], "while loading, it was killed by SIGSEGV"),
    (&["EDIT=return NULL"], "its table is null"),
    (&["EDIT=p.size=0"], "its table gives its size as 0"),
    (&["EDIT=p.name=NULL"], "its name is null"),
    (&[r#"EDIT=p.name="a,b""#], "its name `a,b` is not made of letters"),
    (&[r#"EDIT=p.version="\xff""#], "its version is not UTF-8"),
    (&["EDIT=p.kernels=NULL"], "in kernel 0: the entry is null"),
    (&["EDIT=p.kernel_count=0"], "it offers no kernel"),
    (&["EDIT=p.memory=64"], "holds no kind known here"),
    (&["EDIT=p.memory=KP_MEMORY_OWN"], "`allocate` is null"),
    (&["EDIT=p.create_stream=(void*)right"], "`wait` is null"),
    (&["EDIT=p.init=refuse;p.last_error=no_licence"], "`init` returned status 5: no licence"),
    (&["EDIT=k.size=8"], "in kernel 1: the entry gives its size as 8"),
    (&["EDIT=k.run=NULL"], "in kernel 1: `run` is null"),
    (&["EDIT=k.op=NULL"], "`op` is null"),
    (&[r#"EDIT=k.op="matmull""#], "unknown op `matmull`; did you mean `matmul`?"),
    (&[r#"EDIT=k.dtypes="f32,f33""#], "unknown type `f33`"),
    (&[r#"EDIT=k.dtypes="""#], "`dtypes` names no type"),
    (&[r#"EDIT=k.params="gamma""#], "unknown matmul parameter `gamma`"),
    (&[r#"EDIT=k.limits="k is even""#], "in the limit `k is even`"),
    (&[r#"EDIT=k.limits="\xc3(""#], "`limits` is not UTF-8"),
    (&[r#"EDIT=k.contract="exact""#], "`contract` must hold key=value"),
];

#[test]
fn each_incompatible_plugin_is_listed_with_its_reason_and_the_others_still_run() {
    let folder = Folder::new();
    for (index, (defines, _)) in INCOMPATIBLE.iter().enumerate() {
        folder.build("tables.c", &format!("p{index}"), &[*defines, &[&format!(r#"NAME="p{index}""#)]].concat());
    }
    fs::write(folder.path("text.so"), "not a library").unwrap();
    folder.build("tables.c", "z", &[r#"NAME="good""#]);

    let listing = folder.shell("kernelproof backends").exits(0).stdout;
    let entry = |file: &str| {
        let mut lines = listing.lines().skip_while(|line| *line != format!("plugin:{}", folder.path(file).display()));
        lines.nth(1).unwrap_or_else(|| panic!("{file} is not in:\n{listing}")).trim()
    };
    for (index, (defines, reason)) in INCOMPATIBLE.iter().enumerate() {
        let entry = entry(&format!("p{index}.so"));
        assert!(entry.starts_with("unavailable: ") && entry.contains(reason), "{defines:?} gave: {entry}");
    }
    assert!(entry("text.so").starts_with("unavailable: it is incompatible"));
    assert_eq!(entry("z.so"), "good 2.5: matmul in host memory");

    let ended = folder.run(&format!("-b plugin:p0.so -b plugin:p8.so -b plugin:good {CASE}")).exits(3);
    assert_eq!(ended.only_case()["outcome"], "pass");
    assert_eq!(ended.events("summary")[0]["unavailable"], serde_json::json!(["plugin:p0.so", "plugin:p8.so"]));
}

#[test]
fn a_plugin_that_hangs_on_load_does_not_hide_a_later_one() {
    let folder = Folder::new();
    folder.build("tables.c", "a", &["ON_LOAD=for(;;)pause()"]).build("tables.c", "b", &[]);
    let command = format!("KERNELPROOF_LOAD_TIMEOUT=4 kernelproof run -b plugin:a.so -b plugin:tables {CASE}");
    folder.shell(&command).exits(3).says("plugin:a.so is unavailable: it did not load within 4 s").says("1 passed");
}

#[test]
fn the_first_plugin_on_the_path_owns_its_name() {
    let folder = Folder::new();
    fs::create_dir(folder.path("elsewhere")).unwrap();
    folder.build("tables.c", "a", &[]).build("tables.c", "b", &[r#"EDIT=p.version="other""#]);
    fs::copy(folder.path("b.so"), folder.path("elsewhere/b.so")).unwrap();
    let taken = format!("incompatible: its name `tables` is taken by {}", folder.path("a.so").display());
    folder.shell("kernelproof backends -b plugin:tables -b plugin:b.so").exits(3).says("tables 2.5").says(&taken);
    folder.shell("kernelproof backends -b plugin:elsewhere/b.so").exits(0).says("tables other");
    // Entries may be files too, and a library that is reached twice is no rival to itself.
    let reordered = "KERNELPROOF_PLUGIN_PATH=missing:b.so:. kernelproof backends -b plugin:tables -b plugin:./b.so";
    assert_eq!(folder.shell(reordered).exits(0).text.matches("tables other").count(), 2);
}

#[test]
fn a_plugin_that_is_not_there_is_unavailable() {
    let folder = Folder::new();
    folder.run(&format!("-b plugin:tables {CASE}")).exits(3).says("no usable plugin on KERNELPROOF_PLUGIN_PATH");
    folder.run(&format!("-b plugin:gone.so {CASE}")).exits(3).says("there is no file gone.so");
    folder.build("tables.c", "a", &["ON_LOAD=abort()"]).build("tables.c", "b", &[]);
    let ended = folder.run(&format!("-b plugin:tabels {CASE}")).exits(3);
    ended.says("did you mean `tables`?").says("a.so gave no name: while loading");
}

#[test]
fn a_library_is_initialised_once_in_each_worker_and_not_for_its_name() {
    let folder = Folder::new();
    folder.build("tables.c", "a", &[r#"NAME="bystander""#]).build("tables.c", "b", &[]);
    let cases: Vec<_> = (1..40).map(|k| format!("matmul:f32:m=2,n=2,k={k}")).collect();
    folder.run(&format!("-b plugin:tables -j 2 {}", cases.join(" "))).exits(0);
    let inits = fs::read_to_string(folder.path("tables.inits")).unwrap();
    let processes: HashSet<_> = inits.lines().collect();
    assert!(inits.lines().count() == processes.len() && processes.len() <= 2, "{inits}");
    assert!(!folder.path("bystander.inits").exists());
}

#[test]
fn older_and_newer_minor_versions_run() {
    let folder = Folder::new();
    let older = ["PLUGIN_SIZE=offsetof(kp_plugin,memory)", "KERNEL_SIZE=offsetof(kp_kernel,params)"];
    let newer = ["PLUGIN_SIZE=(sizeof(kp_plugin)+64)", "KERNEL_SIZE=(sizeof(kp_kernel)+24)", r#"ABI="1.7.12""#];
    // Only the newer table reaches as far as `init`.
    for (defines, is_initialised) in [(&older[..], false), (&newer, true)] {
        let ended = folder.build("tables.c", "a", defines).run(&format!("-b plugin:tables {CASE}")).exits(0);
        assert_eq!(ended.only_case()["outcome"], "pass");
        assert_eq!(folder.path("tables.inits").exists(), is_initialised);
    }
}
