//! End-to-end tests: each starts the real program on a directory and a port of its own.

mod access;
mod activity;
mod catalogs;
mod check;
mod clients;
mod command_line;
mod concurrency;
mod dialogues;
mod differential;
mod dump;
mod full_disk;
mod fuzz;
mod history;
mod kill;
mod large;
mod login;
mod online;
mod pgbench;
mod plans;
mod process;
mod protocol;
mod schema;
mod scripts;
mod serializable;
mod session;
mod two_phase;
