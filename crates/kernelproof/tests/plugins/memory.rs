//! Plugins with memory, a stream and a clock of their own.

use serde_json::json;

use crate::support::{CASE, Folder};

fn with_device(memory: &str) -> Folder {
    let folder = Folder::new();
    folder.build("device.c", "device", &[&format!("MEMORY={memory}")]);
    folder
}

#[test]
fn a_right_kernel_passes_on_a_device_whose_copies_are_queued() {
    // Blocks grow and are freed, and one operand is too large for its upload to stay queued.
    let cases = "matmul:f32:m=1,n=1,k=1 matmul:f32:m=0,n=2,k=2 matmul:f32:m=33,n=17,k=65,view_a=padded,view_out=stepped \
                 matmul:f32:m=600,n=1,k=600 matmul:f32:m=2,n=2,k=20000,view_a=transposed";
    let ended = with_device("KP_MEMORY_OWN").run(&format!("-b plugin:device {cases}")).exits(0);
    assert_eq!(ended.events("summary")[0]["counts"], json!({"pass": 5}));
}

#[test]
fn faults_on_the_device_are_caught_and_shrunk() {
    let folder = with_device("KP_MEMORY_OWN");
    for (fault, outcome, smallest, words) in [
        ("tail", "wrong", "matmul:f32:m=1,n=1,k=9", "out[0,0]"),
        ("overrun", "memory", "matmul:f32:m=2,n=1,", "past the end of out"),
        ("input", "memory", "matmul:f32:m=1,n=", "a[0,0] was changed"),
        ("no_stream", "wrong", "matmul:f32:m=1,n=1,", "out[0,0]"),
        ("lost", "bad-status", "matmul:f32:", "`wait` returned status 9: the device was lost"),
        ("clock", "bad-status", "matmul:f32:", "`device_seconds` gave -1"),
    ] {
        let ended = folder.run(&format!("-b plugin:device,env.FAULT={fault} matmul:f32:m=7,n=6,k=20"));
        let result = ended.exits(1).says(words).only_case();
        assert!(result["outcome"] == outcome && result["smallest"].as_str().unwrap().starts_with(smallest), "{result}");
    }
}

#[test]
fn what_the_device_has_no_room_for_is_skipped() {
    let folder = with_device("KP_MEMORY_OWN");
    for arguments in
        [&format!(",env.FAULT=full {CASE}"), " matmul:f32:m=3,n=3,k=3,view_a=distant", " matmul:f32:m=9000,n=9000,k=1"]
    {
        let result = folder.run(&format!("-b plugin:device{arguments}")).exits(3).only_case();
        assert!(result["outcome"] == "skipped" && result["symptom"] == "too large for device memory", "{result}");
    }
}

#[test]
fn kernel_seconds_come_from_the_devices_clock() {
    let result = with_device("KP_MEMORY_OWN").run(&format!("-b plugin:device {CASE}")).exits(0).only_case();
    let ticks = result["kernel_seconds"].as_f64().unwrap() * 2f64.powi(40);
    // Repeats are timed, and are not checked calls.
    assert!(ticks.fract() == 0.0 && (0.0..10.0).contains(&(ticks - result["calls"].as_f64().unwrap())), "{result}");
}

#[test]
fn each_kind_of_memory_is_a_variant_that_an_option_selects() {
    let folder = with_device("KP_MEMORY_HOST|KP_MEMORY_OWN");
    let variants =
        |arguments: &str| folder.run(&format!("-b plugin:device{arguments}")).exits(0).only_case()["variants"].take();
    assert_eq!(variants(&format!(" {CASE}")), json!(["memory=host", "memory=own"]));
    assert_eq!(variants(",memory=host,env.FAULT=tail matmul:f32:m=2,n=2,k=9"), json!(["memory=host"]));
    assert_eq!(variants(" matmul:f32:m=13,n=2,k=2"), json!(["memory=own"]));

    let result = folder.run("-b plugin:device,env.FAULT=tail matmul:f32:m=2,n=2,k=9").exits(1).only_case();
    let repeat = result["smallest_repeat"].as_str().unwrap();
    assert!(repeat.contains(",memory=own "), "{repeat}");
    folder.shell(repeat).exits(1);
    folder.run(&format!("-b plugin:device,memory=cuda {CASE}")).exits(3).says("it offers only host and own memory");
    folder.run(&format!("-b plugin:device,device=1 {CASE}")).exits(3).says("there is only device 0");
}

#[test]
fn without_a_gpu_the_other_kinds_of_memory_still_run() {
    let folder = with_device("KP_MEMORY_CUDA|KP_MEMORY_OWN");
    let ended = folder.run(&format!("-b plugin:device {CASE}")).exits(0).says("not in cuda memory, since");
    assert_eq!(ended.only_case()["variants"], json!(["memory=own"]));
    folder.run(&format!("-b plugin:device,memory=cuda {CASE}")).exits(3).says("NVIDIA driver");
}
