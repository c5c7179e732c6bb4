//! A compiled regular expression, and the matches that POSIX's rules choose.
//!
//! `regex-automata` finds the matches of most patterns, and their groups too if a match can be
//! divided in one way only. Our own automata, which are slower, do the rest.

use super::automaton::{Automaton, Compiler, Subject};
use super::division::{Divider, Groups, Part};
use super::syntax::{Flags, Parsed, parse, too_complex};
use super::tree::Node;
use crate::Context;
use crate::value::as_str;
use regex_automata::dfa::onepass;
use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input, MatchKind};
use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use unlatch_types::{Casing, Result};

/// How many patterns a worker keeps compiled.
const CACHED: usize = 32;
const MAX_AUTOMATON_BYTES: usize = 1 << 20;

pub struct Pattern {
    source: Box<[u8]>,
    pub flags: Flags,
    parsed: Parsed,
    library: Option<Library>,
    own: OnceCell<Result<Own>>,
}

struct Library {
    translation: String,
    prefers_shortest: bool,
    /// Finds where a match starts, but would end it by Perl's rules.
    finder: Regex,
    /// Given the start, considers every end.
    measurer: OnceCell<Result<Regex>>,
    divider: OnceCell<Option<onepass::DFA>>,
}

struct Own {
    whole: Part,
    looks: Vec<(Automaton, bool)>,
}

pub struct Match {
    pub span: Range<usize>,
    /// By their numbers, if they were asked for.
    groups: Groups,
}

fn build(translation: &str, kind: MatchKind) -> Result<Regex> {
    let config = Regex::config().match_kind(kind).nfa_size_limit(Some(MAX_AUTOMATON_BYTES));
    Regex::builder().configure(config).build(translation).map_err(|_| too_complex())
}

impl Pattern {
    pub fn get(source: &[u8], flags: Flags) -> Result<Rc<Self>> {
        thread_local!(static RECENT: RefCell<Vec<Rc<Pattern>>> = const { RefCell::new(Vec::new()) });
        RECENT.with_borrow_mut(|recent| {
            match recent.iter().position(|known| *known.source == *source && known.flags == flags) {
                Some(at) => recent[..=at].rotate_right(1),
                None => {
                    recent.insert(0, Rc::new(Self::new(source, flags)?));
                    recent.truncate(CACHED);
                }
            }
            Ok(recent[0].clone())
        })
    }

    fn new(source: &[u8], flags: Flags) -> Result<Self> {
        let (parsed, mut translation, mut library) =
            (parse(as_str(source), flags)?, String::new(), None);
        if flags.casing == Casing::Ascii && parsed.node.translate(&mut translation) {
            let finder = build(&translation, MatchKind::LeftmostFirst)?;
            let (prefers_shortest, (measurer, divider)) =
                (parsed.node.is_lazy() == Some(true), Default::default());
            library = Some(Library { translation, prefers_shortest, finder, measurer, divider });
        }
        Ok(Self { source: source.into(), flags, parsed, library, own: OnceCell::new() })
    }

    fn own(&self) -> Result<&Own> {
        let own = self.own.get_or_init(|| {
            let mut compiler = Compiler::default();
            let looks = self.parsed.looks.iter().map(|look| compiler.compile_look(look));
            Ok(Own {
                looks: looks.collect::<Result<_>>()?,
                whole: compiler.part(&self.parsed.node)?,
            })
        });
        own.as_ref().map_err(Clone::clone)
    }

    pub fn is_match(&self, text: &[u8], context: &mut dyn Context) -> Result<bool> {
        match &self.library {
            Some(library) => Ok(library.finder.is_match(text)),
            None => Ok(self.search(text, false).find(0, context)?.is_some()),
        }
    }

    pub fn search<'s>(&'s self, text: &'s [u8], wants_groups: bool) -> Search<'s> {
        Search {
            pattern: self,
            text,
            wants_groups: wants_groups && self.parsed.groups > 0,
            subject: None,
            starts: None,
        }
    }
}

impl Library {
    fn find(&self, text: &[u8], from: usize) -> Result<Option<Range<usize>>> {
        let Some(first) = self.finder.find(Input::new(text).range(from..)) else { return Ok(None) };
        let measurer = self.measurer.get_or_init(|| build(&self.translation, MatchKind::All));
        let input = Input::new(text).range(first.start()..).anchored(Anchored::Yes);
        let end = measurer
            .as_ref()
            .map_err(Clone::clone)?
            .search_half(&input.earliest(self.prefers_shortest));
        Ok(end.map(|end| first.start()..end.offset()))
    }

