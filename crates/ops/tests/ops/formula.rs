//! The formula works out repeating rows and columns once, and must not take a near miss for a repeat.

use bytemuck::cast_slice_mut;
use kernelproof_numerics::{Double, Stream};
use kernelproof_ops::Buffer;

use crate::case;

#[test]
fn one_changed_element_in_periodic_data_reaches_its_results() {
    let mut random = Stream::new("near misses", 0);
    for round in 0..4000 {
        let [m, n, k] = [14, 14, 4].map(|limit| random.between(1, limit));
        let (layout, beta) = (random.pick(&["col", "row"]), random.pick(&[0.0, 2.0]));
        let padding = random.pick(&["", ",lda=15,ldb=16,ldc=17"]);
        let case = case(&format!("gemm:f64:m={m},n={n},k={k},beta={beta},layout={layout}{padding}"));
        let operands = case.operands();
        let at = |which: usize, row, col| row * operands[which].strides[0] + col * operands[which].strides[1];
        let (periods, shapes) = ([0; 2].map(|_| random.between(1, 4)), [[m, k], [k, n], [m, n]]);
        let mut data = [0, 1, 2].map(|which| {
            let [rows, cols] = shapes[which];
            let [down, across] = [[periods[0], k], [k, periods[1]], periods][which];
            let pool: Vec<_> = (0..down * across).map(|_| random.signed(9)).collect();
            let mut values = vec![-1.0; operands[which].span_bytes() / 8];
            for (row, col) in (0..rows * cols).map(|index| (index / cols, index % cols)) {
                values[at(which, row, col)] = pool[row % down * across + col % across];
            }
            if round % 4 == which {
                values[at(which, random.below(rows), random.below(cols))] = 100.0;
            }
            values
        });
        let mut expected = data[2].clone();
        for (row, col) in (0..m * n).map(|index| (index / n, index % n)) {
            let sum: f64 = (0..k).map(|term| data[0][at(0, row, term)] * data[1][at(1, term, col)]).sum();
            expected[at(2, row, col)] = sum + beta * data[2][at(2, row, col)];
        }
        let buffers =
            operands.iter().zip(&mut data).map(|(operand, values)| Buffer { operand, bytes: cast_slice_mut(values) });
        case.op().evaluate(&case, &Double, &mut buffers.collect::<Vec<_>>());
        assert_eq!(data[2], expected, "{case}");
    }
}
