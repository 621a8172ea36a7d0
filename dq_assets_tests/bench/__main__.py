import argparse
import shutil
import tempfile
from pathlib import Path

from dq_assets_tests.bench.feeds import Feeds
from dq_assets_tests.bench.many_files import many_files
from dq_assets_tests.bench.many_models import many_models
from dq_assets_tests.bench.nights import Nights, Peer

parser = argparse.ArgumentParser(prog="make bench ARGS=", description="Time dq on generated data, beside a peer.")
parser.add_argument("--days", type=int, default=365, help="of history")
parser.add_argument("--rows", type=int, default=25_000, help="on a weekday")
parser.add_argument("--repeat", type=int, default=3)
parser.add_argument("--peer", metavar="COMMAND", help="is given the data's folder and, for a night, its day")
parser.add_argument("--peer-gold", metavar="FILE:TABLE", help="the peer's gold table, in a DuckDB file in that folder")
parser.add_argument(
    "--also", nargs="*", default=[], choices=["history", "rows", "models", "files"], help="slow, and 25 GB"
)
options = parser.parse_args()
if bool(options.peer) != bool(options.peer_gold):
    parser.error("--peer and --peer-gold go together")

with tempfile.TemporaryDirectory(prefix="dq-bench-") as scratch:

    def shop(name, days, rows, peer=None):
        print(f"\n{days:,} days of about {rows:,} rows", flush=True)
        return Nights(Feeds(Path(scratch, name), days, rows), options.repeat, peer)

    usual = shop("usual", options.days, options.rows, options.peer and Peer(options.peer, options.peer_gold))
    first_load = usual.first_load(options.repeat)
    usual.nights()
    usual.idle()
    usual.nights_in_dagster()
    usual.publishing()  # From here on, the peer is left behind.
    usual.summary()

    if "history" in options.also:
        long = shop("long", options.days * 10, options.rows)
        long.first_load(1)
        long.beside(usual, "a night")
        long.add("sources/orders.yaml", "key_window: 90d")
        long.settle()
        long.beside(usual, "with key_window on the source")
        long.add("models/silver/order_lines.yaml", "key_window: 90d")
        long.settle()
        long.beside(usual, "and on the model too")
        long.publishing()
        shutil.rmtree(long.folder)

    if "rows" in options.also:
        wide = shop("wide", options.days, options.rows * 10)
        wide.add("dq.yaml", "engine: {memory: 4GB}")
        print(f"{'  / the usual first load':<34}{wide.first_load(1).over(first_load)}")
        wide.beside(usual, "a night")
        wide.publishing()
        shutil.rmtree(wide.folder)

    if "models" in options.also:
        print()
        many_models(Path(scratch, "many"), options.repeat)
    if "files" in options.also:
        print()
        many_files(Path(scratch, "files"), options.repeat)
