//! How well a document meets a query. Each step has PostgreSQL's precision, so that ranks tie alike.

use super::matching::{Occurrence, matches};
use super::vector::not_null;
use unlatch_functions::Call;
use unlatch_functions::declare::{Topic, defaults, function};
use unlatch_functions::value::*;
use unlatch_types::search::{Connective, Lexeme, Node, Position, Query, Vector, Weight, Word};
use unlatch_types::{Array, Datum, Result, SqlError, SqlState, Type};

macro_rules! ranks {
    ($($name:literal $rank:ident)*) => {
        declare! {$(
            #[function($name), defaults(&["0"])]
            Immutable fn[call](vector: TsVector, query: TsQuery, method: Int4) -> Float4 {
                $rank(call, DEFAULT_WEIGHTS, vector, query, method).map(f64::from)
            }

            #[function($name), defaults(&["0"])]
            Immutable fn[call](weights: ArrayOf<Float4>, vector: TsVector, query: TsQuery, method: Int4) -> Float4 {
                $rank(call, Weights::read(weights)?, vector, query, method).map(f64::from)
            }
        )*}
    };
}

pub(crate) const TOPIC: Topic = &[ranks!("ts_rank" by_frequency "ts_rank_cd" by_covers)];

#[derive(Clone, Copy)]
struct Weights([f32; 4]);

const DEFAULT_WEIGHTS: Weights = Weights([0.1, 0.2, 0.4, 1.0]);
/// The sum of 1 / n², which bounds what the repetitions of a word add.
const ALL_REPETITIONS: f64 = 1.644_934_066_85;

// What a method's bits divide a rank by.
const LOG_OF_LENGTH: i64 = 1;
const LENGTH: i64 = 2;
const DISTANCE_OF_COVERS: i64 = 4;
const LEXEMES: i64 = 8;
const LOG_OF_LEXEMES: i64 = 16;
const ITSELF_PLUS_ONE: i64 = 32;

impl Weights {
    fn read(array: Datum<'_>) -> Result<Self> {
        let (array, mut weights) =
            (Array::read(Type::Float4.array_or_self(), array), DEFAULT_WEIGHTS);
        if array.dimensions().len() != 1 || array.len() < weights.0.len() {
            let message = "array of weight must have one dimension and four elements";
            return Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message));
        }
        for (weight, given) in weights.0.iter_mut().zip(array.iter()) {
            match not_null(given, "weight")?.as_float() as f32 {
                given if given > 1.0 => {
                    return Err(SqlError::invalid_parameter("weight out of range"));
                }
                given if given >= 0.0 => *weight = given,
                _ => {}
            }
        }
        Ok(weights)
    }

    fn of(self, position: Position) -> f32 {
        self.0[usize::from(position.weight.0)]
    }
}

/// What a method divides by, in order. `log` applies to the length.
fn divisors(
    vector: Vector<'_>,
    method: i64,
    log: fn(f64) -> f64,
    of_covers: f64,
) -> impl Iterator<Item = f64> {
    let counted =
        vector.iter().take(if method & (LOG_OF_LENGTH | LENGTH) == 0 { 0 } else { usize::MAX });
    let (length, lexemes) =
        (counted.map(|it| it.positions().len().max(1)).sum::<usize>() as f64, vector.len() as f64);
    let all = [
        (LOG_OF_LENGTH, log(length + 1.0)),
        (LENGTH, length),
        (DISTANCE_OF_COVERS, of_covers),
        (LEXEMES, lexemes),
        (LOG_OF_LEXEMES, (lexemes + 1.0).log2()),
    ];
    all.into_iter().filter(move |&(bit, divisor)| method & bit != 0 && divisor > 0.0).map(|it| it.1)
}

/// A stripped lexeme counts as one at the last place.
fn positions(lexeme: Lexeme<'_>) -> impl Iterator<Item = Position> + Clone {
    lexeme.positions().chain(
        lexeme.is_stripped().then_some(Position { place: Position::LAST, weight: Weight(0) }),
    )
}

fn by_frequency(
    call: &mut Call<'_, '_>,
    weights: Weights,
    vector: Vector<'_>,
    query: Query<'_>,
    method: i64,
) -> Result<f32> {
    if vector.is_empty() || query.is_empty() {
        return Ok(0.0);
    }
    let mut words: Vec<_> = query.words().collect();
    words.sort_by_key(|word| word.text);
    words.dedup_by_key(|word| word.text);
    let rank = match query.root() {
        Node::Binary(Connective::And | Connective::Phrase(_), ..) if words.len() > 1 => {
            of_pairs(call, weights, vector, &words)?
        }
        _ => of_words(weights, vector, &words),
    };
    let rank = divisors(vector, method, f64::log2, 0.0)
        .fold(rank, |rank, by| (f64::from(rank) / by) as f32);
    Ok(if method & ITSELF_PLUS_ONE == 0 { rank } else { rank / (rank + 1.0) })
}