    /// `None` unless the pattern is unambiguous.
    fn divide(&self, parsed: &Parsed, text: &[u8], span: Range<usize>) -> Option<Groups> {
        let divider = self.divider.get_or_init(|| {
            // The library would keep a group of an earlier round that the last one lacks.
            let is_repeated = |node: &Node| matches!(node, Node::Repeat(inner, count) if count.most != Some(1) && !inner.groups().is_empty());
            let config = onepass::Config::new().match_kind(MatchKind::All).size_limit(Some(MAX_AUTOMATON_BYTES));
            let is_simple = !parsed.node.contains(&is_repeated) && parsed.node.groups().len() == parsed.groups;
            is_simple.then(|| onepass::DFA::builder().configure(config).build(&self.translation).ok())?
        });
        let divider = divider.as_ref()?;
        let (input, mut captures) =
            (Input::new(text).range(span).anchored(Anchored::Yes), divider.create_captures());
        divider.try_search(&mut divider.create_cache(), &input, &mut captures).ok()?;
        captures
            .is_match()
            .then(|| captures.iter().map(|span| span.map(|span| span.range())).collect())
    }
}

/// The matches of one pattern in one text.
pub struct Search<'s> {
    pattern: &'s Pattern,
    text: &'s [u8],
    wants_groups: bool,
    subject: Option<Subject<'s>>,
    /// Where a match may start, descending.
    starts: Option<Vec<usize>>,
}

impl Search<'_> {
    /// The first match that starts at this byte or later.
    pub fn find(&mut self, from: usize, context: &mut dyn Context) -> Result<Option<Match>> {
        let Self { pattern, text, wants_groups, .. } = *self;
        if from > text.len() {
            return Ok(None);
        }
        let mut known = None;
        if let Some(library) = &pattern.library {
            let Some(span) = library.find(text, from)? else { return Ok(None) };
            let groups = if wants_groups {
                library.divide(&pattern.parsed, text, span.clone())
            } else {
                Some(Vec::new())
            };
            match groups {
                Some(groups) => return Ok(Some(Match { span, groups })),
                None => known = Some(span),
            }
        }
        let (Own { whole, looks }, flags) = (pattern.own()?, pattern.parsed.flags);
        let subject = match &mut self.subject {
            Some(subject) => subject,
            none => none.insert(Subject::new(as_str(text), flags.casing, looks, context)?),
        };
        if known.is_none() && self.starts.is_none() {
            self.starts = Some(subject.run_from_everywhere(&whole.backward, context)?);
        }
        let mut divider =
            Divider { subject, context, flags, groups: vec![None; pattern.parsed.groups + 1] };
        if let Some(span) = known {
            divider.divide(whole, span.clone())?;
            return Ok(Some(Match { span, groups: divider.groups }));
        }
        while let Some(start) = self.starts.as_mut().and_then(Vec::pop) {
            let ends =
                if start < from { Vec::new() } else { divider.ends(whole, start, text.len())? };
            for end in ends.into_iter().rev() {
                if divider.divide(whole, start..end)? {
                    return Ok(Some(Match { span: start..end, groups: divider.groups }));
                }
            }
        }
        Ok(None)
    }

    /// Visits the matches from this byte on, for as long as `visit` returns true.
    pub fn each(
        mut self,
        mut from: usize,
        context: &mut dyn Context,
        visit: &mut dyn FnMut(Match) -> Result<bool>,
    ) -> Result<()> {
        while let Some(found) = self.find(from, context)? {
            from = found.span.end + usize::from(found.span.is_empty());
            if !visit(found)? {
                break;
            }
            context.check_interrupts()?;
        }
        Ok(())
    }
}

impl Match {
    /// Zero is the whole match.
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        if number == 0 { Some(self.span.clone()) } else { self.groups.get(number)?.clone() }
    }

    /// The parenthesised parts, or the whole match if there are none.
    pub fn parts(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        let count = self.groups.len().max(1);
        (usize::from(count > 1)..count).map(|number| self.group(number))
    }
}
