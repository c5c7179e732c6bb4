//! The two spellings of a connection string: a URL, and `key=value` pairs.
//!
//! No error quotes the text, since any part of a misspelled string may be the password.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

type Pairs = Vec<(String, String)>;

pub fn parse(text: &str) -> Result<Pairs> {
    let text = text.trim();
    match text.split_once("://") {
        Some(("postgres" | "postgresql", rest)) => url(rest),
        _ if text.is_empty() || text.contains('=') => keywords(text),
        _ => bail!("expected postgres://USER@HOST:PORT/DATABASE, or key=value pairs"),
    }
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.context("the URL's percent-encoding is not UTF-8")?.into_owned())
}

fn url(text: &str) -> Result<Pairs> {
    let mut pairs = Pairs::new();
    let mut add = |key: &str, value: &str| {
        if !value.is_empty() {
            pairs.push((decode(key)?, decode(value)?));
        }
        anyhow::Ok(())
    };
    // A password may hold `?` or `@` as it is, but so may the value of a parameter.
    let before_path = text.split('/').next().unwrap_or(text);
    let parameters = before_path.find('?').filter(|&at| {
        before_path[at + 1..].split_once('=').is_some_and(|(key, _)| crate::endpoint::is_key(key))
    });
    let mut rest = text;
    if let Some(at) = before_path[..parameters.unwrap_or(before_path.len())].rfind('@') {
        let (user, password) = text[..at].split_once(':').unwrap_or((&text[..at], ""));
        add("user", user)?;
        add("password", password)?;
        rest = &text[at + 1..];
    }
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    ensure!(
        !database.contains('@'),
        "in a URL, write a password's / as %2F, and a name's @ as %40"
    );
    let addresses = authority.split(',').map(host_and_port).collect::<Result<Vec<_>>>()?;
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.into_iter().unzip();
    add("host", &hosts.join(","))?;
    if ports.iter().any(|port| !port.is_empty()) {
        add("port", &ports.join(","))?;
    }
    add("dbname", database)?;
    for parameter in query.split('&').filter(|it| !it.is_empty()) {
        match parameter.split_once('=').context("a parameter of the URL has no =")? {
            ("ssl", "true") => add("sslmode", "require")?,
            (key, value) => add(key, value)?,
        }
    }
    Ok(pairs)
}

fn host_and_port(text: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = text.strip_prefix('[') else {
        return Ok(text.split_once(':').unwrap_or((text, "")));
    };
    let (host, port) = bracketed.split_once(']').context("an IPv6 address lacks its ]")?;
    Ok((host, port.strip_prefix(':').unwrap_or(port)))
}

fn keywords(mut text: &str) -> Result<Pairs> {
    let mut pairs = Pairs::new();
    while !text.is_empty() {
        let pair = text.split_once('=').map(|(key, rest)| (key.trim_end(), rest.trim_start()));
        let (key, rest) = pair
            .filter(|(key, _)| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
            .context("expected key=value pairs; put a value with spaces in single quotes")?;
        let is_quoted = rest.starts_with('\'');
        let mut characters = rest[usize::from(is_quoted)..].chars();
        let mut value = String::new();
        loop {
            match characters.next() {
                None if is_quoted => bail!("a quoted value does not end"),
                None => break,
                Some('\'') if is_quoted => break,
                Some(c) if c.is_whitespace() && !is_quoted => break,
                Some('\\') => value.extend(characters.next()),
                Some(c) => value.push(c),
            }
        }
        pairs.push((key.to_owned(), value));
        text = characters.as_str().trim_start();
    }
    Ok(pairs)
}

/// The inverse of [`keywords`].
pub fn print<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let quote = |value: &str| value.replace('\\', r"\\").replace('\'', r"\'");
    pairs.map(|(key, value)| format!("{key}='{}'", quote(value))).collect::<Vec<_>>().join(" ")
}
