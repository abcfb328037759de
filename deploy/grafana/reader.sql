-- The login with which Grafana reads Forenote's report_ views, and nothing else.
-- Run it once in Forenote's database as an administrator, before or after Forenote's first start, with psql 15 or later:
--   FORENOTE_READER_PASSWORD=... psql --dbname forenote --file reader.sql
-- Running it again changes the password.
\set ON_ERROR_STOP on
\set password ''
\getenv password FORENOTE_READER_PASSWORD

SELECT :'password' = '' AS no_password \gset
\if :no_password
DO $$ BEGIN RAISE EXCEPTION 'Set FORENOTE_READER_PASSWORD to the password that Grafana will use.'; END $$;
\endif

SELECT 'CREATE ROLE forenote_reader' WHERE to_regrole('forenote_reader') IS NULL \gexec
ALTER ROLE forenote_reader LOGIN PASSWORD :'password' CONNECTION LIMIT 20;
ALTER ROLE forenote_reader SET default_transaction_read_only = on;
ALTER ROLE forenote_reader SET statement_timeout = '30s';

-- Forenote grants these itself when it creates the views, if the role is there by then.
SELECT format('GRANT SELECT ON %I.%I TO forenote_reader', schemaname, viewname)
FROM pg_views WHERE schemaname = current_schema() AND viewname LIKE 'report\_%' \gexec
