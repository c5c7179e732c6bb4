//! The extended protocol: Parse, Bind, Describe, Execute, Close and Sync.

use crate::backend::{Backend, Core, Outcome};
use crate::handles::{Portal, Source};
use crate::logging::Subject;
use crate::monitoring::Stopwatch;
use crate::prepared::{Command, Prepared};
use crate::results::{self, Shape};
use crate::transaction::Block;
use crate::{Client, Format, Session};
use smallvec::SmallVec;
use unlatch_executor::{Execution, Pooled};
use unlatch_types::{Bump, Conversion, Datum, Encoding, Oid, Result, SqlError, SqlState, Type};

impl Session {
    /// A type OID of zero asks for inference.
    pub fn parse(
        &mut self,
        name: &str,
        text: &str,
        type_oids: impl Iterator<Item = u32>,
        client: &mut dyn Client,
    ) -> Result<()> {
        self.answer(Subject::Text(text), |session| {
            session.core.begin_statement();
            if name.is_empty() {
                session.handles.close_statement(name);
            }
            let slot = Some(session.handles.next_slot());
            session.core.board.pin(slot, text);
            session.core.board.identify(0);
            session.core.show_running(slot);
            let declared: SmallVec<[Type; 16]> = type_oids
                .map(|oid| declared_type(&mut session.core, oid))
                .collect::<Result<_>>()?;
            let prepared = session.backend(client).prepare_for_later(text, &declared)?;
            session.handles.check_statement_name(name)?;
            if !name.is_empty() {
                SqlError::check_memory()?;
            }
            session.handles.add_statement(name, prepared);
            session.core.timer.goes_on = true;
            Ok(())
        })
    }

