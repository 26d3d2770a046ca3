//! Data and cases for attention. On N(0,1) alone, one key among thousands hides within the bound.

use super::attention::{Sight, forward};
use crate::case::Case;
use crate::recipe::{Aim, Fill};
use crate::tensor::engine::{Data, Draw, NORMAL};

/// Each query singles out the last key that it sees and the first that it must not.
const LAST_KEY: Fill = Fill::new("last-key", Aim::Structure);
/// Likewise at the start of its window.
const FIRST_KEY: Fill = Fill::new("first-key", Aim::Structure);
const ANY_KEYS: Fill = Fill::new("any-keys", Aim::Structure);
/// Equal scores far below -10^4, which a finite mask, a padded key or a first maximum of zero outweighs.
const SUNKEN: Fill = Fill::new("sunken", Aim::Structure);
/// Scores that rise from key to key, so that every block must rescale what came before; values with mean 1.
const RISING: Fill = Fill::new("rising", Aim::Structure);
/// Four keys tie at zero, and the rest are negligible.
pub const TIED: Fill = Fill::new("tied", Aim::Precision);
/// Large scores that differ by less than their last place in 16 bits.
const CLOSE: Fill = Fill::new("close", Aim::Precision);
/// Masks that hide whole rows and long runs of keys.
const BLIND: Fill = Fill::new("blind", Aim::Structure);

pub fn fills(case: &Case, is_backward: bool) -> Vec<Fill> {
    let offered = [
        (LAST_KEY, true),
        (NORMAL, true),
        (FIRST_KEY, true),
        (ANY_KEYS, true),
        (RISING, true),
        (SUNKEN, !is_backward),
        (TIED, !is_backward),
        (CLOSE, true),
        (BLIND, case.choice("attn_mask") != "none"),
    ];
    offered.into_iter().filter_map(|(fill, applies)| applies.then_some(fill)).collect()
}

pub fn draw(data: &mut Data) {
    match data.fill {
        LAST_KEY | FIRST_KEY | ANY_KEYS => aim(data),
        SUNKEN | RISING | TIED | CLOSE => set_scores(data),
        _ => {}
    }
    draw_mask(data);
    if data.has("logsumexp") {
        let [output, logsumexp] = data.compute(forward);
        data.put("output", output.value);
        data.put("logsumexp", logsumexp.value);
    }
}

/// Keys are random signs, and each query is a multiple of the sum of two, whose scores then stand out.
fn aim(data: &mut Data) {
    let (fill, sight, scale) = (data.fill, Sight::of(data.case), data.case.real("scale"));
    data.set("key", |random| random.signed(1));
    let (keys, shape) = (data.get("key").clone(), data.shape("query"));
    let (queries, count, features) = (shape[3], keys.shape[3], shape[4]);
    // Their scores are about 3·√E, and at most 24 so that the rest still count for something.
    let height = (3.0 / (features as f64).sqrt()).min(24.0 / features as f64) / scale;
    data.set_rows("query", &[4], |row, number, random| {
        let (seen, head) = (sight.keys_of(number % queries), number / (queries * shape[2]));
        let targets = match fill {
            LAST_KEY => [seen.end.wrapping_sub(1), seen.end],
            FIRST_KEY => [seen.start, seen.start.wrapping_sub(1)],
            _ => [0; 2].map(|_| seen.start + random.below(seen.len() + 1)),
        };
        for target in targets.map(|key| if key < count { key } else { random.below(count) }) {
            row.iter_mut()
                .zip(&keys.value[(head * count + target) * features..])
                .for_each(|(entry, key)| *entry += height * key);
        }
    });
}

