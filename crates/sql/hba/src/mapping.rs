//! One line of `pg_ident.conf`.

use crate::lines::Fields;
use crate::{Applicant, Name, Result};

/// In a role's name, what the first group of the other name's pattern has matched.
const GROUP: &str = r"\1";

pub struct Mapping {
    pub map: String,
    /// Of a user of the operating system, or in a certificate.
    pub outer: Name,
    pub role: Name,
}

impl Mapping {
    pub(crate) fn parse(mut fields: Fields) -> Result<Self> {
        let map = fields.one("map name")?.text;
        let outer = Name::new(fields.one("system user name")?)?;
        let mapping = Self { map, outer, role: Name::new(fields.one("role name")?)? };
        if let Some(extra) = fields.rest().next() {
            return Err(format!("unexpected \"{}\" after the role name", extra.text));
        }
        if mapping.substitutes() && mapping.outer.pattern.iter().any(|it| it.captures_len() < 2) {
            return Err(format!("\"{}\" has no group for {GROUP}", mapping.outer.text()));
        }
        Ok(mapping)
    }

    fn substitutes(&self) -> bool {
        self.role.pattern.is_none()
            && self.role.group().is_none()
            && self.role.text().contains(GROUP)
    }

    pub(crate) fn allows(&self, outer: &str, applicant: &Applicant<'_>) -> bool {
        let Some(pattern) = self.outer.pattern.as_ref().filter(|_| self.substitutes()) else {
            return self.outer.matches(outer) && self.role.matches_user(applicant);
        };
        let mut groups = pattern.create_captures();
        pattern.captures(outer, &mut groups);
        // The result is a plain name, even if it looks like a keyword.
        let part = groups.get_group(1).and_then(|span| outer.get(span.range()));
        part.is_some_and(|part| self.role.text().replacen(GROUP, part, 1) == applicant.user)
    }
}
