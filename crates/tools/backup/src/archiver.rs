//! `unlatch backup --continuous`: the log, into the store, as it is written.

use crate::base;
use crate::contents::{Backup, Contents, backup_ids};
use crate::records::{self, OBJECT_BYTES, Tip};
use crate::server::Server;
use crate::store::Store;
use anyhow::{Result, ensure};
use std::time::{Duration, Instant};
use unlatch_client::{ServerArguments, interrupt};
use unlatch_stream::{Break, Description};

const ROUND: Duration = Duration::from_secs(1);
/// How often an empty segment records that nothing has happened.
const IDLE_ROUND: Duration = Duration::from_secs(10);
/// How often it looks whether backups have come or gone.
const REVIEW_ROUND: Duration = Duration::from_secs(60);

/// Runs until a signal comes. Once it has started, it outlasts any failure of the server or the store.
pub fn run(store: &Store, mut server: Server, address: &ServerArguments) -> Result<()> {
    let mut tip = resume(store, &mut server)?;
    loop {
        let mut failure = match archive(store, &mut server, tip) {
            Ok(()) => return Ok(()),
            Err(failure) => failure,
        };
        let mut reported = String::new();
        tip = loop {
            if interrupt::is_raised() {
                return Err(failure.context("stopped with the archive behind the server"));
            }
            if std::mem::replace(&mut reported, format!("{failure:#}")) != reported {
                eprintln!("The archive is falling behind, and will keep trying: {reported}");
            }
            pause(Instant::now() + ROUND / 4);
            let resumed = match Server::connect(address) {
                Ok(connected) => {
                    store.require_cluster(connected.cluster)?;
                    server = connected;
                    resume(store, &mut server)
                }
                Err(failure) => Err(failure),
            };
            match resumed {
                Ok(tip) => break tip,
                Err(again) => failure = again,
            }
            pause(Instant::now() + ROUND);
        };
    }
}

fn pause(until: Instant) {
    while Instant::now() < until && !interrupt::is_raised() {
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Finds where to go on. Where the store has nothing that the server's log continues, that takes a backup.
fn resume(store: &Store, server: &mut Server) -> Result<Tip> {
    let contents = Contents::read(store)?;
    let description @ Description { is_replica, end, .. } = &server.source.describe()?;
    let archived = contents.latest().and_then(Backup::archive).map(|tip| tip.end().position);
    // It cannot tell yet which way it will go.
    ensure!(!is_replica || Some(end.position) >= archived, "the replica is behind the archive");
    let loss = match contents.line_of(description) {
        Some(tip) => match server.log_after(tip.end(), tip.end().position, store.slot) {
            Err(loss) if loss.is::<Break>() => Some(loss.to_string()),
            outcome => return outcome.map(|_| tip),
        },
        None if !contents.is_sound() => Some("the store is damaged".to_owned()),
        None => contents.latest().map(|_| Break::Diverged.to_string()),
    };
    if let (Some(loss), Some(latest)) = (loss, contents.latest()) {
        eprintln!("The archive has a gap after {}: {loss}. A new backup follows.", latest.reach());
    }
    base::take(store, server, None, store.slot)
}

/// Ends without an error only after a signal, with all that was committed before it in the store.
fn archive(store: &Store, server: &mut Server, mut tip: Tip) -> Result<()> {
    eprintln!("Archiving the log to \"{store}\", until SIGINT or SIGTERM.");
    let mut record_idleness = Instant::now();
    let (mut reviewed, mut backups) = (Instant::now(), Vec::new());
    loop {
        let (began, is_last) = (Instant::now(), interrupt::is_raised());
        let (before, number) = (tip.end(), tip.number);
        catch_up(store, server, &mut tip, is_last || began >= record_idleness)?;
        if is_last || began >= reviewed + REVIEW_ROUND {
            review(store, tip.line, &mut backups)?;
            reviewed = began;
        }
        if is_last {
            println!("The archive has every commit up to {}.", tip.complete_to);
            return Ok(());
        }
        // A segment may have commits from just after the moment that it names.
        if tip.number != number {
            record_idleness = if tip.end() == before { began + IDLE_ROUND } else { began };
        }
        pause(began + ROUND);
    }
}

/// Fails if the line is of no use any more: after a gap in it, new backups begin another. It reads
/// the store only if its backups are not the `known` ones.
fn review(store: &Store, line: u64, known: &mut Vec<String>) -> Result<()> {
    let ids = backup_ids(store)?;
    if ids.is_empty() || ids != *known {
        let leads_here = |it: &Backup| it.manifest.line == line && it.gap.is_none();
        let is_of_use = Contents::read(store)?.backups.iter().any(leads_here);
        ensure!(is_of_use, "no backup in the store leads to the end of the archive");
    }
    *known = ids;
    Ok(())
}

/// Archives the log as far as it goes now.
fn catch_up(store: &Store, server: &mut Server, tip: &mut Tip, even_if_idle: bool) -> Result<()> {
    // Whatever was acknowledged by this time lies before the end that the first reply names.
    let now = server.complete_to()?;
    let (mut pieces, mut stored, mut goal) = (Vec::new(), tip.end().position, None);
    loop {
        let delivery = server.log_after(tip.end(), stored, store.slot)?;
        if !delivery.piece.is_empty() {
            records::push_piece(&mut pieces, &delivery.piece);
            tip.extend(&delivery.piece);
        }
        let is_done = tip.end().position >= *goal.get_or_insert(delivery.end);
        if is_done && pieces.is_empty() && !even_if_idle {
            return Ok(());
        }
        if is_done {
            tip.complete_to = now.unwrap_or(tip.complete_to).max(tip.complete_to);
        }
        if is_done || pieces.len() >= OBJECT_BYTES {
            tip.number += 1;
            ensure!(tip.write(store, &pieces)?, "another process archives to this store too");
            pieces.clear();
            stored = tip.end().position;
        }
        if is_done {
            return Ok(());
        }
    }
}
