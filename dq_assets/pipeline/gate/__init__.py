"""The gate, which is write-audit-publish. No reader sees a staged row until its checks have passed."""
