//! The planner's choices, as EXPLAIN shows them.

use crate::process::Server;
use unlatch_harness::Client;

fn shop(server: &Server) -> Client {
    let mut client = server.connect();
    client.run(
        "CREATE TABLE person (id int PRIMARY KEY, name text);
         CREATE TABLE sale (id int PRIMARY KEY, person int, state text);
         INSERT INTO person SELECT n, 'p' || n FROM generate_series(1, 1000) n;
         INSERT INTO sale SELECT n, n % 1000, CASE WHEN n % 50 = 0 THEN 'open' ELSE 'done' END
             FROM generate_series(1, 6000) n;
         CREATE INDEX by_name ON person (name);
         CREATE INDEX by_person ON sale (person);
         CREATE INDEX by_state ON sale (state)",
    );
    client
}

/// The plan's nodes, from the top down.
fn nodes(client: &mut Client, sql: &str) -> String {
    let plan = client.run(&format!("EXPLAIN (COSTS OFF) {sql}"));
    let nodes = plan.lines().filter(|line| !line.contains(':'));
    nodes.map(|line| line.trim_start_matches([' ', '-', '>'])).collect::<Vec<_>>().join(", ")
}

#[test]
fn choices_follow_the_data() {
    let server = Server::start(&["fsync=off"]);
    let mut client = shop(&server);
    let join = "SELECT name, state FROM sale JOIN person ON person.id = person";
    for (sql, plan) in [
        (join, "Hash Join, Seq Scan on sale, Seq Scan on person"),
        (
            &format!("{join} WHERE name = 'p7'"),
            "Nested Loop, Index Scan using by_name on person, Index Scan using by_person on sale",
        ),
        (
            &format!("{join} ORDER BY sale.id DESC LIMIT 3"),
            "Limit, Nested Loop, Index Scan Backward using sale_pkey on sale, \
             Index Scan using person_pkey on person",
        ),
        (
            "SELECT FROM person WHERE NOT EXISTS (SELECT FROM sale WHERE person = person.id)",
            "Hash Join (Right Anti), Seq Scan on sale, Seq Scan on person",
        ),
        (
            "SELECT * FROM (SELECT person, count(*) FROM sale GROUP BY 1) s WHERE person = 5",
            "Filter, Aggregate, Index Only Scan using by_person on sale",
        ),
        ("SELECT * FROM sale WHERE state = 'open'", "Index Scan using by_state on sale"),
        ("SELECT * FROM sale WHERE state = 'done'", "Seq Scan on sale"),
        ("DELETE FROM sale WHERE ctid = '(0,1)'", "Delete on sale, Tid Scan on sale"),
        (
            "SELECT * FROM sale WHERE id = 1 OR person = 2",
            "Append, Index Scan using sale_pkey on sale, Index Scan using by_person on sale",
        ),
        (
            "SELECT * FROM (SELECT id, name FROM person UNION ALL SELECT id, state FROM sale) s WHERE id = 1",
            "Filter, Append, Index Scan using person_pkey on person, Index Scan using sale_pkey on sale",
        ),
        (
            "SELECT a.id FROM sale a JOIN sale b ON a.id = b.person ORDER BY 1",
            "Merge Join, Index Only Scan using sale_pkey on sale, Index Only Scan using by_person on sale",
        ),
        ("SELECT * FROM sale WHERE id = ANY ('{1,2}')", "Index Scan using sale_pkey on sale"),
        ("SELECT * FROM sale WHERE id < 5 OR id > 5990", "Index Scan using sale_pkey on sale"),
        (
            "SELECT name FROM person WHERE name LIKE 'p99%'",
            "Index Only Scan using by_name on person",
        ),
    ] {
        assert_eq!(nodes(&mut client, sql), plan, "{sql}");
    }
    // One cached statement, planned again for each value.
    for (state, count) in [("open", "120"), ("done", "5880"), ("lost", "0")] {
        assert_eq!(
            client.run(&format!("SELECT count(id) FROM sale WHERE state = '{state}'")),
            count
        );
    }
}