/// Each query has one feature, so a key's score is its entry there times the query's.
fn set_scores(data: &mut Data) {
    let (fill, scale, shape) = (data.fill, data.case.real("scale"), data.shape("key"));
    let (count, feature) = (shape[3], data.random.below(shape[4]));
    // The first key is among them, so that under a causal mask every query sees one.
    let last = Sight::of(data.case).keys_of(data.case.integer("q_len") - 1).end.max(1) - 1;
    let (tied, step) = ([0, last / 3, last * 2 / 3, last], data.format().ulp(1.0).max(1.0 / 1024.0));
    data.set_rows("key", &[4], |row, number, random| {
        row.fill_with(|| random.signed(1));
        row[feature] = match fill {
            SUNKEN => 1024.0,
            CLOSE => 1.0 + step * random.below(4) as f64,
            TIED => -f64::from(!tied.contains(&(number % count))),
            _ => (number % count) as f64 / count as f64,
        };
    });
    data.set_rows("query", &[4], |row, _, random| {
        let score = match fill {
            SUNKEN => -30.0,
            TIED => 800.0,
            CLOSE => 0.7 / step,
            _ => random.pick(&[2.0, 6.0, 20.0, 100.0]),
        };
        row[feature] = (score / scale).clamp(-6e4, 6e4);
    });
    if fill == SUNKEN || fill == RISING {
        data.set("value", |random| 1.0 + random.normal());
    } else if fill == TIED && last > 0 {
        // The first and the last value cancel, so a narrow running sum loses what lies between.
        data.set_rows("value", &[4], |row, number, random| {
            let level = 16.0 * (f64::from(number % count == 0) - f64::from(number % count == last));
            row.fill_with(|| level + random.normal());
        });
    }
}

fn draw_mask(data: &mut Data) {
    let (fill, is_bias) = (data.fill, data.case.choice("attn_mask") == "bias");
    let hidden = match (is_bias, data.contract.finite_only) {
        (false, _) => 0.0,
        (true, false) => f64::NEG_INFINITY,
        (true, true) => -100.0,
    };
    data.set_rows("attn_mask", &[4], |row, number, random| {
        row.fill_with(|| match is_bias {
            true if fill == TIED => 0.0,
            true => random.normal(),
            false => f64::from(fill == TIED || !random.one_in(4)),
        });
        let cut = random.below(row.len());
        match number % 4 {
            _ if fill != BLIND => {}
            0 => row[..cut].fill(hidden),
            1 => row.fill(hidden),
            2 => row[cut + 1..].fill(hidden),
            _ => {}
        }
    });
}

pub fn draw_case(draw: &mut Draw, is_backward: bool) {
    draw.usual_layout = "heads_last";
    let head_dim = match draw.round % 3 {
        0 => draw.up_to(40),
        _ => draw.random.pick(&[8, 16, 16, 32, 32, 64, 64, 80, 128, 256][..if draw.scale() > 1 { 10 } else { 9 }]),
    };
    let room = 16_000 * draw.scale() / if is_backward { 2 } else { 1 };
    let kv_len = draw.length().min(4 * room / (head_dim + 8));
    let q_len = match draw.random.below(4) {
        0 | 1 if kv_len * kv_len <= 2 * room => kv_len,
        2 if kv_len < 100 => draw.edge(32, 192),
        _ => draw.row_count(kv_len).min(room / kv_len + 1),
    };
    let most_heads = (room / (q_len * kv_len + (q_len + kv_len) * head_dim / 4)).max(2);
    let heads = draw.random.pick(&[1, 2, 2, 3, 4, 6, 8]).min(most_heads);
    let batch = draw.up_to((most_heads / heads).min(3));
    [("batch", batch), ("heads", heads), ("q_len", q_len), ("kv_len", kv_len), ("head_dim", head_dim)]
        .into_iter()
        .for_each(|(name, size)| draw.set(name, size));
    draw.maybe("kv_heads", 3, &[1, (heads / 2).max(1), (heads / 2).max(1)]);
    draw.maybe("value_dim", 8, &[1usize, 8, 24, 64]);
    let is_causal = draw.maybe("is_causal", 2, &[true]).is_some();
    let window = draw.maybe("window", 5, &[1, 2, 7, 16, 33, kv_len.div_ceil(2)]);
    if is_causal || window.is_some() {
        draw.maybe("align", 3, &["bottom_right"]);
    }
    draw.maybe("scale", 4, &[1.0, 0.3, 0.0625]);
    if draw.maybe("attn_mask", if is_causal { 8 } else { 2 }, &["bool", "bias"]).is_some() {
        draw.maybe("mask_per", 2, &["sequence", "call"]);
    }
    if !is_backward {
        draw.maybe("stats", 4, &[true]);
    }
}
