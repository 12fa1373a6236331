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

/* Saves append here, so that none waits for another's lock on a total. */
CREATE TABLE picoflow_additions (totals JSONB NOT NULL);
/* It has no key, and under logical replication would refuse a delete. */
ALTER TABLE picoflow_additions REPLICA IDENTITY FULL;
ALTER TABLE picoflow_additions ENABLE ROW LEVEL SECURITY;

/* A function keeps its plan, also behind a pooler. As part of each save, the insert would be planned anew, at three times the cost. */
CREATE OR REPLACE FUNCTION picoflow_add(totals TEXT) RETURNS TEXT LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO picoflow_additions VALUES (totals::jsonb);
    RETURN '';
END $$;
/* It runs with its caller's rights, and some hosts take this default away. */
GRANT EXECUTE ON FUNCTION picoflow_add TO PUBLIC;
