//! Random queries get PostgreSQL's answers, with indexes and without.
//!
//! `SEED` and `ROUNDS` choose the rounds, of 500 queries each: see `make differential`.

use crate::process::Server;
use unlatch_harness::Client;
use unlatch_harness::differential::{Contestant, compare, setup};
use unlatch_harness::postgres::Postgres;

#[test]
fn random_queries_get_postgresqls_answers() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (seed, rounds): (u64, u64) = (number("SEED", 0), number("ROUNDS", 2));
    let postgres = Postgres::start();
    let cramped =
        ["fsync=off", "work_mem=64kB", "hash_mem_multiplier=1", "debug_parallel_query=on"];
    let servers = [Server::start(&["fsync=off"]), Server::start(&cramped)];
    let mut reference = Client::connect(postgres.port);
    reference.run("SET jit = off; SET max_parallel_workers_per_gather = 0");
    let mut contestants = [
        Contestant { name: "PostgreSQL", client: reference, has_indexes: false },
        Contestant { name: "with indexes", client: servers[0].connect(), has_indexes: true },
        Contestant { name: "without indexes", client: servers[1].connect(), has_indexes: false },
    ];

    let mut report = compare(&mut contestants, seed..seed + rounds);
    let (compared, with_rows, refused) = (report.compared, report.with_rows, report.refused);
    println!("{compared} queries compared, {with_rows} of them with rows; {refused} refused");
    report.differences.sort_by_key(String::len);
    report.differences.iter().take(10).for_each(|difference| println!("{difference}\n"));
    if rounds == 1 && !report.differences.is_empty() {
        println!("{}", setup(seed));
    }
    assert_eq!(report.differences.len(), 0, "answers differ; ROUNDS=1 prints a seed's tables");
    assert!(with_rows > refused, "too few queries were really compared");
}
