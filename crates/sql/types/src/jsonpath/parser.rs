//! From a path's tokens to its tree.

use super::lexer::{Token, syntax_error, tokens};
use super::{Accessor, Arithmetic, Expr, LAST_LEVEL, Literal, Method, Path, Predicate, Test};
use crate::codec::invalid_syntax;
use crate::json::{Jsonb, Kind};
use crate::{Numeric, Result, SqlError, SqlState, Type};

/// Bounds the height of a tree, which is dropped by recursion.
const MAX_OPERATORS: usize = 10_000;

pub(super) fn parse(text: &str) -> Result<Path> {
    let mut parser =
        Parser { tokens: tokens(text)?, next: 0, filters: 0, subscripts: 0, operators: 0 };
    if *parser.peek() == Token::End {
        return Err(invalid_syntax(Type::Jsonpath, text));
    }
    let is_strict = !parser.take("lax") && parser.take("strict");
    let body = parser.disjunction()?;
    if *parser.peek() == Token::End { Ok(Path { is_strict, body }) } else { Err(parser.error()) }
}

struct Parser<'t> {
    tokens: Vec<(Token<'t>, &'t str)>,
    next: usize,
    /// How many of each enclose the next token.
    filters: usize,
    subscripts: usize,
    operators: usize,
}

impl From<Predicate> for Expr {
    fn from(predicate: Predicate) -> Self {
        Self::Predicate(Box::new(predicate))
    }
}

fn number(value: &Numeric) -> Literal {
    Literal::new(|arena| Jsonb::of_number(value, arena))
}

fn string(text: &str) -> Literal {
    Literal::new(|arena| Jsonb::of_string(text.as_bytes(), arena))
}

