//! The privileges that are checked while a statement runs, and what `has_table_privilege` and its
//! kin answer.

use crate::backend::{Backend, Core};
use unlatch_catalog::{Class, Held, Part, Rights, predefined};
use unlatch_functions::{Named, Question, Subject, unrecognized_privilege};
use unlatch_types::{AclItem, Bump, Datum, Oid, Privileges, Result, SqlError, SqlState, Type};

const WITH_GRANT_OPTION: &str = " WITH GRANT OPTION";

fn class_of(subject: Subject) -> Class {
    match subject {
        Subject::Table => Class::Table,
        Subject::Sequence => Class::Sequence,
        Subject::Column | Subject::AnyColumn => Class::Column,
        Subject::Database => Class::Database,
        Subject::Schema => Class::Schema,
        Subject::Function => Class::Function,
        Subject::Type => Class::Type,
        Subject::Language => Class::Language,
        Subject::Tablespace => Class::Tablespace,
        Subject::Role => Class::Other,
    }
}

/// The privileges and the grant options of which any will do.
fn wanted(names: &str, class: Class) -> Result<Held> {
    let mut wanted = Held::default();
    for name in names.split(',').map(str::trim) {
        let upper = name.to_ascii_uppercase();
        let (bare, set) = match upper.strip_suffix(WITH_GRANT_OPTION) {
            Some(bare) => (bare, &mut wanted.grantable),
            None => (&*upper, &mut wanted.privileges),
        };
        let known = Privileges::named(bare).filter(|&it| class.privileges().contains(it));
        *set |= known.ok_or_else(|| unrecognized_privilege(name))?;
    }
    Ok(wanted)
}

fn has_role(rights: &Rights, role: Oid, names: &str) -> Result<bool> {
    let mut has_any = false;
    for name in names.split(',').map(str::trim) {
        let upper = name.to_ascii_uppercase();
        let bare =
            upper.strip_suffix(WITH_GRANT_OPTION).or(upper.strip_suffix(" WITH ADMIN OPTION"));
        has_any |= match (bare.unwrap_or(&upper), bare) {
            ("USAGE" | "MEMBER" | "SET", Some(_)) => rights.administers(role),
            ("USAGE", _) => rights.acts_for(role),
            ("MEMBER", _) => rights.is_member_of(role),
            ("SET", _) => rights.can_become(role),
            _ => return Err(unrecognized_privilege(name)),
        };
    }
    Ok(has_any)
}

impl Core {
    /// `None` for an OID or a column number that stands for nothing.
    pub fn has_privilege(&self, question: &Question) -> Result<Option<bool>> {
        let &Question { subject, privileges, .. } = question;
        let rights = self.catalog.rights(match question.role {
            Some(Named::Text("public")) if subject != Subject::Role => AclItem::PUBLIC,
            Some(role) => self.object_asked_about(Subject::Role, role)?,
            None => self.catalog.current_role(),
        });
        let (class, oid) = (class_of(subject), self.object_asked_about(subject, question.object)?);
        if subject == Subject::Role {
            return has_role(&rights, oid, privileges).map(Some);
        }
        let column = question.column.map(|it| self.column_asked_about(oid, it)).transpose()?;
        let wanted = wanted(privileges, class)?;
        let suffices = |held: Held| {
            held.privileges.intersects(wanted.privileges)
                || held.grantable.intersects(wanted.grantable)
        };
        if column == Some(None) || !self.is_there(subject, oid)? {
            return Ok(None);
        }
        let on_whole = rights.held(if class == Class::Column { Class::Table } else { class }, oid);
        let on_column = |(object, _): (unlatch_catalog::Object, _)| match object.part {
            Part::Column(number) if column.is_none_or(|it| it == Some(number)) => {
                suffices(rights.held_on_column(oid, number))
            }
            _ => false,
        };
        let on_columns = class == Class::Column && self.catalog.protected(oid).any(on_column);
        Ok(Some(suffices(on_whole) || on_columns))
    }