/// The nth occurrence of a word counts 1 / n², except that the heaviest counts in full.
fn of_words(weights: Weights, vector: Vector<'_>, words: &[Word<'_>]) -> f32 {
    let lexemes = words.iter().flat_map(|word| vector.find(word.text, word.is_prefix));
    let total = lexemes.fold(0.0, |total: f32, lexeme| {
        let (mut sum, mut heaviest, mut its_share) = (0.0, -1.0, 0.0);
        for (weight, n) in positions(lexeme).map(|it| weights.of(it)).zip(1..) {
            let share = weight / (n * n) as f32;
            sum += share;
            if weight > heaviest {
                (heaviest, its_share) = (weight, share);
            }
        }
        (f64::from(total) + f64::from(heaviest + sum - its_share) / ALL_REPETITIONS) as f32
    });
    total / words.len() as f32
}

/// Each two occurrences of different words add a chance that grows as they come closer.
fn of_pairs(
    call: &mut Call<'_, '_>,
    weights: Weights,
    vector: Vector<'_>,
    words: &[Word<'_>],
) -> Result<f32> {
    let closeness = |distance: u16| match distance {
        1..=100 => (1.0 / (1.005 + 0.05 * (f64::from(distance) / 1.5 - 2.0).exp())) as f32,
        _ => 1e-30,
    };
    let (mut rank, mut earlier) = (None, Vec::<Lexeme<'_>>::new());
    for word in words {
        let found = vector.find(word.text, word.is_prefix);
        for (one, &other) in
            found.clone().flat_map(|one| earlier.iter().map(move |other| (one, other)))
        {
            let pairs =
                positions(one).flat_map(|here| positions(other).map(move |there| (here, there)));
            for (here, there) in pairs.filter(|(here, there)| {
                here.place != there.place || one.is_stripped() || other.is_stripped()
            }) {
                let chance = (weights.of(here)
                    * weights.of(there)
                    * closeness(here.place.abs_diff(there.place)))
                .sqrt();
                let either =
                    |rank: f32| (1.0 - (1.0 - f64::from(rank)) * (1.0 - f64::from(chance))) as f32;
                rank = Some(rank.map_or(chance, either));
            }
            call.context.check_interrupts()?;
        }
        earlier.extend(found.last());
    }
    Ok(rank.unwrap_or(1e-20))
}

/// A cover is a shortest stretch that meets the query. Each counts less for other words inside it.
fn by_covers(
    call: &mut Call<'_, '_>,
    weights: Weights,
    vector: Vector<'_>,
    query: Query<'_>,
    method: i64,
) -> Result<f32> {
    let all = occurrences(vector, query);
    let (mut rest, mut rank, mut middles) = (&all[..], 0.0, Vec::new());
    while let Some((start, end)) = first_cover(call, rest, query)? {
        let (cover, gaps) = (&rest[start..=end], (end - start) as i32);
        let (first, last) =
            (i32::from(rest[start].position.place), i32::from(rest[end].position.place));
        let mean = cover.len() as f64
            / cover.iter().map(|it| 1.0 / f64::from(weights.of(it.position))).sum::<f64>();
        rank +=
            mean / f64::from(1 + if last - first < gaps { gaps / 2 } else { last - first - gaps });
        middles.push(f64::from(first + last) / 2.0);
        rest = &rest[start + 1..];
    }
    let nearness: f64 =
        middles.windows(2).filter(|it| it[1] > it[0]).map(|it| 1.0 / (it[1] - it[0])).sum();
    let of_covers = if nearness > 0.0 { middles.len() as f64 / nearness } else { 0.0 };
    let rank = divisors(vector, method, f64::ln, of_covers).fold(rank, |rank, by| rank / by);
    Ok(if method & ITSELF_PLUS_ONE == 0 { rank } else { rank / (rank + 1.0) } as f32)
}

/// Those of the query's words, in order.
fn occurrences<'a>(vector: Vector<'a>, query: Query<'_>) -> Vec<Occurrence<'a>> {
    let mut all = Vec::new();
    for word in query.words() {
        for lexeme in vector.find(word.text, word.is_prefix) {
            let accepted = lexeme.positions().filter(|it| word.accepts(it.weight));
            all.extend(accepted.map(|position| Occurrence { text: lexeme.text, position }));
        }
    }
    all.sort_by_key(|it| (it.position, it.text));
    all.dedup_by_key(|it| (it.position, it.text));
    all
}

fn first_cover(
    call: &mut Call<'_, '_>,
    all: &[Occurrence<'_>],
    query: Query<'_>,
) -> Result<Option<(usize, usize)>> {
    for end in 0..all.len() {
        call.context.check_interrupts()?;
        if matches(query, &&all[..=end])? {
            let mut start = end;
            while !matches(query, &&all[start..=end])? {
                start -= 1;
            }
            return Ok(Some((start, end)));
        }
    }
    Ok(None)
}
