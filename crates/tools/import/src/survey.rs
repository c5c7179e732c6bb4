//! What Unlatch cannot take, and what will differ.
//!
//! There is no list of features here to fall out of date: the schema is simply created, object by
//! object, on a throw-away server. The source's catalogs tell the rest.

use crate::private::PrivateServer;
use crate::schema::{Object, Schema, Stage};
use crate::source::Source;
use crate::{counted, hindrances, roles, session};
use anyhow::{Context, Result};
use postgres::Client;
use postgres::error::SqlState;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use unlatch_client::{Progress, Unit, interrupt, sqlstate};

#[derive(Default)]
pub struct Survey {
    /// Places in the schema's list of objects.
    pub refused: HashSet<usize>,
    obstacles: Vec<String>,
    differences: Vec<String>,
}

impl Survey {
    pub fn is_clear(&self) -> bool {
        self.obstacles.is_empty()
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let lists =
            [("Unlatch cannot take", &self.obstacles), ("What will differ", &self.differences)];
        for (heading, lines) in lists.into_iter().filter(|(_, lines)| !lines.is_empty()) {
            writeln!(out, "{heading}:")?;
            lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
            writeln!(out)?;
        }
        Ok(())
    }
}

pub fn conduct(source: &mut Source, schema: &Schema) -> Result<Survey> {
    let home = tempfile::tempdir().context("could not make a directory for the rehearsal")?;
    let server = PrivateServer::start(home.path(), &["fsync=off"])?;
    let mut stage = session::open(&server.endpoint)?;
    let mut survey = Survey::default();
    survey.rehearse(source, schema, &mut stage)?;
    survey.compile_routines(schema, &mut stage)?;
    survey.count_large_objects(source)?;
    survey.compare_locales(source)?;
    survey.list_what_stays_behind(schema);
    Ok(survey)
}

/// The first line of the server's refusal. Any other failure is one of the rehearsal itself.
fn refusal(outcome: Result<()>) -> Result<Option<String>> {
    match outcome {
        Ok(()) => Ok(None),
        Err(error) if sqlstate(&error).is_none() => Err(error.context("the rehearsal failed")),
        Err(error) => Ok(error.to_string().lines().next().map(str::to_owned)),
    }
}

impl Survey {
    fn rehearse(&mut self, source: &mut Source, schema: &Schema, stage: &mut Client) -> Result<()> {
        let mut hindered = hindrances::find(source)?;
        let total = Some(schema.objects.len() as u64);
        let progress = Progress::start("Checking the schema", Unit::Count("objects"), total);
        // The title of the object that is at fault, for each that was refused.
        let mut causes = HashMap::<i64, String>::new();
        for (place, object) in schema.objects.iter().enumerate() {
            interrupt::check()?;
            progress.advance(1);
            let cause = object.dependencies.iter().find_map(|id| causes.get(id)).cloned();
            let reason = match object.stage {
                Stage::Roles if object.roles == ["postgres"] => None,
                // There are no rows to compute it from.
                Stage::Refresh => cause.clone(),
                _ => match hindered.remove(&(object.kind.clone(), object.oid)) {
                    None => refusal(schema.create(object, stage, "postgres"))?,
                    reason => reason,
                },
            };
            let Some(reason) = reason else { continue };
            self.refused.insert(place);
            let is_detail =
                matches!(object.kind.as_str(), "ACL" | "COMMENT" | "MATERIALIZED VIEW DATA");
            let columns = unsupported_columns(source, object, stage)?;
            let title = object.title();
            match &cause {
                _ if !columns.is_empty() => self.obstacles.push(format!("{title}: {columns}")),
                Some(_) if is_detail => {}
                Some(cause) => self.obstacles.push(format!("{title}: needs {cause}")),
                None => self.obstacles.push(format!("{title}: {reason}")),
            }
            causes.insert(object.id, cause.unwrap_or(title));
        }
        Ok(())
    }

