//! Switching the built-in extensions on and off.

use crate::drop::{self, Behavior};
use crate::lock::skip;
use crate::{Host, schema, types};
use unlatch_binder::ExtensionChange;
use unlatch_catalog::{Change, Class, Installed, Object};
use unlatch_engine::LockMode;
use unlatch_types::{Extension, Oid, Privileges, Result, SqlError, SqlState};

pub(crate) fn execute(host: &mut dyn Host, change: &ExtensionChange) -> Result<()> {
    match change {
        ExtensionChange::Create { name, if_not_exists, schema, version } => {
            let extension = Extension::named(name).ok_or_else(|| unavailable(name))?;
            let exists = |host: &dyn Host| host.catalog().extension_schema(extension).is_some();
            // A migration that only makes sure of an extension must not wait for its users.
            if !exists(host) {
                check_may_install(host, extension)?;
                host.lock_table(extension.oid(), LockMode::AccessExclusive)?;
            }
            if exists(host) {
                let error = SqlError::new(
                    SqlState::DUPLICATE_OBJECT,
                    format!("extension \"{name}\" already exists"),
                );
                if *if_not_exists {
                    skip(host, error.state, &error);
                }
                return if *if_not_exists { Ok(()) } else { Err(error) };
            }
            check_version(extension, version.as_deref())?;
            let schema = match schema {
                Some(name) => schema::lock(host, name, LockMode::AccessShare)?,
                None => schema::lock_default(host)?,
            };
            install(host, extension, schema)?;
            host.change(Change::Comment(Object::whole(extension.oid()), extension.comment().into()))
        }
        ExtensionChange::Update { name, version } => {
            let extension = lock(host, name, LockMode::AccessShare)?;
            check_version(extension, version.as_deref())?;
            let message = format!(
                "version \"{}\" of extension \"{name}\" is already installed",
                extension.version()
            );
            host.notice(SqlError::notice(SqlState::SUCCESSFUL_COMPLETION, message));
            Ok(())
        }
        ExtensionChange::SetSchema { name, schema } => {
            let extension = optional(lock(host, name, LockMode::AccessExclusive)?)?;
            let schema = schema::lock(host, schema, LockMode::AccessShare)?;
            if host.catalog().extension_schema(extension) == Some(schema) {
                Ok(())
            } else {
                install(host, extension, schema)
            }
        }
        ExtensionChange::Comment { name, text } => {
            let extension = lock(host, name, LockMode::ShareUpdateExclusive)?;
            host.change(Change::Comment(Object::whole(extension.oid()), text.as_str().into()))
        }
        ExtensionChange::Drop { names, if_exists, cascade } => {
            let mut targets = Vec::new();
            for name in names {
                match lock(host, name, LockMode::AccessExclusive) {
                    Err(error) if *if_exists && error.state == SqlState::UNDEFINED_OBJECT => {
                        skip(host, SqlState::SUCCESSFUL_COMPLETION, &error);
                    }
                    found => targets.push(Object::whole(optional(found?)?.oid())),
                }
            }
            drop::objects(
                host,
                &targets,
                if *cascade { Behavior::Cascade } else { Behavior::Restrict },
            )
        }
    }
}

fn check_may_install(host: &dyn Host, extension: Extension) -> Result<()> {
    match extension.is_trusted() {
        true => host.rights().require(
            Class::Database,
            host.catalog().database_oid(),
            Privileges::CREATE,
        ),
        false => {
            host.rights().require_superuser(&format!("create extension \"{}\"", extension.name()))
        }
    }
}

fn unavailable(name: &str) -> SqlError {
    let mut names: Vec<_> = Extension::ALL.iter().map(|it| it.name()).collect();
    names.sort_unstable();
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, format!("extension \"{name}\" is not available"))
        .with_hint(format!("The available extensions are {}.", names.join(", ")))
}

/// For the extension's owner. It may be dropped, or made anew, during the wait.
fn lock(host: &mut dyn Host, name: &str, mode: LockMode) -> Result<Extension> {
    let find = |host: &dyn Host| {
        let found =
            Extension::named(name).filter(|&it| host.catalog().extension_schema(it).is_some());
        match found {
            Some(extension) if host.rights().owns(extension.oid()) => Ok(extension),
            Some(_) => Err(SqlError::denied(format!("must be owner of extension {name}"))),
            None => Err(SqlError::new(
                SqlState::UNDEFINED_OBJECT,
                format!("extension \"{name}\" does not exist"),
            )),
        }
    };
    host.lock_table(find(host)?.oid(), mode)?;
    find(host)
}

fn optional(extension: Extension) -> Result<Extension> {
    match extension {
        Extension::Plpgsql => Err(SqlError::unsupported("dropping or moving plpgsql")),
        other => Ok(other),
    }
}

fn check_version(extension: Extension, version: Option<&str>) -> Result<()> {
    match version.filter(|&it| it != extension.version()) {
        Some(other) => Err(SqlError::invalid_parameter(format!(
            "extension \"{}\" has no version \"{other}\", only \"{}\"",
            extension.name(),
            extension.version()
        ))),
        None => Ok(()),
    }
}

fn install(host: &mut dyn Host, extension: Extension, schema: Oid) -> Result<()> {
    if host.catalog().schema(schema).is_some_and(|it| it.is_temporary()) {
        return Err(SqlError::unsupported("an extension in a temporary schema"));
    }
    extension.ty().map_or(Ok(()), |ty| types::check_name_is_free(host, schema, ty.name()))?;
    host.change(Change::PutExtension(Installed::new(extension, schema)))
}
