//! Objects as bytes.
//!
//! An object starts with the format's version and its kind, a byte each. Its OID is in its key.
//!
//! | Kind | Fields |
//! |------|--------|
//! | `t`  | members (see `member.rs`), schema, name, persistence, rows, family, suspends keys, columns, dropped (number, type), constraints, options, query and whether it is populated, type, replica identity |
//! | `i`  | an index: see `index_encoding.rs` |
//! | `y`  | members, and a type: see `type_encoding.rs` |
//! | `f`  | a routine, an operator, a cast or a trigger: see `program/encoding.rs` |
//! | `x`  | an extension: schema |
//! | `u`  | a collation or a statistics object: see `auxiliary.rs` |
//! | `s`  | a schema: name |
//! | `c`  | a comment: text |
//! | `a`  | a role, a protection or a policy: see `access/encoding.rs` |
//! | `d`  | a database: name, is a template, allows connections, comment, connection limit, protection |
//!
//! Every number and flag is a little-endian `u64`. A string or a list follows its length, and what
//! is optional is a list of at most one item.

use crate::store::damaged;
use crate::*;
use std::sync::Arc;
use unlatch_engine::TreeId;
use unlatch_types::{Oid, OwnedDatum, Result, SqlError, Typmod};

const VERSION: u8 = 3;
const TABLE: u8 = b't';
const INDEX: u8 = b'i';
const TYPE: u8 = b'y';
const EXTENSION: u8 = b'x';
const PROGRAM: u8 = b'f';
const AUXILIARY: u8 = b'u';
const SCHEMA: u8 = b's';
const COMMENT: u8 = b'c';
const DATABASE: u8 = b'd';
const PERSISTENCES: [Persistence; 2] = [Persistence::Permanent, Persistence::Unlogged];
const IDENTITIES: [Identity; 2] = [Identity::Always, Identity::ByDefault];
const VALIDITIES: [Validity; 3] = [Validity::Valid, Validity::NotValid, Validity::NotEnforced];
pub(crate) const TIMINGS: [Timing; 3] =
    [Timing::NotDeferrable, Timing::InitiallyImmediate, Timing::InitiallyDeferred];
const REACTIONS: [Reaction; 5] = [
    Reaction::NoAction,
    Reaction::Restrict,
    Reaction::Cascade,
    Reaction::SetNull,
    Reaction::SetDefault,
];

/// The object's OID and its bytes, of which there are none once it is removed.
pub(crate) fn encode(change: &Change) -> (Oid, Vec<u8>) {
    let start = |kind| Writer(vec![VERSION, kind]);
    match change {
        Change::PutTable(table) => (table.oid, start(TABLE).members(&table.members).table(table)),
        Change::PutIndex(index) => (index.oid, start(INDEX).index(index).finish()),
        Change::PutType(it) => {
            (it.definition.oid, start(TYPE).members(&it.members).user_type(it).finish())
        }
        Change::Access(it) => (it.object().oid, start(ACCESS).access(it)),
        Change::PutAuxiliary(it) => (it.oid, start(AUXILIARY).auxiliary(it).finish()),
        Change::PutProgram(it) => (it.oid(), start(PROGRAM).program(it).finish()),
        Change::PutExtension(it) => {
            (it.extension.oid(), start(EXTENSION).number(it.schema.0).finish())
        }
        Change::PutSchema(schema) => (schema.oid, start(SCHEMA).text(&schema.name).finish()),
        Change::Comment(object, text) if text.is_empty() => (object.oid, Vec::new()),
        Change::Comment(object, text) => (object.oid, start(COMMENT).text(text).finish()),
        Change::PutDatabase(database) => (database.oid, start(DATABASE).database(database)),
        Change::Remove(oid) | Change::RemoveDatabase(oid) => (*oid, Vec::new()),
    }
}

pub(crate) fn decode(object: Object, bytes: &[u8]) -> Result<Change> {
    let [version, kind, fields @ ..] = bytes else { return Err(damaged()) };
    if *version != VERSION {
        return Err(SqlError::corrupted(format!(
            "the catalog has format version {version}, but this release reads version {VERSION}"
        )));
    }
    let (mut reader, oid) = (Reader(fields), object.oid);
    let change = match *kind {
        TABLE => (reader.members())
            .and_then(|members| Some(Change::PutTable(Table { members, ..reader.table(oid)? }))),
        INDEX => reader.index(oid).map(Change::PutIndex),
        TYPE => reader.members().and_then(|members| {
            Some(Change::PutType(crate::UserType { members, ..reader.user_type(oid)? }))
        }),
        ACCESS => reader.access(oid).map(Change::Access),
        AUXILIARY => reader.auxiliary(oid).map(Change::PutAuxiliary),
        PROGRAM => reader.program(oid).map(Change::PutProgram),
        EXTENSION => (unlatch_types::Extension::with_oid(oid).zip(reader.number())).map(
            |(extension, schema)| Change::PutExtension(Installed::new(extension, Oid(schema))),
        ),
        SCHEMA => reader.text().map(|name| Change::PutSchema(Schema { oid, name: name.into() })),
        COMMENT => reader.text().map(|text| Change::Comment(object, text.into())),
        DATABASE => reader.database(oid).map(Change::PutDatabase),
        _ => None,
    };
    change.filter(|_| reader.0.is_empty()).ok_or_else(damaged)
}

