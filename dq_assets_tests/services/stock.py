"""The smallest project with all three layers."""

from dq_assets_tests.story import Story


class Stock(Story):
    def __init__(self, folder, always=""):
        super().__init__(folder, always)
        self.source("stock", "columns: {sku: text, units: integer}\nkey: [sku]")
        self.model("gold.stock", "select sku, units from silver.stock", "grain: {key: [sku], keeps: silver.stock}")
        self.count(1)

    def count(self, units):
        self.deliver(f"stock/{units}.csv", f"sku,units / A,{units}", f"2025-06-03T02:{units:02}")

    def try_run(self):
        return self.dq("run", "--now", "2025-06-03T04:00")
