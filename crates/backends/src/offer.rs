//! What a user's own kernel declares that it takes. Python, Rust and C all declare it this way.

use kernelproof_numerics::DType;
use kernelproof_ops::{Case, ContractPatch, Fitting, Kind, Op, Operand, Param, Value, find_op, unknown};
use serde::{Deserialize, Serialize};

use crate::backend::Variant;
use crate::fault::Fault;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    op: String,
    dtypes: Vec<DType>,
    /// For each of the op's parameters.
    rules: Vec<Rule>,
    /// Whether every operand must be contiguous, with its last axis varying fastest.
    pub contiguous: bool,
    pub contract: ContractPatch,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Rule {
    /// If not, it must keep its default, unless the operands show it.
    taken: bool,
    /// The one value allowed, as text.
    only: Option<String>,
    /// Values that are not allowed, as text.
    excluded: Vec<String>,
    /// The number of axes that a shape must have.
    rank: Option<usize>,
    multiple: usize,
    power_of_two: bool,
    least: usize,
    most: usize,
}

const LIMIT_FORMS: &str =
    "`k % 16 == 0`, `m <= 1024`, `n >= 2`, `pow2(n)`, `rank(shape) == 2`, `batch == none` or `mode != reflect`";

impl Rule {
    /// The nearest size that is allowed, going up if there is room, and else wrapping around.
    fn fit_size(&self, size: usize) -> Option<usize> {
        let round_up = |size: usize| {
            let size = size.max(self.least).checked_next_multiple_of(self.multiple)?;
            let size = if self.power_of_two { size.checked_next_power_of_two()? } else { size };
            (size <= self.most && size.is_multiple_of(self.multiple)).then_some(size)
        };
        round_up(size).or_else(|| round_up(size % self.most.max(1) + 1)).or_else(|| round_up(self.least))
    }

    /// Like [`Rule::fit_size`], but small sizes become as many multiples, so that they stay distinct.
    fn spread_size(&self, size: usize) -> Option<usize> {
        let spread = size.saturating_mul(self.multiple);
        self.fit_size(if spread <= 128 && !size.is_multiple_of(self.multiple) { spread } else { size })
    }

    fn fit(&self, param: &Param, value: &Value, size: impl Fn(&Self, usize) -> Option<usize>) -> Option<Value> {
        match (&self.only, value) {
            (Some(only), _) => param.parse(only).ok(),
            (None, &Value::Integer(integer)) => size(self, integer).map(Value::Integer),
            (None, _) if self.excluded.contains(&value.to_string()) => {
                let others: &[&str] = if let Kind::Choice(choices) = param.kind { choices } else { &["true", "false"] };
                param.parse(others.iter().find(|other| !self.excluded.iter().any(|text| text == *other))?).ok()
            }
            (None, Value::Shape(sizes)) if self.rank.is_some_and(|rank| rank != sizes.len()) => None,
            (None, Value::Shape(sizes)) => {
                sizes.iter().map(|&one| size(self, one)).collect::<Option<_>>().map(Value::Shape)
            }
            _ => Some(value.clone()),
        }
    }
}

impl Offer {
    /// A kernel that takes strided operands of any size, and none of the op's other parameters.
    pub fn new(op: &str, dtypes: &[DType]) -> Result<Self, String> {
        let op = find_op(op).map_err(|error| error.message)?;
        if let Some(dtype) = dtypes.iter().find(|dtype| !op.dtypes().contains(dtype)) {
            return Err(unknown(
                &format!("{} type", op.name()),
                dtype.name(),
                op.dtypes().iter().map(|dtype| dtype.name()),
            ));
        }
        let rule = Rule {
            taken: false,
            only: None,
            excluded: Vec::new(),
            rank: None,
            multiple: 1,
            power_of_two: false,
            least: 0,
            most: usize::MAX,
        };
        Ok(Self {
            op: op.name().into(),
            dtypes: dtypes.into(),
            rules: vec![rule; op.params().len()],
            contiguous: false,
            contract: ContractPatch::default(),
        })
    }