    fn object_asked_about(&self, subject: Subject, object: Named) -> Result<Oid> {
        let name = match object {
            Named::Number(oid) => return Ok(Oid(oid as u32)),
            Named::Text(name) => name,
        };
        let read = |ty: Type| Ok(Oid(ty.parse_text(name, self, &Bump::new())?.as_int() as u32));
        let listed = |catalog, column| {
            let rows = self.rows_by_key(catalog, (column, Datum::text(name)), &["oid"])?;
            Some(Oid(rows.first()?.first()?.as_datum().as_int() as u32))
        };
        let (found, state) = match subject {
            Subject::Role => return Ok(self.catalog.existing_role(name)?.oid),
            Subject::Function => return read(Type::Regprocedure),
            Subject::Type => return read(Type::Regtype),
            Subject::Database => (listed("pg_database", "datname"), SqlState::INVALID_CATALOG_NAME),
            Subject::Schema => {
                let schema = self.catalog.search_path().schema_named(&self.catalog, name);
                (schema, SqlState::INVALID_SCHEMA_NAME)
            }
            Subject::Language => (listed("pg_language", "lanname"), SqlState::UNDEFINED_OBJECT),
            Subject::Tablespace => (listed("pg_tablespace", "spcname"), SqlState::UNDEFINED_OBJECT),
            _ => return read(Type::Regclass),
        };
        let noun = class_of(subject).noun();
        found.ok_or_else(|| SqlError::new(state, format!("{noun} \"{name}\" does not exist")))
    }

    fn column_asked_about(&self, table: Oid, column: Named) -> Result<Option<i16>> {
        let Some(table) = self.catalog.table(table).map(|it| it.with_system_columns()) else {
            return Ok(None);
        };
        let mut numbers = table.columns.iter().map(|column| column.number);
        Ok(match column {
            Named::Number(number) => numbers.find(|&it| i64::from(it) == number),
            Named::Text(name) if name.starts_with("........pg.dropped.") => None,
            Named::Text(name) => numbers.nth(unlatch_binder::column_position(&table, name)?),
        })
    }

    fn is_there(&self, subject: Subject, oid: Oid) -> Result<bool> {
        let is_listed = |catalog| {
            self.rows_by_key(catalog, ("oid", oid.into()), &[]).is_some_and(|rows| !rows.is_empty())
        };
        Ok(match (subject, self.catalog.relation(oid)) {
            (Subject::Sequence, Some(it)) if self.catalog.class_of(oid) != Class::Sequence => {
                let message = format!("\"{}\" is not a sequence", it.name());
                return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
            }
            (Subject::Database, _) => self.catalog.database(oid).is_some(),
            (Subject::Schema, _) => self.catalog.schema(oid).is_some(),
            (Subject::Type, _) => self.catalog.type_with_oid(oid).is_some(),
            (Subject::Function, _) => is_listed("pg_proc"),
            (Subject::Language, _) => is_listed("pg_language"),
            (Subject::Tablespace, _) => is_listed("pg_tablespace"),
            (_, relation) => relation.is_some(),
        })
    }

    /// `action` follows "cannot".
    pub fn forbid_if_restricted(&self, action: impl std::fmt::Display) -> Result<()> {
        let refusal =
            || SqlError::denied(format!("cannot {action} within security-restricted operation"));
        if self.nesting.is_restricted { Err(refusal()) } else { Ok(()) }
    }

    pub fn check_may_signal(&self, process_id: u32, action: &str) -> Result<()> {
        let Some(target) = self.database.role_of(process_id) else { return Ok(()) };
        match self.catalog.own_rights().acts_for(target) {
            _ if self.catalog.is_superuser(target) => {
                self.catalog.own_rights().require_superuser(action)
            }
            true => Ok(()),
            false => self.catalog.own_rights().require_role(predefined::SIGNAL_BACKEND, action),
        }
    }
}

impl Backend<'_> {
    /// Like [`Self::as_owner_of`], and nothing is left behind that the session would run later.
    /// Nor does the caller's search path decide what the owner's functions mean.
    pub fn restricted_to_owner<T>(
        &mut self,
        object: Oid,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let settings = self.core.settings.mark();
        self.core.set("search_path", Some("pg_catalog, pg_temp"), true)?;
        let before = std::mem::replace(&mut self.core.nesting.is_restricted, true);
        let outcome = self.as_owner_of(object, work);
        self.core.nesting.is_restricted = before;
        self.core.settings.rollback_to(&settings);
        self.core.refresh_catalog();
        outcome
    }

    /// For work that evaluates what an object's owner wrote, which must not get another's privileges.
    pub fn as_owner_of<T>(&mut self, object: Oid, work: impl FnOnce(&mut Self) -> T) -> T {
        let owner = self.core.catalog.owner_of(object);
        let before = self.core.catalog.borrow_role(Some(owner));
        let outcome = work(self);
        self.core.catalog.borrow_role(before);
        outcome
    }
}
