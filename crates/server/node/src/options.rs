//! `unlatch serve --follow`.

use crate::{Node, Role, explain, following, settle, take_first_copy};
use anyhow::Result;
use std::io::{self, ErrorKind::*};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::FileSystem;
use unlatch_client::Endpoint;
use unlatch_client::postgres::{self, error::SqlState};
use unlatch_session::Config;

const PAUSE: Duration = Duration::from_millis(250);

// A doc comment here would replace the command's own help.
#[derive(clap::Args)]
#[group(id = "replica")]
pub struct Options {
    /// Be a read-only replica of the server at postgres://USER@HOST:PORT, copying it if need be
    #[arg(long, value_name = "URL")]
    follow: Option<Endpoint>,

    /// Follow even if this server has been promoted since it last did
    #[arg(long, requires = "follow")]
    rejoin: bool,
}

/// What remains to be done once the database is open.
pub struct Plan {
    primary: Option<Endpoint>,
    /// It may then have commits that no longer count.
    was_primary: bool,
}

/// Has the database open as a replica, whatever it was. It stays one until it is promoted.
pub fn open_as_replica(config: &mut Config) -> Result<()> {
    config.settle("in_hot_standby", "on").map_err(explain)
}

impl Options {
    /// Readies the directory and the settings. It waits for a primary that it cannot do without.
    pub fn prepare(
        &self,
        directory: &Path,
        files: &dyn FileSystem,
        config: &mut Config,
    ) -> Result<Plan> {
        let data = settle(directory, files)?;
        let was_primary = data.is_some_and(|(_, role)| role != Role::Replica);
        let Some(primary) = &self.follow else {
            if let Some((_, Role::Replica)) = data {
                tracing::warn!(
                    "this is a replica, and follows nobody: use --follow, or pg_promote()"
                );
            }
            return Ok(Plan { primary: None, was_primary });
        };
        match data {
            None => persist(|| take_first_copy(directory, primary, config))?,
            Some((_, Role::Promoted)) if !self.rejoin => {
                tracing::warn!("not following {primary}: this server was promoted. See --rejoin");
                return Ok(Plan { primary: None, was_primary });
            }
            // A mistaken URL must not cost it its role.
            Some((cluster, Role::Primary | Role::Promoted)) => {
                let primary = following::complete(primary, config);
                persist(|| following::connect(&primary, cluster).map(drop))?;
            }
            Some((_, Role::Replica)) => {}
        }
        open_as_replica(config)?;
        Ok(Plan { primary: Some(primary.clone()), was_primary })
    }
}

impl Plan {
    /// For before the server accepts connections.
    pub fn carry_out(self, node: &Arc<Node>) -> Result<()> {
        let Some(primary) = self.primary else { return Ok(()) };
        node.admit_clients(!self.was_primary);
        node.follow(&primary)
    }
}

/// Tries again for as long as the server is merely away.
fn persist(mut attempt: impl FnMut() -> Result<()>) -> Result<()> {
    let mut last_complaint = String::new();
    loop {
        let complaint = match attempt() {
            Err(error) if is_passing(&error) => format!("{error:#}"),
            outcome => return outcome,
        };
        if complaint != last_complaint {
            tracing::warn!("waiting for the primary: {complaint}");
        }
        last_complaint = complaint;
        std::thread::sleep(PAUSE);
    }
}

fn is_passing(error: &anyhow::Error) -> bool {
    let states =
        [SqlState::CANNOT_CONNECT_NOW, SqlState::TOO_MANY_CONNECTIONS, SqlState::ADMIN_SHUTDOWN];
    let kinds = [ConnectionRefused, ConnectionReset, BrokenPipe, UnexpectedEof, TimedOut];
    let is_away = |cause: &(dyn std::error::Error + 'static)| {
        let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        kind.is_some_and(|it| {
            kinds.contains(&it) || it == HostUnreachable || it == NetworkUnreachable
        }) || cause.downcast_ref::<postgres::Error>().is_some_and(postgres::Error::is_closed)
    };
    unlatch_client::sqlstate(error).is_some_and(|it| states.contains(it))
        || error.chain().any(is_away)
}
