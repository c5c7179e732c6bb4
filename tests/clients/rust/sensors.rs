//! A store of sensor readings on tokio-postgres.

use futures_util::future::join_all;
use std::pin::pin;
use std::time::{Duration, SystemTime};
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Kind, Type};
use tokio_postgres::{Client, Error, NoTls};

const SCHEMA: &str = "
    CREATE TYPE unit AS ENUM ('kelvin', 'pascal');
    CREATE DOMAIN percent AS int2 CHECK (VALUE <= 100);
    CREATE TYPE calibration AS (unit unit, trust percent, valid tstzrange);
    CREATE TABLE readings (id int PRIMARY KEY, taken timestamptz, samples float8[])";

fn moment(id: i32) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(id as u64)
}

async fn load(client: &Client) -> Result<(), Error> {
    let sink = client.copy_in("COPY readings FROM STDIN (FORMAT binary)").await?;
    let types = [Type::INT4, Type::TIMESTAMPTZ, Type::FLOAT8_ARRAY];
    let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
    for id in 0..100 {
        writer.as_mut().write(&[&id, &moment(id), &vec![Some(f64::from(id)), None]]).await?;
    }
    assert_eq!(writer.finish().await?, 100);
    Ok(())
}

async fn pipeline(client: &Client) -> Result<(), Error> {
    let sql = "SELECT taken, samples, 1 / (id % 10) FROM readings WHERE id = $1";
    let statement = &client.prepare(sql).await?;
    let queries = (0..100).map(|id| async move { (id, client.query_one(statement, &[&id]).await) });
    for (id, answer) in join_all(queries).await {
        if id % 10 == 0 {
            assert_eq!(answer.unwrap_err().code(), Some(&SqlState::DIVISION_BY_ZERO));
        } else {
            let found: (SystemTime, Vec<Option<f64>>) = answer.map(|it| (it.get(0), it.get(1)))?;
            assert_eq!(found, (moment(id), vec![Some(id.into()), None]));
        }
    }
    Ok(())
}

async fn read_two_portals(client: &mut Client) -> Result<(), Error> {
    let transaction = client.transaction().await?;
    let sql = "SELECT id FROM readings WHERE id >= $1 ORDER BY id";
    let portals = [transaction.bind(sql, &[&0]).await?, transaction.bind(sql, &[&97]).await?];
    assert_eq!(transaction.execute("DELETE FROM readings", &[]).await?, 100);
    let mut ids = Vec::<i32>::new();
    for portal in portals.iter().chain(&portals) {
        ids.extend(transaction.query_portal(portal, 2).await?.iter().map(|it| it.get::<_, i32>(0)));
    }
    assert_eq!(ids, [0, 1, 97, 98, 2, 3, 99]);
    transaction.rollback().await
}

/// The driver asks the catalogs about each type that it does not know.
async fn learn_types(client: &Client) -> Result<(), Error> {
    let statement = client.prepare("SELECT $1::calibration[]").await?;
    let Kind::Array(element) = statement.params()[0].kind() else { panic!("no array") };
    let Kind::Composite(fields) = element.kind() else { panic!("no composite") };
    let kinds: Vec<_> = fields.iter().map(|field| field.type_().kind().clone()).collect();
    let unit = Kind::Enum(vec!["kelvin".into(), "pascal".into()]);
    assert_eq!(kinds, [unit, Kind::Domain(Type::INT2), Kind::Range(Type::TIMESTAMPTZ)]);
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("DATABASE_URL")?;
    let (mut client, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    client.batch_execute(SCHEMA).await?;
    load(&client).await?;
    pipeline(&client).await?;
    read_two_portals(&mut client).await?;
    Ok(learn_types(&client).await?)
}
