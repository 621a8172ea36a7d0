"""Work each table's answer out again by the plainest route, and compare it with what is served."""
