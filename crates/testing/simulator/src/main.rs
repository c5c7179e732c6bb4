//! `simulate FIRST_SEED CRASHES`

use std::process::ExitCode;
use std::time::Instant;
use unlatch_simulator::{Tally, simulate_from};

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|it| it.parse()).collect();
    let Ok(&[first, crashes]) = numbers.as_deref() else {
        eprintln!("usage: simulate FIRST_SEED CRASHES");
        return ExitCode::FAILURE;
    };
    let (mut tally, start) = (Tally::default(), Instant::now());
    let end = simulate_from(first, crashes, &mut tally);
    println!("seeds {first}..{end} pass in {:.1?}: {tally:?}", start.elapsed());
    ExitCode::SUCCESS
}
