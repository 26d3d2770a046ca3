//! pytest's `-k` expressions. They are kept in postfix order, so no nesting needs recursion.

/// Operators are declared from the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Operator {
    Or,
    And,
    Not,
}

enum Step {
    Word(String),
    Apply(Operator),
}

pub struct Expression(Vec<Step>);

impl Expression {
    /// Dijkstra's shunting yard.
    pub fn parse(text: &str) -> Result<Self, String> {
        let spaced = text.to_lowercase().replace('(', " ( ").replace(')', " ) ");
        let mut steps = Vec::new();
        // `None` is an open parenthesis.
        let mut waiting: Vec<Option<Operator>> = Vec::new();
        let mut wants_word = true;
        for token in spaced.split_whitespace() {
            match (token, wants_word) {
                ("(", true) => waiting.push(None),
                ("not", true) => waiting.push(Some(Operator::Not)),
                ("and" | "or" | ")", true) => return Err(format!("expected a word before `{token}`")),
                (word, true) => {
                    steps.push(Step::Word(checked_word(word)?));
                    wants_word = false;
                }
                ("and" | "or", false) => {
                    let operator = if token == "and" { Operator::And } else { Operator::Or };
                    release(&mut waiting, operator, &mut steps);
                    waiting.push(Some(operator));
                    wants_word = true;
                }
                (")", false) => {
                    release(&mut waiting, Operator::Or, &mut steps);
                    waiting.pop().ok_or("a `)` has no `(`")?;
                }
                (_, false) => return Err(format!("expected `and` or `or` before `{token}`")),
            }
        }
        if wants_word {
            return Err("expected a word at the end".into());
        }
        release(&mut waiting, Operator::Or, &mut steps);
        if waiting.is_empty() { Ok(Self(steps)) } else { Err("a `(` has no `)`".into()) }
    }

    /// `is_present` is asked about words in lower case.
    pub fn holds(&self, is_present: impl Fn(&str) -> bool) -> bool {
        let mut values: Vec<bool> = Vec::new();
        for step in &self.0 {
            let mut operand = || values.pop().expect("parsing gave each operator its operands");
            let value = match step {
                Step::Word(word) => is_present(word),
                Step::Apply(Operator::Not) => !operand(),
                Step::Apply(Operator::And) => operand() & operand(),
                Step::Apply(Operator::Or) => operand() | operand(),
            };
            values.push(value);
        }
        values == [true]
    }
}

/// Moves to `steps` the waiting operators that bind at least as tightly as `loosest`.
fn release(waiting: &mut Vec<Option<Operator>>, loosest: Operator, steps: &mut Vec<Step>) {
    while let Some(Some(operator)) = waiting.pop_if(|top| top.is_some_and(|operator| operator >= loosest)) {
        steps.push(Step::Apply(operator));
    }
}

fn checked_word(word: &str) -> Result<String, String> {
    match word.chars().find(|&c| !c.is_alphanumeric() && !"_=:,.+-/\\[]".contains(c)) {
        None => Ok(word.to_owned()),
        Some('*' | '?') => {
            Err(format!("`{word}` is a glob; words match any part already, and --gtest_filter takes globs"))
        }
        Some(other) => Err(format!("a word cannot hold `{other}`; join words with `and`, `or` and `not`")),
    }
}
