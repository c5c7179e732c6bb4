//! The functions and operators of the extensions that a database has.

use crate::binder::Binder;
use crate::names::split_qualified;
use crate::stored::Pins;
use unlatch_catalog::Pin;
use unlatch_functions::{Function, all_members, members_named};
use unlatch_types::{Oid, Result, SqlError};

impl Binder<'_> {
    /// Adds those that the name reaches to the ones that `others` finds, which hide their equals.
    pub(crate) fn with_members(
        &mut self,
        parts: &[&str],
        others: impl FnOnce(&mut Self) -> Result<Vec<&'static Function>>,
    ) -> Result<Vec<&'static Function>> {
        let (catalog, path) = (self.environment.catalog(), self.environment.search_path());
        let (stated, name) = split_qualified(catalog, parts)?;
        let is_reached = |member: &&'static Function| {
            let Some(installed) = member.extension.and_then(|it| catalog.installed(it.oid()))
            else {
                return false;
            };
            match (&self.pins, stated) {
                (Pins::Replaying(sql), _) => {
                    sql.objects().any(|oid| oid == installed.extension.oid())
                }
                (_, Some(schema)) => path.schema_named(catalog, schema) == Some(installed.schema),
                // Foreign keys must agree with the type's indexes, whatever the path.
                (_, None) => {
                    member.comparison.is_some() || path.schemas().any(|it| it == installed.schema)
                }
            }
        };
        let mut members: Vec<_> = members_named(name).iter().copied().filter(is_reached).collect();
        let mut all = match others(self) {
            // A stored text may name a schema that has since been renamed.
            Err(_) if !members.is_empty() && matches!(self.pins, Pins::Replaying(_)) => Vec::new(),
            others => others?,
        };
        members.retain(|member| all.iter().all(|other| other.arguments != member.arguments));
        all.extend(members);
        Ok(all)
    }

    /// Fails unless the role may call an extension's function.
    pub(super) fn check_member(&self, function: &Function) -> Result<()> {
        let Some(oid) = function.member_oid() else { return Ok(()) };
        let (catalog, path) = (self.environment.catalog(), self.environment.search_path());
        let denial =
            |_| SqlError::denied(format!("permission denied for function {}", function.name));
        catalog.rights(path.actor().role).require_execute([oid]).map_err(denial)
    }

    /// What the privileges on the functions of a schema's extensions are kept under.
    pub(crate) fn members_in(&mut self, schema: Oid) -> Result<Vec<Oid>> {
        let mut oids = Vec::new();
        for member in all_members() {
            let home =
                member.extension.and_then(|it| self.environment.catalog().installed(it.oid()));
            if home.is_some_and(|it| it.schema == schema) {
                self.depend_on_member(member)?;
                oids.extend(member.member_oid());
            }
        }
        oids.sort_unstable();
        debug_assert!(oids.is_sorted_by(|a, b| a < b), "two signatures have one hash");
        Ok(oids)
    }

    /// Records that the statement needs the extension that a function is of, if any.
    pub(crate) fn depend_on_member(&mut self, function: &Function) -> Result<()> {
        let Some(extension) = function.extension else { return Ok(()) };
        if let Pins::Recording(pins) = &mut self.pins {
            // It explains no one name, so it stands past the end of the text.
            pins.push((u32::MAX, Pin::Object(extension.oid())));
        }
        self.depend_on_object(extension.oid(), extension.name())
    }
}

impl crate::Names<'_> {
    /// What must come before the name of an extension's member: its schema, unless that is visible.
    pub(crate) fn member_prefix(self, extension: Option<unlatch_types::Extension>) -> String {
        let schema = extension.and_then(|it| self.catalog.schema_of(it.oid()));
        let hidden = schema.filter(|schema| self.path.schemas().all(|it| it != schema.oid));
        hidden
            .map(|schema| format!("{}.", crate::quote_identifier(&schema.name)))
            .unwrap_or_default()
    }
}
