//! The simple protocol: a string of statements, each run as soon as it is bound.

use crate::backend::Backend;
use crate::literals::{Literal, Template};
use crate::logging::Subject;
use crate::monitoring::Stopwatch;
use crate::plan_cache::MAX_TEXT_BYTES;
use crate::prepared::Prepared;
use crate::transaction::Block;
use crate::{Client, Session, results};
use smallvec::SmallVec;
use std::sync::Arc;
use unlatch_binder::Parameters;
use unlatch_executor::{Execution, Pooled, reusable};
use unlatch_types::{Bump, Datum, Result, SqlError, Type};

reusable!(Template, |_| ());

/// A statement whose parameters have their values.
type Ready = (Arc<Prepared>, Pooled<Execution>);

impl Session {
    /// A Query message. Follow it with [`ready`](Self::ready).
    pub fn simple_query(&mut self, text: &str, client: &mut dyn Client) -> Result<()> {
        self.answer(Subject::Text(text), |session| {
            session.handles.close_portal("");
            session.handles.close_statement("");
            // Within a batch that has had no Sync, a lone statement leaves the transaction open.
            let commits = session.core.transaction.block != Block::Implicit;
            session.core.begin_statement();
            session.core.board.pin(None, text);
            session.core.board.identify(0);
            session.core.show_running(None);
            if let Some(ready) = session.backend(client).without_parsing(text)? {
                if session.logs_statements() {
                    session.log_statement("statement", text, &ready.0);
                }
                session.run_whole(ready, commits, client)?;
                session.core.log_if_slow(|| text);
                return Ok(());
            }
            let parsed = unlatch_binder::parse(text)?;
            let (count, mut is_unlogged) = (parsed.len().max(1), session.logs_statements());
            for index in 0..count {
                if count > 1 {
                    session.core.resume_statement();
                    session.core.transaction.continue_implicitly();
                }
                let mut backend = session.backend(client);
                let prepared = backend.compile(text, &parsed, index, Parameters::None)?;
                is_unlogged = is_unlogged && !session.log_statement("statement", text, &prepared);
                let commits = if count > 1 { index + 1 == count } else { commits };
                session.run_whole((prepared, Pooled::default()), commits, client)?;
            }
            session.core.log_if_slow(|| text);
            Ok(())
        })
    }

    fn run_whole(&mut self, ready: Ready, commits: bool, client: &mut dyn Client) -> Result<()> {
        let (prepared, mut execution) = ready;
        self.core.board.identify(prepared.query_id());
        let (mut backend, stopwatch) = (self.backend(client), Stopwatch::start());
        backend.open(&prepared, &mut execution)?;
        if prepared.columns.is_some() {
            let encoding = backend.core.settings.client_encoding;
            results::describe(&prepared, prepared.formats, encoding, backend.client)?;
        }
        let outcome = backend.run(&prepared, &mut execution, prepared.formats, u64::MAX)?;
        self.core.count_run((&prepared, stopwatch), &outcome, (u64::MAX, false));
        if commits {
            self.commit_implicit(client)?;
        }
        self.end_statement();
        outcome.report(client);
        Ok(())
    }
}

impl Backend<'_> {
    /// The statement, if the plan cache has it or its template. A template that is new is parsed
    /// in the statement's place.
    fn without_parsing(&mut self, text: &str) -> Result<Option<Ready>> {
        if text.len() > MAX_TEXT_BYTES {
            return Ok(None);
        }
        let mut template = Pooled::<Template>::default();
        if template.extract(text).is_none() || template.literals.is_empty() {
            return self.recall_verbatim(text);
        }
        let types: SmallVec<[Type; 16]> = template.literals.iter().map(Literal::ty).collect();
        let prepared = match self.recall(&template.text, &types) {
            Ok(None) => match self.recall_verbatim(text)? {
                None => self.prepare(&template.text, &types),
                verbatim => return Ok(verbatim),
            },
            Ok(Some(cached)) => Ok(cached),
            Err(error) => Err(error),
        };
        if prepared.as_ref().is_ok_and(|prepared| prepared.reads_literals_differently) {
            return self.recall_verbatim(text);
        }
        match prepared.and_then(|prepared| self.fill(prepared, &template.literals, text)) {
            Err(error) if is_about_the_text(&error) => Ok(None),
            other => other.map(Some),
        }
    }

    fn recall_verbatim(&mut self, text: &str) -> Result<Option<Ready>> {
        // The same text may have come through Parse, where `$1` is no error.
        let cached = self.recall(text, &[])?.filter(|cached| cached.parameters.is_empty());
        Ok(cached.map(|cached| (cached, Pooled::default())))
    }

    fn fill(&mut self, prepared: Arc<Prepared>, literals: &[Literal], text: &str) -> Result<Ready> {
        let mut execution = Pooled::<Execution>::default();
        for (literal, ty) in literals.iter().zip(&prepared.parameters) {
            match literal {
                Literal::Int4(value) => execution.push_parameter(Datum::Int((*value).into())),
                Literal::Int8(value) => execution.push_parameter(Datum::Int(*value)),
                Literal::Numeric(range) | Literal::String(range) => {
                    let (arena, text) = (Pooled::<Bump>::default(), &text[range.clone()]);
                    let unquoted = text.contains('\'').then(|| text.replace("''", "'"));
                    let text = unquoted.as_deref().unwrap_or(text);
                    execution.push_parameter(ty.parse_text(text, self.core, &arena)?);
                }
            }
        }
        Ok((prepared, execution))
    }
}

/// Whether an error may be the template's fault, or lacks the position that the statement's own
/// text would give it. An error from waiting for a lock is neither.
fn is_about_the_text(error: &SqlError) -> bool {
    ["0A", "22", "25", "3F", "42", "54"].contains(&&error.state.as_str()[..2])
}
