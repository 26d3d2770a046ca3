//! Every kind of memory must give the same findings. The GPU's kernels run here as plain C++.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ops::Range;
use std::process::Command;

use kernelproof_backends::Fault;
use kernelproof_backends::memory::{
    Block, CopiedMemory, Device, Findings, HostMemory, KERNEL_SOURCE, Kernel, Memory, Placement, Programmable,
    ResidentMemory, Scene,
};
use kernelproof_backends::platform::{Arena, SharedLibrary};
use kernelproof_numerics::{DType, Double, Stream};
use kernelproof_ops::{Buffer, Case, Tier, all_ops};

type Launch = unsafe extern "C" fn(i32, usize, usize, u32, u32);

/// A device whose addresses are the host's.
struct OnCpu {
    arenas: HashMap<usize, Arena>,
    launch: Launch,
}

fn compiled_kernels() -> Launch {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (folder.path().join("kernels.cu"), folder.path().join("kernels.so"));
    std::fs::write(&source, KERNEL_SOURCE).unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-O1", "-shared", "-fPIC", &format!("-DKERNELS={source:?}"), "tests/memories/on_cpu.cpp", "-o"]);
    assert!(compiler.arg(&library).status().unwrap().success());
    let address = SharedLibrary::open(library.to_str().unwrap()).unwrap().address("launch").unwrap();
    // SAFETY: that is its signature in on_cpu.cpp.
    unsafe { std::mem::transmute::<usize, Launch>(address) }
}

fn bytes<'a>(address: usize, len: usize) -> &'a mut [u8] {
    // SAFETY: every caller passes a range within an arena that outlives the slice.
    unsafe { std::slice::from_raw_parts_mut(address as *mut u8, len) }
}

impl Device for OnCpu {
    fn free_bytes(&mut self) -> f64 {
        f64::INFINITY
    }

    fn allocate(&mut self, bytes: usize, touched: Option<&[Range<usize>]>) -> Result<Block, Fault> {
        let mut arena = Arena::new(bytes, touched.is_none()).unwrap();
        let block = Block { address: arena.bytes().as_ptr() as usize, capacity: arena.capacity(), guarded: true };
        self.arenas.insert(block.address, arena);
        Ok(block)
    }

    fn free(&mut self, block: Block) {
        self.arenas.remove(&block.address).unwrap();
    }

    fn upload(&mut self, address: usize, from: &[u8]) -> Result<(), Fault> {
        bytes(address, from.len()).copy_from_slice(from);
        Ok(())
    }

    fn download(&mut self, address: usize, to: &mut [u8]) -> Result<(), Fault> {
        to.copy_from_slice(bytes(address, to.len()));
        Ok(())
    }

    fn wait(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}

impl Programmable for OnCpu {
    fn launch(
        &mut self,
        kernel: Kernel,
        [program, report]: [usize; 2],
        operands: usize,
        warps: usize,
    ) -> Result<(), Fault> {
        // SAFETY: the program and the report were just placed at these addresses.
        unsafe { (self.launch)(kernel as i32, program, report, operands as u32, warps.div_ceil(2).min(3) as u32) };
        Ok(())
    }

    fn hold(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn release(&mut self) {}
}

/// One call of a right kernel, after which one bit flips in each `(operand, byte)`.
fn findings(
    memory: &mut dyn Memory,
    case: &Case,
    scene: &Scene,
    placement: Placement,
    flips: &[(usize, isize)],
) -> Findings {
    let addresses = memory.stage(scene, placement).unwrap();
    let buffers = scene
        .operands
        .iter()
        .zip(&addresses)
        .map(|(operand, &address)| Buffer { operand, bytes: bytes(address, operand.span_bytes()) });
    case.op().evaluate(case, &Double, &mut buffers.collect::<Vec<_>>());
    for &(operand, byte) in flips {
        bytes(addresses[operand].wrapping_add_signed(byte), 1)[0] ^= 0x20;
    }
    memory.inspect(scene).unwrap();
    let findings = memory.collect().unwrap().pop().unwrap();
    memory.trim();
    findings
}

fn comparable(findings: &Findings, first_output: Option<usize>) -> String {
    // A device reports where the wrong elements lie only for the first output.
    let extent = (findings.examples.first().map(|example| example.operand) == first_output).then_some(&findings.extent);
    let samples: Vec<u64> = findings.samples.iter().map(|sample| sample.to_bits()).collect();
    format!("{:?}", (findings.violation, findings.wrong, &findings.examples, extent, findings.digest, samples))
}

#[test]
fn device_memories_find_what_host_memory_finds() {
    let launch = compiled_kernels();
    let device = || OnCpu { arenas: HashMap::new(), launch };
    let (mut host, mut copied, mut resident) =
        (HostMemory::default(), CopiedMemory::new(device()), ResidentMemory::new(device()));
    let mut random = Stream::new("memories", 0);
    let sweeps = all_ops()
        .into_iter()
        .flat_map(|op| op.dtypes().iter().flat_map(move |&dtype: &DType| op.sweep(Tier::Quick, dtype)));
    let (mut violations, mut mismatches, mut clean) = (0, 0, 0);
    for case in sweeps.filter(|case| case.work() < 3e5).step_by(11) {
        let (operands, contract) = (case.operands(), case.op().contract(&case));
        let fills = case.op().fills(&case, &operands, &contract);
        let recipe = fills.recipe(random.pick(&fills.list()), Stream::new("data", random.bits()));
        let scene = Scene { operands: &operands, recipe: &recipe, contract: &contract, digest: true };
        let placement = [Placement::End, Placement::Start, Placement::Offset(random.bits())][random.below(3)];
        let (target, kind) = (random.below(operands.len()), random.below(4));
        let (operand, size) = (&operands[target], operands[target].dtype.bytes() as isize);
        let flip = match kind {
            0 if !operand.is_empty() => Some((operand.nth_offset(random.below(operand.len())) as isize + 1) * size - 1),
            1 if placement != Placement::Start => Some(-1),
            // A gap, if there is one.
            2 if (1..1 << 16).contains(&operand.span_bytes()) => Some(random.below(operand.span_bytes()) as isize),
            _ => None,
        };
        let flips = Vec::from_iter(flip.map(|byte| (target, byte)));
        let wanted = findings(&mut host, &case, &scene, placement, &flips);
        let first_output = recipe.after.iter().position(Option::is_some);
        for memory in [&mut copied as &mut dyn Memory, &mut resident] {
            let found = findings(memory, &case, &scene, placement, &flips);
            assert_eq!(
                comparable(&found, first_output),
                comparable(&wanted, first_output),
                "{case} {placement:?} {flips:?}"
            );
        }
        assert!(flip.is_some() || (wanted.violation.is_none() && wanted.wrong == 0), "{case}");
        assert!(flip.is_none() || operand.is_output() || wanted.violation.is_some(), "{case} {flips:?}");
        *if wanted.violation.is_some() {
            &mut violations
        } else if wanted.wrong > 0 {
            &mut mismatches
        } else {
            &mut clean
        } += 1;
    }
    assert!(violations > 300 && mismatches > 60 && clean > 300, "{violations} {mismatches} {clean}");
}
