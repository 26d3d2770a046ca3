//! An op that is defined outside kernelproof, with only its public API.

use kernelproof::op::{
    Aim, Arithmetic, Buffer, Contract, Expected, Fill, Fills, Kind, Op, Operand, Param, Pattern, Recipe, Role, Stream,
    Tier, register_op,
};
use kernelproof::{Case, Check, DType, Kernel, Outcome, tensors};

struct Reverse;

const PARAMS: &[Param] = &[Param::of_operands("n", Kind::Size, "elements; 16", |_| 16.into())];

impl Op for Reverse {
    fn name(&self) -> &str {
        "reverse"
    }

    fn summary(&self) -> &str {
        "y[i] = x[n - 1 - i]"
    }

    fn params(&self) -> &[Param] {
        PARAMS
    }

    fn dtypes(&self) -> &[DType] {
        &[DType::F32]
    }

    fn operands(&self, case: &Case) -> Vec<Operand> {
        let vector = |(name, role)| Operand::contiguous(name, role, case.dtype(), vec![case.integer("n")]);
        [("x", Role::Input), ("y", Role::Output)].map(vector).into()
    }

    fn contract(&self, case: &Case) -> Contract {
        Contract::of_types(case.dtype(), case.dtype(), case.dtype())
    }

    fn work(&self, case: &Case) -> f64 {
        case.integer("n") as f64
    }

    fn evaluate(&self, case: &Case, _: &dyn Arithmetic, buffers: &mut [Buffer]) {
        let axes = [(case.integer("n"), 1), (1, 1)];
        let mut values = buffers[0].read_rows(0, axes, 0);
        values.reverse();
        buffers[1].write_rows(0, axes, 0, &values);
    }

    fn fills(&self, case: &Case, _: &[Operand], _: &Contract) -> Box<dyn Fills> {
        Box::new(Distinct(case.integer("n")))
    }

    fn sweep(&self, tier: Tier, dtype: DType) -> Vec<Case> {
        let sizes = if tier == Tier::Quick { 1..41usize } else { 0..0 };
        sizes.map(|n| Case::of(&Reverse, dtype, [("n", n.into())]).unwrap()).collect()
    }
}

/// The numbers from 1 to this one, shuffled.
struct Distinct(usize);

impl Fills for Distinct {
    fn list(&self) -> Vec<Fill> {
        vec![Fill::new("distinct", Aim::Structure)]
    }

    fn recipe(&self, _: Fill, mut random: Stream) -> Recipe {
        let x: Vec<f64> = random.permutation(self.0).into_iter().map(|value| f64::from(value + 1)).collect();
        let y: Vec<f64> = x.iter().rev().copied().collect();
        let [x, y] = [x, y].map(|values| Pattern::dense(DType::F32, &[self.0], &values));
        Recipe::new(vec![x, Pattern::poison(DType::F32, 1)], vec![None, Some(Expected { low: y, high: None })])
    }
}

/// It does no more than `limit` elements.
fn kernel(limit: usize) -> Kernel {
    Kernel::new("reverse", &[DType::F32], move |call| {
        let [x, y] = tensors::<f32, 2>(call);
        y.data.iter_mut().zip(x.data.iter().rev()).take(limit).for_each(|(y, x)| *y = *x);
    })
}

#[test]
fn an_op_of_ones_own_gets_its_sweep_the_reference_and_shrinking() {
    register_op(&Reverse);
    let sweep = Check::new().op("reverse");
    assert_eq!(sweep.run("reference").count(Outcome::Pass), 40);
    assert_eq!(sweep.run(kernel(usize::MAX)).count(Outcome::Pass), 40);
    let findings = Check::new().case("reverse:f32:n=100").run(kernel(16));
    let failure = &findings.failures[0];
    assert_eq!((failure.outcome, failure.smallest.as_str()), (Outcome::Wrong, "reverse:f32:n=17"));
}
