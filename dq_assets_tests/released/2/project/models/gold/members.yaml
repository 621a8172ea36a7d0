grain: {key: [id]}
