use crate::census::{Census, Plan};
use crate::{SELECT, TPC_B, report};
use std::time::Duration;

#[test]
fn a_cached_read_moves_no_line_and_frees_nothing_of_another_core_s() {
    let census = Census::take(SELECT, 8);
    assert!(census.transactions > 1000);
    assert_eq!((census.transfers(), census.heap.foreign_frees), (0, 0));
}

#[test]
fn beside_its_pages_a_writer_contends_only_for_its_log_reservation() {
    let (warm_up, window) = (Duration::from_millis(5), Duration::from_millis(4));
    let census = Census::take(Plan { warm_up, window, ..TPC_B }, 16);
    assert!(census.transactions > 1000);
    let contended: Vec<_> = (census.lines().into_iter())
        .filter(|(traffic, _)| census.per_transaction(traffic.writes) > 0.25)
        .map(|(_, site)| report::function(site.code))
        .filter(|name| !name.starts_with("btree::") && !name.starts_with("pages::frame::"))
        .collect();
    assert_eq!(contended, ["wal::ring::reserve"]);
}
