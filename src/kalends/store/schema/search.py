"""What finds a text in the keys and names of schedules, without reading their rows.

It is a table of its own, so that moving a cursor does not pay for it. Triggers keep it, so that it
stays whole while a process of the release before is still writing.
"""

BLOCK = 32
"""SQLite keeps the texts of so many schedules in one row, and so reads through them many times
faster. Not FTS5: Python's `iterdump` cannot back up a database that has a virtual table."""
_SQLITE_PUT = f"""INSERT INTO kalends_search
    VALUES (new.id / {BLOCK},
        json_object(CAST(new.id % {BLOCK} AS text), new.key || ' ' || new.name))
    ON CONFLICT (block) DO UPDATE SET texts = json_patch(texts, excluded.texts);"""

SQLITE = (
    """CREATE TABLE kalends_search (
    block integer PRIMARY KEY,
    texts text NOT NULL  -- A JSON object from the rest of the id to text.
)""",
    f"""INSERT INTO kalends_search
    SELECT id / {BLOCK}, json_group_object(CAST(id % {BLOCK} AS text), key || ' ' || name)
    FROM kalends_schedules GROUP BY id / {BLOCK}""",
    f"""CREATE TRIGGER kalends_search_insert AFTER INSERT ON kalends_schedules
    BEGIN {_SQLITE_PUT} END""",
    f"""CREATE TRIGGER kalends_search_update AFTER UPDATE OF name ON kalends_schedules
    WHEN old.name <> new.name BEGIN {_SQLITE_PUT} END""",
    f"""CREATE TRIGGER kalends_search_delete AFTER DELETE ON kalends_schedules BEGIN
        UPDATE kalends_search SET texts = json_remove(texts, '$.' || (old.id % {BLOCK}))
        WHERE block = old.id / {BLOCK};
        DELETE FROM kalends_search WHERE block = old.id / {BLOCK} AND texts = json_object();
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
    # Whoever may use the schedules may use this, though another role runs the upgrade.
    """DO $$
    DECLARE
        given record;
    BEGIN
        FOR given IN SELECT privilege_type, nullif(grantee, 0) AS role
            FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
            WHERE oid = CAST('kalends_schedules' AS regclass)
        LOOP
            EXECUTE format('GRANT %s ON kalends_search TO %s', given.privilege_type,
                coalesce(CAST(CAST(given.role AS regrole) AS text), 'PUBLIC'));
        END LOOP;
    END $$""",
    """CREATE FUNCTION kalends_search_follow() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF TG_OP = 'INSERT' THEN
            INSERT INTO kalends_search
            VALUES (new.id, kalends_trigrams(new.key || ' ' || new.name));
        ELSIF TG_OP = 'UPDATE' THEN
            UPDATE kalends_search SET trigrams = kalends_trigrams(new.key || ' ' || new.name)
            WHERE id = new.id;
        ELSE
            DELETE FROM kalends_search WHERE id = old.id;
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
