"""Long trials, run by hand: `python -m dq_assets_tests.soak.kills`, `.full_disk`, `.nights` and `.walks`."""
