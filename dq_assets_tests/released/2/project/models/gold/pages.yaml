inputs: {visits: silver.visits}
grain: {key: [page]}
