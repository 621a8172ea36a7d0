grain: {key: [tier]}
