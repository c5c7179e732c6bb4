import os

import psycopg

with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
    connection.execute("CREATE TABLE people (id serial PRIMARY KEY, name text)")
    connection.execute("INSERT INTO people (name) VALUES (%s)", ["Ada"])
    for number, name in connection.execute("SELECT id, name FROM people"):
        print(number, name)