pub(crate) struct Writer(pub(crate) Vec<u8>);

impl Writer {
    pub(crate) fn number(&mut self, number: impl Into<u64>) -> &mut Self {
        self.0.extend(number.into().to_le_bytes());
        self
    }

    pub(crate) fn count(&mut self, count: usize) -> &mut Self {
        self.number(count as u64)
    }

    pub(crate) fn signed(&mut self, number: impl Into<i64>) -> &mut Self {
        self.number(number.into() as u64)
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.count(bytes.len()).0.extend(bytes);
        self
    }

    pub(crate) fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    pub(crate) fn list<T>(
        &mut self,
        items: &[T],
        item: impl for<'w> Fn(&'w mut Self, &T) -> &'w mut Self,
    ) -> &mut Self {
        items.iter().fold(self.count(items.len()), item)
    }

    pub(crate) fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.0)
    }

    pub(crate) fn pairs(&mut self, pairs: &[(String, String)]) -> &mut Self {
        self.list(pairs, |out, (name, value)| out.text(name).text(value))
    }

    fn table(&mut self, table: &Table) -> Vec<u8> {
        self.number(table.schema.0).text(&table.name);
        self.number(table.persistence == Persistence::Unlogged);
        match &table.rows {
            Rows::Stored { tree, overflow } => {
                self.number(b'r').number(tree.to_bits()).number(overflow.to_bits())
            }
            Rows::Query(query) => self.number(b'v').sql(query),
            Rows::Sequence(sequence) => self.number(b'S').sequence(sequence),
            Rows::Computed { .. } => unreachable!("system views are not stored"),
        };
        self.family(&table.family).number(table.suspends_keys).list(&table.columns, Self::column);
        self.list(&table.dropped, |out, (number, ty)| out.signed(*number).ty(ty.stand_in()));
        self.list(&table.constraints, Self::constraint).pairs(&table.options);
        self.list(table.materialized.as_slice(), |out, it| {
            out.sql(&it.query).number(it.is_populated)
        });
        self.list(table.of_type.as_slice(), |out, oid| out.number(oid.0));
        self.number(table.replica_identity).finish()
    }

    pub(crate) fn numbers(&mut self, numbers: &[i16]) -> &mut Self {
        self.list(numbers, |out, &number| out.signed(number))
    }

    fn constraint(&mut self, constraint: &Constraint) -> &mut Self {
        self.signed(constraint.number).text(&constraint.name).number(constraint.validity as u8);
        self.number(constraint.no_inherit).descent(constraint.descent);
        let key = match &constraint.rule {
            Rule::Check(sql) => return self.number(b'c').sql(sql),
            Rule::NotNull(column) => return self.number(b'n').signed(*column),
            Rule::ForeignKey(key) => key,
        };
        self.number(b'f').numbers(&key.columns).number(key.parent.0).numbers(&key.parent_columns);
        let KeyBehavior { is_full, on_update, on_delete, timing } = key.behavior;
        self.number(key.parent_index.0).numbers(&key.cleared).number(is_full);
        self.number(on_update as u8).number(on_delete as u8).number(timing as u8)
    }

    fn column(&mut self, column: &Column) -> &mut Self {
        self.signed(column.number).text(&column.name);
        self.ty(column.ty).signed(column.typmod.0).number(column.not_null);
        self.list(column.default.as_slice(), |out, sql| out.sql(sql)).number(column.is_generated);
        self.list(column.identity.as_slice(), |out, &identity| out.number(identity as u8));
        self.datum(&column.missing)
            .number(column.is_only_inherited)
            .number(column.is_virtual)
            .tuning(&column.tuning)
    }

    fn tuning(&mut self, tuning: &Tuning) -> &mut Self {
        self.numbers(tuning.statistics.as_slice());
        self.bytes(tuning.storage.as_slice()).bytes(tuning.compression.as_slice());
        self.pairs(&tuning.options)
    }

    pub(crate) fn datum(&mut self, datum: &OwnedDatum) -> &mut Self {
        match datum {
            OwnedDatum::Null => self.number(b'n'),
            OwnedDatum::Bool(value) => self.number(b'b').number(*value),
            OwnedDatum::Int(value) => self.number(b'i').signed(*value),
            OwnedDatum::Float(value) => self.number(b'f').number(value.to_bits()),
            OwnedDatum::Bytes(bytes) => self.number(b's').bytes(bytes),
        }
    }

    fn named_columns(&mut self, columns: &[(i16, String)]) -> &mut Self {
        self.list(columns, |out, (number, name)| out.signed(*number).text(name))
    }

    pub(crate) fn sql(&mut self, sql: &StoredSql) -> &mut Self {
        self.text(&sql.text).list(&sql.pins, |out, (offset, pin)| match pin {
            Pin::Relation { oid, columns } => {
                out.number(*offset).number(b'r').number(oid.0).named_columns(columns)
            }
            Pin::Fields { oid, names } => {
                out.number(*offset).number(b'f').number(oid.0).named_columns(names)
            }
            Pin::Column(oid, it) => out.number(*offset).number(b'c').number(oid.0).signed(*it),
            Pin::Object(oid) => out.number(*offset).number(b'o').number(oid.0),
            Pin::Literal(ty, value) => out.number(*offset).number(b'l').number(ty.0).datum(value),
        });
        self.text(&sql.table_name).named_columns(&sql.columns)
    }

    fn sequence(&mut self, it: &Sequence) -> &mut Self {
        self.number(it.ty.0).signed(it.start).signed(it.increment).signed(it.min).signed(it.max);
        self.signed(it.cache).number(it.cycles).list(it.owner.as_slice(), |out, owner| {
            out.number(owner.table.0).signed(owner.column).number(owner.is_identity)
        });
        let Position { value, is_called } = it.counter.initial;
        self.number(it.counter.id.0).signed(value).number(is_called)
    }

    fn database(mut self, database: &Database) -> Vec<u8> {
        self.text(&database.name).number(database.is_template).number(database.allows_connections);
        self.list(database.comment.as_slice(), |out, it| out.text(it));
        self.signed(database.connection_limit).protection(&database.protection).finish()
    }
}

pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl Reader<'_> {
    pub(crate) fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let bytes = self.0.split_off(..size_of::<u64>())?;
        u64::from_le_bytes(bytes.try_into().ok()?).try_into().ok()
    }

    pub(crate) fn flag(&mut self) -> Option<bool> {
        Some(self.number::<u64>()? != 0)
    }

    pub(crate) fn tree(&mut self) -> Option<TreeId> {
        self.number().map(TreeId::from_bits)
    }

    pub(crate) fn signed<T: TryFrom<i64>>(&mut self) -> Option<T> {
        (self.number::<u64>()? as i64).try_into().ok()
    }

    pub(crate) fn bytes(&mut self) -> Option<Vec<u8>> {
        let length: usize = self.number()?;
        Some(self.0.split_off(..length)?.to_vec())
    }

    pub(crate) fn text(&mut self) -> Option<String> {
        String::from_utf8(self.bytes()?).ok()
    }

    pub(crate) fn one_of<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        choices.get(self.number::<usize>()?).copied()
    }

    pub(crate) fn pairs(&mut self) -> Option<Vec<(String, String)>> {
        self.list(|it| Some((it.text()?, it.text()?)))
    }

    pub(crate) fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number::<usize>()?).map(|_| item(self)).collect()
    }

    fn table(&mut self, oid: Oid) -> Option<Table> {
        let (schema, name) = (Oid(self.number()?), self.text()?);
        let persistence = self.one_of(&PERSISTENCES)?;
        let rows = match self.number()? {
            b'r' => Rows::Stored { tree: self.tree()?, overflow: self.tree()? },
            b'v' => Rows::Query(self.sql()?),
            b'S' => Rows::Sequence(self.sequence()?),
            _ => return None,
        };
        Some(Table {
            persistence,
            family: self.family()?,
            suspends_keys: self.flag()?,
            gained_columns: 0,
            original: None,
            columns: self.list(Self::column)?,
            dropped: self.list(|it| Some((it.signed()?, it.ty()?)))?,
            constraints: self.list(Self::constraint)?,
            options: self.pairs()?,
            materialized: self
                .list(|it| Some(Materialized { query: it.sql()?, is_populated: it.flag()? }))?
                .pop(),
            of_type: self.list(Self::number)?.pop().map(Oid),
            replica_identity: self.number()?,
            ..Table::new(oid, schema, name, Vec::new(), rows)
        })
    }

    fn constraint(&mut self) -> Option<Constraint> {
        let (number, name, validity) = (self.signed()?, self.text()?, self.one_of(&VALIDITIES)?);
        let (no_inherit, descent) = (self.flag()?, self.descent()?);
        let rule = match self.number()? {
            b'n' => Rule::NotNull(self.signed()?),
            b'c' => Rule::Check(self.sql()?),
            b'f' => Rule::ForeignKey(ForeignKey {
                columns: self.list(Self::signed)?,
                parent: Oid(self.number()?),
                parent_columns: self.list(Self::signed)?,
                parent_index: Oid(self.number()?),
                cleared: self.list(Self::signed)?,
                behavior: KeyBehavior {
                    is_full: self.flag()?,
                    on_update: self.one_of(&REACTIONS)?,
                    on_delete: self.one_of(&REACTIONS)?,
                    timing: self.one_of(&TIMINGS)?,
                },
            }),
            _ => return None,
        };
        Some(Constraint { number, name, rule, validity, no_inherit, descent })
    }

    fn column(&mut self) -> Option<Column> {
        Some(Column {
            number: self.signed()?,
            name: self.text()?,
            ty: self.ty()?,
            typmod: Typmod(self.signed()?),
            not_null: self.flag()?,
            default: self.list(Self::sql)?.pop(),
            is_generated: self.flag()?,
            identity: self.list(|it| it.one_of(&IDENTITIES))?.pop(),
            missing: self.datum()?,
            is_only_inherited: self.flag()?,
            is_virtual: self.flag()?,
            tuning: Tuning {
                statistics: self.list(Self::signed)?.pop(),
                storage: self.bytes()?.pop(),
                compression: self.bytes()?.pop(),
                options: self.pairs()?,
            },
        })
    }

    pub(crate) fn datum(&mut self) -> Option<OwnedDatum> {
        Some(match self.number()? {
            b'n' => OwnedDatum::Null,
            b'b' => OwnedDatum::Bool(self.flag()?),
            b'i' => OwnedDatum::Int(self.signed()?),
            b'f' => OwnedDatum::Float(f64::from_bits(self.number()?)),
            b's' => OwnedDatum::Bytes(self.bytes()?.into()),
            _ => return None,
        })
    }

    fn named_columns(&mut self) -> Option<Vec<(i16, String)>> {
        self.list(|it| Some((it.signed()?, it.text()?)))
    }

    pub(crate) fn sql(&mut self) -> Option<Arc<StoredSql>> {
        let (text, pins) = (self.text()?, self.list(|it| Some((it.number()?, it.pin()?)))?);
        Some(Arc::new(StoredSql {
            text,
            pins,
            table_name: self.text()?,
            columns: self.named_columns()?,
        }))
    }

    fn pin(&mut self) -> Option<Pin> {
        match self.number()? {
            b'r' => {
                Some(Pin::Relation { oid: Oid(self.number()?), columns: self.named_columns()? })
            }
            b'f' => Some(Pin::Fields { oid: Oid(self.number()?), names: self.named_columns()? }),
            b'c' => Some(Pin::Column(Oid(self.number()?), self.signed()?)),
            b'o' => Some(Pin::Object(Oid(self.number()?))),
            b'l' => Some(Pin::Literal(Oid(self.number()?), self.datum()?)),
            _ => None,
        }
    }

    fn sequence(&mut self) -> Option<Sequence> {
        let owner = |it: &mut Self| {
            let (table, column) = (Oid(it.number()?), it.signed()?);
            Some(SequenceOwner { table, column, is_identity: it.flag()? })
        };
        Some(Sequence {
            ty: Oid(self.number()?),
            start: self.signed()?,
            increment: self.signed().filter(|&step| step != 0)?,
            min: self.signed()?,
            max: self.signed()?,
            cache: self.signed().filter(|&count| count > 0)?,
            cycles: self.flag()?,
            owner: self.list(owner)?.pop(),
            counter: Counter::new(
                Oid(self.number()?),
                Position { value: self.signed()?, is_called: self.flag()? },
            ),
        })
    }

    fn database(&mut self, oid: Oid) -> Option<Database> {
        Some(Database {
            oid,
            name: self.text()?,
            is_template: self.flag()?,
            allows_connections: self.flag()?,
            comment: self.list(Self::text)?.pop(),
            connection_limit: self.signed()?,
            protection: self.protection()?,
        })
    }
}
