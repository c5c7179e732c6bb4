//! Guessing what was meant by a wrong name or value.

use super::declarations::{Scope, Setting};
use super::{Values, all};
use unlatch_types::datetime::ZoneReading;
use unlatch_types::{SqlError, SqlState, Timestamp};

/// Below this, a suggestion misleads more often than it helps.
const MIN_SIMILARITY: f64 = 0.75;

pub fn on_name(error: SqlError, name: &str) -> SqlError {
    let names = all().filter(|it| it.scope != Scope::Internal).map(|it| it.name);
    suggest(error, nearest(name, names.chain(["include", "include_dir", "include_if_exists"])))
}

pub fn on_value(error: SqlError, setting: &Setting, text: &str) -> SqlError {
    if setting.name == "data_directory" {
        return error.with_hint("Give the directory with -D.");
    }
    if error.state != SqlState::INVALID_PARAMETER_VALUE {
        return error;
    }
    let description = (setting.describe)("");
    match description.kind {
        "bool" => {
            let guess = nearest(text, ["on", "off", "true", "false", "yes", "no"]);
            suggest(error.with_hint("Available values: on, off."), guess)
        }
        "integer" | "real" => suggest(error, with_nearest_unit(text, setting)),
        _ if setting.name == "TimeZone" => suggest(error, nearest_zone(text)),
        _ => suggest(error, nearest(text, description.choices.iter().copied())),
    }
}

/// Finds `Europe/Paris` for `Paris` too.
fn nearest_zone(text: &str) -> Option<String> {
    let zones: Vec<_> = ZoneReading::all(Timestamp::now()).map(|it| it.name).collect();
    let is_city =
        |zone: &&String| zone.rsplit('/').next().is_some_and(|it| it.eq_ignore_ascii_case(text));
    zones.iter().find(is_city).cloned().or_else(|| nearest(text, zones.iter().map(String::as_str)))
}

fn suggest(mut error: SqlError, guess: Option<String>) -> SqlError {
    let Some(guess) = guess else { return error };
    let rest = error.hint.take().map_or(String::new(), |hint| format!(" {hint}"));
    error.with_hint(format!("Perhaps you meant \"{guess}\".{rest}"))
}

fn nearest<'a>(text: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let text = text.to_lowercase();
    // The first measure forgives a missing ending; the second, a slip in a word's first letters.
    let similarity = |word: &str| {
        strsim::jaro(&text, word).max(strsim::normalized_damerau_levenshtein(&text, word))
    };
    let scored = known.into_iter().map(|word| (similarity(&word.to_lowercase()), word));
    let best = scored.filter(|it| it.0 >= MIN_SIMILARITY).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, word)| word.to_owned())
}

/// Finds `4GB` for `4g` or `4 GiB`, and `30s` for `30 seconds`.
fn with_nearest_unit(text: &str, setting: &Setting) -> Option<String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let unit = unit.to_lowercase();
    let known: &[&str] = match unit.chars().next()? {
        'b' => &["B"],
        'k' => &["kB"],
        'm' if unit.starts_with("ms") || unit.starts_with("mil") => &["ms"],
        'm' => &["MB", "min"],
        'g' => &["GB"],
        't' => &["TB"],
        's' => &["s"],
        'h' => &["h"],
        'd' => &["d"],
        _ => &[],
    };
    let mut guesses = known.iter().map(|unit| format!("{}{unit}", number.trim()));
    guesses.find(|guess| (setting.set)(&mut Values::default(), guess).is_ok())
}
