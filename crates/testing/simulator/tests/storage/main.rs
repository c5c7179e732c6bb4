//! The engine under crashes, damage and long use. `SOAK=n` makes the seeded tests n times as long.

mod crashes;
mod damage;
mod database;
mod fuzz;
mod growth;
mod isolation;
mod races;
mod replicas;
mod visibility;

fn rounds(usual: u64) -> u64 {
    usual * std::env::var("SOAK").map_or(1, |factor| factor.parse().unwrap())
}
