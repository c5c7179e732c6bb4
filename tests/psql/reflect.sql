SELECT * FROM information_schema.tables WHERE table_schema IN ('public', 'shop') ORDER BY 2, 3;
SELECT * FROM information_schema.columns WHERE table_schema IN ('public', 'shop') ORDER BY 2, 3, 5;
SELECT * FROM information_schema.table_constraints WHERE table_schema IN ('public', 'shop') ORDER BY 3, 6;
SELECT * FROM information_schema.key_column_usage WHERE table_schema IN ('public', 'shop') ORDER BY 3, 8;
SELECT * FROM information_schema.constraint_column_usage WHERE table_schema IN ('public', 'shop') ORDER BY 7, 3, 4;
SELECT * FROM information_schema.constraint_table_usage WHERE table_name = 'customers' ORDER BY 6;
SELECT * FROM information_schema.referential_constraints ORDER BY 3;
SELECT * FROM information_schema.check_constraints WHERE constraint_schema IN ('public', 'shop') ORDER BY 3;
SELECT * FROM information_schema.sequences ORDER BY 3;
SELECT * FROM information_schema.domains WHERE domain_schema = 'public';
SELECT * FROM information_schema.domain_constraints WHERE domain_schema = 'public' ORDER BY 3;
SELECT * FROM information_schema.attributes WHERE udt_name = 'address' ORDER BY 5;
SELECT * FROM information_schema.element_types WHERE object_type = 'TABLE' AND object_schema = 'public';
SELECT * FROM information_schema.views WHERE table_schema = 'public';
SELECT * FROM information_schema.view_table_usage WHERE view_name = 'spending' ORDER BY 6;
SELECT * FROM information_schema.view_column_usage WHERE view_name = 'spending' ORDER BY 6, 7;
SELECT * FROM information_schema.column_column_usage ORDER BY 4;
SELECT * FROM information_schema.column_domain_usage WHERE table_schema = 'shop';
SELECT * FROM information_schema.schemata ORDER BY 2;
SELECT * FROM pg_tables WHERE schemaname IN ('public', 'shop') ORDER BY 2;
SELECT * FROM pg_indexes WHERE schemaname IN ('public', 'shop') ORDER BY 3;
SELECT * FROM pg_sequences ORDER BY 2;

SELECT attrelid::regclass::text, attname, format_type(atttypid, atttypmod), attlen, attnum, attndims, attbyval,
    attalign, attstorage, attnotnull, atthasdef, atthasmissing, attidentity, attgenerated, attisdropped,
    attcollation::regcollation, attmissingval
FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
WHERE relnamespace IN ('public'::regnamespace, 'shop'::regnamespace) ORDER BY 1, 5;

SELECT typname, typlen, typbyval, typtype, typcategory, typrelid::regclass, typsubscript, typelem::regtype,
    typarray::regtype, typinput, typoutput, typreceive, typsend, typalign, typstorage, typnotnull,
    typbasetype::regtype, typtypmod, typcollation, typdefault
FROM pg_type WHERE typnamespace IN ('public'::regnamespace, 'shop'::regnamespace) AND typname !~ 'multirange'
ORDER BY 1;

SELECT indexrelid::regclass::text, indnatts, indnkeyatts, indisunique, indisprimary, indkey, indkey[0], indclass,
    indoption, indcollation::regcollation[], pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid)
FROM pg_index WHERE indrelid = ANY ('{customers,shop.orders}'::regclass[]) ORDER BY 1;

SELECT conname, contype, condeferrable, condeferred, convalidated, conrelid::regclass, contypid::regtype,
    conindid::regclass, confrelid::regclass, confupdtype, confdeltype, confmatchtype, connoinherit, conkey, confkey,
    conpfeqop::regoperator[], confdelsetcols
FROM pg_constraint WHERE connamespace IN ('public'::regnamespace, 'shop'::regnamespace) ORDER BY 1, conrelid::regclass::text;

