import pickle
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from hashlib import md5

import duckdb
import pytest

from dq_assets.core.errors import DqError
from dq_assets.core.names import TableName
from dq_assets.project.project import Project
from dq_assets.storage.delta import DeltaLog
from dq_assets.storage.folder import LocalFolder
from dq_assets.storage.locations import folder_at
from dq_assets.storage.snapshot import Snapshot
from dq_assets_tests.services.interrupting import delta_rows
from dq_assets_tests.services.servers import SECRET_KEY
from dq_assets_tests.services.stock import Stock

pytestmark = pytest.mark.services


def upload(s3, url, body=b"x", client=None):
    (client or s3.client()).put_object(Bucket=s3.BUCKET, Key=url.split("/", 3)[3], Body=body)


def test_listing_and_deleting_go_past_a_page(s3, tmp_path):
    folder, client = folder_at(s3.new_place(), tmp_path), s3.client()
    paths = [f"many/{n:04}.csv" for n in range(1050)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda path: upload(s3, folder.locate(path), client=client), paths))

    assert sorted(entry.path for entry in folder.find("many/*.csv")) == paths
    folder.delete(paths[1:])
    assert [entry.path for entry in folder.find("**")] == paths[:1]


def test_a_pattern_matches_what_it_matches_on_a_disk(s3, tmp_path):
    bucket, disk = folder_at(s3.new_place(), tmp_path), LocalFolder(tmp_path)
    for path in ("a/o1.csv", "a/o[1].csv", "a/.hidden.csv", "a/b/c/d é+%20.csv", "a/.git/e.csv", "ab/f.csv", "a/g.CSV"):
        upload(s3, bucket.locate(path))
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("x")

    for pattern in ("a/*.csv", "a/**/*.csv", "**", "a*/*", "a/o[[]1].csv", "a/o[1].csv", "a/.*", "a/o1", "a/b"):
        assert {e.path for e in bucket.find(pattern)} == {e.path for e in disk.find(pattern)}, pattern


def test_duckdb_reads_a_large_file_by_ranges(s3, tmp_path):
    folder = pickle.loads(pickle.dumps(folder_at(s3.new_place(), tmp_path)))
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        folder.connect(db)
        file = folder.locate("large.parquet")
        db.execute(f"copy (select range as n, md5(range::text) as text from range(300000)) to '{file}'")

        assert folder.find("*")[0].size > 4_000_000
        assert db.execute(f"select sum(n), count(distinct text) from '{file}'").fetchall() == [(44999850000, 300000)]


def test_of_two_commits_to_one_version_the_second_fails(s3, tmp_path):
    stock = Stock(tmp_path, f"storage: {s3.new_place()}")
    stock.run()
    one, other = (DeltaLog(Project.load(stock.folder).warehouse, TableName("gold.stock")) for _ in range(2))

    one.fence()

    with pytest.raises(DqError, match="could not be committed"):
        other.commit(2, Snapshot({"sku": "VARCHAR"}), None)
    assert delta_rows(stock, "gold.stock") == [("A", 1)]


def test_files_land_in_a_bucket(s3, story):
    place = s3.new_place()
    columns = 'columns: {id: text, net: "decimal(9,2)"}\nkey: [id]\nmarker: .done'
    story.write("sources/sales.yaml", f"files: {place}/sales/*\n{columns}")
    upload(s3, f"{place}/sales/a[1].csv", b"id,net\n1,0.10\n")
    upload(s3, f"{place}/sales/a[1].csv.done")
    upload(s3, f"{place}/sales/unfinished.csv", b"id,net\n2,")

    assert story.run().troubles == []
    assert story.run().published == []

    upload(s3, f"{place}/sales/a[1].csv", b"id,net\n1,0.20\n")
    upload(s3, f"{place}/sales/a[1].csv.done")
    story.run("2025-06-03T05:00")
    assert story.rows("silver.sales", "id, net") == [("1", Decimal("0.20"))]


@pytest.mark.parametrize("fault", ["bucket", "secret"])
def test_a_wrong_bucket_or_secret_is_one_line(s3, tmp_path, monkeypatch, fault):
    stock = Stock(tmp_path, f"storage: {'s3://no-such-bucket/dq' if fault == 'bucket' else s3.new_place()}")
    if fault == "secret":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{SECRET_KEY}-wrong")

    output = stock.try_run()

    [line] = output.err.splitlines()
    assert output.code == 1 and SECRET_KEY not in line
    assert {"bucket": "NoSuchBucket", "secret": "SignatureDoesNotMatch"}[fault] in line


def test_retention_deletes_the_files_of_old_versions_and_no_others(s3, tmp_path):
    stock = Stock(tmp_path, f"storage: {s3.new_place()}\nretain: 2d")
    folder = Project.load(stock.folder).warehouse.folder
    stock.run()
    [first] = folder.find("gold/stock/*.parquet")
    upload(s3, folder.locate("gold/stock/notes.txt"))
    for units in (2, 3):
        stock.count(units)
        stock.run()

    assert stock.run("2025-06-06T04:00").troubles == []

    left = [entry.path for entry in folder.find("gold/stock/*")]
    assert first.path not in left and "gold/stock/notes.txt" in left and len(left) == 3
    assert stock.rows("gold.stock") == delta_rows(stock, "gold.stock") == [("A", 3)]


def test_places_with_marks_in_their_names_stay_apart(s3, tmp_path):
    place = s3.new_place()
    one, other = (Stock(tmp_path / name, f"storage: '{place}/a#{name} ?'") for name in ("b", "c"))
    other.count(2)

    assert one.run().troubles == other.run().troubles == []
    assert (one.rows("gold.stock"), other.rows("gold.stock")) == ([("A", 1)], [("A", 2)])
    assert Project.load(one.folder).warehouse.folder.find("gold/stock/_delta_log/*.json")


def test_a_request_to_delete_has_the_digest_that_some_stores_need(s3, tmp_path):
    folder, sent = folder_at(s3.new_place(), tmp_path), []
    upload(s3, folder.locate("old.csv"))
    events = folder._bucket._client.meta.events
    events.register("before-send.s3.DeleteObjects", lambda request, **_: sent.append(request), unique_id="listening")

    folder.delete(["old.csv"])

    events.unregister("before-send.s3.DeleteObjects", unique_id="listening")
    assert b64decode(sent[0].headers["Content-MD5"]) == md5(sent[0].body).digest()
    assert folder.find("**") == []
