//! Taking one backup.

use crate::background::Transfers;
use crate::contents::require_parts;
use crate::moment::Moment;
use crate::records::{self, Manifest, OBJECT_BYTES, Tip};
use crate::server::Server;
use crate::store::Store;
use anyhow::{Result, ensure};
use unlatch_client::{Progress, Unit, interrupt};
use unlatch_engine::Lsn;
use unlatch_engine::replication::{BaseCopy, random_id};

const PAGE_BYTES: u64 = 8192;

/// Adds it to the line, or begins a new one. Gives where the archive goes on from.
///
/// Unless `slot` is zero, the server keeps the log after the backup under it.
pub fn take(store: &Store, server: &mut Server, line: Option<Tip>, slot: u64) -> Result<Tip> {
    let copy = server.source.begin_copy(slot)?;
    let id = format!("{}-{:04x}", Moment(copy.time()).format("%Y%m%dT%H%M%SZ"), random_id() as u16);
    let progress = Progress::start("Backing up", Unit::Bytes, Some(copy.pages() * PAGE_BYTES));
    let folder = records::parts_folder(&id);
    // On a replica the checkpoint may be behind the line, and the backup's own log bridges that.
    let goal = copy.cut().position.max(line.as_ref().map_or(Lsn(0), |tip| tip.end().position));
    let mut manifest =
        upload(store, server, id, copy, goal, slot, &progress).inspect_err(|_| {
            // They would do no harm, and pruning removes them too.
            let _ = store.remove_folder(&folder);
        })?;
    let tip = match line {
        Some(tip) => tip,
        None => {
            let first = Tip::first(random_id(), manifest.end, manifest.moment());
            first.write(store, &[])?;
            first
        }
    };
    (manifest.line, manifest.first_segment) = (tip.line, tip.number);
    require_parts(store, &manifest)?;
    ensure!(store.create(&manifest.name(), manifest.encode())?, "{} exists", manifest.name());
    progress.finish();
    println!(
        "The backup {} in \"{store}\" has every commit up to {}.",
        manifest.id,
        manifest.moment()
    );
    Ok(tip)
}

/// Stores all parts, with the log up to `goal`. The manifest is not in a line yet.
fn upload(
    store: &Store,
    server: &mut Server,
    id: String,
    copy: BaseCopy,
    goal: Lsn,
    slot: u64,
    progress: &Progress,
) -> Result<Manifest> {
    let (folder, start) = (records::parts_folder(&id), copy.start());
    let mut manifest = Manifest {
        id,
        line: 0,
        first_segment: 0,
        log_parts: 0,
        parts: 0,
        bytes: 0,
        end: start,
        copy,
    };
    std::thread::scope(|scope| {
        let mut transfers = Transfers::new(scope);
        let mut send = |manifest: &mut Manifest, part: Vec<u8>| {
            let (name, bytes) = (records::numbered(&folder, manifest.parts), part.len() as u64);
            (manifest.parts, manifest.bytes) = (manifest.parts + 1, manifest.bytes + bytes);
            let earlier = transfers.start(move || {
                ensure!(store.create(&name, part)?, "{name} exists");
                progress.advance(bytes);
                Ok(())
            });
            earlier.unwrap_or(Ok(())).and_then(|()| interrupt::check())
        };
        // The log first, which a busy server might not keep for as long as the pages take.
        let mut part = Vec::new();
        while manifest.end.position < goal {
            let piece = server.log_after(manifest.end, start.position, slot)?.piece;
            records::push_piece(&mut part, &piece);
            manifest.end = piece.end();
            if part.len() >= OBJECT_BYTES || manifest.end.position >= goal {
                send(&mut manifest, std::mem::take(&mut part))?;
            }
            interrupt::check()?;
        }
        manifest.log_parts = manifest.parts;
        while let Some(pages) = server.source.next_pages()? {
            if part.len() >= OBJECT_BYTES {
                send(&mut manifest, std::mem::take(&mut part))?;
            }
            part.extend(pages);
        }
        send(&mut manifest, part)?;
        transfers.collect::<Result<()>>()
    })?;
    Ok(manifest)
}
