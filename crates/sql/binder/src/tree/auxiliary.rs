//! Statements about collations and statistics objects.

use crate::{RelationName, Syntax};
use unlatch_catalog::{AuxiliaryKind, CollationDefinition};

#[derive(Debug, Clone, PartialEq)]
pub struct AuxiliaryChange {
    pub kind: AuxiliaryKind,
    /// Only DROP can have more than one, and only CREATE STATISTICS none.
    pub names: Vec<RelationName>,
    pub verb: AuxiliaryVerb,
    /// IF EXISTS, or IF NOT EXISTS.
    pub is_lenient: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum AuxiliaryVerb {
    CreateCollation(CollationDefinition),
    CreateStatistics {
        table: RelationName,
        columns: Vec<String>,
        expressions: Vec<Syntax>,
        kinds: Vec<u8>,
    },
    Rename(String),
    SetSchema(String),
    SetStatistics(Option<i16>),
    /// There are no versions to tell apart.
    RefreshVersion,
    Comment(String),
    Drop {
        cascade: bool,
    },
}

impl AuxiliaryChange {
    pub fn tag(&self) -> &'static str {
        let tags = match self.verb {
            AuxiliaryVerb::CreateCollation(_) => return "CREATE COLLATION",
            AuxiliaryVerb::CreateStatistics { .. } => return "CREATE STATISTICS",
            AuxiliaryVerb::Comment(_) => return "COMMENT",
            AuxiliaryVerb::Drop { .. } => ["DROP COLLATION", "DROP STATISTICS"],
            _ => ["ALTER COLLATION", "ALTER STATISTICS"],
        };
        tags[self.kind as usize]
    }
}
