from datetime import date
from decimal import Decimal

import polars as pl


def test_a_delta_reader_gets_lists_structs_and_maps_with_their_types(story):
    story.source("sales", "columns: {id: text, amount: 'decimal(9,2)'}\nkey: [id]")
    story.deliver("sales/1.csv", "id,amount / a,1.50")
    nested = "[amount] as amounts, {'a b': amount, 'when': [date '2025-06-01']} as sale, map {id: 2} as counts"
    story.model("gold.nested", f"select id, {nested} from silver.sales", "grain: {key: [id]}")

    assert story.run().troubles == []

    [row] = pl.read_delta(str(story.folder / "warehouse/gold/nested")).to_dicts()
    assert row["amounts"] == [Decimal("1.50")]
    assert row["sale"] == {"a b": Decimal("1.50"), "when": [date(2025, 6, 1)]}
    assert row["counts"] == {"a": 2}
