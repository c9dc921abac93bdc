#!/bin/sh
# Stores one job of `divvy work` in PostgreSQL. psql's :'name' quotes what the publisher chose.
psql --no-psqlrc --quiet -v ON_ERROR_STOP=1 -v topic="$DIVVY_TOPIC" 3<&0 <<'SQL'
\set payload `cat <&3`
INSERT INTO readings (topic, time, body)
VALUES (:'topic', (:'payload'::jsonb ->> 'time')::timestamptz, :'payload')
ON CONFLICT DO NOTHING
SQL
status=$?
# 3 is a row that the database refuses, which makes a dead letter. Any other failure is retried.
[ "$status" -eq 3 ] && exit 65
exit "$status"
