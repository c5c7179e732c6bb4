package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
)

func main() {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "CREATE TABLE people (id serial PRIMARY KEY, name text)"); err != nil {
		log.Fatal(err)
	}
	var id int
	var name string
	row := conn.QueryRow(ctx, "INSERT INTO people (name) VALUES ($1) RETURNING id, name", "Ada")
	if err := row.Scan(&id, &name); err != nil {
		log.Fatal(err)
	}
	fmt.Println(id, name)
}
