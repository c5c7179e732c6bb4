//! One item in a list of databases or users.

use crate::lines::Token;
use crate::{Applicant, Result};
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

pub struct Name {
    token: Token,
    /// If the token starts with a slash.
    pub(crate) pattern: Option<Regex>,
}

impl Name {
    pub(crate) fn new(token: Token) -> Result<Self> {
        let pattern = token.text.strip_prefix('/').map(compile).transpose()?;
        Ok(Self { token, pattern })
    }

    pub fn text(&self) -> &str {
        &self.token.text
    }

    pub(crate) fn is_all(&self) -> bool {
        self.token.is("all")
    }

    /// Knows no keywords.
    pub(crate) fn matches(&self, name: &str) -> bool {
        self.pattern.as_ref().map_or(self.token.text == name, |pattern| pattern.is_match(name))
    }

    pub(crate) fn matches_database(&self, applicant: &Applicant<'_>) -> bool {
        let Applicant { database, user, is_replication, .. } = *applicant;
        match self.text() {
            _ if self.token.is_quoted => self.matches(database),
            "all" => true,
            "replication" => is_replication,
            "sameuser" => database == user,
            "samerole" | "samegroup" => (applicant.is_member_of)(database),
            _ => self.matches(database),
        }
    }

    pub(crate) fn group(&self) -> Option<&str> {
        self.text().strip_prefix('+').filter(|_| !self.token.is_quoted)
    }

    pub(crate) fn matches_user(&self, applicant: &Applicant<'_>) -> bool {
        match self.group() {
            Some(role) => (applicant.is_member_of)(role),
            None => self.is_all() || self.matches(applicant.user),
        }
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    let syntax = syntax::Config::new().unicode(false).utf8(false).dot_matches_new_line(true);
    Regex::builder().syntax(syntax).build(pattern).map_err(|error| {
        let cause = error.syntax_error().map_or_else(|| error.to_string(), ToString::to_string);
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("invalid regular expression \"{pattern}\": {cause}")
    })
}
