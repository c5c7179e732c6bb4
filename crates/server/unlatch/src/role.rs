//! Who decides whether the server is a primary: its command line, or a cluster.

use crate::listen;
use anyhow::Result;
use std::path::Path;
use std::sync::Arc;
use unlatch_base::fs::FileSystem;
use unlatch_failover::{Agent, Recruit};
use unlatch_node::Node;
use unlatch_runtime::Listener;
use unlatch_session::{Config, Database};

// A doc comment here would replace the command's own help.
#[derive(clap::Args)]
#[group(id = "role")]
pub struct Options {
    #[command(flatten)]
    replica: unlatch_node::Options,

    #[command(flatten)]
    failover: unlatch_failover::Options,
}

/// What remains to be done once the database is open.
pub enum Plan {
    Stated(Box<unlatch_node::Plan>),
    Elected(Box<Recruit>),
}

impl Options {
    /// Readies the directory and the settings. `create` makes a database, and closes it.
    pub fn prepare(
        &self,
        (directory, files): (&Path, &dyn FileSystem),
        config: &mut Config,
        listeners: &mut Vec<Listener>,
        create: impl FnOnce(Config) -> Result<()>,
    ) -> Result<Plan> {
        if !self.failover.is_wanted() {
            unlatch_failover::refuse_member(directory)?;
            return Ok(Plan::Stated(self.replica.prepare(directory, files, config)?.into()));
        }
        // A copy takes long, and clients that seek the primary must not wait here meanwhile.
        listeners.clear();
        let recruit = Recruit::prepare(&self.failover, (directory, files), config, create)?;
        *listeners = listen::bind(config.listen_addresses(), config.port())?.0;
        Ok(Plan::Elected(recruit.into()))
    }
}

impl Plan {
    pub fn carry_out(self, node: &Arc<Node>, database: &Arc<Database>) -> Result<Option<Agent>> {
        match self {
            Self::Stated(plan) => plan.carry_out(node).map(|()| None),
            Self::Elected(recruit) => recruit.start(node, database).map(Some),
        }
    }
}
