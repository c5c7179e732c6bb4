//! The functions that answer questions about the catalogs, mostly by reading them.

mod acl;
mod indexes;
mod objects;
mod partitions;
mod rows;
mod server;
mod sizes;
mod statistics;

use unlatch_functions::Call;
use unlatch_functions::declare::Topic;
use unlatch_types::{Datum, Oid, OwnedDatum};

pub static TOPICS: &[Topic] = &[
    acl::TOPIC,
    indexes::TOPIC,
    objects::TOPIC,
    partitions::TOPIC,
    rows::TOPIC,
    server::TOPIC,
    sizes::TOPIC,
    statistics::TOPIC,
];

fn id(value: i64) -> Oid {
    Oid(value as u32)
}

fn keep<'a>(call: &Call<'_, 'a>, text: &str) -> &'a [u8] {
    call.arena.alloc_slice_copy(text.as_bytes())
}

/// Some columns of each row of a catalog that has an OID in its `key`.
fn find<const N: usize>(
    call: &Call<'_, '_>,
    (catalog, key): (&str, &str),
    oid: i64,
    columns: [&str; N],
) -> impl Iterator<Item = [OwnedDatum; N]> + use<N> {
    let rows = call.context.names().catalog_rows(catalog, (key, Datum::Int(oid)), &columns);
    rows.into_iter().filter_map(|row| row.try_into().ok())
}

fn number(value: &OwnedDatum) -> i64 {
    value.as_datum().as_int()
}

fn text(value: &OwnedDatum) -> &str {
    value.as_datum().as_str()
}
