//! A compiled regular expression, and the matches that POSIX's rules choose.

use super::syntax::{Flags, invalid, translate};
use crate::Call;
use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;
use regex_automata::{Anchored, Input, MatchKind};
use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use unlatch_types::Result;

/// How many patterns a worker keeps compiled.
const CACHED: usize = 32;
const MAX_AUTOMATON_BYTES: usize = 1 << 20;

pub struct Pattern {
    source: Box<[u8]>,
    pub flags: Flags,
    translation: String,
    prefers_shortest: bool,
    /// Finds where a match starts, but would end it by Perl's rules.
    finder: Regex,
    /// Given the start, considers every end.
    measurer: OnceCell<Result<Regex>>,
}

pub struct Match {
    pub span: Range<usize>,
    captures: Captures,
}

fn build(translation: &str, kind: MatchKind) -> Result<Regex> {
    let config = Regex::config().match_kind(kind).nfa_size_limit(Some(MAX_AUTOMATON_BYTES));
    Regex::builder()
        .configure(config)
        .build(translation)
        .map_err(|_| invalid("regular expression is too complex"))
}

impl Pattern {
    pub fn get(source: &[u8], flags: Flags) -> Result<Rc<Self>> {
        thread_local!(static RECENT: RefCell<Vec<Rc<Pattern>>> = const { RefCell::new(Vec::new()) });
        RECENT.with_borrow_mut(|recent| {
            match recent.iter().position(|known| *known.source == *source && known.flags == flags) {
                Some(at) => recent[..=at].rotate_right(1),
                None => {
                    let (translation, prefers_shortest) =
                        translate(crate::value::as_str(source), flags)?;
                    let (finder, measurer) =
                        (build(&translation, MatchKind::LeftmostFirst)?, OnceCell::new());
                    let source = source.into();
                    recent.truncate(CACHED - 1);
                    recent.insert(
                        0,
                        Rc::new(Self {
                            source,
                            flags,
                            translation,
                            prefers_shortest,
                            finder,
                            measurer,
                        }),
                    );
                }
            }
            Ok(recent[0].clone())
        })
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.finder.is_match(text)
    }

    /// The first match that starts at this byte or later.
    pub fn find(&self, text: &[u8], from: usize) -> Result<Option<Match>> {
        let first = (from <= text.len()).then(|| self.finder.find(Input::new(text).range(from..)));
        let Some(first) = first.flatten() else { return Ok(None) };
        let measurer = self.measurer.get_or_init(|| build(&self.translation, MatchKind::All));
        let measurer = measurer.as_ref().map_err(Clone::clone)?;
        let input = Input::new(text).range(first.start()..).anchored(Anchored::Yes);
        let mut captures = measurer.create_captures();
        measurer.search_captures(&input.earliest(self.prefers_shortest), &mut captures);
        Ok(captures.get_match().map(|found| found.range()).map(|span| Match { span, captures }))
    }

    /// Visits the matches from this byte on, for as long as `visit` returns true.
    pub fn each(
        &self,
        call: &mut Call,
        text: &[u8],
        mut from: usize,
        visit: &mut dyn FnMut(Match) -> Result<bool>,
    ) -> Result<()> {
        while let Some(found) = self.find(text, from)? {
            from = found.span.end + usize::from(found.span.is_empty());
            if !visit(found)? {
                break;
            }
            call.context.check_interrupts()?;
        }
        Ok(())
    }
}

impl Match {
    /// Zero is the whole match.
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        self.captures.get_group(number).map(|span| span.range())
    }

    /// The parenthesised parts, or the whole match if there are none.
    pub fn parts(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        let count = self.captures.group_len();
        (usize::from(count > 1)..count).map(|number| self.group(number))
    }
}
