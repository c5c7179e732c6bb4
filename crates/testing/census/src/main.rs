//! `census [WORKERS]...` runs pgbench's scripts through the real server code on a modelled machine,
//! and reports which cache lines move between its cores.

mod caches;
mod census;
mod heap;
mod machine;
mod pgbench;
mod report;
#[cfg(test)]
mod tests;

use census::{Census, Plan};
use std::process::ExitCode;
use std::time::Duration;

const MOST_WORKERS: usize = 128;

const SELECT: Plan = Plan {
    script: pgbench::SELECT,
    warm_up: Duration::from_millis(1),
    window: Duration::from_millis(1),
};

/// The busy leaves split during the warm-up. The window holds two rounds of purge.
const TPC_B: Plan = Plan {
    script: pgbench::TPC_B,
    warm_up: Duration::from_millis(40),
    window: Duration::from_millis(20),
};

fn main() -> ExitCode {
    let count = |text: String| text.parse().ok().filter(|count| (1..=MOST_WORKERS).contains(count));
    let Some(mut sizes) = std::env::args().skip(1).map(count).collect::<Option<Vec<_>>>() else {
        eprintln!("usage: census [WORKERS]...   with 1 to {MOST_WORKERS} workers");
        return ExitCode::FAILURE;
    };
    if sizes.is_empty() {
        sizes.extend((1..=MOST_WORKERS.ilog2()).map(|power| 1 << power));
    }
    for (title, plan) in [("Point select", SELECT), ("TPC-B", TPC_B)] {
        report::print_heading(title);
        let runs = sizes.iter().map(|&workers| {
            let census = Census::take(plan, workers);
            report::print_row(workers, &census);
            census
        });
        if let Some(last) =
            runs.fold(None, |_, census| Some(census)).filter(|it| it.transfers() > 0)
        {
            report::print_details(&last);
        }
    }
    ExitCode::SUCCESS
}