impl<'t> Parser<'t> {
    fn peek(&self) -> &Token<'t> {
        &self.tokens[self.next].0
    }

    fn error(&self) -> SqlError {
        syntax_error(self.tokens[self.next].1)
    }

    /// Takes the next token if `read` makes something of it.
    fn take_if<T>(&mut self, read: impl FnOnce(&Token<'t>) -> Option<T>) -> Option<T> {
        read(self.peek()).inspect(|_| self.next += 1)
    }

    /// A symbol or a keyword.
    fn take(&mut self, wanted: &str) -> bool {
        let found = self.take_if(|token| match token {
            Token::Symbol(symbol) => (*symbol == wanted).then_some(()),
            Token::Word(word) => word.eq_ignore_ascii_case(wanted).then_some(()),
            _ => None,
        });
        found.is_some()
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.take(wanted) { Ok(()) } else { Err(self.error()) }
    }

    fn operator<T>(&mut self, read: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let found =
            self.take_if(|it| if let Token::Symbol(symbol) = it { read(symbol) } else { None });
        self.operators += usize::from(found.is_some());
        if self.operators > MAX_OPERATORS { Err(SqlError::stack_depth()) } else { Ok(found) }
    }

    fn string(&mut self) -> Result<String> {
        let found =
            self.take_if(|it| if let Token::String(text) = it { Some(text.clone()) } else { None });
        found.ok_or_else(|| self.error())
    }

    fn integer(&mut self) -> Result<Numeric> {
        let found = self
            .take_if(|it| if let Token::Integer(value) = it { Some(value.clone()) } else { None });
        found.ok_or_else(|| self.error())
    }

    fn as_predicate(&self, expr: Expr) -> Result<Predicate> {
        if let Expr::Predicate(predicate) = expr { Ok(*predicate) } else { Err(self.error()) }
    }

    fn as_value(&self, expr: Expr) -> Result<Expr> {
        if let Expr::Predicate(_) = expr { Err(self.error()) } else { Ok(expr) }
    }

    fn value(&mut self) -> Result<Expr> {
        let value = self.arithmetic(true)?;
        self.as_value(value)
    }

    fn disjunction(&mut self) -> Result<Expr> {
        self.chain("||", Predicate::Or, |it| it.chain("&&", Predicate::And, Self::test))
    }

    fn chain(
        &mut self,
        symbol: &str,
        join: fn(Box<[Predicate; 2]>) -> Predicate,
        operand: impl Fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut left = operand(self)?;
        while self.operator(|it| (it == symbol).then_some(()))?.is_some() {
            let right = operand(self)?;
            left = join(Box::new([self.as_predicate(left)?, self.as_predicate(right)?])).into();
        }
        Ok(left)
    }

    fn test(&mut self) -> Result<Expr> {
        if self.take("!") {
            let operand = match self.exists()? {
                Some(exists) => exists,
                None => self.enclosed_predicate()?,
            };
            return Ok(Predicate::Not(Box::new(operand)).into());
        }
        if let Some(exists) = self.exists()? {
            return Ok(exists.into());
        }
        let left = self.arithmetic(true)?;
        let predicate = if let Some(test) = self.operator(Test::spelled)? {
            Predicate::Compare(test, [self.as_value(left)?, self.value()?])
        } else if self.take("starts") {
            self.expect("with")?;
            let variable = self.take_if(|it| {
                if let Token::Variable(name) = it { Some(name.clone()) } else { None }
            });
            let start = match variable {
                Some(name) => Expr::Variable(name),
                None => Expr::Literal(string(&self.string()?)),
            };
            Predicate::Compare(Test::StartsWith, [self.as_value(left)?, start])
        } else if self.take("like_regex") {
            let (subject, pattern) = (self.as_value(left)?, self.string()?);
            let flags =
                if self.take("flag") { normal_flags(&self.string()?)? } else { String::new() };
            Predicate::LikeRegex { subject, pattern, flags }
        } else {
            return Ok(left);
        };
        Ok(predicate.into())
    }

    fn exists(&mut self) -> Result<Option<Predicate>> {
        if !self.take("exists") {
            return Ok(None);
        }
        self.expect("(")?;
        let operand = self.value()?;
        self.expect(")").map(|()| Some(Predicate::Exists(operand)))
    }

    fn enclosed_predicate(&mut self) -> Result<Predicate> {
        SqlError::check_stack()?;
        self.expect("(")?;
        let inner = self.disjunction()?;
        self.expect(")").and_then(|()| self.as_predicate(inner))
    }

    /// A sum, or a product.
    fn arithmetic(&mut self, is_additive: bool) -> Result<Expr> {
        let operand = |it: &mut Self| if is_additive { it.arithmetic(false) } else { it.signed() };
        let mut left = operand(self)?;
        let read =
            |symbol: &str| Arithmetic::spelled(symbol).filter(|it| it.is_additive() == is_additive);
        while let Some(operation) = self.operator(read)? {
            let right = operand(self)?;
            left = Expr::Arithmetic(
                operation,
                Box::new([self.as_value(left)?, self.as_value(right)?]),
            );
        }
        Ok(left)
    }

    fn signed(&mut self) -> Result<Expr> {
        SqlError::check_stack()?;
        let is_minus = self.take("-");
        if !is_minus && !self.take("+") {
            return self.access();
        }
        Ok(match self.signed()? {
            Expr::Literal(literal) if literal.value().kind() == Kind::Number => {
                Expr::Literal(if is_minus {
                    number(&literal.value().as_numeric().negated())
                } else {
                    literal
                })
            }
            other => Expr::Signed { is_minus, operand: Box::new(self.as_value(other)?) },
        })
    }

    fn access(&mut self) -> Result<Expr> {
        let head = if self.take("(") {
            let inner = self.disjunction()?;
            self.expect(")")?;
            if self.take("is") {
                self.expect("unknown")?;
                return Ok(Predicate::IsUnknown(Box::new(self.as_predicate(inner)?)).into());
            }
            inner
        } else {
            self.primary()?
        };
        let (head, mut accessors) = match head {
            Expr::Access(head, accessors) => (head, accessors),
            other => (Box::new(other), Vec::new()),
        };
        while let Some(accessor) = self.accessor()? {
            accessors.push(accessor);
        }
        Ok(if accessors.is_empty() { *head } else { Expr::Access(head, accessors) })
    }

    fn primary(&mut self) -> Result<Expr> {
        let primary = self.take_if(|token| {
            Some(match token {
                Token::Symbol("$") => Expr::Root,
                Token::Symbol("@") => Expr::Current,
                Token::Variable(name) => Expr::Variable(name.clone()),
                Token::String(text) => Expr::Literal(string(text)),
                Token::Integer(value) | Token::Decimal(value) => Expr::Literal(number(value)),
                Token::Word(word) if word.eq_ignore_ascii_case("last") => Expr::Last,
                Token::Word(word) if word == "null" => Expr::Literal(Literal::new(|_| Jsonb::NULL)),
                Token::Word(word) => {
                    let truth = word.parse().ok()?;
                    Expr::Literal(Literal::new(|_| Jsonb::of_bool(truth)))
                }
                _ => return None,
            })
        });
        let misplaced = |message| Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        match primary.ok_or_else(|| self.error())? {
            Expr::Current if self.filters == 0 => misplaced("@ is not allowed in root expressions"),
            Expr::Last if self.subscripts == 0 => {
                misplaced("LAST is allowed only in array subscripts")
            }
            primary => Ok(primary),
        }
    }

    fn accessor(&mut self) -> Result<Option<Accessor>> {
        Ok(Some(if self.take("?") {
            self.filters += 1;
            let condition = self.enclosed_predicate()?;
            self.filters -= 1;
            Accessor::Filter(condition)
        } else if self.take("[") {
            let accessor = if self.take("*") { Accessor::AnyElement } else { self.elements()? };
            self.expect("]").map(|()| accessor)?
        } else if self.take(".") {
            self.member()?
        } else {
            return Ok(None);
        }))
    }

    fn elements(&mut self) -> Result<Accessor> {
        let mut ranges = Vec::new();
        self.subscripts += 1;
        while ranges.is_empty() || self.take(",") {
            ranges.push((self.value()?, if self.take("to") { Some(self.value()?) } else { None }));
        }
        self.subscripts -= 1;
        Ok(Accessor::Elements(ranges))
    }

    /// What follows a dot.
    fn member(&mut self) -> Result<Accessor> {
        if self.take("*") {
            return Ok(Accessor::AnyKey);
        }
        if self.take("**") {
            if !self.take("{") {
                return Ok(Accessor::Descendants(0, LAST_LEVEL));
            }
            let first = self.level()?;
            let last = if self.take("to") { self.level()? } else { first };
            return self.expect("}").map(|()| Accessor::Descendants(first, last));
        }
        let Some(word) =
            self.take_if(|it| if let Token::Word(word) = it { Some(word.clone()) } else { None })
        else {
            return self.string().map(Accessor::Key);
        };
        match Method::spelled(&word) {
            Some(method) if self.take("(") => Ok(Accessor::Method(method, self.arguments(method)?)),
            _ => Ok(Accessor::Key(word)),
        }
    }

    fn level(&mut self) -> Result<u32> {
        if self.take("last") {
            return Ok(LAST_LEVEL);
        }
        let level = self.integer()?.to_string().parse::<i32>();
        level.map(i32::unsigned_abs).map_err(|_| SqlError::out_of_range(Type::Int4))
    }

    fn arguments(&mut self, method: Method) -> Result<Vec<Literal>> {
        let mut arguments = Vec::new();
        while !self.take(")") {
            arguments.push(match (method, arguments.len()) {
                (Method::Datetime, 0) => string(&self.string()?),
                (Method::Time | Method::TimeTz | Method::Timestamp | Method::TimestampTz, 0) => {
                    number(&self.integer()?)
                }
                (Method::Decimal, count @ ..2) => {
                    (0..count).try_for_each(|_| self.expect(","))?;
                    let is_minus = !self.take("+") && self.take("-");
                    number(&self.integer().map(|it| if is_minus { it.negated() } else { it })?)
                }
                _ => return Err(self.error()),
            });
        }
        Ok(arguments)
    }
}

fn normal_flags(written: &str) -> Result<String> {
    const FLAGS: &str = "ismxq";
    if let Some(flag) = written.chars().find(|&flag| !FLAGS.contains(flag)) {
        return Err(SqlError::new(
            SqlState::SYNTAX_ERROR,
            "invalid input syntax for type jsonpath",
        )
        .with_detail(format!("Unrecognized flag character \"{flag}\" in LIKE_REGEX predicate.")));
    }
    if written.contains('x') && !written.contains('q') {
        return Err(SqlError::unsupported("the XQuery flag \"x\""));
    }
    Ok(FLAGS.chars().filter(|&flag| written.contains(flag)).collect())
}
