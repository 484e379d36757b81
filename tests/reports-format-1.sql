-- A database of format 1. Every later release must open it.
PRAGMA application_id = 1347633753;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE totals (
    content TEXT NOT NULL, period INTEGER NOT NULL, observed_s REAL NOT NULL, dwell_s REAL NOT NULL, attention_s REAL NOT NULL, plays INTEGER NOT NULL, tracks INTEGER NOT NULL, watchers INTEGER NOT NULL, watchers_2s INTEGER NOT NULL, female INTEGER NOT NULL, male INTEGER NOT NULL, infant INTEGER NOT NULL, child INTEGER NOT NULL, young_adult INTEGER NOT NULL, adult INTEGER NOT NULL, senior INTEGER NOT NULL, PRIMARY KEY (content, period)
) WITHOUT ROWID;
INSERT INTO "totals" VALUES('',1798761600,900.0,4.5,0.0,3,1,0,0,0,0,0,0,0,0,0);
INSERT INTO "totals" VALUES('ad',1798761600,900.0,4.5,0.0,3,1,0,0,0,0,0,0,0,0,0);
CREATE TABLE unsent (period INTEGER PRIMARY KEY);
INSERT INTO "unsent" VALUES(1798761600);
CREATE INDEX by_period ON totals (period);
COMMIT;