    /// pg_dump's order needs bodies to go unchecked, so they are checked once everything exists.
    fn compile_routines(&mut self, schema: &Schema, stage: &mut Client) -> Result<()> {
        stage.batch_execute(&format!(
            "{}; SET check_function_bodies = on",
            session::USUAL_SEARCH_PATH
        ))?;
        for (place, object) in schema.objects.iter().enumerate() {
            if matches!(object.kind.as_str(), "FUNCTION" | "PROCEDURE")
                && !self.refused.contains(&place)
                && let Err(error) =
                    stage.batch_execute(&object.sql.replacen("CREATE", "CREATE OR REPLACE", 1))
                && let Some(error) = error.as_db_error()
                && *error.code() == SqlState::FEATURE_NOT_SUPPORTED
            {
                let (title, reason) = (object.title(), error.message());
                self.differences
                    .push(format!("{title} is created, but fails when it is called: {reason}"));
            }
        }
        Ok(())
    }

    fn count_large_objects(&mut self, source: &mut Source) -> Result<()> {
        for row in
            source.query("SELECT count(*) FROM pg_largeobject_metadata HAVING count(*) > 0")?
        {
            let count = counted(row.try_get::<_, i64>(0)?.unsigned_abs(), "large object");
            self.obstacles.push(format!("{count}: store the contents in bytea columns"));
        }
        Ok(())
    }

    fn compare_locales(&mut self, source: &mut Source) -> Result<()> {
        let locales = "
            SELECT coalesce(other, datcollate::text), coalesce(other, datctype::text),
                pg_encoding_to_char(encoding)::text
            FROM pg_database d,
                coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale') other
            WHERE datname = current_database()";
        for row in source.query(locales)? {
            let (order, letters, encoding): (&str, &str, &str) =
                (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            if !matches!(order, "C" | "POSIX" | "PG_UNICODE_FAST") && !order.starts_with("C.") {
                self.differences.push(format!(
                    "text sorts by its bytes, not as in the source's locale {order}: 'Z' comes before 'a' unless a COLLATE says otherwise"
                ));
            }
            if !matches!(letters, "C" | "POSIX") {
                self.differences.push(format!(
                    "upper, lower and ILIKE know only ASCII letters, not all those of the source's locale {letters}, unless a COLLATE says otherwise"
                ));
            }
            if encoding != "UTF8" {
                self.differences.push(format!("text is stored as UTF8, not as {encoding}"));
            }
        }
        Ok(())
    }

    fn list_what_stays_behind(&mut self, schema: &Schema) {
        let tablespaces: BTreeSet<_> =
            schema.objects.iter().map(|it| it.tablespace.as_str()).collect();
        for name in tablespaces.into_iter().filter(|name| !name.is_empty()) {
            self.differences
                .push(format!("what is in the tablespace {name} is stored with the rest"));
        }
        for role in &schema.objects {
            if role.kind == "ROLE"
                && role.name != "postgres"
                && role.sql.ends_with(roles::PASSWORD_LOST)
            {
                self.differences.push(format!(
                    "role {} gets no password: the source's is MD5, or only a superuser may read it",
                    role.name
                ));
            }
        }
    }
}

/// All of a table's columns whose built-in type is missing, where a refusal names only the first.
fn unsupported_columns(source: &mut Source, table: &Object, stage: &mut Client) -> Result<String> {
    if table.kind != "TABLE" {
        return Ok(String::new());
    }
    let columns = source.query(&format!(
        "SELECT attname::text, format_type(atttypid, NULL) FROM pg_attribute
        WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped AND atttypid < 16384 ORDER BY attnum",
        table.oid
    ))?;
    let mut missing = Vec::new();
    for column in &columns {
        let (name, type_name): (&str, &str) = (column.try_get(0)?, column.try_get(1)?);
        let trial = format!("CREATE TEMP TABLE trial (c {type_name}); DROP TABLE pg_temp.trial");
        if stage.batch_execute(&trial).is_err() {
            missing.push(format!("column {name} has the type {type_name}"));
        }
    }
    Ok(missing.join("; "))
}