#[test]
fn repeats_that_are_too_rare_for_a_sample_are_counted() {
    let server = Server::start(&["fsync=off"]);
    let mut client = server.connect();
    client.run(
        "CREATE TABLE line AS SELECT number, number::text AS indexed, number::text AS sampled
             FROM generate_series(1, 60000) n, mod(n, 30000) number;
         CREATE INDEX ON line (indexed); ANALYZE line",
    );
    let mut distinct_share = |column: &str| -> f64 {
        let sql = format!("SELECT -n_distinct FROM pg_stats WHERE attname = '{column}'");
        client.run(&sql).parse().unwrap()
    };
    assert!(distinct_share("sampled") > 0.6, "the sample alone is no longer misled");
    // A number's range bounds its count.
    for column in ["indexed", "number"] {
        let share = distinct_share(column);
        assert!((0.45..0.55).contains(&share), "{column}: {share}");
    }
}

#[test]
fn a_loop_pays_for_each_partition_that_it_cannot_rule_out() {
    let server = Server::start(&["fsync=off"]);
    let mut client = shop(&server);
    client.run("CREATE TABLE visit (id int, person int) PARTITION BY HASH (id)");
    for n in 0..32 {
        let bound = format!("FOR VALUES WITH (MODULUS 32, REMAINDER {n})");
        client.run(&format!("CREATE TABLE visit_{n} PARTITION OF visit {bound}"));
    }
    client.run(
        "INSERT INTO visit SELECT n, n FROM generate_series(1, 10000) n;
         CREATE INDEX ON visit (id); CREATE INDEX ON visit (person)",
    );
    for (column, method) in [("id", "Nested Loop"), ("person", "Hash Join")] {
        let sql =
            format!("SELECT * FROM person p JOIN visit v ON v.{column} = p.id AND name < 'p2'");
        assert!(nodes(&mut client, &sql).starts_with(method), "{sql}");
    }
}

#[test]
fn a_cached_plan_notices_growth() {
    let server = Server::start(&["fsync=off"]);
    let mut client = shop(&server);
    client.run("CREATE TABLE wanted (id int)");
    let sql = "SELECT state FROM wanted JOIN sale USING (id)";
    assert!(nodes(&mut client, sql).starts_with("Nested Loop"));
    client.run("INSERT INTO wanted SELECT id FROM sale");
    assert!(nodes(&mut client, sql).starts_with("Hash Join"));
}

#[test]
fn sixty_tables_join() {
    let server = Server::start(&["fsync=off"]);
    let joins = (1..60).map(|n| format!(" JOIN person p{n} ON p{n}.id = p{}.id + 1", n - 1));
    let sql =
        format!("SELECT p59.name FROM person p0{} WHERE p0.id = 1", joins.collect::<String>());
    assert_eq!(shop(&server).run(&sql), "p60");
}

#[test]
fn only_analyze_runs_the_statement() {
    let server = Server::start(&["fsync=off"]);
    let mut client = shop(&server);
    client.run("EXPLAIN DELETE FROM person");
    client.run("EXPLAIN ANALYZE DELETE FROM person WHERE id > 10 RETURNING id");
    let sql = "SELECT count(*) FROM person WHERE id + 1 > 4";
    assert_eq!(
        client.run(&format!("EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF) {sql}")),
        "Aggregate (actual rows=1.00 loops=1)\n  \
         ->  Seq Scan on person (actual rows=7.00 loops=1)\n        \
         Filter: ((id + 1) > 4)"
    );
    let json = client.run(&format!("EXPLAIN (ANALYZE, FORMAT JSON) {sql}"));
    let path = "{0,Plan,Plans,0,Actual Rows}";
    assert_eq!(client.run(&format!("SELECT '{json}'::json #>> '{path}'")), "7.00");
}
