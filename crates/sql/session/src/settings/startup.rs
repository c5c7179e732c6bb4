//! The settings in a client's start-up packet.

use unlatch_types::{Result, SqlError, SqlState};

/// Reads `options`, which is a command line such as `-c work_mem=8MB --search-path=public`.
pub fn read_options(options: &str) -> Result<Vec<(String, String)>> {
    let (mut words, mut settings) = (words(options).into_iter(), Vec::new());
    while let Some(word) = words.next() {
        let assignment = match word.split_at_checked(2) {
            Some(("-c", "")) => words.next(),
            Some(("-c" | "--", rest)) => Some(rest.to_owned()),
            _ => None,
        };
        let Some((name, value)) = assignment.as_deref().and_then(|text| text.split_once('='))
        else {
            let message = format!("invalid command-line argument for server process: {word}");
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

/// Splits at white space that no backslash escapes.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut letters) = (vec![String::new()], line.chars());
    while let Some(letter) = letters.next() {
        match (letter, words.last_mut()) {
            ('\\', Some(word)) => word.extend(letters.next()),
            (_, Some(word)) if !letter.is_ascii_whitespace() => word.push(letter),
            _ => words.push(String::new()),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_take_each_form() {
        let read = read_options(r" -c work_mem=1.5MB  --application-name=a\ b -cmy.x=1").unwrap();
        let read: Vec<_> = read.iter().map(|(name, value)| format!("{name}:{value}")).collect();
        assert_eq!(read, ["work_mem:1.5MB", "application_name:a b", "my.x:1"]);
        assert_eq!(read_options("-F").unwrap_err().state, SqlState::SYNTAX_ERROR);
    }
}
