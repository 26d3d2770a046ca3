//! Numbers, booleans and ranges as YAML 1.1 and rocBLAS spell them.

/// `A..B..STEP`, which stops before passing `B + 1` in the step's direction.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub start: i64,
    pub last: i64,
    pub step: i64,
}

impl Range {
    pub fn parse(text: &str) -> Option<Self> {
        let number = |part: &str| {
            let digits = part.trim().strip_prefix('-').unwrap_or(part.trim());
            let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
            // One too large for any field makes a range that is refused for its length.
            is_number.then(|| part.trim().parse().unwrap_or(if part.contains('-') { i64::MIN } else { i64::MAX }))
        };
        let (start, rest) = text.split_once("..")?;
        let (last, step) = rest.split_once("..").unwrap_or((rest, "1"));
        Some(Self { start: number(start)?, last: number(last)?, step: number(step)? })
    }

    /// `None` if the step is 0.
    pub fn count(self) -> Option<u64> {
        let span = (i128::from(self.last) + 1 - i128::from(self.start)) * i128::from(self.step.signum());
        let count = || (span.max(0) as u128).div_ceil(self.step.unsigned_abs().into());
        (self.step != 0).then(|| count().try_into().unwrap_or(u64::MAX))
    }
}

pub fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

fn split_sign(text: &str) -> (i64, &str) {
    text.strip_prefix('-').map_or_else(|| (1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest))
}

/// It wraps on overflow, as rocBLAS's fields do.
fn digits(text: &str, radix: u32) -> Option<i64> {
    let add = |sum: i64, digit: char| Some(sum.wrapping_mul(radix.into()).wrapping_add(digit.to_digit(radix)?.into()));
    text.chars().filter(|&digit| digit != '_').try_fold(0, add).filter(|_| !text.is_empty())
}

pub fn integer(text: &str) -> Option<i64> {
    let (sign, body) = split_sign(text);
    let magnitude = match body.as_bytes() {
        [b'0', b'x', ..] => digits(&body[2..], 16),
        [b'0', b'b', ..] => digits(&body[2..], 2),
        [b'0', ..] => digits(body, 8),
        [b'1'..=b'9', ..] => {
            let mut parts = body.split(':').map(|part| digits(part, 10));
            let first = parts.next()??;
            parts.try_fold(first, |sum, part| Some(sum.wrapping_mul(60).wrapping_add(part.filter(|&part| part < 60)?)))
        }
        _ => None,
    };
    Some(magnitude?.wrapping_mul(sign))
}

/// A float needs a dot, and its exponent needs a sign.
pub fn float(text: &str) -> Option<f64> {
    let (sign, body) = split_sign(text);
    match (body, body.as_bytes()) {
        (".inf" | ".Inf" | ".INF", _) => Some(sign as f64 * f64::INFINITY),
        (".nan" | ".NaN" | ".NAN", _) if body == text => Some(f64::NAN),
        (_, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) => {
            let (mantissa, exponent) = body.split_once(['e', 'E']).unwrap_or((body, "+"));
            (mantissa.contains('.') && exponent.starts_with(['+', '-'])).then(|| text.replace('_', "").parse().ok())?
        }
        _ => None,
    }
}
