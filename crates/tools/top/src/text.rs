//! Numbers and users' text, as people read them.

/// On one line, and without anything that a terminal would obey.
pub fn printable(text: &str) -> String {
    let reorders = |it| matches!(it, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    words.replace(|it: char| it.is_control() || reorders(it), "\u{FFFD}")
}

pub fn shortened(text: &str, most_characters: usize) -> String {
    match text.char_indices().nth(most_characters) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}

/// With a decimal if it is small, and with commas if it is large.
pub fn count(value: f64) -> String {
    if value < 9.95 {
        return format!("{:.1}", value.max(0.0)).trim_end_matches(".0").to_owned();
    }
    let mut digits = format!("{value:.0}");
    (1..digits.len()).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, ','));
    digits
}

/// With the verb in the form that fits.
pub fn connections(value: f64, [one, several]: [&str; 2]) -> String {
    match &*count(value) {
        "1" => format!("1 connection {one}"),
        other => format!("{other} connections {several}"),
    }
}

pub fn duration(seconds: f64) -> String {
    let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "min"), (1.0, "s"), (1e-3, "ms")];
    let (size, unit) = units.into_iter().find(|it| seconds >= it.0).unwrap_or((1e-6, "µs"));
    format!("{} {unit}", count(seconds / size))
}

pub fn bytes(value: f64) -> String {
    let units = [(1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "kB")];
    let (size, unit) = units.into_iter().find(|it| value >= f64::from(it.0)).unwrap_or((1, "B"));
    format!("{} {unit}", count(value / f64::from(size)))
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", (share * 100.0).max(0.0))
}
