// A bank on pgx.
package main

import (
	"context"
	"database/sql"
	"errors"
	"net/netip"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect[T any](t *testing.T, found, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(found, wanted) {
		t.Fatalf("found %#v, wanted %#v", found, wanted)
	}
}

func one[T any](rows pgx.Rows, err error) T {
	return must(pgx.CollectExactlyOneRow(must(rows, err), pgx.RowTo[T]))
}

// openBank loads ten accounts of 100 each.
func openBank(t *testing.T) *pgxpool.Pool {
	pool := must(pgxpool.New(ctx, os.Getenv("DATABASE_URL")))
	t.Cleanup(pool.Close)
	must(pool.Exec(ctx, `DROP TABLE IF EXISTS accounts;
		CREATE TABLE accounts (id int PRIMARY KEY, balance bigint CHECK (balance >= 0))`))
	rows := pgx.CopyFromSlice(10, func(id int) ([]any, error) { return []any{id, 100}, nil })
	expect(t, must(pool.CopyFrom(ctx, pgx.Identifier{"accounts"}, []string{"id", "balance"}, rows)), 10)
	return pool
}

func transfer(pool *pgxpool.Pool, from, to, amount int) error {
	batch := &pgx.Batch{}
	batch.Queue("SELECT FROM accounts WHERE id = ANY($1) ORDER BY id FOR UPDATE", []int{from, to})
	batch.Queue("UPDATE accounts SET balance = balance + $1 WHERE id = $2", amount, to)
	batch.Queue("UPDATE accounts SET balance = balance - $1 WHERE id = $2", amount, from)
	return pool.SendBatch(ctx, batch).Close()
}

func TestABatchIsOneTransaction(t *testing.T) {
	pool := openBank(t)
	var tellers sync.WaitGroup
	for teller := range 4 {
		tellers.Go(func() {
			for from := range 10 {
				if err := transfer(pool, from, (from+teller+1)%10, 7); err != nil {
					t.Error(err)
				}
			}
		})
	}
	tellers.Wait()
	var refusal *pgconn.PgError
	expect(t, errors.As(transfer(pool, 1, 2, 101), &refusal), true)
	expect(t, refusal.Code+" "+refusal.ConstraintName, "23514 accounts_balance_check")
	expect(t, one[[]int64](pool.Query(ctx, "SELECT array_agg(DISTINCT balance) FROM accounts")), []int64{100})
}

func TestValuesSurviveEveryMode(t *testing.T) {
	type payment struct {
		At     time.Time
		Delay  time.Duration
		Origin netip.Prefix
		Tags   []string
		Seal   []byte
		Rate   float64
	}
	sent := payment{time.Unix(1700000000, 123456000), 90 * time.Minute,
		netip.MustParsePrefix("10.1.0.0/16"), []string{"é", `a"b`}, []byte{0, 255}, 1.25}
	pool := openBank(t)
	query := "SELECT $1::timestamptz, $2::interval, $3::cidr, $4::text[], $5::bytea, $6::numeric"
	for mode := pgx.QueryExecModeCacheStatement; mode <= pgx.QueryExecModeSimpleProtocol; mode++ {
		rows := must(pool.Query(ctx, query, mode, sent.At, sent.Delay, sent.Origin, sent.Tags, sent.Seal, sent.Rate))
		found := must(pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[payment]))
		found.At = found.At.Local()
		expect(t, found, sent)
	}
}

func TestTypesAreLoadedFromTheCatalog(t *testing.T) {
	type entry struct {
		Side   string
		Amount int32
	}
	conn := must(pgx.Connect(ctx, os.Getenv("DATABASE_URL")))
	defer conn.Close(ctx)
	must(conn.Exec(ctx, `CREATE TYPE side AS ENUM ('debit', 'credit');
		CREATE TYPE entry AS (side side, amount int)`))
	conn.TypeMap().RegisterTypes(must(conn.LoadTypes(ctx, []string{"entry", "_entry"})))
	sent := []entry{{"debit", 5}, {"credit", 7}}
	expect(t, one[[]entry](conn.Query(ctx, "SELECT $1::entry[]", sent)), sent)
}

func TestNotificationsFollowTheCommit(t *testing.T) {
	pool := openBank(t)
	listener := must(pool.Acquire(ctx))
	defer listener.Release()
	must(listener.Exec(ctx, "LISTEN audit"))
	outer := must(pool.Begin(ctx))
	inner := must(outer.Begin(ctx))
	must(inner.Exec(ctx, "NOTIFY audit, 'undone'"))
	expect(t, inner.Rollback(ctx), nil)
	must(outer.Exec(ctx, "NOTIFY audit, 'done'"))
	expect(t, outer.Commit(ctx), nil)
	expect(t, must(listener.Conn().WaitForNotification(ctx)).Payload, "done")
}

func TestDatabaseSQL(t *testing.T) {
	openBank(t)
	db := must(sql.Open("pgx", os.Getenv("DATABASE_URL")))
	defer db.Close()
	expect(t, must(must(db.Exec("DELETE FROM accounts WHERE id < $1", 3)).RowsAffected()), 3)
	rows := must(db.Query("SELECT balance::numeric(9, 2) FROM accounts"))
	defer rows.Close()
	precision, scale, _ := must(rows.ColumnTypes())[0].DecimalSize()
	expect(t, []int64{precision, scale}, []int64{9, 2})
}
