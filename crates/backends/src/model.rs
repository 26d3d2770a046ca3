//! `model:NAME`: a device's arithmetic on the CPU, with memory and a queue of its own.

use std::collections::HashMap;
use std::ops::Range;

use kernelproof_numerics::{DEVICE_MODELS, DeviceModel, Unit};
use kernelproof_ops::{Buffer, Case, Operand, Outcome, unknown};

use crate::backend::{Backend, Call, Variant};
use crate::catalog::{Family, Setting};
use crate::fault::Fault;
use crate::memory::{Block, CopiedMemory, Device, Memory, available_host_bytes};
use crate::platform::Arena;
use crate::reference::formula_workspace;
use crate::spec::Spec;

pub const FAMILY: Family = Family {
    name: "model",
    usage: "model:DEVICE",
    options: &[Setting {
        name: "math",
        help: "fast never promotes the sums of 8-bit floats",
        values: &["strict", "fast"],
    }],
    environment: &[],
    target: |name| find(name).map(|model| model.name.into()).map_err(|problem| format!("needs a device: {problem}")),
    open,
    discover: || DEVICE_MODELS.iter().map(|model| format!("model:{}", model.name)).collect(),
};

fn find(name: &str) -> Result<&'static DeviceModel, String> {
    let found = DEVICE_MODELS.iter().find(|model| model.name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| unknown("model", name, DEVICE_MODELS.iter().map(|model| model.name)))
}

fn open(spec: &Spec) -> Result<Box<dyn Backend>, String> {
    let memory = CopiedMemory::new(Simulated::default());
    Ok(Box::new(Model { model: find(&spec.target)?, fast: spec.option("math") == Some("fast"), memory, unit: None }))
}

struct Model {
    model: &'static DeviceModel,
    fast: bool,
    memory: CopiedMemory<Simulated>,
    unit: Option<Unit>,
}

impl Backend for Model {
    fn describe(&self) -> String {
        let standing = if self.model.compared_with_hardware {
            "compared bit for bit with the card"
        } else {
            "from published parameters, not compared with hardware"
        };
        format!("the {}'s matrix arithmetic on the CPU, {standing}", self.model.name.to_uppercase())
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        let [left, right, compute] =
            case.op().product_types(case).ok_or_else(|| Fault::unsupported("a model runs only products"))?;
        self.unit = self.model.unit([left, right], compute, self.fast);
        let sums = self.unit.ok_or_else(|| Fault::unsupported("the model has no unit for these types"))?.accumulator();
        let mut variant = Variant { workspace: 2.0 * formula_workspace(case), ..Variant::of(case) };
        variant.contract.deterministic = true;
        if !compute.is_integer() {
            (variant.contract.accumulator_bits, variant.contract.truncates) = (sums.bits, sums.truncates);
        }
        Ok(vec![variant])
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        let operands =
            call.operands.iter().enumerate().map(|(index, operand)| (operand.clone(), call.pointer(index) as usize));
        self.memory.device.queue.push(Work::Kernel(
            call.case.clone(),
            self.unit.expect("a case was prepared"),
            operands.collect(),
        ));
        Ok(())
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        Some(&mut self.memory)
    }
}

enum Work {
    Upload(usize, Vec<u8>),
    /// With each operand's address.
    Kernel(Case, Unit, Vec<(Operand, usize)>),
}

/// Nothing that is queued happens until someone waits, so a missing wait shows at once.
///
/// An address is a block's number in its high bits and an offset in its low ones, and means
/// nothing to the host.
#[derive(Default)]
struct Simulated {
    arenas: HashMap<usize, Arena>,
    queue: Vec<Work>,
}

const OFFSET_BITS: u32 = 44;

fn bytes_at(arena: &mut Arena, address: usize, len: usize) -> &mut [u8] {
    &mut arena.bytes()[address % (1 << OFFSET_BITS)..][..len]
}

impl Simulated {
    fn bytes(&mut self, address: usize, len: usize) -> &mut [u8] {
        bytes_at(self.arenas.get_mut(&(address >> OFFSET_BITS)).expect("the block is allocated"), address, len)
    }

    fn run(&mut self, case: &Case, unit: &Unit, operands: &[(Operand, usize)]) {
        let mut arenas: HashMap<usize, &mut Arena> =
            self.arenas.iter_mut().map(|(&number, arena)| (number, arena)).collect();
        let buffers = operands.iter().map(|(operand, address)| {
            let arena = arenas.remove(&(address >> OFFSET_BITS)).expect("each operand has a block");
            Buffer { operand, bytes: bytes_at(arena, *address, operand.span_bytes()) }
        });
        case.op().evaluate(case, unit, &mut buffers.collect::<Vec<_>>());
    }
}

impl Device for Simulated {
    fn free_bytes(&mut self) -> f64 {
        available_host_bytes() / 3.0
    }

    fn allocate(&mut self, bytes: usize, touched: Option<&[Range<usize>]>) -> Result<Block, Fault> {
        let arena = Arena::new(bytes, touched.is_none()).ok().filter(|arena| arena.capacity() < 1 << OFFSET_BITS);
        let arena = arena.ok_or_else(|| Fault::plain(Outcome::Skipped, "too large for the address space"))?;
        let number = (1..).find(|number| !self.arenas.contains_key(number)).expect("there are few blocks");
        let block = Block { address: number << OFFSET_BITS, capacity: arena.capacity(), guarded: true };
        self.arenas.insert(number, arena);
        Ok(block)
    }

    fn free(&mut self, block: Block) {
        self.arenas.remove(&(block.address >> OFFSET_BITS));
    }

    fn upload(&mut self, address: usize, bytes: &[u8]) -> Result<(), Fault> {
        self.queue.push(Work::Upload(address, bytes.into()));
        Ok(())
    }

    fn download(&mut self, address: usize, bytes: &mut [u8]) -> Result<(), Fault> {
        self.wait()?;
        bytes.copy_from_slice(self.bytes(address, bytes.len()));
        Ok(())
    }

    fn wait(&mut self) -> Result<(), Fault> {
        for work in std::mem::take(&mut self.queue) {
            match work {
                Work::Upload(address, bytes) => self.bytes(address, bytes.len()).copy_from_slice(&bytes),
                Work::Kernel(case, unit, operands) => self.run(&case, &unit, &operands),
            }
        }
        Ok(())
    }
}
