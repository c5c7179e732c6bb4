-- Writes the other files of this directory, from a new PostgreSQL 18 cluster: see `make facts`.
-- Each is a header of column names, and rows in COPY's text format. They hold names and numbers only.

\copy (SELECT c.oid, relnamespace, relname, relkind, relisshared, (SELECT string_agg(attname || ':' || atttypid || CASE WHEN attnotnull THEN '!' ELSE '' END, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) AS columns FROM pg_class c WHERE relkind IN ('r', 'v') AND c.oid < 16384 AND relname !~ '^_' ORDER BY 1) TO 'relations.tsv' (HEADER)
\copy (SELECT oid, typname, typnamespace, typowner, typlen, typbyval, typtype, typcategory, typispreferred, typisdefined, typdelim, typsubscript::oid, typelem, typarray, typinput::oid, typoutput::oid, typreceive::oid, typsend::oid, typmodin::oid, typmodout::oid, typalign, typstorage, typbasetype, typtypmod, typcollation FROM pg_type t WHERE oid < 16384 AND NOT EXISTS (SELECT FROM pg_type WHERE oid IN (t.oid, t.typelem) AND typrelid <> 0) ORDER BY 1) TO 'pg_type.tsv' (HEADER)
\copy (SELECT oid, proname, pronamespace, proowner, 12 AS prolang, procost, prorows, provariadic, prokind, proisstrict, proretset, provolatile, proparallel, pronargs, prorettype, proargtypes, proallargtypes, proargmodes, proargnames FROM pg_proc WHERE oid < 16384 ORDER BY 1) TO 'pg_proc.tsv' (HEADER)
\copy (SELECT DISTINCT proname FROM pg_proc WHERE pronamespace = 11 ORDER BY 1) TO '../../functions/src/unbuilt.txt'
\copy (SELECT aggfnoid::oid, aggkind, aggnumdirectargs, aggfinalmodify, aggmfinalmodify, aggsortop, aggtranstype FROM pg_aggregate ORDER BY 1) TO 'pg_aggregate.tsv' (HEADER)
\copy (SELECT oid, oprname, oprnamespace, oprowner, oprkind, oprcanmerge, oprcanhash, oprleft, oprright, oprresult, oprcom, oprnegate, oprcode::oid FROM pg_operator ORDER BY 1) TO 'pg_operator.tsv' (HEADER)
\copy (SELECT * FROM pg_cast ORDER BY 1) TO 'pg_cast.tsv' (HEADER)
\copy (SELECT oid, amname, amhandler::oid, amtype FROM pg_am ORDER BY 1) TO 'pg_am.tsv' (HEADER)
\copy (SELECT * FROM pg_opclass ORDER BY 1) TO 'pg_opclass.tsv' (HEADER)
\copy (SELECT * FROM pg_opfamily ORDER BY 1) TO 'pg_opfamily.tsv' (HEADER)
\copy (SELECT * FROM pg_amop ORDER BY 1) TO 'pg_amop.tsv' (HEADER)
\copy (SELECT rngtypid, rngsubtype, rngmultitypid, rngcollation, rngsubopc, rngcanonical::oid, rngsubdiff::oid FROM pg_range ORDER BY 1) TO 'pg_range.tsv' (HEADER)
\copy (SELECT oid, lanname, lanowner, lanispl, lanpltrusted FROM pg_language ORDER BY 1) TO 'pg_language.tsv' (HEADER)
\copy (SELECT oid, spcname, spcowner FROM pg_tablespace ORDER BY 1) TO 'pg_tablespace.tsv' (HEADER)
\copy (SELECT oid, collname, collnamespace, collowner, collprovider, collisdeterministic, collencoding, collcollate, collctype, colllocale FROM pg_collation WHERE oid < 10000 OR collprovider = 'i' ORDER BY 1) TO 'pg_collation.tsv' (HEADER)
\copy (SELECT * FROM pg_ts_config WHERE cfgname IN ('simple', 'english') ORDER BY 1) TO 'pg_ts_config.tsv' (HEADER)
\copy (SELECT * FROM pg_ts_dict WHERE dictname IN ('simple', 'english_stem') ORDER BY 1) TO 'pg_ts_dict.tsv' (HEADER)
\copy (SELECT word, catcode, barelabel FROM pg_get_keywords() ORDER BY word COLLATE "C") TO 'keywords.tsv' (HEADER)
\copy (SELECT * FROM pg_timezone_abbrevs WHERE abbrev <> 'LMT' ORDER BY 1) TO 'pg_timezone_abbrevs.tsv' (HEADER)
