//! Sliding windows, pooling and resampling.

use kernelproof_ops::Case;

use crate::fault::Fault;
use crate::onednn::plan::{Algorithm, Format, Plan, Primitive, Windows, require};

const MAX: Algorithm = 0x1ff;
const AVERAGE_WITH_PADDING: Algorithm = 0x2ff;
const AVERAGE_WITHOUT_PADDING: Algorithm = 0x3ff;
const NEAREST: Algorithm = 0x2fff0;
const LINEAR: Algorithm = 0x2fff1;

pub fn windows(case: &Case) -> Windows {
    let read = |name| Vec::from_iter(case.shape(name).iter().map(|&size| size as i64));
    let taps = read("kernel_size");
    let dilations = case.get("dilation").map_or(vec![1; taps.len()], |_| read("dilation"));
    let gaps = dilations.iter().map(|dilation| dilation - 1).collect();
    Windows { taps, strides: read("stride"), gaps, before: read("padding"), after: read("padding_end") }
}

pub fn pooling(case: &Case) -> Result<Plan, Fault> {
    let (mut windows, operands, mut overhangs) = (windows(case), case.operands(), false);
    let is_padded = windows.before.iter().chain(&windows.after).any(|&padding| padding > 0);
    // oneDNN has no ceil mode, so the padding is made to end with the last window.
    for axis in 0..windows.taps.len() {
        let [size, count] = [0, 1].map(|operand| operands[operand].shape[2 + axis] as i64);
        let (stride, reach) = (windows.strides[axis], (windows.taps[axis] - 1) * (windows.gaps[axis] + 1) + 1);
        let needed = (count - 1) * stride + reach - size - windows.before[axis];
        overhangs |= needed > windows.after[axis];
        windows.after[axis] = windows.after[axis].clamp(needed, needed + stride - 1);
    }
    let algorithm = if case.get("count_include_pad").is_none() {
        MAX
    } else {
        require(case.integer("divisor_override") == 0, "oneDNN's pooling takes no divisor")?;
        let counts_padding = case.flag("count_include_pad") && (is_padded || !overhangs);
        require(!(counts_padding && overhangs), "oneDNN cannot count the padding without what `ceil_mode` adds")?;
        if counts_padding { AVERAGE_WITH_PADDING } else { AVERAGE_WITHOUT_PADDING }
    };
    let mut plan = Plan::new(case, Primitive::Pooling(algorithm, windows));
    plan.formats = Format::IMAGES;
    Ok(plan)
}

pub fn resampling(case: &Case) -> Result<Plan, Fault> {
    let is_centred = case.choice("mode") != "nearest" && !case.flag("align_corners");
    require(is_centred, "oneDNN resamples only about the centres of positions: `nearest-exact` and `linear`")?;
    let mut plan =
        Plan::new(case, Primitive::Resampling(if case.choice("mode") == "linear" { LINEAR } else { NEAREST }));
    plan.formats = Format::IMAGES;
    Ok(plan)
}