    pub fn op(&self) -> &'static dyn Op {
        find_op(&self.op).expect("the op was found before")
    }

    pub fn dtypes(&self) -> &[DType] {
        &self.dtypes
    }

    fn rule(&mut self, name: &str) -> Result<(&'static Param, &mut Rule), String> {
        let index = Case::param_index(self.op(), name.trim()).map_err(|error| error.message)?;
        Ok((&self.op().params()[index], &mut self.rules[index]))
    }

    /// Declares that the kernel honours a parameter.
    pub fn take(&mut self, name: &str) -> Result<(), String> {
        let (param, rule) = self.rule(name)?;
        rule.taken = true;
        if let Fitting::StandsFor(other) = param.fitting { self.take(other) } else { Ok(()) }
    }

    /// Adds limits such as `k % 16 == 0, m <= 1024`.
    pub fn limit(&mut self, limits: &str) -> Result<(), String> {
        let lower = limits.to_lowercase().replace(" and ", ",").replace("&&", ",");
        for limit in lower.split([',', ';', '\n']).map(str::trim).filter(|limit| !limit.is_empty()) {
            self.add_limit(&limit.replace(' ', ""))
                .map_err(|problem| format!("in the limit `{}`: {problem}", limit.escape_debug()))?;
        }
        Ok(())
    }

    fn add_limit(&mut self, limit: &str) -> Result<(), String> {
        let malformed = || format!("expected a form such as {LIMIT_FORMS}");
        let pow2 = limit.strip_prefix("pow2(").and_then(|rest| rest.strip_suffix(')')).map(|name| (name, "pow2", "1"));
        let rank = limit
            .strip_prefix("rank(")
            .and_then(|rest| rest.split_once(")=="))
            .map(|(name, rank)| (name, "rank", rank));
        let split = |sign| limit.split_once(sign).map(|(name, value)| (name, sign, value));
        let (name, sign, value) = pow2
            .or(rank)
            .or_else(|| ["%", "<=", ">=", "!=", "==", "<", ">", "="].into_iter().find_map(split))
            .ok_or_else(malformed)?;
        let (param, rule) = self.rule(name)?;
        if sign.starts_with('=') {
            (rule.only, rule.taken) = (Some(param.parse(value)?.to_string()), true);
            return Ok(());
        } else if sign == "!=" {
            rule.excluded.push(param.parse(value)?.to_string());
            rule.taken = true;
            return Ok(());
        }
        if !matches!(param.kind, Kind::Size | Kind::Integer | Kind::Shape) {
            return Err(format!("`{name}` is not a size"));
        }
        let value = if sign == "%" { value.strip_suffix("==0").ok_or_else(malformed)? } else { value };
        let number: usize = value
            .parse()
            .ok()
            .filter(|&number| number <= 1 << 40 && (number > 0 || sign != "%"))
            .ok_or_else(malformed)?;
        match sign {
            "rank" => rule.rank = Some(number),
            "pow2" => rule.power_of_two = true,
            "%" => {
                rule.multiple = (1..=number)
                    .map(|times| times.saturating_mul(rule.multiple))
                    .find(|both| both.is_multiple_of(number))
                    .unwrap_or(number)
            }
            "<=" | "<" => rule.most = rule.most.min(number.saturating_sub(usize::from(sign == "<"))),
            _ => rule.least = rule.least.max(number + usize::from(sign == ">")),
        }
        rule.fit_size(rule.least).map(drop).ok_or_else(|| format!("no value of `{name}` meets all its limits"))
    }

    /// Whether the kernel can be given other values of a parameter than its default.
    fn knows(&self, param: &Param, rule: &Rule) -> bool {
        rule.taken || (param.shown_by_operands && !(self.contiguous && param.fitting == Fitting::Strided))
    }

    fn has(&self, case: &Case) -> bool {
        case.op().name() == self.op && self.dtypes.contains(&case.dtype())
    }

    /// The way to run `case`, or why the kernel cannot be given it.
    pub fn variant(&self, case: &Case) -> Result<Variant, Fault> {
        if !self.has(case) {
            return Err(Fault::unsupported(format!("there is no {} kernel for {}", case.op().name(), case.dtype())));
        }
        for (index, ((param, value), rule)) in case.op().params().iter().zip(case.values()).zip(&self.rules).enumerate()
        {
            if !(self.knows(param, rule) || case.is_default(index)) {
                return Err(Fault::unsupported(format!("the kernel does not take `{}`", param.name)));
            } else if rule.fit(param, value, Rule::fit_size).as_ref() != Some(value) {
                return Err(Fault::unsupported(format!("`{}` is outside the kernel's limits", param.name)));
            }
        }
        if self.contiguous && !case.operands().iter().all(Operand::is_contiguous) {
            return Err(Fault::unsupported("the kernel takes only contiguous, row-major operands"));
        }
        let variant = Variant::of(case);
        Ok(Variant { contract: self.contract.apply(variant.contract), ..variant })
    }

    /// The first of `offers` that takes `case`, or the refusal of the one that comes nearest.
    pub fn choose<'a>(offers: impl IntoIterator<Item = &'a Self>, case: &Case) -> Result<(usize, Variant), Fault> {
        let mut refusal = Fault::unsupported(format!("there is no {} kernel for {}", case.op().name(), case.dtype()));
        for (index, offer) in offers.into_iter().enumerate().filter(|(_, offer)| offer.has(case)) {
            match offer.variant(case) {
                Ok(variant) => return Ok((index, variant)),
                Err(fault) => refusal = fault,
            }
        }
        Err(refusal)
    }

    /// The case most like `case` that the kernel takes, if it has that op and type.
    pub fn fit(&self, case: &Case) -> Option<Case> {
        if !self.has(case) {
            return None;
        }
        let (op, mut given) = (case.op(), case.given());
        let is_storage =
            |param: &Param| param.shown_by_operands && matches!(param.kind, Kind::Integer | Kind::Choice(_));
        for (((param, value), rule), entry) in op.params().iter().zip(case.values()).zip(&self.rules).zip(&mut given) {
            if !self.knows(param, rule) && param.fitting == Fitting::Essential && entry.is_some() {
                return None;
            } else if !self.knows(param, rule) || (self.contiguous && is_storage(param)) {
                *entry = None;
            } else if entry.is_some() || param.always_shown || rule.only.is_some() || !rule.excluded.is_empty() {
                *entry = Some(rule.fit(param, value, Rule::spread_size)?);
            }
        }
        // What depended on a changed value may no longer be valid, and then takes its default.
        let mut fitted = loop {
            match Case::new(op, case.dtype(), given.clone()) {
                Ok(fitted) => break fitted,
                Err(error) => drop(given[error.param_index(op)?].take()?),
            }
        };
        for (index, param) in op.params().iter().enumerate().filter(|(_, param)| self.contiguous && is_storage(param)) {
            let Kind::Choice(choices) = param.kind else { continue };
            let with = |&choice| {
                given[index] = Some(Value::Choice(choice));
                Case::new(op, case.dtype(), given.clone()).ok()
            };
            if !fitted.operands().iter().all(Operand::is_contiguous) {
                fitted =
                    choices.iter().filter_map(with).find(|case| case.operands().iter().all(Operand::is_contiguous))?;
            }
        }
        self.variant(&fitted).is_ok().then_some(fitted)
    }
}
