-- Used only where several processes share the database. A lease lasts as long as its holder's row.
CREATE TABLE replicas (
    id    TEXT PRIMARY KEY,
    beats INTEGER NOT NULL
);

CREATE TABLE leases (
    name   TEXT PRIMARY KEY,
    holder TEXT NOT NULL REFERENCES replicas ON DELETE CASCADE
);
