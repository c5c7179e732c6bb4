use unlatch_simulator::{Tally, simulate, simulate_from};

#[test]
fn crashes_lose_nothing() {
    let mut tally = Tally::default();
    simulate_from(0, crate::rounds(2000), &mut tally);
    let Tally {
        kills, crashes_in_recovery, halts, refused_for_space, row_waits, deadlocks, ..
    } = tally;
    let reached = [kills, crashes_in_recovery, halts, refused_for_space, row_waits, deadlocks];
    assert!(!reached.contains(&0), "the simulation misses a kind of event: {tally:?}");
}

#[test]
fn a_seed_replays_exactly() {
    let run = |seed| {
        let mut tally = Tally::default();
        simulate(seed, &mut tally);
        tally
    };
    let [first, other, again] = [7, 8, 7].map(run);
    assert_eq!(first, again);
    assert_ne!(first.fingerprint, other.fingerprint);
}