SELECT pg_describe_object(classid, objid, objsubid), pg_describe_object(refclassid, refobjid, refobjsubid), deptype
FROM pg_depend
WHERE refobjid IN ('customers'::regclass, 'shop.orders'::regclass, 'customers_id_seq'::regclass, 'mood'::regtype::oid)
    AND classid <> 'pg_trigger'::regclass AND (classid, refclassid) <> ('pg_attrdef'::regclass, 'pg_type'::regclass)
    AND pg_describe_object(classid, objid, objsubid) !~ '^toast'
ORDER BY 1, 2, 3;

-- What psql's tab completion asks.
SELECT c.relname, NULL::pg_catalog.text FROM pg_catalog.pg_class c
WHERE c.relkind IN ('r', 'S', 'v', 'm', 'f', 'p') AND (c.relname) LIKE 'cu%' AND pg_catalog.pg_table_is_visible(c.oid)
    AND c.relnamespace <> (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = 'pg_catalog')
UNION ALL
SELECT NULL::pg_catalog.text, n.nspname FROM pg_catalog.pg_namespace n WHERE n.nspname LIKE 's%' AND n.nspname NOT LIKE E'pg\\_%'
ORDER BY 1, 2 LIMIT 1000;
SELECT a.attname, NULL::pg_catalog.text FROM pg_catalog.pg_attribute a, pg_catalog.pg_class c
WHERE c.oid = a.attrelid AND a.attnum > 0 AND NOT a.attisdropped AND (a.attname) LIKE '%' AND c.relname = 'customers'
    AND pg_catalog.pg_table_is_visible(c.oid) ORDER BY 1 LIMIT 1000;
SELECT pg_catalog.lower(name) FROM pg_catalog.pg_settings
WHERE context IN ('user', 'superuser') AND pg_catalog.lower(name) LIKE pg_catalog.lower('statement\_t%') LIMIT 1000;
SELECT val FROM (SELECT name, pg_catalog.unnest(enumvals) AS val FROM pg_catalog.pg_settings) AS ss
WHERE val LIKE '%' AND pg_catalog.lower(name) = pg_catalog.lower('bytea_output') LIMIT 1000;
SELECT name FROM pg_catalog.pg_timezone_names WHERE pg_catalog.lower(name) LIKE pg_catalog.lower('europe/lis%');
SELECT DISTINCT pg_catalog.pg_encoding_to_char(encoding) FROM pg_catalog.pg_database;

SELECT * FROM information_schema.table_privileges WHERE table_name = 'customers' ORDER BY 2, 6;
SELECT * FROM information_schema.role_column_grants WHERE table_name = 'returns' ORDER BY 2, 6, 7;
SELECT * FROM information_schema.usage_privileges WHERE object_type = 'DOMAIN' AND object_schema = 'public' ORDER BY 5, 2;
SELECT * FROM information_schema.udt_privileges WHERE udt_schema = 'shop' ORDER BY 5, 2;

SELECT routine_name, routine_type, data_type, type_udt_name, routine_body, routine_definition, external_language,
    is_deterministic, is_null_call, security_type
FROM information_schema.routines WHERE routine_schema = 'public' ORDER BY 1;
SELECT routine_name, ordinal_position, parameter_mode, parameter_name, p.data_type, p.udt_name, parameter_default
FROM information_schema.parameters p JOIN information_schema.routines USING (specific_schema, specific_name)
WHERE specific_schema = 'public' ORDER BY 1, 2;
SELECT routine_name, table_name, column_name FROM information_schema.routine_column_usage
WHERE routine_schema = 'public' ORDER BY 1, 3;
SELECT oid::regprocedure, prokind, provariadic, pronargs, pronargdefaults, proargtypes[0]::regtype,
    proallargtypes::regtype[], proargmodes, proargnames, proconfig, procost, prorows
FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY proname;
