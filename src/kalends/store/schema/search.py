"""What finds a text in the keys and names of schedules, without reading their rows.

It is a table of its own, so that moving a cursor does not pay for it. Triggers keep it, so that it
stays whole while a process of the release before is still writing.
"""

# The texts of 32 schedules to a row, which SQLite reads through some forty times faster than the
# schedules. Not FTS5: Python's `iterdump` cannot back up a database that has a virtual table.
_SQLITE_PUT = """INSERT INTO kalends_search
    VALUES (new.id / 32, json_object(CAST(new.id % 32 AS text), new.key || ' ' || new.name))
    ON CONFLICT (block) DO UPDATE SET texts = json_patch(texts, excluded.texts);"""

SQLITE = (
    """CREATE TABLE kalends_search (
    block integer PRIMARY KEY,
    texts text NOT NULL  -- A JSON object from the rest of the id to text.
)""",
    """INSERT INTO kalends_search
    SELECT id / 32, json_group_object(CAST(id % 32 AS text), key || ' ' || name)
    FROM kalends_schedules GROUP BY id / 32""",
    f"""CREATE TRIGGER kalends_search_insert AFTER INSERT ON kalends_schedules
    BEGIN {_SQLITE_PUT} END""",
    f"""CREATE TRIGGER kalends_search_update AFTER UPDATE OF name ON kalends_schedules
    WHEN old.name <> new.name BEGIN {_SQLITE_PUT} END""",
    """CREATE TRIGGER kalends_search_delete AFTER DELETE ON kalends_schedules BEGIN
        UPDATE kalends_search SET texts = json_remove(texts, '$.' || (old.id % 32))
        WHERE block = old.id / 32;
        DELETE FROM kalends_search WHERE block = old.id / 32 AND texts = json_object();
    END""",
)

# An index of each text's three-character pieces. Not pg_trgm, which an application's role may have
# no right to install.
POSTGRES = (
    """CREATE FUNCTION kalends_trigrams(words text) RETURNS tsvector LANGUAGE plpgsql AS $$
    BEGIN
        RETURN array_to_tsvector(ARRAY(SELECT substr(lower(words COLLATE "C"), n, 3)
            FROM generate_series(1, length(words)) AS n));
    END $$""",
    "CREATE TABLE kalends_search (id bigint PRIMARY KEY, trigrams tsvector NOT NULL)",
    """CREATE FUNCTION kalends_search_follow() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF TG_OP <> 'INSERT' THEN
            DELETE FROM kalends_search WHERE id = old.id;
        END IF;
        IF TG_OP <> 'DELETE' THEN
            INSERT INTO kalends_search
            VALUES (new.id, kalends_trigrams(new.key || ' ' || new.name));
        END IF;
        RETURN NULL;
    END $$""",
    """CREATE TRIGGER kalends_search_rows AFTER INSERT OR DELETE ON kalends_schedules
    FOR EACH ROW EXECUTE FUNCTION kalends_search_follow()""",
    """CREATE TRIGGER kalends_search_update AFTER UPDATE OF name ON kalends_schedules
    FOR EACH ROW WHEN (old.name <> new.name) EXECUTE FUNCTION kalends_search_follow()""",
    """INSERT INTO kalends_search
    SELECT id, kalends_trigrams(key || ' ' || name) FROM kalends_schedules""",
    # Every search reads the whole pending list, which is 4 MB by default.
    """CREATE INDEX kalends_search_trigrams ON kalends_search USING gin (trigrams)
    WITH (gin_pending_list_limit = 256)""",
)
