//! A string constant may go on after a line break, and comments may stand between its parts. The C
//! parser takes a comment for a token, and rejects that.

/// The text with blanks in place of such comments, if it has any.
pub(super) fn without_comments(text: &str) -> Option<String> {
    let (mut blanked, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let is_escaped = rest.starts_with("E'") || rest.starts_with("e'");
        if first != '\'' && !is_escaped {
            blanked.push_str(take(&mut rest, token_length)?);
            continue;
        }
        blanked.push_str(take(&mut rest, |_| Some(is_escaped.into()))?);
        loop {
            blanked.push_str(take(&mut rest, |it| part_length(it, is_escaped))?);
            let Some(gap) = take(&mut rest, gap_length) else { break };
            blanked.extend(gap.bytes().map(|it| if is_break(it.into()) { '\n' } else { ' ' }));
        }
    }
    (blanked != text).then_some(blanked)
}

/// The blanks keep each byte in its place, but positions count characters.
pub(super) fn position_in(text: &str, blanked: &str, position: u32) -> u32 {
    let before =
        blanked.chars().take((position as usize).saturating_sub(1)).map(char::len_utf8).sum();
    text.char_indices().take_while(|&(at, _)| at < before).count() as u32 + 1
}

fn take<'a>(rest: &mut &'a str, length: impl Fn(&str) -> Option<usize>) -> Option<&'a str> {
    let taken;
    (taken, *rest) = rest.split_at_checked(length(rest)?)?;
    Some(taken)
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r')
}

fn is_letter(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii()
}

/// Of what starts the text, which is no string constant. `None` if it has no end.
pub(super) fn token_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'-', b'-', ..] => text.find(is_break).or(Some(text.len())),
        [b'/', b'*', ..] => {
            let (mut depth, mut at) = (1, 2);
            while depth > 0 {
                (depth, at) = match text.as_bytes().get(at..at + 2)? {
                    b"/*" => (depth + 1, at + 2),
                    b"*/" => (depth - 1, at + 2),
                    _ => (depth, at + 1),
                };
            }
            Some(at)
        }
        [b'"', ..] => Some(text[1..].find('"')? + 2),
        [b'$', ..=b'/' | b':'.., ..]
            if text[1..].trim_start_matches(is_letter).starts_with('$') =>
        {
            let (mark, body) = text.split_at(text[1..].find('$')? + 2);
            Some(body.find(mark)? + 2 * mark.len())
        }
        _ if text.starts_with(is_letter) => {
            text.find(|it| !is_letter(it) && it != '$').or(Some(text.len()))
        }
        _ => Some(1),
    }
}

/// Of the quoted part that starts the text.
pub(super) fn part_length(text: &str, is_escaped: bool) -> Option<usize> {
    let mut at = 1;
    loop {
        at += match text.as_bytes().get(at..)? {
            [b'\'', b'\'', ..] => 2,
            [b'\\', ..] if is_escaped => 2,
            [b'\'', ..] => return Some(at + 1),
            _ => 1,
        };
    }
}

/// Of the blanks and comments that start the text, if another part follows them on a later line.
fn gap_length(text: &str) -> Option<usize> {
    let mut rest = text.trim_ascii_start();
    while rest.starts_with("--") {
        rest = rest[rest.find(is_break)?..].trim_ascii_start();
    }
    let length = text.len() - rest.len();
    (rest.starts_with('\'') && text[..length].contains(is_break)).then_some(length)
}
