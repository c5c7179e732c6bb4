//! The password file, whose lines are `host:port:database:user:password`.

use crate::Endpoint;
use anyhow::{Context, Result, ensure};
use std::os::unix::fs::PermissionsExt;

/// The password for the first host, if the file has one.
pub fn password(endpoint: &Endpoint) -> Result<Option<String>> {
    let Some(path) = endpoint.file("passfile", ".pgpass") else { return Ok(None) };
    let name = path.display();
    let unreadable = || format!("could not read the password file \"{name}\"");
    let mode = path.metadata().with_context(unreadable)?.permissions().mode();
    ensure!(mode & 0o077 == 0, "others can read the password file \"{name}\": chmod 600 it");
    Ok(search(&std::fs::read_to_string(&path).with_context(unreadable)?, endpoint))
}

pub fn search(text: &str, endpoint: &Endpoint) -> Option<String> {
    let host = endpoint.host();
    let rest = [endpoint.port().to_string(), endpoint.database(), endpoint.user()];
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
    lines.map(fields).find_map(|fields| {
        let [named, port, database, user, password, ..] = &fields[..] else { return None };
        let fits = |field: &str, value: &str| field == "*" || field == value;
        let is_here = fits(named, host) || (named == "localhost" && host.starts_with('/'));
        let rest_fits = [port, database, user].iter().zip(&rest).all(|(a, b)| fits(a, b));
        (is_here && rest_fits).then(|| password.clone())
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(c) = characters.next() {
        match c {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            c => field.push(c),
        }
    }
    fields.push(field);
    fields
}
