//! Real number formats, and conversion of single values with one correct rounding.

/// `2^exponent`, exactly, subnormals included.
#[inline(always)]
pub const fn pow2(exponent: i32) -> f64 {
    match exponent {
        1024.. => f64::INFINITY,
        -1022..=1023 => f64::from_bits(((exponent + 1023) as u64) << 52),
        -1074..=-1023 => f64::from_bits(1 << (exponent + 1074)),
        _ => 0.0,
    }
}

/// `⌊log2 |x|⌋` of a normal double; -1023 for zero and subnormals.
#[inline(always)]
pub const fn exponent(x: f64) -> i32 {
    ((x.to_bits() >> 52) & 0x7ff) as i32 - 1023
}

/// How a format spends codes on values that are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specials {
    /// The top exponent holds the infinities and NaNs.
    Ieee,
    /// No infinity; the top code is NaN.
    TopCodeIsNan,
    /// No infinity and no negative zero, whose code is NaN.
    NegativeZeroIsNan,
}

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Float {
    pub bytes: usize,
    pub exponent_bits: u32,
    /// Significand bits, the hidden one included.
    pub precision: u32,
    /// The exponent of the smallest normal number.
    pub min_exponent: i32,
    pub specials: Specials,
}

impl Float {
    pub const F64: Self = Self::new(8, 11, 53, -1022, Specials::Ieee);
    pub const F32: Self = Self::new(4, 8, 24, -126, Specials::Ieee);
    pub const TF32: Self = Self::new(4, 8, 11, -126, Specials::Ieee);
    pub const F16: Self = Self::new(2, 5, 11, -14, Specials::Ieee);
    pub const BF16: Self = Self::new(2, 8, 8, -126, Specials::Ieee);
    pub const E4M3: Self = Self::new(1, 4, 4, -6, Specials::TopCodeIsNan);
    pub const E5M2: Self = Self::new(1, 5, 3, -14, Specials::Ieee);
    pub const E4M3_FNUZ: Self = Self::new(1, 4, 4, -7, Specials::NegativeZeroIsNan);
    pub const E5M2_FNUZ: Self = Self::new(1, 5, 3, -15, Specials::NegativeZeroIsNan);

    const fn new(bytes: usize, exponent_bits: u32, precision: u32, min_exponent: i32, specials: Specials) -> Self {
        Self { bytes, exponent_bits, precision, min_exponent, specials }
    }

    /// Unused low bits of the storage: 13 in tf32, otherwise none.
    #[inline(always)]
    const fn padding(self) -> u32 {
        8 * self.bytes as u32 - self.exponent_bits - self.precision
    }

    #[inline(always)]
    pub const fn sign_bit(self) -> u64 {
        1 << (8 * self.bytes - 1)
    }

    /// The largest code, sign and padding apart, that is a finite number.
    #[inline(always)]
    const fn max_code(self) -> u64 {
        let all_ones = (self.sign_bit() - 1) >> self.padding();
        match self.specials {
            Specials::Ieee => all_ones - (1 << (self.precision - 1)),
            Specials::TopCodeIsNan => all_ones - 1,
            Specials::NegativeZeroIsNan => all_ones,
        }
    }

    /// The largest bit pattern, sign apart, that is not a NaN.
    #[inline(always)]
    pub const fn max_ordered_bits(self) -> u64 {
        (self.max_code() + self.has_infinity() as u64) << self.padding()
    }

    #[inline(always)]
    pub const fn has_infinity(self) -> bool {
        matches!(self.specials, Specials::Ieee)
    }

