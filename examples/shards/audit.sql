-- Each transaction added one amount to an account, a teller and a branch, and to the history.
CREATE TEMPORARY TABLE books AS
SELECT count(*) AS transactions, sum(delta) AS history,
       (SELECT sum(abalance) FROM pgbench_accounts) AS accounts,
       (SELECT sum(tbalance) FROM pgbench_tellers) AS tellers,
       (SELECT sum(bbalance) FROM pgbench_branches) AS branches
FROM pgbench_history;
TABLE books;

DO $$ BEGIN
    ASSERT (SELECT history = ALL (ARRAY[accounts, tellers, branches]) FROM books), 'the books do not balance';
END $$;
\echo The books balance.
