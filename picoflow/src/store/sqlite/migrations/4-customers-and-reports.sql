CREATE TABLE picoflow_tags (session TEXT NOT NULL, tag TEXT NOT NULL, PRIMARY KEY (session, tag)) WITHOUT ROWID;
-- So that an erasure by key finds the sessions of release 0.1. It is read as text, since SQLite may be built without JSON.
INSERT INTO picoflow_tags
    SELECT id, '["key",null,"' || substr(rest, 1, instr(replace(replace(rest, '\\', '..'), '\"', '..'), '"')) || ']'
    FROM (SELECT id, substr(document, instr(document, '"keyed":{"key":"') + 16, 1600) AS rest
          FROM picoflow_sessions WHERE instr(document, '"keyed":{"key":"'));
CREATE INDEX picoflow_tags_tag ON picoflow_tags (tag);
CREATE TRIGGER picoflow_tags_cascade AFTER DELETE ON picoflow_sessions
BEGIN DELETE FROM picoflow_tags WHERE session = old.id; END;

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
CREATE INDEX picoflow_sessions_tenant ON picoflow_sessions (tenant, failure, status, flow, step, updated_at, id) WHERE tenant IS NOT NULL;

CREATE TABLE picoflow_totals (
    flow TEXT NOT NULL, tenant TEXT NOT NULL, day BIGINT NOT NULL, variant TEXT NOT NULL, name TEXT NOT NULL,
    ends BIGINT NOT NULL, amount BIGINT NOT NULL,
    PRIMARY KEY (flow, tenant, day, variant, name, ends)
) WITHOUT ROWID;
CREATE INDEX picoflow_totals_day ON picoflow_totals (flow, day);
CREATE INDEX picoflow_totals_ends ON picoflow_totals (ends) WHERE ends > 0;
