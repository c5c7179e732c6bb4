//! Collations and statistics objects: objects of a schema, each kind with names of its own.
//!
//! Stored in the manner of `encoding.rs`: the schema, the name, and one of these.
//!
//! | Kind | Fields |
//! |------|--------|
//! | `c`  | provider, locale, is deterministic |
//! | `s`  | table, columns, expressions, kinds, target |

use crate::dependency::Edge;
use crate::encoding::{Reader, Writer};
use crate::{Bond, Catalog, Object, SearchPath, StoredSql, TableVersion};
use rpds::RedBlackTreeMapSync;
use std::sync::Arc;
use unlatch_types::{Collation, Oid};

#[derive(Debug, Clone, PartialEq)]
pub struct Auxiliary {
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    pub content: Content,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AuxiliaryKind {
    Collation,
    Statistics,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    Collation(CollationDefinition),
    Statistics(StatisticsDefinition),
}

#[derive(Debug, Clone, PartialEq)]
pub struct CollationDefinition {
    /// Its `collprovider`. All but ICU's order by bytes.
    pub provider: u8,
    pub locale: String,
    pub is_deterministic: bool,
}

/// The letter and the name of each kind that CREATE STATISTICS can ask for.
pub const STATISTICS_KINDS: [(u8, &str); 3] =
    [(b'd', "ndistinct"), (b'f', "dependencies"), (b'm', "mcv")];

/// Only the catalogs read it: the planner samples whole rows.
#[derive(Debug, Clone, PartialEq)]
pub struct StatisticsDefinition {
    pub table: Oid,
    /// Their numbers, ascending.
    pub columns: Vec<i16>,
    pub expressions: Vec<Arc<StoredSql>>,
    /// Its `stxkind`.
    pub kinds: Vec<u8>,
    pub target: Option<i16>,
}

#[derive(Clone, Default)]
pub(crate) struct Auxiliaries {
    all: RedBlackTreeMapSync<u32, Arc<Auxiliary>>,
    names: RedBlackTreeMapSync<(Oid, AuxiliaryKind, String), Oid>,
}

impl AuxiliaryKind {
    pub fn noun(self) -> &'static str {
        ["collation", "statistics object"][self as usize]
    }

    /// What keeps a name from being taken twice. No name in SQL has a zero byte.
    pub fn unique_name(self, name: &str) -> String {
        format!("\0{} {name}", self.noun())
    }
}

impl CollationDefinition {
    /// `None` if its locale is of no use.
    pub fn load(&self, oid: Oid) -> Option<Collation> {
        let is_icu = self.provider == b'i';
        let locale = match &*self.locale.to_ascii_lowercase().replace('-', "") {
            _ if is_icu => &self.locale,
            "c" | "posix" => "C",
            "c.utf8" => "pg_c_utf8",
            "pg_unicode_fast" => "pg_unicode_fast",
            _ => return None,
        };
        Collation::defined(oid, locale, self.is_deterministic)
            .filter(|it| it.is_bytewise() != is_icu)
    }
}

impl Auxiliary {
    pub fn kind(&self) -> AuxiliaryKind {
        match self.content {
            Content::Collation(_) => AuxiliaryKind::Collation,
            Content::Statistics(_) => AuxiliaryKind::Statistics,
        }
    }

    pub fn collation(&self) -> Option<&CollationDefinition> {
        if let Content::Collation(it) = &self.content { Some(it) } else { None }
    }

    pub fn statistics(&self) -> Option<&StatisticsDefinition> {
        if let Content::Statistics(it) = &self.content { Some(it) } else { None }
    }

    fn edges(&self) -> Vec<Edge> {
        let own = Object::whole(self.oid);
        let mut edges = vec![(Object::whole(self.schema), own, Bond::Normal)];
        if let Some(StatisticsDefinition { table, columns, expressions, .. }) = self.statistics() {
            let columns = columns.iter().map(|&number| Object::column(*table, number));
            edges.extend(
                columns.chain([Object::whole(*table)]).map(|it| (it, own, Bond::Automatic)),
            );
            edges
                .extend(expressions.iter().flat_map(|sql| sql.edges(own, *table, Bond::Automatic)));
        }
        edges
    }
}

impl Catalog {
    pub fn auxiliary(&self, oid: Oid) -> Option<&Arc<Auxiliary>> {
        self.auxiliaries.all.get(&oid.0)
    }

    /// In the order of their OIDs.
    pub fn auxiliaries(&self) -> impl Iterator<Item = &Arc<Auxiliary>> {
        self.auxiliaries.all.values()
    }

    pub fn auxiliary_in(
        &self,
        schema: Oid,
        kind: AuxiliaryKind,
        name: &str,
    ) -> Option<&Arc<Auxiliary>> {
        self.auxiliary(*self.auxiliaries.names.get(&(schema, kind, name.to_owned()))?)
    }

    pub fn search_auxiliary(
        &self,
        path: &SearchPath,
        kind: AuxiliaryKind,
        name: &str,
    ) -> Option<&Arc<Auxiliary>> {
        path.schemas().find_map(|schema| self.auxiliary_in(schema, kind, name))
    }

    pub fn collation(&self, oid: Oid) -> Option<Collation> {
        self.auxiliary(oid)?.collation()?.load(oid)
    }

    pub(crate) fn set_auxiliary(&mut self, oid: Oid, new: Option<&Auxiliary>) {
        let old = self.auxiliary(oid).cloned();
        let edges = |it: Option<&Auxiliary>| it.map(Auxiliary::edges).unwrap_or_default();
        self.dependents.replace(edges(old.as_deref()), edges(new));
        let (Auxiliaries { all, names }, key) =
            (&mut self.auxiliaries, |it: &Auxiliary| (it.schema, it.kind(), it.name.clone()));
        if let Some(old) = &old {
            all.remove_mut(&oid.0);
            names.remove_mut(&key(old));
        }
        if let Some(new) = new {
            all.insert_mut(oid.0, Arc::new(new.clone()));
            names.insert_mut(key(new), oid);
        }
        // Like a routine, a collation is used without a lock.
        if new.or(old.as_deref()).is_some_and(|it| it.collation().is_some()) {
            self.programs.version = Some(TableVersion::fresh());
        }
    }
}

impl Writer {
    pub(crate) fn auxiliary(&mut self, it: &Auxiliary) -> &mut Self {
        self.number(it.schema.0).text(&it.name);
        match &it.content {
            Content::Collation(it) => {
                self.number(b'c').number(it.provider).text(&it.locale).number(it.is_deterministic)
            }
            Content::Statistics(it) => {
                self.number(b's').number(it.table.0).numbers(&it.columns);
                self.list(&it.expressions, |out, sql| out.sql(sql));
                self.bytes(&it.kinds).numbers(it.target.as_slice())
            }
        }
    }
}

impl Reader<'_> {
    pub(crate) fn auxiliary(&mut self, oid: Oid) -> Option<Auxiliary> {
        let (schema, name) = (Oid(self.number()?), self.text()?);
        let content = match self.number()? {
            b'c' => Content::Collation(CollationDefinition {
                provider: self.number()?,
                locale: self.text()?,
                is_deterministic: self.flag()?,
            }),
            b's' => Content::Statistics(StatisticsDefinition {
                table: Oid(self.number()?),
                columns: self.list(Self::signed)?,
                expressions: self.list(Self::sql)?,
                kinds: self.bytes()?,
                target: self.list(Self::signed)?.pop(),
            }),
            _ => return None,
        };
        Some(Auxiliary { oid, schema, name, content })
    }
}
