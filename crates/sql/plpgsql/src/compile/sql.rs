//! The SQL within a body: where it ends, and the statement that it is made into.

use super::Compiler;
use crate::lexer::Kind;
use crate::tree::*;
use std::ops::Range;
use unlatch_types::Result;

impl<'c> Compiler<'c> {
    /// Passes over the tokens before the first of `ends` that is outside all brackets.
    pub(super) fn skip_to(&mut self, ends: &[&str]) -> Result<Range<usize>> {
        let (first, mut depth) = (self.next, 0usize);
        loop {
            let token = self.peek();
            if depth == 0 && ends.iter().any(|end| token.is(end)) {
                return Ok(first..self.next);
            }
            if token.is("(") || token.is("[") {
                depth += 1;
            } else if token.is(")") || token.is("]") {
                depth =
                    depth.checked_sub(1).ok_or_else(|| self.complaint("mismatched parentheses"))?;
            } else if token.kind == Kind::End || token.is(";") {
                return Err(match depth {
                    0 => self.error(format!(
                        "missing \"{}\" at end of SQL expression",
                        ends[0].to_uppercase()
                    )),
                    _ => self.complaint("mismatched parentheses"),
                });
            }
            self.next += 1;
        }
    }

    pub(super) fn text_of(&self, tokens: Range<usize>) -> Result<&'c str> {
        if tokens.is_empty() {
            return Err(self.complaint("missing expression"));
        }
        Ok(&self.source[self.tokens[tokens.start].span.start..self.tokens[tokens.end - 1].span.end])
    }

    pub(super) fn add_sql(
        &mut self,
        prefix: &str,
        written: &str,
        is_expression: bool,
    ) -> Result<SqlId> {
        let text = format!("{prefix}{written}");
        if self.checks_sql {
            unlatch_binder::parse(&text).map_err(|error| error.within(&text))?;
        }
        self.program.sql.push(Sql { text, start: prefix.len(), is_expression, scope: self.scope });
        Ok(self.program.sql.len() - 1)
    }

    pub(super) fn expression_text(&mut self, text: &str) -> Result<Expression> {
        self.add_sql("SELECT ", text, true).map(Expression::Sql)
    }

    pub(super) fn expression_of(&mut self, tokens: Range<usize>) -> Result<Expression> {
        if let [only] = &self.tokens[tokens.clone()]
            && let Some((slot, _)) =
                only.name().and_then(|name| self.program.resolve(self.scope, &[name]))
        {
            return Ok(Expression::Variable(slot));
        }
        self.expression_text(self.text_of(tokens)?)
    }

    /// The token that ends it is left.
    pub(super) fn expression(&mut self, ends: &[&str]) -> Result<Expression> {
        let tokens = self.skip_to(ends)?;
        self.expression_of(tokens)
    }

    /// The token that ends it is passed over.
    pub(super) fn expression_until(&mut self, end: &str) -> Result<Expression> {
        let expression = self.expression(&[end])?;
        self.expect(end).map(|()| expression)
    }

    pub(super) fn static_query(&mut self, prefix: &str, end: &str) -> Result<SqlId> {
        let tokens = self.skip_to(&[end])?;
        self.add_sql(prefix, self.text_of(tokens)?, false)
    }

    /// A query, or `EXECUTE text [USING ...]`. The token that ends it is left.
    pub(super) fn query(&mut self, prefix: &'static str, end: &str) -> Result<Query> {
        if !self.take("execute") {
            return self.static_query(prefix, end).map(Query::Static);
        }
        Ok(Query::Dynamic {
            prefix,
            text: self.expression(&[end, "using"])?,
            using: self.using(&[end, ","])?,
        })
    }

    fn using(&mut self, ends: &[&str]) -> Result<Vec<Expression>> {
        let mut values = Vec::new();
        while self.take(if values.is_empty() { "using" } else { "," }) {
            values.push(self.expression(ends)?);
        }
        Ok(values)
    }

    /// What follows EXECUTE.
    pub(super) fn dynamic_statement(&mut self) -> Result<Action> {
        let text = self.expression(&[";", "into", "using"])?;
        let (mut into, mut is_strict, mut using) = (Vec::new(), false, Vec::new());
        while !self.take(";") {
            if into.is_empty() && self.take("into") {
                (is_strict, into) = (self.take("strict"), self.targets()?);
            } else if using.is_empty() && self.peek().is("using") {
                using = self.using(&[";", ",", "into"])?;
            } else {
                return Err(self.unexpected());
            }
        }
        Ok(Action::Run { query: Query::Dynamic { prefix: "", text, using }, into, is_strict })
    }

    /// Any statement of SQL, with an INTO of its own or without.
    pub(super) fn sql_statement(&mut self) -> Result<Action> {
        let (first, mut into, mut is_strict, mut clause) = (self.next, Vec::new(), false, 0..0);
        let defines_routine = self.peek().is("create")
            && (1..4).any(|at| self.ahead(at).is("function") || self.ahead(at).is("procedure"));
        // Of brackets, and of BEGIN and CASE in the body of a routine.
        let mut depth = 0;
        while !(self.peek().is(";") && depth <= 0) {
            let (token, before) = (self.peek(), &self.tokens[self.next.max(1) - 1]);
            if token.kind == Kind::End {
                return Err(self.complaint("unexpected end of function definition"));
            }
            if token.is("into")
                && !before.is("insert")
                && !before.is("merge")
                && !self.tokens[first].is("import")
            {
                if !into.is_empty() {
                    return Err(self.complaint("INTO specified more than once"));
                }
                let start = token.span.start;
                self.next += 1;
                (is_strict, into) = (self.take("strict"), self.targets()?);
                clause = start..self.tokens[self.next - 1].span.end;
                continue;
            }
            let opens = token.is("(") || defines_routine && (token.is("begin") || token.is("case"));
            depth +=
                i32::from(opens) - i32::from(token.is(")") || defines_routine && token.is("end"));
            self.next += 1;
        }
        let (mut text, start) =
            (self.text_of(first..self.next)?.to_owned(), self.tokens[first].span.start);
        if !clause.is_empty() {
            text.replace_range(clause.start - start..clause.end - start, &" ".repeat(clause.len()));
        }
        self.next += 1;
        Ok(Action::Run {
            query: Query::Static(self.add_sql("", text.trim_end(), false)?),
            into,
            is_strict,
        })
    }
}
