//! Asks random queries of several servers, and compares the answers.
//!
//! A seed decides one round: a schema, its rows, and the queries on it.

mod expression;
mod query;
mod schema;

use crate::{Client, Message};
use fastrand::Rng;
use query::Query;
use schema::Schema;
use std::io::Write;
use std::ops::Range;

const QUERIES_PER_ROUND: usize = 500;
const NOT_SUPPORTED: &str = "0A000";

pub struct Contestant {
    pub name: &'static str,
    pub client: Client,
    pub has_indexes: bool,
}

#[derive(Default)]
pub struct Report {
    /// Queries that the reference and all the others answered.
    pub compared: usize,
    /// Those among them that have rows.
    pub with_rows: usize,
    /// Queries that some server does not support.
    pub refused: usize,
    pub differences: Vec<String>,
}

/// The columns' types and the rows, or the error's code and message.
type Answer = Result<(Vec<i32>, Vec<Vec<Option<String>>>), (String, String)>;

/// The first contestant is the reference.
pub fn compare(contestants: &mut [Contestant], seeds: Range<u64>) -> Report {
    let mut report = Report::default();
    for seed in seeds {
        let random = &mut Rng::with_seed(seed);
        let schema = Schema::random(random);
        let queries: Vec<_> =
            (0..QUERIES_PER_ROUND).map(|_| Query::random(random, &schema)).collect();
        let answers: Vec<Vec<Answer>> = std::thread::scope(|threads| {
            let asking =
                contestants.iter_mut().map(|it| threads.spawn(|| it.answer(&schema, &queries)));
            asking.collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        for (at, query) in queries.iter().enumerate() {
            let is_refused =
                |of: &Vec<Answer>| of[at].as_ref().is_err_and(|it| it.0 == NOT_SUPPORTED);
            if answers.iter().any(is_refused) {
                report.refused += 1;
                continue;
            }
            let due = &answers[0][at];
            report.compared += 1;
            report.with_rows += usize::from(due.as_ref().is_ok_and(|(_, rows)| !rows.is_empty()));
            if let Some((who, of)) = contestants.iter().zip(&answers).find(|(_, of)| of[at] != *due)
            {
                let [due, got] = [due, &of[at]].map(|answer| format!("{answer:?}"));
                let (sql, name) = (&query.sql, who.name);
                report.differences.push(format!(
                    "seed {seed}: {sql}\n  expected {due:.400}\n  {name}: {got:.400}"
                ));
            }
        }
    }
    report
}

/// The SQL that makes a round's tables and indexes, for looking into a difference.
pub fn setup(seed: u64) -> String {
    let schema = Schema::random(&mut Rng::with_seed(seed));
    schema.setup + &schema.indexes
}

impl Contestant {
    fn answer(&mut self, schema: &Schema, queries: &[Query]) -> Vec<Answer> {
        self.client.run(&schema.setup);
        if self.has_indexes {
            self.client.run(&schema.indexes);
        }
        let requests: Vec<u8> =
            queries.iter().flat_map(|it| Message::query(&it.sql).encode()).collect();
        let mut socket = self.client.socket().try_clone().unwrap();
        std::thread::scope(|threads| {
            threads.spawn(move || socket.write_all(&requests).unwrap());
            queries.iter().map(|query| self.receive(query)).collect()
        })
    }

    fn receive(&mut self, query: &Query) -> Answer {
        let outcome = self
            .client
            .outcome()
            .unwrap_or_else(|error| panic!("{}: {error}: {}", self.name, query.sql));
        let mut outcome = outcome.map_err(|error| (error.code, error.message))?;
        if !query.is_ordered {
            outcome.rows.sort_unstable();
        }
        Ok((outcome.types.unwrap_or_default(), outcome.rows))
    }
}
