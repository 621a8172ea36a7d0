"""dq-assets: no table changes until its checks have passed, and no failure goes unheard."""
