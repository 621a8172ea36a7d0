"""Customers, one of whom asks to be forgotten, and a search of everything that is stored."""

import gzip
import io
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

GONE, OLD_ADDRESS, NAME = "forget.me@example.org", "earlier@example.org", "Customer Seven"
NOW = "2025-06-04T06:00"
CUSTOMERS = """
columns:
  {id: integer, day: date, email: {type: text, sensitive: false}, name: {type: text, sensitive: false}, spent: integer}
key: [id]
event_time: day
checks: [{name: positive, rule: spent > 0, on_fail: quarantine, tolerate: 90%}]
"""
HEADER = "id,day,email,name,spent,note"


def lay_out(story, settings=""):
    """Customer 7 changes address. Customer 8 has the same one, and is in quarantine."""
    story.settings(settings)
    story.source("customers", CUSTOMERS)
    story.model("gold.people", "select id, day, email, name from silver.customers", "grain: {key: [id]}\nday: day")
    story.model(
        "gold.spend",
        "select day, sum(spent) as spent from silver.customers group by day",
        "grain: {key: [day], aggregates: silver.customers}\nday: day",
    )
    nights = [
        f"1,2025-06-01,one@example.org,One,10,a / 7,2025-06-01,{OLD_ADDRESS},{NAME},500,b",
        f"2,2025-06-02,two@example.org,Two,20,c / 7,2025-06-02,{GONE},{NAME},700,d"
        f" / 8,2025-06-02,Forget.Me@Example.org,{NAME},-1,e",
        f"3,2025-06-03,three@example.org,Three,30,referred by {GONE}",
    ]
    for n, rows in enumerate(nights, 1):
        story.deliver(f"customers/{n}.csv", f"{HEADER} / {rows}", f"2025-06-0{n + 1}T02:00")
        assert story.run(f"2025-06-0{n + 1}T04:00").code == 0
    return story


def command(match=f"email={GONE}", table="silver.customers"):
    return "erase", table, "--match", match, "--reason", "request 41", "--who", "legal", "--now", NOW


def traces(folder, *texts):
    """The files under it, the landing folder's apart, in which any of the texts can be found."""
    files = (file for file in Path(folder).rglob("*") if file.is_file() and "landing" not in file.parts)
    return [
        str(file.relative_to(folder)) for file in files if holds(file.read_bytes(), texts or (GONE, OLD_ADDRESS, NAME))
    ]


def holds(data, texts):
    """In its bytes, or in what they unpack to."""
    if any(text.lower().encode(encoding) in data.lower() for text in texts for encoding in ("utf-8", "utf-16-le")):
        return True
    if data.startswith(b"\x1f\x8b"):
        return holds(gzip.decompress(data), texts)
    if data.startswith(b"PAR1") or data[8:12] == b"DUCK":
        return holds(_as_text(data).encode(), texts)
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as packed:
            return any(holds(packed.read(member), texts) for member in packed.namelist())
    return False


def _as_text(data):
    with TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as db:
        (file := Path(folder, "file")).write_bytes(data)
        if data.startswith(b"PAR1"):
            relations = [f"read_parquet('{file}')"]
        else:
            db.execute(f"attach '{file}' as found (read_only)")
            relations = [
                f'found."{s}"."{t}"'
                for s, t in db.sql("select schema_name, table_name from duckdb_tables()").fetchall()
            ]
        return str([db.sql(f"select columns(*)::varchar from {relation}").fetchall() for relation in relations])
