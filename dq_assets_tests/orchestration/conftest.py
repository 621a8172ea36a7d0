import pytest


@pytest.fixture
def stock(story):
    """One source and one model, with a first file that has landed."""
    story.source("stock", "load: snapshot\ncolumns: {sku: text, qty: integer}\nkey: [sku]")
    story.model("gold.stock", "select sku, qty from silver.stock", "grain: {key: [sku], keeps: silver.stock}")
    story.deliver("stock/stock.csv", "sku,qty / A,1 / B,2")
    return story
