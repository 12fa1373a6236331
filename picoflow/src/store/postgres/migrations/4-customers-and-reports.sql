CREATE TABLE picoflow_tags (session UUID NOT NULL, tag TEXT NOT NULL);
/* So that an erasure by key finds the sessions of release 0.1. It is read as text, since PostgreSQL's JSON cannot hold NUL. */
INSERT INTO picoflow_tags
    SELECT id, '["key",null,' || key || ']' FROM picoflow_sessions,
    substring(substr(document, strpos(document, '"keyed":{"key":"') + 15, 1600) FROM E'^"(?:[^"\\\\]|\\\\.)*"') key
    WHERE strpos(document, '"keyed":{"key":"') > 0 AND key IS NOT NULL;
ALTER TABLE picoflow_tags ADD PRIMARY KEY (session, tag);
ALTER TABLE picoflow_tags ADD FOREIGN KEY (session) REFERENCES picoflow_sessions ON DELETE CASCADE NOT VALID;
CREATE INDEX picoflow_tags_tag ON picoflow_tags (tag);

CREATE TABLE picoflow_customers (
    id TEXT PRIMARY KEY, version BIGINT NOT NULL, customer TEXT, owner TEXT, key TEXT,
    flow TEXT, due BIGINT, body TEXT NOT NULL
);
CREATE INDEX picoflow_customers_customer ON picoflow_customers (customer) WHERE customer IS NOT NULL;
CREATE INDEX picoflow_customers_owner ON picoflow_customers (owner) WHERE owner IS NOT NULL;
CREATE INDEX picoflow_customers_key ON picoflow_customers (key) WHERE key IS NOT NULL;
CREATE INDEX picoflow_customers_due ON picoflow_customers (due) WHERE due IS NOT NULL;

ALTER TABLE picoflow_agenda ADD COLUMN aging BIGINT;
CREATE INDEX picoflow_agenda_aging ON picoflow_agenda (aging, session) WHERE aging IS NOT NULL;

CREATE INDEX picoflow_tallies_ends ON picoflow_tallies (ends);

ALTER TABLE picoflow_sessions ADD COLUMN tenant TEXT;
CREATE INDEX picoflow_sessions_tenant ON picoflow_sessions (tenant, failure, status, flow, step, updated_at NULLS FIRST, id) WHERE tenant IS NOT NULL;

ALTER TABLE picoflow_tags ENABLE ROW LEVEL SECURITY;
ALTER TABLE picoflow_customers ENABLE ROW LEVEL SECURITY;

CREATE TABLE picoflow_totals (
    flow TEXT NOT NULL, tenant TEXT NOT NULL, day BIGINT NOT NULL, variant TEXT NOT NULL, name TEXT NOT NULL,
    ends BIGINT NOT NULL, amount BIGINT NOT NULL,
    PRIMARY KEY (flow, tenant, day, variant, name, ends)
) WITH (fillfactor = 70);
CREATE INDEX picoflow_totals_day ON picoflow_totals (flow, day);
CREATE INDEX picoflow_totals_ends ON picoflow_totals (ends) WHERE ends > 0;
ALTER TABLE picoflow_totals ENABLE ROW LEVEL SECURITY;

/* Saves append here, so that none waits for another's lock on a total. A query of the totals reads these rows too. */
CREATE TABLE picoflow_additions () INHERITS (picoflow_totals);
/* It has no key, and under logical replication would refuse a delete. */
ALTER TABLE picoflow_additions REPLICA IDENTITY FULL;
ALTER TABLE picoflow_additions ENABLE ROW LEVEL SECURITY;

/* A function keeps its plans, also behind a pooler. One call in 200 moves the additions into the totals, unless another is at it. */
CREATE OR REPLACE FUNCTION picoflow_add_totals(
    of_flow TEXT, of_tenant TEXT, days BIGINT[], variants TEXT[], names TEXT[], end_times BIGINT[], amounts BIGINT[]
) RETURNS BIGINT LANGUAGE plpgsql AS $$ BEGIN
    FOR i IN 1..cardinality(amounts) LOOP
        INSERT INTO picoflow_additions VALUES (of_flow, of_tenant, days[i], variants[i], names[i], end_times[i], amounts[i]);
    END LOOP;
    IF random() < 0.005 AND pg_try_advisory_xact_lock('picoflow_additions'::regclass::int, 0) THEN
        WITH moved AS (DELETE FROM picoflow_additions RETURNING *)
        INSERT INTO picoflow_totals AS kept
        SELECT flow, tenant, day, variant, name, ends, sum(amount) FROM moved GROUP BY 1, 2, 3, 4, 5, 6
        ON CONFLICT (flow, tenant, day, variant, name, ends) DO UPDATE SET amount = kept.amount + excluded.amount;
    END IF;
    RETURN cardinality(amounts);
END $$;
/* It runs with its caller's rights, and some hosts take this default away. */
GRANT EXECUTE ON FUNCTION picoflow_add_totals TO PUBLIC;