    /// Both lists of formats are as sent: empty, one for all, or one for each.
    #[inline(always)]
    pub fn bind<'a>(
        &mut self,
        portal: &str,
        statement: &str,
        mut formats: impl ExactSizeIterator<Item = Format>,
        values: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
        result_formats: impl ExactSizeIterator<Item = Format>,
        client: &mut dyn Client,
    ) -> Result<()> {
        self.answer(Subject::Statement(statement), |session| {
            session.core.begin_statement();
            let slot = session.handles.slot(statement)?;
            session.core.show_running(Some(slot));
            session.revalidate(slot, client)?;
            let prepared = session.handles.statement(slot);
            check_counts(prepared, statement, formats.len(), values.len(), result_formats.len())?;
            session.core.cursors.check_free(portal)?;
            session.handles.claim_portal_name(portal)?;

            let mut backend = session.backend(client);
            let prepared = backend.handles.statement(slot);
            let mut execution = Pooled::<Execution>::default();
            let mut format = Format::Text;
            for (position, (value, &ty)) in values.zip(&prepared.parameters).enumerate() {
                format = formats.next().unwrap_or(format);
                let read = execution.read_parameter(|arena| match (value, format) {
                    (None, _) => Ok(Datum::Null),
                    (Some(bytes), _) if backend.core.settings.client_encoding != Encoding::Utf8 => {
                        read_converted(ty, bytes, format, backend.core, arena)
                    }
                    (Some(bytes), Format::Text) => ty.parse_bytes(bytes, backend.core, arena),
                    (Some(bytes), Format::Binary) => ty.parse_binary(bytes, arena),
                });
                read.map_err(|error| in_parameter(error, portal, position, format))?;
            }
            backend.open(prepared, &mut execution)?;
            session.handles.add_portal(Portal {
                name: match portal {
                    "" => Box::default(),
                    _ => SqlError::check_memory().map(|()| portal.into())?,
                },
                source: Source::Slot(slot),
                formats: results::keep_formats(result_formats),
                execution: Some(execution).into(),
                sent: 0,
                has_failed: false,
                is_adopted: false.into(),
                savepoint: session.core.savepoints.latest_number,
            });
            session.core.timer.goes_on = true;
            Ok(())
        })
    }

    /// Locks a prepared statement's tables, and plans it again if they have changed.
    #[inline]
    fn revalidate(&mut self, slot: usize, client: &mut dyn Client) -> Result<()> {
        let mut backend = self.backend(client);
        let (prepared, checked) = backend.handles.statement_with_check(slot);
        backend.core.board.identify(prepared.query_id());
        if !backend.acquire_again(prepared, checked)? {
            let fresh = backend.replan(prepared)?;
            self.handles.replace_statement(slot, fresh);
        }
        Ok(())
    }

    pub fn describe_statement(&mut self, name: &str, client: &mut dyn Client) -> Result<()> {
        self.answer(Subject::Statement(name), |session| {
            session.core.begin_statement();
            session.core.timer.check_deadline()?;
            session.core.timer.goes_on = true;
            let slot = session.handles.slot(name)?;
            let prepared = session.handles.statement(slot);
            session.core.transaction.admit(prepared.columns.is_none())?;
            client.parameter_description(&mut prepared.parameters.iter().map(|ty| ty.oid().0));
            if prepared.columns.is_some() && !matches!(prepared.command, Command::Doomed(_)) {
                session.revalidate(slot, client)?;
            }
            let prepared = session.handles.statement(slot);
            results::describe(prepared, &[], session.client_encoding(), client)
        })
    }

    #[inline(always)]
    pub fn describe_portal(&mut self, name: &str, client: &mut dyn Client) -> Result<()> {
        self.answer(Subject::Portal(name), |session| {
            let (prepared, formats) =
                match session.handles.find_portal(name).map(|at| &session.handles[at]) {
                    Ok(portal) => {
                        (&**session.handles.statement_of(&portal.source), &portal.formats[..])
                    }
                    Err(error) => {
                        let cursor = session.core.cursors.get(name).ok_or(error)?;
                        (&*cursor.query, &cursor.bound_formats[..])
                    }
                };
            session.core.transaction.admit(prepared.columns.is_none())?;
            results::describe(prepared, formats, session.client_encoding(), client)
        })
    }

    /// Sends at most `max_rows` rows, or all if that is zero.
    #[inline(always)]
    pub fn execute(&mut self, portal: &str, max_rows: u32, client: &mut dyn Client) -> Result<()> {
        self.answer(Subject::Portal(portal), |session| {
            session.core.resume_statement();
            session.core.timer.check_deadline()?;
            let max_rows = if max_rows == 0 { u64::MAX } else { max_rows.into() };
            if !portal.is_empty() {
                session.show_portal(portal);
            }
            if session.logs_statements() {
                session.log_execution(portal);
            }
            let outcome = match session.handles.find_portal(portal) {
                Ok(at) if max_rows == u64::MAX => session.run_portal(at, u64::MAX, client)?,
                Ok(at) => session.run_limited(at, max_rows, client)?,
                Err(error) if session.core.cursors.get(portal).is_none() => return Err(error),
                Err(_) => session.backend(client).execute_cursor(portal, max_rows)?,
            };
            session.core.transaction.continue_implicitly();
            session.end_statement();
            outcome.report(client);
            Ok(())
        })
    }

    /// Other statements may have run since a named portal was bound.
    #[inline(never)]
    fn show_portal(&mut self, name: &str) {
        self.core.statement_started = unlatch_types::Timestamp::now();
        if let Ok(at) = self.handles.find_portal(name) {
            self.core
                .board
                .identify(self.handles.statement_of(&self.handles[at].source).query_id());
        }
        let text = match self.handles.find_portal(name).map(|at| &self.handles[at].source) {
            Ok(&Source::Slot(slot)) => return self.core.show_running(Some(slot)),
            Ok(source) => &self.handles.statement_of(source).text,
            Err(_) => self.core.cursors.get(name).map_or("", |cursor| &cursor.query.text),
        };
        self.core.board.pin(None, text);
        self.core.show_running(None);
    }

    #[inline(always)]
    pub(crate) fn run_portal(
        &mut self,
        at: usize,
        max_rows: u64,
        client: &mut dyn Client,
    ) -> Result<Outcome> {
        let Self { core, handles } = self;
        if core.transaction.block == Block::Failed {
            core.transaction
                .admit(handles.statement_of(&handles[at].source).may_run_after_failure())?;
        }
        let Some(mut execution) = handles[at].execution.get_mut().take() else {
            return self.run_again(at, max_rows, client);
        };
        let (portal, prepared) = (&handles[at], handles.statement_of(&handles[at].source));
        let mut backend = Backend { core, client, handles, shape: Shape::default() };
        let stopwatch = Stopwatch::start();
        let outcome = backend.run(prepared, &mut execution, &portal.formats, max_rows);
        if let Ok(outcome) = &outcome {
            let is_resumed = max_rows != u64::MAX && portal.sent > 0;
            core.count_run((prepared, stopwatch), outcome, (max_rows, is_resumed));
            core.log_if_slow(|| &prepared.text);
        }
        match outcome {
            Ok(Outcome::Suspended) => {
                handles[at].execution = Some(execution).into();
                handles[at].sent += max_rows;
            }
            Ok(_) => {}
            Err(_) => handles[at].has_failed = true,
        }
        outcome
    }

    #[cold]
    fn run_again(&mut self, at: usize, max_rows: u64, client: &mut dyn Client) -> Result<Outcome> {
        if let Some(outcome) = self.send_kept_rows(at, max_rows, client)? {
            return Ok(outcome);
        }
        let portal = &self.handles[at];
        after_the_end(self.handles.statement_of(&portal.source), portal)
    }

    pub fn close_statement(&mut self, name: &str) {
        self.handles.close_statement(name);
    }

    pub fn close_portal(&mut self, name: &str) {
        self.handles.close_portal(name);
        self.core.cursors.close(name);
    }

    /// A Sync message. Follow it with [`ready`](Self::ready), even if it fails.
    #[inline(always)]
    pub fn sync(&mut self, client: &mut dyn Client) -> Result<()> {
        self.answer(Subject::Nothing, |session| session.commit_implicit(client))
    }
}

