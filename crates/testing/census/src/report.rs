//! The census as tables.

use crate::caches::{Site, TRANSFER};
use crate::census::Census;
use std::collections::BTreeMap;
use std::panic::Location;
use std::path::Path;

const ROWS: usize = 8;

/// The crate, the module and the function, such as `wal::ring::reserve`.
pub fn function(site: &Location) -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let source = std::fs::read_to_string(root.join(site.file())).unwrap_or_default();
    let declared =
        source.lines().take(site.line() as usize).filter_map(|line| line.split_once("fn "));
    let function = declared.last().and_then(|(_, rest)| rest.split(['(', '<']).next());
    let path = site.file().trim_end_matches(".rs").split('/').skip(2).filter(|&part| part != "src");
    path.chain(function).collect::<Vec<_>>().join("::")
}

fn name(site: Site) -> String {
    format!("{:36} {}", function(site.code), site.activity)
}

pub fn print_heading(title: &str) {
    println!("\n{title}; all but the second column per transaction\n");
    println!("workers  modelled tps  transfers  hottest line  locked  allocations  foreign frees");
}

pub fn print_row(workers: usize, census: &Census) {
    let each = |count| census.per_transaction(count);
    println!(
        "{workers:7}  {:12.0}  {:9.2}  {:12.2}  {:6.1}  {:11.2}  {:13.3}",
        census.per_second(),
        each(census.transfers()),
        each(census.lines().first().map_or(0, |line| line.0.transfers)),
        each(census.caches.locked_instructions),
        each(census.heap.allocations),
        each(census.heap.foreign_frees),
    );
}

pub fn print_details(census: &Census) {
    let mut functions = BTreeMap::<_, u64>::new();
    for (site, traffic) in &census.caches.sites {
        *functions.entry(name(*site)).or_default() += traffic.transfers;
    }
    let mut functions: Vec<_> = functions.into_iter().map(|(name, count)| (count, name)).collect();
    functions.sort();
    println!("\ntransfers  made in");
    for (count, name) in functions.iter().rev().take(2 * ROWS) {
        println!("{:9.2}  {name}", census.per_transaction(*count));
    }

    // Each of these does one thing at a time, so its busy time caps the whole machine.
    let lines = census.lines().into_iter().take(ROWS);
    let lines =
        lines.map(|(it, site)| (it.transfers * TRANSFER, format!("a line of {}", name(site))));
    let tasks = census.background_time.iter().map(|(name, time)| (*time, format!("the {name}")));
    let mut serial: Vec<_> = lines.chain(tasks).collect();
    serial.sort();
    println!("\nbusy  modelled ceiling, tps  of");
    for (time, name) in serial.iter().rev().take(ROWS) {
        let busy = *time as f64 / census.window.as_nanos() as f64;
        println!("{:3.0}%  {:21.0}  {name}", busy * 100.0, census.per_second() / busy);
    }
}
