#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("DATABASE_URL")?;
    let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    client.execute("CREATE TABLE people (id serial PRIMARY KEY, name text)", &[]).await?;
    client.execute("INSERT INTO people (name) VALUES ($1)", &[&"Ada"]).await?;
    for row in client.query("SELECT id, name FROM people", &[]).await? {
        println!("{} {}", row.get::<_, i32>("id"), row.get::<_, &str>("name"));
    }
    Ok(())
}