    /// A quiet NaN.
    #[inline(always)]
    pub const fn nan_bits(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.max_ordered_bits() | 1 << (self.precision - 2 + self.padding()),
            Specials::TopCodeIsNan => self.sign_bit() - 1,
            Specials::NegativeZeroIsNan => self.sign_bit(),
        }
    }

    #[inline]
    pub fn max(self) -> f64 {
        let (code, fraction_bits) = (self.max_code(), self.precision - 1);
        let exponent = (code >> fraction_bits) as i32 - 1 + self.min_exponent;
        f64::from_bits(((exponent + 1023) as u64) << 52 | (code << (64 - fraction_bits)) >> 12)
    }

    pub const fn min_normal(self) -> f64 {
        pow2(self.min_exponent)
    }

    /// The spacing of this format's numbers around `x`.
    #[inline(always)]
    pub fn ulp(self, x: f64) -> f64 {
        pow2(exponent(x).max(self.min_exponent) + 1 - self.precision as i32)
    }

    /// Rounds to nearest, ties to even. Overflow gives infinity, or NaN where there is none.
    #[inline(always)]
    pub fn encode(self, x: f64) -> u64 {
        if self.precision == 53 {
            return x.to_bits();
        }
        // Adding 2^(e+53-p) rounds |x| to p bits in one step, and leaves that significand in the
        // low bits of the sum. A carry out of it moves to the next exponent by itself.
        let e = exponent(x).max(self.min_exponent).min(512);
        let shifter = f64::from_bits(((e + 1023 + 53 - self.precision as i32) as u64) << 52);
        let significand = (x.abs() + shifter).to_bits().wrapping_sub(shifter.to_bits());
        let code = (((e - self.min_exponent) as u64) << (self.precision - 1)).wrapping_add(significand);
        let sign = if x.is_sign_negative() { self.sign_bit() } else { 0 };
        if x.is_nan() || (code > self.max_code() && !self.has_infinity()) {
            self.nan_bits()
        } else if code > self.max_code() {
            sign | self.max_ordered_bits()
        } else if code == 0 && self.specials == Specials::NegativeZeroIsNan {
            0
        } else {
            sign | code << self.padding()
        }
    }

    /// The value of a bit pattern. Padding bits are ignored.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        if self.precision == 53 {
            return f64::from_bits(bits);
        }
        let unsigned = bits & (self.sign_bit() - 1);
        if unsigned > self.max_ordered_bits() || bits == self.nan_bits() {
            return f64::NAN;
        }
        let code = unsigned >> self.padding();
        let fraction_bits = self.precision - 1;
        let steps = (code >> fraction_bits).max(1) - 1;
        let significand = (code - (steps << fraction_bits)) as i32;
        let scale = steps as i32 + self.min_exponent - fraction_bits as i32;
        let finite = f64::from(significand) * f64::from_bits(((scale + 1023) as u64) << 52);
        let magnitude = if code > self.max_code() { f64::INFINITY } else { finite };
        if bits == unsigned { magnitude } else { -magnitude }
    }
}

/// The format of one real number in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Float(Float),
    Int { bytes: usize, signed: bool },
}

impl Format {
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        match self {
            Self::Float(float) => float.bytes,
            Self::Int { bytes, .. } => bytes,
        }
    }

    pub const fn float(self) -> Option<Float> {
        match self {
            Self::Float(float) => Some(float),
            Self::Int { .. } => None,
        }
    }

    /// Bits of magnitude that are held exactly.
    #[inline(always)]
    pub const fn precision(self) -> u32 {
        match self {
            Self::Float(float) => float.precision,
            Self::Int { bytes, signed } => 8 * bytes as u32 - signed as u32,
        }
    }

    /// The largest finite value.
    #[inline(always)]
    pub fn max(self) -> f64 {
        match self {
            Self::Float(float) => float.max(),
            Self::Int { .. } => pow2(self.precision() as i32) - 1.0,
        }
    }

    /// The most negative finite value.
    #[inline(always)]
    pub fn min(self) -> f64 {
        match self {
            Self::Float(float) => -float.max(),
            Self::Int { signed: true, .. } => -self.max() - 1.0,
            Self::Int { signed: false, .. } => 0.0,
        }
    }

    /// Rounds to nearest, ties to even. Integers saturate, and take NaN to zero.
    #[inline(always)]
    pub fn encode(self, x: f64) -> u64 {
        match self {
            Self::Float(float) => float.encode(x),
            Self::Int { bytes, .. } => {
                let value = x.round_ties_even().clamp(self.min(), self.max()) as i64;
                value as u64 & (u64::MAX >> (64 - 8 * bytes))
            }
        }
    }

    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Float(float) => float.decode(bits),
            Self::Int { signed: false, .. } => bits as f64,
            Self::Int { bytes, signed: true } => {
                let unused = 64 - 8 * bytes;
                ((bits << unused) as i64 >> unused) as f64
            }
        }
    }

    /// The nearest value that this format holds.
    #[inline(always)]
    pub fn round(self, x: f64) -> f64 {
        self.decode(self.encode(x))
    }

    /// What goes where nothing may be read: NaN, or for integers a large, unlikely value.
    /// The NaN is a signalling one where there is one, so that arithmetic on it changes its bits.
    pub const fn poison_bits(self) -> u64 {
        match self {
            Self::Float(float) if float.has_infinity() => {
                float.max_ordered_bits() | 1 << (float.precision - 3 + float.padding())
            }
            Self::Float(float) => float.nan_bits(),
            Self::Int { bytes, .. } => 0x5b5b_5b5b_5b5b_5b5b >> (64 - 8 * bytes),
        }
    }
}
