//! How clients may log in, and how those that have are protected.

use crate::Activity;
use crate::owners::SERVER;
use crate::scope::Scope;
use crate::source::Sources;
use crate::value::Value;
use std::path::Path;
use unlatch_base::wait;
use unlatch_catalog::predefined::READ_ALL_STATS;
use unlatch_hba::{Entry, Name};
use unlatch_types::{Bump, DefaultEnvironment, OwnedDatum, Result, SqlError, SqlState, Type};

pub struct Encryption {
    pub version: &'static str,
    pub cipher: String,
    pub bits: u32,
    /// The client's.
    pub certificate: Option<ShownCertificate>,
}

pub struct ShownCertificate {
    pub subject: String,
    pub issuer: String,
    /// As a literal of SQL.
    pub serial: String,
}

struct Connection {
    activity: Activity,
    is_visible: bool,
}

impl Connection {
    fn all(scope: &Scope<'_>) -> Result<impl Iterator<Item = Self>> {
        Ok(scope.ask(|host| host.activities())?.into_iter().map(|activity| {
            let roles = [READ_ALL_STATS, activity.login.role];
            Self { activity, is_visible: roles.iter().any(|&it| scope.own_rights().acts_for(it)) }
        }))
    }

    fn encryption(&self) -> Option<&Encryption> {
        self.activity.login.encryption.as_deref().filter(|_| self.is_visible)
    }

    fn certificate(&self) -> Option<&ShownCertificate> {
        self.encryption()?.certificate.as_ref()
    }
}

fn number(text: &str) -> Result<OwnedDatum> {
    Ok(Type::Numeric.parse_text(text, &DefaultEnvironment, &Bump::new())?.into())
}

/// The lines of the file that a setting names, as it is now. Those that are right have a number.
fn lines<T: Send>(
    scope: &Scope<'_>,
    setting: &str,
    read: fn(&Path) -> Result<Vec<Entry<T>>, String>,
) -> Result<Vec<(Option<usize>, Entry<T>)>> {
    scope.own_rights().require_superuser("read the rules for logins")?;
    let file = scope.ask(|host| host.configured_file(setting))?;
    let entries = wait::offload(|| read(&file));
    let entries = entries.map_err(|message| SqlError::new(SqlState::CONFIG_FILE_ERROR, message))?;
    let mut numbers = 1..;
    Ok(entries
        .into_iter()
        .map(|it| (it.content.as_ref().ok().and_then(|_| numbers.next()), it))
        .collect())
}

fn right<T>(entry: &Entry<T>) -> Option<&T> {
    entry.content.as_ref().ok()
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_stat_ssl" of SERVER by []
    |scope, _| for row in Connection::all(scope)? => {
        pid: row.activity.login.process_id,
        ssl: row.is_visible.then(|| row.encryption().is_some()),
        version: row.encryption().map(|it| it.version),
        cipher: row.encryption().map(|it| &it.cipher),
        bits: row.encryption().map(|it| it.bits),
        client_dn: row.certificate().map(|it| &it.subject),
        client_serial: row.certificate().map(|it| number(&it.serial)).transpose()?,
        issuer_dn: row.certificate().map(|it| &it.issuer),
    }

    "pg_hba_file_rules" of SERVER by []
    |scope, _| for (number, line) in lines(scope, "hba_file", unlatch_hba::read_rules)? => {
        rule_number: number,
        file_name: line.file.display().to_string(),
        line_number: line.line,
        type: right(&line).map(|it| it.transport_name),
        database: right(&line).map(|it| Value::list(it.databases.iter().map(Name::text))),
        user_name: right(&line).map(|it| Value::list(it.users.iter().map(Name::text))),
        address: right(&line).and_then(|it| Some(it.address?.describe().0)),
        netmask: right(&line).and_then(|it| it.address?.describe().1),
        auth_method: right(&line).map(|it| it.method_name),
        options: right(&line).map(|it| Value::nonempty(it.options())),
        error: line.content.as_ref().err(),
    }

    "pg_ident_file_mappings" of SERVER by []
    |scope, _| for (number, line) in lines(scope, "ident_file", unlatch_hba::read_mappings)? => {
        map_number: number,
        file_name: line.file.display().to_string(),
        line_number: line.line,
        map_name: right(&line).map(|it| &it.map),
        sys_name: right(&line).map(|it| it.outer.text()),
        pg_username: right(&line).map(|it| it.role.text()),
        error: line.content.as_ref().err(),
    }
};
