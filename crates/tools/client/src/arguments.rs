//! Connection strings on a command line.

use crate::Endpoint;
use anyhow::{Context, Result};
use clap::builder::{TypedValueParser, ValueParserFactory};
use clap::error::ErrorKind;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The program's arguments. If one holds a password, which `ps` would show to everyone, the
/// program first replaces itself with one that has that argument in its environment instead.
pub fn private_arguments() -> Vec<OsString> {
    let variable = |at: usize| format!("UNLATCH_ARGUMENT_{at}");
    let given: Vec<_> = env::args_os().collect();
    let shown: Vec<_> = given.iter().map(|argument| masked(argument)).collect();
    if let (true, Ok(program)) = (shown != given, env::current_exe()) {
        let hidden = given.iter().enumerate().filter(|(at, argument)| shown[*at] != **argument);
        let mut again = Command::new(program);
        again.arg0(&shown[0]).args(&shown[1..]).envs(hidden.map(|(at, it)| (variable(at), it)));
        let error = again.exec();
        eprintln!("unlatch: could not hide the password from the process list: {error}");
    }
    // A child inherits the variables, so one counts only beside the argument that it stands for.
    let restore = |(at, argument): (usize, OsString)| {
        env::var_os(variable(at)).filter(|whole| masked(whole) == argument).unwrap_or(argument)
    };
    given.into_iter().enumerate().map(restore).collect()
}

/// The argument with stars for any password, which is the same again when masked twice.
pub(crate) fn masked(argument: &OsStr) -> OsString {
    let original = argument.to_string_lossy();
    let mut text = original.to_string();
    let value = text.match_indices("password").find_map(|(at, key)| {
        let value = text[at + key.len()..].trim_start().strip_prefix('=')?;
        Some(text.len() - value.len())
    });
    let mut secrets = value.map(|start| start..text.len());
    if let (Some(scheme), Some(end)) = (text.find("://"), text.rfind('@'))
        && let Some(colon) = text.get(scheme + 3..end).and_then(|login| login.find(':'))
    {
        let start = scheme + 3 + colon + 1;
        secrets = Some(secrets.map_or(start..end, |it| it.start.min(start)..it.end));
    }
    secrets.into_iter().for_each(|range| text.replace_range(range, "***"));
    if text == original { argument.to_owned() } else { text.into() }
}

/// Makes `Endpoint` a type of argument. clap's usual parser would quote a wrong value whole.
#[derive(Clone)]
pub struct EndpointParser;

impl TypedValueParser for EndpointParser {
    type Value = Endpoint;

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Endpoint, clap::Error> {
        let parsed = value.to_str().context("it is not UTF-8").and_then(Endpoint::parse);
        parsed.map_err(|error| {
            let message = format!("invalid connection string: {error:#}\n");
            clap::Error::raw(ErrorKind::InvalidValue, message).with_cmd(command)
        })
    }
}

impl ValueParserFactory for Endpoint {
    type Parser = EndpointParser;

    fn value_parser() -> EndpointParser {
        EndpointParser
    }
}

// How a tool is told which Unlatch to work on. A doc comment here would replace the tool's own help.
#[derive(clap::Args, Clone)]
pub struct ServerArguments {
    /// The server, as postgres://USER@HOST:PORT [default: the one in ./data, or else PGHOST's]
    #[arg(value_name = "URL")]
    url: Option<Endpoint>,

    /// The data directory of a server that runs on this machine, instead of its URL
    #[arg(short = 'D', long = "data", value_name = "DIR", conflicts_with = "url")]
    directory: Option<PathBuf>,
}

impl ServerArguments {
    /// Ask again before each new connection: a local server may have restarted on another port.
    pub fn endpoint(&self) -> Result<Endpoint> {
        if let Some(url) = &self.url {
            return Ok(url.clone().or("dbname", "postgres"));
        }
        if let Some(directory) = &self.directory {
            let absent = || format!("no server is running in \"{}\"", directory.display());
            return Endpoint::local(directory)?.with_context(absent);
        }
        let named = Endpoint::parse("")?;
        let is_named = ["host", "hostaddr", "port"].iter().any(|key| named.get(key).is_some());
        let local = if is_named { None } else { Endpoint::local(Path::new("data"))? };
        Ok(local.unwrap_or_else(|| named.or("user", "postgres").or("dbname", "postgres")))
    }
}
