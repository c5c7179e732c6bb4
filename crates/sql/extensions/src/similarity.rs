//! `pg_trgm`: the share of their trigrams that two texts have in common.

use std::collections::HashSet;
use unlatch_functions::Call;
use unlatch_functions::declare::{Topic, function, operator};
use unlatch_functions::value::*;
use unlatch_search::trigram::{Measure, by_word, of_text};
use unlatch_types::{ArrayBuilder, Result};

macro_rules! measures {
    ($($measure:ident ($first:ident, $second:ident) $test:literal $distance:literal;)*) => {
        declare! {$(
            #[operator($test)]
            Stable fn[call]($first: Text, $second: Text) -> Bool {
                Ok(f64::from(measures!($measure, call, $test, $first, $second)?) >= Measure::$measure.threshold(call.context)?)
            }

            #[operator($distance)]
            Immutable fn[call]($first: Text, $second: Text) -> Float4 {
                Ok((1.0 - measures!($measure, call, $test, $first, $second)?).into())
            }
        )*}
    };
    ($measure:ident, $call:ident, $test:literal, $left:ident, $right:ident) => {
        match $test.ends_with('>') {
            true => similarity(Measure::$measure, $right, $left, $call),
            false => similarity(Measure::$measure, $left, $right, $call),
        }
    };
}

pub(crate) const TOPIC: Topic = &[
    measures! {
        Whole (left, right) "%" "<->";
        Part (left, right) "<%" "<<->";
        Part (left, right) "%>" "<->>";
        Words (left, right) "<<%" "<<<->";
        Words (left, right) "%>>" "<->>>";
    },
    declare! {
        #[function("similarity")]
        Immutable fn[call](one: Text, other: Text) -> Float4 { similarity(Measure::Whole, one, other, call).map(f64::from) }

        #[function("word_similarity")]
        Immutable fn[call](word: Text, text: Text) -> Float4 { similarity(Measure::Part, word, text, call).map(f64::from) }

        #[function("strict_word_similarity")]
        Immutable fn[call](word: Text, text: Text) -> Float4 { similarity(Measure::Words, word, text, call).map(f64::from) }

        #[function("show_trgm")]
        Immutable fn[call](text: Text) -> ArrayOf<Text> {
            ArrayBuilder::collect(Type::Text, of_text(text).iter().map(|it| Datum::Bytes(it)), call.arena)
        }

        #[function("show_limit")]
        Stable fn[call]() -> Float4 { Ok((Measure::Whole.threshold(call.context)? as f32).into()) }

        #[function("set_limit")]
        Volatile fn[call](limit: Float4) -> Float4 {
            call.context.set_setting(Measure::Whole.setting(), Some(&(limit as f32).to_string()), false).map(|()| limit)
        }
    },
];

fn share(common: usize, one: usize, other: usize) -> f32 {
    common as f32 / (one + other - common).max(1) as f32
}

/// The best stretch is sought as PostgreSQL seeks it: its start never moves back as its end moves on.
fn similarity(measure: Measure, word: &[u8], text: &[u8], call: &mut Call<'_, '_>) -> Result<f32> {
    let sought = of_text(word);
    let is_sought = |trigram: &[u8; 3]| sought.binary_search(trigram).is_ok();
    if measure == Measure::Whole {
        let found = of_text(text);
        return Ok(share(
            found.iter().filter(|it| is_sought(it)).count(),
            sought.len(),
            found.len(),
        ));
    }
    // Each trigram, with whether a stretch may start and end there.
    let mut all = Vec::new();
    for trigrams in by_word(text) {
        all.extend(trigrams.iter().enumerate().map(|(at, it)| match measure {
            Measure::Words => (*it, at == 0, at + 1 == trigrams.len()),
            _ => (*it, is_sought(it), is_sought(it)),
        }));
    }
    let (mut best, mut earliest, mut seen) = (0.0f32, 0, HashSet::new());
    for end in (0..all.len()).filter(|&at| all[at].2) {
        let (mut common, mut best_here) = (0, 0.0);
        seen.clear();
        let starts = earliest..=end;
        for (start, (trigram, may_start, _)) in starts.rev().map(|at| (at, all[at])) {
            common += usize::from(seen.insert(trigram) && is_sought(&trigram));
            if may_start && share(common, sought.len(), seen.len()) >= best_here {
                (best_here, earliest) = (share(common, sought.len(), seen.len()), start);
            }
        }
        best = best.max(best_here);
        call.context.check_interrupts()?;
    }
    Ok(best)
}
