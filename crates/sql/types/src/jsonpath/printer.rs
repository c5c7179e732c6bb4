//! The normal text of a path.

use super::{Accessor, Expr, LAST_LEVEL, Literal, Path, Predicate};
use crate::json::{Jsonb, Kind, Layout};
use crate::{Bump, Result, SqlError};

/// How tightly each form binds. A form is enclosed where its place needs a higher one.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    None,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Sign,
    Pattern,
}

pub(super) fn print(path: &Path) -> Result<Vec<u8>> {
    let mut printer = Printer(if path.is_strict { b"strict ".to_vec() } else { Vec::new() });
    printer.expr(&path.body, Binding::Pattern)?;
    Ok(printer.0)
}

struct Printer(Vec<u8>);

impl Printer {
    fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend(text.as_bytes());
        self
    }

    fn literal(&mut self, literal: &Literal) -> &mut Self {
        self.0.extend(literal.value().to_text(Layout::SPACED));
        self
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.0.extend(Jsonb::of_string(text.as_bytes(), &Bump::new()).to_text(Layout::SPACED));
        self
    }

    /// Encloses what `inner` prints, unless it binds more tightly than its place.
    fn form(
        &mut self,
        own: Binding,
        place: Binding,
        inner: impl FnOnce(&mut Self) -> Result<&mut Self>,
    ) -> Result<&mut Self> {
        let (open, close) = if own > place { ("", "") } else { ("(", ")") };
        Ok(inner(self.text(open))?.text(close))
    }

    fn infix(
        &mut self,
        symbol: &str,
        [left, right]: &[Expr; 2],
        own: Binding,
        place: Binding,
    ) -> Result<&mut Self> {
        self.form(own, place, |it| {
            it.expr(left, own)?.text(" ").text(symbol).text(" ").expr(right, own)
        })
    }

    fn expr(&mut self, expr: &Expr, place: Binding) -> Result<&mut Self> {
        SqlError::check_stack()?;
        Ok(match expr {
            Expr::Root => self.text("$"),
            Expr::Current => self.text("@"),
            Expr::Last => self.text("last"),
            Expr::Variable(name) => self.text("$").string(name),
            Expr::Literal(literal) => self.literal(literal),
            Expr::Predicate(predicate) => self.predicate(predicate, place)?,
            Expr::Signed { is_minus, operand } => self.form(Binding::Sign, place, |it| {
                it.text(if *is_minus { "-" } else { "+" }).expr(operand, Binding::Sign)
            })?,
            Expr::Arithmetic(operation, operands) => {
                let own = if operation.is_additive() { Binding::Sum } else { Binding::Product };
                self.infix(operation.spelling(), operands, own, place)?
            }
            Expr::Access(head, accessors) => {
                match &**head {
                    Expr::Literal(it) if it.value().kind() == Kind::Number => {
                        self.text("(").literal(it).text(")")
                    }
                    other => self.expr(other, Binding::Pattern)?,
                };
                accessors.iter().try_fold(self, Self::accessor)?
            }
        })
    }

    fn predicate(&mut self, predicate: &Predicate, place: Binding) -> Result<&mut Self> {
        SqlError::check_stack()?;
        Ok(match predicate {
            Predicate::And(both) | Predicate::Or(both) => {
                let is_and = matches!(predicate, Predicate::And(_));
                let (own, symbol) =
                    if is_and { (Binding::And, " && ") } else { (Binding::Or, " || ") };
                self.form(own, place, |it| {
                    it.predicate(&both[0], own)?.text(symbol).predicate(&both[1], own)
                })?
            }
            Predicate::Not(operand) => self.text("!(").predicate(operand, Binding::None)?.text(")"),
            Predicate::IsUnknown(operand) => {
                self.text("(").predicate(operand, Binding::None)?.text(") is unknown")
            }
            Predicate::Exists(operand) => {
                self.text("exists (").expr(operand, Binding::None)?.text(")")
            }
            Predicate::Compare(test, operands) => {
                self.infix(test.spelling(), operands, Binding::Comparison, place)?
            }
            Predicate::LikeRegex { subject, pattern, flags } => {
                self.form(Binding::Pattern, place, |it| {
                    it.expr(subject, Binding::Pattern)?.text(" like_regex ").string(pattern);
                    Ok(if flags.is_empty() { it } else { it.text(" flag ").string(flags) })
                })?
            }
        })
    }

    fn accessor(&mut self, accessor: &Accessor) -> Result<&mut Self> {
        let level =
            |level: u32| if level == LAST_LEVEL { "last".to_owned() } else { level.to_string() };
        Ok(match *accessor {
            Accessor::Key(ref key) => self.text(".").string(key),
            Accessor::AnyKey => self.text(".*"),
            Accessor::AnyElement => self.text("[*]"),
            Accessor::Descendants(0, LAST_LEVEL) => self.text(".**"),
            Accessor::Descendants(first, last) if first == last => {
                self.text(&format!(".**{{{}}}", level(first)))
            }
            Accessor::Descendants(first, last) => {
                self.text(&format!(".**{{{} to {}}}", level(first), level(last)))
            }
            Accessor::Filter(ref condition) => {
                self.text("?(").predicate(condition, Binding::None)?.text(")")
            }
            Accessor::Elements(ref ranges) => {
                for (index, (first, last)) in ranges.iter().enumerate() {
                    self.text(if index == 0 { "[" } else { "," }).expr(first, Binding::None)?;
                    if let Some(last) = last {
                        self.text(" to ").expr(last, Binding::None)?;
                    }
                }
                self.text("]")
            }
            Accessor::Method(method, ref arguments) => {
                self.text(".").text(method.spelling()).text("(");
                for (index, argument) in arguments.iter().enumerate() {
                    self.text(if index == 0 { "" } else { "," }).literal(argument);
                }
                self.text(")")
            }
        })
    }
}