fn declared_type(core: &mut Core, oid: u32) -> Result<Type> {
    match Oid(oid) {
        Oid::INVALID => Ok(Type::Unknown),
        oid if let Some(ty) = Type::from_oid(oid) => Ok(ty),
        oid => {
            core.refresh_catalog();
            core.catalog
                .type_with_oid(oid)
                .ok_or_else(|| SqlError::unsupported(format_args!("the type with OID {oid}")))
        }
    }
}

#[inline]
fn check_counts(
    prepared: &Prepared,
    name: &str,
    formats: usize,
    values: usize,
    result_formats: usize,
) -> Result<()> {
    let needed = prepared.parameters.len();
    let columns = prepared.columns.as_ref().map_or(result_formats, Vec::len);
    let problem = if formats > 1 && formats != values {
        format!("has {formats} parameter formats but {values} parameters")
    } else if values != needed {
        format!("supplies {values} parameters, but prepared statement \"{name}\" requires {needed}")
    } else if result_formats > 1 && result_formats != columns {
        format!("has {result_formats} result formats but query has {columns} columns")
    } else {
        return Ok(());
    };
    Err(SqlError::new(SqlState::PROTOCOL_VIOLATION, format!("bind message {problem}")))
}

#[cold]
fn read_converted<'a>(
    ty: Type,
    bytes: &[u8],
    format: Format,
    core: &Core,
    arena: &'a Bump,
) -> Result<Datum<'a>> {
    let conversion = Conversion::FromClient(core.settings.client_encoding);
    let bytes = conversion.value(ty, format == Format::Binary, bytes, arena)?;
    match format {
        Format::Text => ty.parse_bytes(bytes, core, arena),
        Format::Binary => ty.parse_binary(bytes, arena),
    }
}

#[cold]
fn in_parameter(mut error: SqlError, portal: &str, position: usize, format: Format) -> SqlError {
    let number = position + 1;
    if error.state == SqlState::INVALID_BINARY_REPRESENTATION {
        error.message = format!("incorrect binary data format in bind parameter {number}");
    }
    let is_unreadable = [SqlState::CHARACTER_NOT_IN_REPERTOIRE, SqlState::UNTRANSLATABLE_CHARACTER]
        .contains(&error.state);
    let value = if format == Format::Text && !is_unreadable { " = '...'" } else { "" };
    match portal {
        "" => error.with_context(format_args!("unnamed portal parameter ${number}{value}")),
        _ => error.with_context(format_args!("portal \"{portal}\" parameter ${number}{value}")),
    }
}

/// A portal that has ended yields no more rows, and never repeats an effect.
fn after_the_end(prepared: &Prepared, portal: &Portal) -> Result<Outcome> {
    let is_query = prepared.columns.is_some() && !portal.has_failed;
    match &prepared.command {
        Command::Empty => Ok(Outcome::Empty),
        Command::Plan(plan) if is_query => {
            Ok(Outcome::Complete { tag: crate::backend::tag(plan), rows: Some(0) })
        }
        Command::Utility(utility) if is_query => {
            Ok(Outcome::Complete { tag: utility.tag(), rows: prepared.fetched_cursor().map(|_| 0) })
        }
        _ => {
            let message = format!("portal \"{}\" cannot be run", portal.name);
            Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message))
        }
    }
}
