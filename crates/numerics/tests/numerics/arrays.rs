//! The bounds of array steps hold for real f32 arithmetic, and are not much wider than they must be.

use kernelproof_numerics::{Accumulator, Array, Double, MoreTerms, Precision, Stream};

const SINGLE: Precision = Precision {
    accumulator: Accumulator { bits: 24, truncates: false },
    intermediate: None,
    absolute_functions: false,
    tracks_variance: false,
};

fn array(shape: &[usize], values: &[f32]) -> Array {
    Array { precision: Some(SINGLE), ..Array::new(shape.into(), values.iter().map(|&value| value.into()).collect()) }
}

fn normal(len: usize, mean: f64, random: &mut Stream) -> Vec<f32> {
    (0..len).map(|_| (mean + random.normal()) as f32).collect()
}

#[track_caller]
fn assert_within(oracle: &Array, actual: impl IntoIterator<Item = f32>) {
    for (at, actual) in actual.into_iter().enumerate() {
        let (error, bound) = ((f64::from(actual) - oracle.value[at]).abs(), oracle.bound_at(at));
        assert!(error <= bound && bound.is_finite(), "element {at} is off by {error:e}, and may be by {bound:e}");
    }
}

#[test]
fn a_chain_of_steps_stays_within_its_bound() {
    let values = normal(4000, 0.0, &mut Stream::new("chain", 0));
    let x = array(&[4000], &values);
    let oracle = ((&x * 1.7).exp() + 0.3).ln() / (x.squared() + 1.0).sqrt() - x.tanh();
    assert_within(&oracle, values.iter().map(|x| ((x * 1.7).exp() + 0.3).ln() / (x * x + 1.0).sqrt() - x.tanh()));
    assert!(oracle.bound.iter().all(|&bound| bound < 1e-5));
}

#[test]
fn sums_in_any_order_and_running_means_stay_within_theirs() {
    for (len, mean) in [(3, 0.0), (1000, 0.0), (1000, 500.0)] {
        let mut values = normal(len, mean, &mut Stream::new("sums", len as u64));
        let x = array(&[len], &values);
        let welford = values.iter().zip(1..).fold(0.0, |mean, (value, count)| mean + (value - mean) / count as f32);
        assert_within(&x.mean(&[0]), [welford]);
        assert_within(&x.sum(&[0]), [values.iter().sum()]);
        values.sort_by(f32::total_cmp);
        assert_within(&x.sum(&[0]), [values.iter().sum()]);
    }
}

#[test]
fn negligible_terms_cost_nothing() {
    let values = [vec![0.3, 0.7], vec![1e-20; 10_000]].concat();
    assert!(array(&[values.len()], &values).sum(&[0]).bound[0] < 2e-7);
}

#[test]
fn integers_are_exact_only_while_their_magnitudes_fit() {
    let sum_bound = |values: &[f32]| array(&[values.len()], values).sum(&[0]).bound_at(0);
    assert_eq!(sum_bound(&[8_388_607.0, 1.0, -8_388_608.0]), 0.0);
    assert!(sum_bound(&[16_777_216.0, 1.0, -16_777_216.0]) >= 1.0);
    let product_bound = |large: f32| {
        let (left, right) = (array(&[1, 3], &[large, 1.0, large]), array(&[3, 1], &[2048.0, 1.0, -2048.0]));
        left.matmul(&right, &Double, MoreTerms::default()).bound_at(0)
    };
    assert_eq!(product_bound(4095.0), 0.0);
    assert!(product_bound(8192.0) >= 1.0);
}

#[test]
fn a_product_broadcasts_and_passes_on_its_factors_errors() {
    let mut random = Stream::new("product", 0);
    let (left, right) = (normal(2 * 3 * 50, 0.0, &mut random), normal(50 * 4, 0.0, &mut random));
    let oracle = array(&[2, 3, 50], &left).exp().matmul(&array(&[1, 50, 4], &right), &Double, MoreTerms::default());
    let element = |at: usize| (0..50).map(|term| left[at / 4 * 50 + term].exp() * right[term * 4 + at % 4]).sum();
    assert_eq!(oracle.shape, [2, 3, 4]);
    assert_within(&oracle, (0..24).map(element));
}

#[test]
fn nan_from_an_input_is_required_and_nan_from_infinities_is_not() {
    let x = array(&[3], &[f32::NAN, f32::INFINITY, 1.0]);
    let difference = x.exp() - &x;
    assert!(difference.value[0].is_nan() && difference.bound[0] == 0.0);
    assert!(difference.bound[1].is_infinite() && difference.bound[2] < 1e-5);
}

#[test]
fn near_a_step_either_side_will_do() {
    let thirds = array(&[2], &[9.0, 10.0]) / 3.0;
    let floors = thirds.stepped(f64::floor);
    assert_eq!((floors.value, floors.bound), (vec![3.0, 3.0], vec![1.0 / SINGLE.slack(), 0.0]));
}

#[test]
fn rows_along_any_axes_go_back_where_they_were() {
    let x = Array::new(vec![2, 3, 4], (0..24).map(f64::from).collect());
    let (rows, len) = x.as_rows(&[0, 1]);
    assert_eq!((len, &rows.value[..3]), (6, &[0.0, 4.0, 8.0][..]));
    assert_eq!(rows.into_owned().rows_put_back(&x.shape, &[0, 1]).value, x.value);
}
